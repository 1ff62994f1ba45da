"""Matches and alerts straight from their definitions: try every assignment, then step through every instant."""

import math
from fnmatch import fnmatchcase
from itertools import permutations

from forewarn.durations import DAY, MINUTE, SECOND


def is_a(event, name, model):
    return event == name or any(fnmatchcase(event, member) for member in model.groups.get(name, ()))


def in_microseconds(rows):
    return [(round(time * SECOND), entity, event, value) for time, entity, event, value in rows]


def between(value, low, high):
    return not math.isnan(value) and (low is None or low <= value) and (high is None or value <= high)


def ends_a_run(event, model):
    return model.runs is not None and event in model.runs.ends


def predicts_its_end(pattern, model):
    return pattern.scope == "run" and pattern.predicts is not None and ends_a_run(pattern.predicts.event, model)


def occurrences(pattern, rows, model):
    for chosen in permutations(rows, len(pattern.steps)):
        at = dict(zip(pattern.steps, chosen, strict=True))
        times = [row[0] for row in chosen]
        if (
            all(is_a(at[step][2], event, model) for step, event in pattern.steps.items())
            and between(max(times) - min(times), None, pattern.within)
            and all(
                between(at[each.to][0] - at[each.source][0], *each.delay)
                and all(between(at[each.to][3] - at[each.source][3], *bounds) for bounds in each.change.values())
                for each in pattern.constraints
            )
        ):
            yield chosen


def holds(count, rows, time, first_observation, model):
    if count.since is None:
        start = time - count.last
        if count.at_most is not None and start < first_observation:
            return False
    else:
        start = max((t for t, _, event, _ in rows if t <= time and is_a(event, count.since, model)), default=-math.inf)
    number = sum(start < t <= time and is_a(event, count.event, model) for t, _, event, _ in rows)
    return between(number, count.at_least, count.at_most)


def in_hours(pattern, time):
    start, end = pattern.hours or (0, DAY)
    return start <= time % DAY < end if start < end else not end <= time % DAY < start


def matches(model, rows, until):
    """{(time, entity, pattern name): all of its occurrences}, for a model in UTC. Rows and `until` are in seconds."""
    rows, found = in_microseconds(rows), {}
    for entity in {row[1] for row in rows}:
        own = [row for row in rows if row[1] == entity]
        for pattern in model.patterns:
            usable = [row for row in own if any(is_a(row[2], event, model) for event in pattern.steps.values())]
            for chosen in occurrences(pattern, usable, model):
                time = max(row[0] for row in chosen) + pattern.wait
                last = time if predicts_its_end(pattern, model) else time - pattern.wait
                ends = [t for t, _, event, _ in own if ends_a_run(event, model) and min(chosen)[0] <= t < last]
                if (
                    time <= until * SECOND
                    and not (ends and pattern.scope == "run")
                    and in_hours(pattern, time)
                    and all(holds(count, own, time, min(rows)[0], model) for count in pattern.require)
                ):
                    found.setdefault((time, entity, pattern.name), []).append(chosen)
    return found


def alerts(model, rows, until):
    """(second, entity, target, pattern, status, opening second, matches, hit) of each line, for whole seconds."""
    matched, lines, open_alerts = sorted(matches(model, rows, until)), [], {}
    rows, patterns = in_microseconds(rows), {pattern.name: pattern for pattern in model.patterns}

    def happened(name, entity, start, end):
        return any(start <= t <= end and on == entity and is_a(event, name, model) for t, on, event, _ in rows)

    for now in range(0, (until + 1) * SECOND, SECOND):
        for _, entity, name in (match for match in matched if match[0] == now):
            pattern = patterns[name]
            target = pattern.predicts and pattern.predicts.event
            key = (entity, target, None if target else name)
            if key not in open_alerts:
                end = now + pattern.predicts.after[1] if target else None
                open_alerts[key] = {"pattern": name, "opened": now, "end": end, "matches": 0}
                lines.append((now // SECOND, entity, target, name, "firing", now // SECOND, None, None))
            open_alerts[key]["matches"] += 1
            if not target and not pattern.until:
                open_alerts[key]["end"] = now + (15 * MINUTE if pattern.hold is None else pattern.hold)
        for key, alert in list(open_alerts.items()):
            (entity, event, _), status, hit = key, None, False
            target, clear = model.all_targets.get(event), patterns[alert["pattern"]].until
            of_a_run = predicts_its_end(patterns[alert["pattern"]], model)
            run_ends = of_a_run and any(happened(end, entity, now, now) for end in model.runs.ends)
            is_repeat = target and not of_a_run and happened(event, entity, now - target.quiet, now - 1)
            if target and happened(event, entity, now, now) and not is_repeat:
                status, hit = "confirmed", now - alert["opened"] >= target.lead
            elif alert["end"] == now or run_ends or (clear and happened(clear, entity, now, now)):
                status = "expired"
            if status:
                opened = alert["opened"] // SECOND
                lines.append((now // SECOND, entity, event, alert["pattern"], status, opened, alert["matches"], hit))
                del open_alerts[key]
    return sorted(lines, key=lambda line: (*line[:2], line[2] or "", line[3], line[4] != "firing"))
