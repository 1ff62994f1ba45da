"""Tiny logs written as text: `A@5` is event A at second 5, `p2:A@5` is on entity p2, `A@5=3.5` has the reading v."""

import io
import math
import re

import numpy as np

from forewarn.durations import SECOND
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.times import parse_time
from forewarn.patterns.model import Model
from forewarn.replaying import replay
from forewarnd.store.archive import read_archive, write_archive


def rows_of(text):
    found = (re.fullmatch(r"(?:(.+):)?(.*)@([-\d.]+)(?:=(.+))?", word).groups() for word in text.split())
    return [(float(time), entity or "p1", event, float(value or math.nan)) for entity, event, time, value in found]


def batch_of(rows):
    """Rows are (second, entity, event, reading), or a text of them."""
    rows = rows_of(rows) if isinstance(rows, str) else rows
    entities = list(dict.fromkeys(row[1] for row in rows))
    events = list(dict.fromkeys(row[2] for row in rows if row[2]))
    return Batch(
        np.array([round(row[0] * SECOND) for row in rows], np.int64),
        np.array([entities.index(row[1]) for row in rows], np.int64),
        np.array([events.index(row[2]) if row[2] else NO_EVENT for row in rows], np.int64),
        entities,
        events,
        {"v": np.array([row[3] for row in rows], np.float64)},
    )


def chain(*events, delay=("0s", "60s"), name="chain", **more):
    steps = dict(zip("abcdefgh", events, strict=False))
    constraints = [{"from": a, "to": b, "delay": delay} for a, b in zip(steps, list(steps)[1:], strict=False)]
    return {"name": name, "steps": steps, "constraints": constraints, **more}


def model_of(*patterns, **more):
    return Model.parse({"patterns": patterns, **more})


def stored(state):
    """As a restart would find it."""
    write_archive(file := io.BytesIO(), state)
    return read_archive(file.getvalue())


def second(text):
    return parse_time(text) / SECOND


def outcomes(model, log, until=None):
    model = model if isinstance(model, Model) else model_of(model)
    return replay(batch_of(log), model, None if until is None else until * SECOND)


def match_lines(model, log, until=None):
    return [line for outcome in outcomes(model, log, until) for line in outcome.match_lines()]


def alert_lines(model, log, until=None):
    return [line for outcome in outcomes(model, log, until) for line in outcome.alert_lines()]


def match_times(model, log, until=None):
    return [second(line["time"]) for line in match_lines(model, log, until)]


def story(lines):
    """Alert lines in brief: `firing@5 expired@905`."""
    return " ".join(f"{line['status']}@{second(line['time']):g}" for line in lines)


def alert_story(model, log, until=None):
    return story(alert_lines(model, log, until))
