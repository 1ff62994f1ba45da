"""A signal as people write it. Everything that it needs is in these few numbers, so its events keep their meaning."""

from functools import cached_property
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from forewarn.durations import format_duration
from forewarn.errors import InputError, listed, quoted
from forewarn.limits import MAX_LAG, MAX_NAME_BYTES
from forewarn.schema import Duration, Name, Section

Kind: TypeAlias = Literal["above", "below", "beyond", "slope", "shift", "stuck", "silent", "states"]

KINDS: tuple[Kind, ...] = ("above", "below", "beyond", "slope", "shift", "stuck", "silent", "states")

_TITLES = {"above": "high", "below": "low"}
_THRESHOLDS = {"reading", "event", "smooth", "predicted", "deadband", "delay"}
_KEYS_OF: dict[Kind, set[str]] = {
    **dict.fromkeys(KINDS[:3], _THRESHOLDS),
    **dict.fromkeys(KINDS[3:5], _THRESHOLDS - {"deadband", "delay"}),
    **dict.fromkeys(KINDS[5:7], {"reading", "event"}),  # noqa: RUF024  Nothing changes these sets.
    "states": {"delay"},
}


class Slope(Section):
    """The slope changes by at least `rate` times itself, which puts the reading at least `least` off its line."""

    rate: float = Field(default=1.5, ge=0)
    least: float = Field(ge=0)


class Shift(Section):
    """The level moves by about `size` standard deviations or more."""

    size: float = Field(default=1.0, ge=0.1)


class States(Section):
    """Each centre is an event, and a value for every reading in `spreads`, which are the units of distance."""

    spreads: dict[Name, float] = Field(min_length=1)
    centres: dict[Name, dict[Name, float]] = Field(min_length=2)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if min(self.spreads.values()) <= 0:
            raise InputError("a spread must be above 0.")
        for name, centre in self.centres.items():
            if centre.keys() != self.spreads.keys():
                raise InputError(f"the centre {quoted(name)} needs a value for each of {listed(self.spreads)}.")
        return self


class Term(Section):
    """A reading as it was `lag` samples before the one predicted."""

    reading: Name
    lag: int = Field(ge=0, le=MAX_LAG)
    weight: float


class Unit(Section):
    """Adds `weight` × tanh(`bias` + the terms' values times `weights`)."""

    weights: tuple[float, ...]
    bias: float
    weight: float


class Predicted(Section):
    """A soft sensor. A sample is an instant that has the predicted reading; the others hold their last values.

    After a silence of more than `gap`, earlier samples are no guide.
    """

    constant: float = 0.0
    terms: tuple[Term, ...] = Field(min_length=1)
    units: tuple[Unit, ...] = ()
    gap: Duration | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(unit.weights) != len(self.terms) for unit in self.units):
            raise InputError("each unit needs one weight for each term.")
        return self


class Signal(Section):
    """A reading, less what is `predicted` for it, is smoothed and then given to one detector."""

    event: Name | None = None
    reading: Name | None = None
    predicted: Predicted | None = None
    smooth: Duration = 0
    above: float | None = None
    below: float | None = None
    beyond: float | None = Field(default=None, ge=0)
    deadband: float = Field(default=0, ge=0)
    delay: Duration = 0
    slope: Slope | None = None
    shift: Shift | None = None
    stuck: Duration | None = None
    silent: Duration | None = None
    states: States | None = None

    @cached_property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @cached_property
    def events(self) -> list[str]:
        """By the status that each announces. For a condition, 0 is cleared and 1 is raised."""
        if self.states:
            return list(self.states.centres)
        if self.slope or self.shift:
            words = ("decelerating", "accelerating") if self.slope else ("shifted down", "shifted up")
            return [f"{self.event}.{word.split()[-1]}" if self.event else f"{self._subject} {word}" for word in words]
        if self.event:
            return [f"{self.event}.cleared", self.event]
        return [f"{self._subject} no longer {self._condition}", f"{self._subject} {self._condition}"]

    @property
    def readings(self) -> list[str]:
        """The one that it watches first, then the others that it needs."""
        others = self.states.spreads if self.states else (self.predicted.terms if self.predicted else ())
        names = (each if isinstance(each, str) else each.reading for each in others)
        return list(dict.fromkeys(filter(None, (self.reading, *names))))

    @property
    def timer(self) -> int:
        """How long after a reading it may still emit an event."""
        return self.silent or self.delay

    @property
    def meaning(self) -> str:
        return self.model_dump_json(exclude={"event"}, exclude_defaults=True)

    def title(self, event: str) -> str:
        """What one of its events is about, without the numbers that were learned."""
        if self.states:
            return event.partition(" (")[0]
        if self.slope or self.shift:
            return f"{self.reading} {event.rpartition(' ')[2]}"
        return f"{self.reading} {_TITLES.get(self.kind, self.kind)}"

    @property
    def _subject(self) -> str:
        asides = ["less its prediction"] * (self.predicted is not None and self.beyond is None)
        asides += [f"smoothed over {format_duration(self.smooth)}"] * bool(self.smooth)
        return "".join(f"{part}, " for part in (self.reading, *asides)).rstrip() if asides else str(self.reading)

    @property
    def _condition(self) -> str:
        value = getattr(self, self.kind)
        if self.kind in ("stuck", "silent"):
            return f"{self.kind} for {format_duration(value)}"
        words = "off its prediction by over" if self.predicted and self.kind == "beyond" else self.kind
        return f"{words} {value:.12g}" + f" for {format_duration(self.delay)}" * bool(self.delay)

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if len(given.intersection(KINDS)) != 1:
            raise InputError(f"a signal has one of {listed(KINDS)}.")
        if unused := sorted(given - {self.kind} - _KEYS_OF[self.kind]):
            raise InputError(f"`{unused[0]}` does not go with `{self.kind}`.")
        if not self.states and self.reading is None:
            raise InputError("give the `reading` that it watches.")
        if 0 in (self.stuck, self.silent):
            raise InputError(f"`{self.kind}` must be longer than 0s.")
        if self.beyond is not None and self.deadband > self.beyond:
            raise InputError("could never clear: `deadband` is above `beyond`.")
        if self.predicted and any((term.reading, term.lag) == (self.reading, 0) for term in self.predicted.terms):
            raise InputError("a reading cannot be predicted from itself at lag 0.")
        if max(len(event.encode()) for event in self.events) > MAX_NAME_BYTES:
            raise InputError("its events' names are longer than the limit of 1 KiB. Give a shorter `event`.")
        return self
