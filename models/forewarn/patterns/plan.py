"""A model laid out as the arrays that kernels read.

A *symbol* is an event or group that the model mentions. A *rule* is anything to recognise: first the patterns, by name,
then each target's onset, each predicted end of a run, each event that averts a target, each pattern's `until` event,
and any end of a run for each predicted one. That is also the order in which they act within an instant.
"""

import json
import math
from itertools import permutations
from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Floats, Ints, offsets
from forewarn.durations import FOREVER
from forewarn.limits import MAX_STEPS
from forewarn.patterns.language import Pattern
from forewarn.patterns.model import RUN_END, Model

# Columns of a match, after its time and entity: the rule, then (time, event code) for each step.
RULE: Final = 2
EVIDENCE: Final = 3

# Columns of `Rules.shape`. The masks have bit `step`, or bit `MAX_STEPS * step + other step`.
STEP_COUNT: Final = 0
TRIGGER_MASK: Final = 1
RIVAL_MASK: Final = 2
ORDER_MASK: Final = 3
FIRST_CHANGE: Final = 4
END_OF_CHANGES: Final = 5
RUN_ENDS: Final = 6  # The symbol of the events that end a run, or −1 if the rule ignores runs.

# Columns of a symbol's retention: how long its events are kept, how many of the latest are kept however old, how long
# they are kept while their run lasts, and the symbol of the events that end it.
KEPT_FOR: Final = 0
KEPT_COUNT: Final = 1
KEPT_IN_RUN: Final = 2
KEPT_UNTIL: Final = 3

# Columns of `Counts.rows`. A count is of times in (t − BACK_FROM, t − BACK_TO], after the latest SINCE symbol if any.
COUNTED: Final = 0
BACK_FROM: Final = 1
BACK_TO: Final = 2
SINCE: Final = 3
AT_LEAST: Final = 4
AT_MOST: Final = 5
NEEDS_COVER: Final = 6


class Lists(NamedTuple):
    """A list of numbers for each index i: items[starts[i]:starts[i + 1]]. One spare item follows the last."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, lists: list[list[int]]) -> "Lists":
        items = np.array([*(item for inner in lists for item in inner), 0], np.int64)
        return cls(offsets(np.array(list(map(len, lists)), np.int64)), items)


class Rules(NamedTuple):
    """What the search needs, by rule. `look_back` is how long before an occurrence's end a step's symbol counts."""

    shape: Ints
    symbols: Ints
    look_back: Ints
    reach: Ints
    changes: Ints  # from step, to step, reading
    change_bounds: Floats


class Counts(NamedTuple):
    starts: Ints
    rows: Ints


class Plan:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.readings = model.pattern_readings
        self.patterns = sorted(model.all_patterns, key=lambda pattern: pattern.name)
        self.targets = list(model.all_targets.values())
        self.cleared = [pattern for pattern in self.patterns if pattern.until]
        self.averting = [(target.event, name) for target in self.targets for name in target.averting]
        cues = [*model.all_targets, *model.predicted_ends, *(name for _, name in self.averting)]
        cues += [pattern.until for pattern in self.cleared if pattern.until]
        cues += [RUN_END] * len(model.predicted_ends)
        rules = [*self.patterns, *(Pattern.model_construct(name="cue", steps={"cue": event}) for event in cues)]
        self.most_steps = max((len(rule.steps) for rule in rules), default=1)
        self.waits = np.array([rule.wait for rule in rules], np.int64)
        onset_rule = {target.event: rule for rule, target in enumerate(self.targets, len(self.patterns))}
        # By pattern: the rule for the onset of what it predicts, or −1.
        self.onset_rules = np.array(
            [onset_rule[each.predicts.event] if each.predicts else -1 for each in self.patterns], np.int64
        )
        self.symbols: dict[str, int] = {}
        self.rules = self._lay_out(rules)
        self.counts = self._lay_out_counts(len(rules))
        self.triggered_by = self._index_by_trigger()
        self._groups = [name for name in self.symbols if name in model.all_groups]

    @property
    def match_width(self) -> int:
        return EVIDENCE + 2 * self.most_steps

    def symbols_of(self, events: list[str]) -> list[list[int]]:
        symbols = {event: [self.symbols[event]] if event in self.symbols else [] for event in events}
        for group in self._groups:
            for event in self.model.events_of(group, events):
                symbols[event] += [self.symbols[group]] * (event != group)
        return list(symbols.values())

    def retention(self) -> Ints:
        retention = np.zeros((len(self.symbols), 4), np.int64)
        in_run = self.rules.shape[:, RUN_ENDS] >= 0
        for column, rules in ((KEPT_FOR, ~in_run), (KEPT_IN_RUN, in_run)):
            np.maximum.at(retention[:, column], self.rules.symbols[rules].ravel(), self.rules.look_back[rules].ravel())
        retention[:, KEPT_UNTIL] = self.symbols.get(RUN_END, -1)
        counts = self.counts.rows
        needed = np.where(counts[:, AT_MOST] < FOREVER, counts[:, AT_MOST] + 1, counts[:, AT_LEAST])
        np.maximum.at(retention[:, KEPT_COUNT], counts[:, COUNTED], needed)
        boundaries = np.concatenate([counts[:, SINCE], self.rules.shape[:, RUN_ENDS]])
        np.maximum.at(retention[:, KEPT_COUNT], boundaries[boundaries >= 0], 1)
        return retention

    def symbol_meanings(self) -> list[str]:
        """Saved state is keyed by these, so it outlives any edit of the model that leaves it true."""
        signals = {event: [signal.meaning] for event, signal in self.model.signal_of.items()}
        return [
            json.dumps([name, *sorted(self.model.members(name)[1:]), *signals.get(name, ())]) for name in self.symbols
        ]

    def occurrence_meaning(self, pattern: Pattern) -> str:
        said = pattern.model_dump_json(
            include={"name", "steps", "constraints", "within", "scope", "wait"}, exclude_defaults=True
        )
        return json.dumps([said, *(sorted(self.model.members(event)) for event in pattern.steps.values())])

    def _symbol(self, name: str) -> int:
        return self.symbols.setdefault(name, len(self.symbols))

    def _lay_out(self, rules: list[Pattern]) -> Rules:
        shape = np.zeros((len(rules), 7), np.int64)
        symbols, look_back = np.zeros((2, len(rules), self.most_steps), np.int64)
        reach = np.zeros((len(rules), self.most_steps, self.most_steps), np.int64)
        changes: list[tuple[int, int, int]] = []
        bounds = []
        for index, rule in enumerate(rules):
            events, first_change = list(rule.steps.values()), len(changes)
            for constraint in rule.constraints:
                for reading, (low, high) in constraint.change.items():
                    changes.append(
                        (rule.place_of(constraint.source), rule.place_of(constraint.to), self.readings.index(reading))
                    )
                    bounds.append((-math.inf if low is None else low, math.inf if high is None else high))
            size = len(events)
            shape[index, RUN_ENDS] = self._symbol(RUN_END) if rule.scope == "run" else -1
            shape[index, :RUN_ENDS] = (
                size,
                _triggers(rule),
                self._rivals(rule),
                _harmless_order(rule),
                first_change,
                len(changes),
            )
            symbols[index, :size] = [self._symbol(event) for event in events]
            look_back[index, :size] = [
                max(max(row) for other, row in zip(events, rule.reach, strict=True) if other == event)
                for event in events
            ]
            reach[index, :size, :size] = rule.reach
        return Rules(
            shape,
            symbols,
            look_back,
            reach,
            np.array(changes, np.int64).reshape(-1, 3),
            np.array(bounds, np.float64).reshape(-1, 2),
        )

    def _rivals(self, rule: Pattern) -> int:
        """The pairs of steps that could land on the same event."""
        events, groups = list(rule.steps.values()), self.model.all_groups
        return sum(
            1 << (MAX_STEPS * i + j)
            for i, j in permutations(range(len(events)), 2)
            if (events[i] == events[j] or events[i] in groups or events[j] in groups)
            and min(rule.reach[i][j], rule.reach[j][i]) >= 0
        )

    def _lay_out_counts(self, rule_count: int) -> Counts:
        by_rule = [
            [
                (
                    self._symbol(count.event),
                    FOREVER if count.last is None else count.last,
                    0,
                    -1 if count.since is None else self._symbol(count.since),
                    count.at_least or 0,
                    FOREVER if count.at_most is None else count.at_most,
                    int(count.last is not None and count.at_most is not None),
                )
                for count in pattern.require
            ]
            for pattern in self.patterns
        ]
        for counts, pattern in zip(by_rule, self.patterns, strict=True):
            # After its wait, the run whose end it predicts must still be going.
            if pattern.wait and self.model.predicts_its_end(pattern):
                counts.append((self.symbols[RUN_END], pattern.wait + 1, 1, -1, 0, 0, 0))
        # An onset has no other target event in [t − quiet, t).
        by_rule += [[(self.symbols[target.event], target.quiet + 1, 1, -1, 0, 0, 0)] for target in self.targets]
        sizes = np.array([*map(len, by_rule), *[0] * (rule_count - len(by_rule))], np.int64)
        return Counts(offsets(sizes), np.array([row for rows in by_rule for row in rows], np.int64).reshape(-1, 7))

    def _index_by_trigger(self) -> list[list[int]]:
        triggered: list[list[int]] = [[] for _ in self.symbols]
        masks = self.rules.shape[:, TRIGGER_MASK].tolist()
        for rule, (mask, symbols) in enumerate(zip(masks, self.rules.symbols.tolist(), strict=True)):
            for symbol in {symbol for step, symbol in enumerate(symbols) if mask >> step & 1}:
                triggered[symbol].append(rule)
        return triggered


def _triggers(rule: Pattern) -> int:
    """The steps of which one must be at an occurrence's end: each that no other step is always at or after."""
    reach, steps = rule.reach, range(len(rule.steps))
    return sum(
        1 << i for i in steps if not any(reach[j][i] <= 0 and (reach[i][j] > 0 or j > i) for j in steps if j != i)
    )


def _harmless_order(rule: Pattern) -> int:
    """The pairs of like steps that can be assumed in order, because swapping their events keeps every bound.

    Without this, n steps of one event would be tried in n! orders.
    """
    reach, events = rule.reach, list(rule.steps.values())
    valued = {rule.place_of(step) for each in rule.constraints if each.change for step in (each.source, each.to)}

    def is_no_later(i: int, j: int) -> bool:
        others = (m for m in range(len(events)) if m not in (i, j))
        return reach[i][j] >= reach[j][i] and all(
            reach[m][i] <= reach[m][j] and reach[i][m] >= reach[j][m] for m in others
        )

    return sum(
        1 << (MAX_STEPS * i + j)
        for i, j in permutations(set(range(len(events))) - valued, 2)
        if events[i] == events[j] and is_no_later(i, j) and (i < j or not is_no_later(j, i))
    )
