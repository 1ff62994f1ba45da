"""Abduction and signatures: the chains of relations that lead to a target, and how well each anticipates it."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

from forewarn.durations import format_duration
from forewarn.limits import MAX_STEPS
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model
from forewarn.patterns.whole_log import is_event, match_moments
from forewarn.transitions.findings import Relation, Window

# A dense graph has exponentially many paths, so only the best of each length are grown.
PATHS_OF_ONE_LENGTH = 100

Path: TypeAlias = tuple[Relation, ...]


@dataclass(frozen=True)
class Chain:
    """Events in order, with bounds on the delay between each and the next."""

    events: tuple[str, ...]
    delays: tuple[Window, ...] = ()

    @classmethod
    def of(cls, path: Path) -> "Chain":
        return cls((path[0].source, *(step.follower for step in path)), tuple(step.delay for step in path))

    def part(self, start: int, end: int) -> "Chain":
        return Chain(self.events[start:end], self.delays[start : end - 1])

    def as_pattern(self, name: str) -> dict[str, Any]:
        steps = dict(zip("abcdefgh", self.events, strict=False))
        constraints = [
            {"from": source, "to": follower, "delay": list(map(format_duration, delay))}
            for source, follower, delay in zip(steps, list(steps)[1:], self.delays, strict=False)
        ]
        return {"name": name, "steps": steps, "constraints": constraints}


@dataclass(frozen=True)
class Signature:
    """`anticipation` is the share of the chain's `occurrences`, without its target, that the target follows in time.

    `cover` is the share of the target's events that end the chain.
    """

    chain: Chain
    occurrences: int
    anticipation: float
    cover: float


def abduce(relations: Iterable[Relation], target: str) -> list[Path]:
    """Grow paths backwards from the target while the paper's heuristic grows. Sub-paths are listed too."""
    leading_to = defaultdict(list)
    for relation in relations:
        leading_to[relation.follower].append(relation)
    paths: list[Path] = []
    growing: list[Path] = [(relation,) for relation in leading_to[target] if relation.source != target]
    while growing and len(growing[0]) < MAX_STEPS:
        growing = heapq.nlargest(PATHS_OF_ONE_LENGTH, growing, key=_interest)
        paths += growing
        growing = [
            (relation, *path)
            for path in growing
            for relation in leading_to[path[0].source]
            if relation.source not in Chain.of(path).events and _interest((relation, *path)) > _interest(path)
        ]
    return paths


def find_signatures(
    log: Batch, relations: Iterable[Relation], target: str, least_anticipation: float, least_cover: float
) -> list[Signature]:
    """The abduced paths that reach both rates, best first. `log` is in time order."""
    chains = [Chain.of(path) for path in abduce(relations, target)]
    rows = is_event(log, target, Model())
    targets = Moments.ordered(log.entity[rows], log.time[rows])
    precursors = [chain.part(0, len(chain.events) - 1) for chain in chains]
    signatures = []
    for chain, matches in zip(chains, chain_matches(log, precursors), strict=True):
        soonest, latest = chain.delays[-1]
        followed = targets.first_from(matches, soonest) <= matches.time + latest
        preceded = matches.first_from(targets, -latest) <= targets.time - soonest
        if len(matches) and followed.mean() >= least_anticipation and preceded.mean() >= least_cover:
            signatures.append(Signature(chain, len(matches), float(followed.mean()), float(preceded.mean())))
    return sorted(
        signatures, key=lambda each: (-each.anticipation * each.cover, len(each.chain.events), each.chain.events)
    )


def chain_matches(log: Batch, chains: list[Chain]) -> list[Moments]:
    model = Model.parse({"patterns": [chain.as_pattern(str(place)) for place, chain in enumerate(chains)]})
    matches = match_moments(log, model)
    return [matches[pattern.name] for pattern in model.patterns]


def _interest(path: Path) -> float:
    """The paper's h: the number of relations × the sum of their BJL × the product of their probabilities."""
    return len(path) * sum(relation.bjl for relation in path) * prod(relation.probability for relation in path)
