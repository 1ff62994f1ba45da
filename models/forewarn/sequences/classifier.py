"""CBS_CLASS*: label a sequence by the patterns of each class that it contains.

Classes are numbered from the most common, which wins a tie and takes a sequence that nothing speaks for.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.errors import InputError, quoted
from forewarn.sequences.cases import Cases, spread_sample
from forewarn.sequences.clues import (
    MOST_CASES,
    Clue,
    by_gap,
    by_length,
    choose_clues,
    mine_class,
    presence,
    settings_of,
)
from forewarn.sequences.projection import Timing
from forewarn.sequences.settings import Itemsets, Mining, length_of

Score: TypeAlias = Literal["weighted", "paper"]

_MOST_CLASSES = 100
_MOST_CELLS = 1 << 24
_MOST_REASONS = 3

_log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    """A label, and the clues in the sequence that most favour it over the runner-up."""

    label: str
    reasons: list[Clue]
    has_clues: bool


@dataclass(frozen=True)
class Scorer:
    """A class's score is its `bias`, plus the `weights` (by clue and class) of the clues present, over its `total`."""

    labels: Sequence[str]
    clues: Sequence[Clue]
    weights: Floats
    bias: Floats | float = 0.0
    total: Floats | float = 1.0

    def classify(self, cases: Cases) -> list[Verdict]:
        parts = np.arange(len(cases)) // max(_MOST_CELLS // max(len(self.clues), 1), 1)
        return [
            self._judge(found) for part in np.unique(parts) for found in presence(self.clues, cases[parts == part]).T
        ]

    def _judge(self, found: Bools) -> Verdict:
        present = np.flatnonzero(found)
        weights = self.weights[present]
        first, second = np.argsort(-self.bias - weights.sum(axis=0) / self.total, kind="stable")[:2]
        shares = weights / self.total
        lead = shares[:, first] - shares[:, second]
        best = np.argsort(-lead, kind="stable")[:_MOST_REASONS]
        reasons = [self.clues[place] for place in present[best[lead[best] > 0]].tolist()]
        return Verdict(self.labels[first], reasons, len(present) > 0)


@dataclass(frozen=True)
class PaperScorer:
    """The share, by length, of each class's patterns that a sequence contains. Failing any, of their sub-patterns."""

    labels: Sequence[str]
    patterns: Sequence[set[Itemsets]]
    timing: Timing

    def classify(self, cases: Cases) -> list[Verdict]:
        verdicts = [Verdict(self.labels[0], [], False)] * len(cases)
        undecided = np.ones(len(cases), np.bool_)
        for patterns in self._attempts():
            attempt = self._scorer(patterns).classify(cases[undecided])
            for place, verdict in zip(np.flatnonzero(undecided).tolist(), attempt, strict=True):
                verdicts[place], undecided[place] = verdict, not verdict.has_clues
            if not undecided.any():
                break
        return verdicts

    def _attempts(self) -> Iterator[Sequence[set[Itemsets]]]:
        yield self.patterns
        longest = max((length_of(pattern) for each in self.patterns for pattern in each), default=0)
        for length in range(longest - 1, 0, -1):
            yield [{part for pattern in each for part in _sub_patterns(pattern, length)} for each in self.patterns]

    def _scorer(self, patterns: Sequence[set[Itemsets]]) -> Scorer:
        every = sorted(set().union(*patterns))
        owned = np.array([[pattern in each for pattern in every] for each in patterns], np.float64)
        weights = (owned * list(map(length_of, every))).T.copy()
        clues = [Clue(pattern, self.timing) for pattern in every]
        return Scorer(self.labels, clues, weights, total=weights.sum(axis=0).clip(1))


def train(cases: Cases, labels: Sequence[str], score: Score, options: Mapping[str, object]) -> Scorer | PaperScorer:
    """`options` are those of `Mining`."""
    sizes = Counter(labels)
    names = sorted(sizes, key=lambda name: (-sizes[name], name))
    if len(names) < 2:
        raise InputError(f"Every training sequence has the label {quoted(names[0])}. Give examples of another.")
    if len(names) > _MOST_CLASSES:
        raise InputError(f"There are {len(names)} different labels, and the limit is {_MOST_CLASSES}. Merge some.")
    classes, settings = np.array(list(map(names.index, labels))), settings_of(options, len(names))
    scorer: Scorer | PaperScorer
    if score == "paper":
        patterns = [mine_class(cases[classes == code], by_length(settings)) for code in range(len(names))]
        scorer, is_blind = PaperScorer(names, patterns, Timing.of(settings)), not any(patterns)
    else:
        scorer = _weigh(cases, classes, names, settings)
        is_blind = not scorer.clues
    if is_blind:
        _log.warning("No sequence tells the labels apart, so all get the most common. Try a lower --support.")
    return scorer


def _weigh(cases: Cases, classes: Ints, labels: Sequence[str], settings: Mining) -> Scorer:
    kept = spread_sample(classes, MOST_CASES)
    cases, classes = cases[kept], classes[kept]
    clues, strength = choose_clues(cases, classes, by_length(settings) + by_gap(settings, cases))
    wanted = np.eye(len(labels))[classes]
    if not clues:
        return Scorer(labels, clues, np.empty((0, len(labels))))
    found = presence(clues, cases).T
    shares = found.mean(axis=0)
    # Scaling a clue up lowers the penalty on its weight.
    weights = strength[:, None] * _ridge((found - shares) * strength, wanted - wanted.mean(axis=0))
    return Scorer(labels, clues, weights, wanted.mean(axis=0) - shares @ weights)


def _ridge(inputs: Floats, outputs: Floats) -> Floats:
    """Least squares on centred data, with the penalty that best predicts each case when it is left out."""
    values, vectors = np.linalg.eigh(inputs @ inputs.T)
    rotated, squares = vectors.T @ outputs, vectors**2

    def error(penalty: float) -> float:
        fitted = values / (values + penalty)
        leverage = squares @ fitted + 1 / len(inputs)
        return float((((outputs - vectors @ (fitted[:, None] * rotated)) / (1 - leverage)[:, None]) ** 2).sum())

    penalty = min(values.mean() * np.logspace(-2, 2, 9), key=error)
    return np.asarray(inputs.T @ (vectors @ (rotated / (values + penalty)[:, None])))


def _sub_patterns(pattern: Itemsets, length: int) -> Iterator[Itemsets]:
    """Those with that many events, if the pattern has more."""
    events = [(place, event) for place, itemset in enumerate(pattern) for event in itemset]
    for chosen in combinations(events, length) if length < len(events) else ():
        yield tuple(tuple(event for _, event in itemset) for _, itemset in groupby(chosen, key=lambda each: each[0]))
