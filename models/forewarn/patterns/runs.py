"""Runs as people write them: the events that end one, and the scores that a run builds up as it goes."""

from typing import Self

from pydantic import Field, model_validator

from forewarn.errors import InputError
from forewarn.limits import MAX_SCORED_SEQUENCES, MAX_STEPS
from forewarn.schema import Name, Section
from forewarn.sequences.settings import ROUNDING, Itemset, events_in, length_of


class Runs(Section):
    """Each event in `ends` closes its entity's run, after its instant, and gives the run its label."""

    ends: dict[Name, Name] = Field(min_length=1)


class Term(Section):
    sequence: tuple[Itemset, ...] = Field(min_length=1)
    weight: float

    @model_validator(mode="after")
    def _check(self) -> Self:
        if length_of(self.sequence) > MAX_STEPS:
            raise InputError(f"a scored sequence cannot have more than the limit of {MAX_STEPS} events.")
        return self


class Score(Section):
    """`event` is emitted, once in a run, when the weights of the sequences in the run so far add up to `at_least`."""

    event: Name
    at_least: float = Field(gt=0)
    weights: tuple[Term, ...] = Field(min_length=1, max_length=MAX_SCORED_SEQUENCES)

    @property
    def events(self) -> list[str]:
        return sorted({event for term in self.weights for event in events_in(term.sequence)})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(max(term.weight, 0) for term in self.weights) < self.at_least - ROUNDING:
            raise InputError("cannot fire: its positive weights do not add up to `at_least`.")
        return self
