"""Which chronicles to look for."""

from typing import Self

from pydantic import Field, model_validator

from forewarn.errors import InputError
from forewarn.limits import MAX_STEPS
from forewarn.schema import Section
from forewarn.sequences.settings import Support

_SEARCHED_IN_FULL = 3
_GROWN_TO = 5


class ChronicleMining(Section):
    """`support` is the paper's fmin, `growth` its gmin, and the sizes its mincs and maxcs."""

    support: Support = 0.1
    growth: float = Field(default=2, ge=1)
    min_size: int = Field(default=1, ge=1, le=MAX_STEPS)
    max_size: int | None = Field(default=None, ge=1, le=MAX_STEPS)
    specificity: float = Field(default=0, ge=0, le=1)
    everything: bool = False

    @property
    def searched_in_full(self) -> int:
        """Up to this size every frequent multiset is tried. Beyond it, only those that extend a result."""
        return self.max_size or max(_SEARCHED_IN_FULL, self.min_size)

    @property
    def largest(self) -> int:
        return self.searched_in_full if self.max_size or self.everything else max(_GROWN_TO, self.min_size)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_size > self.largest:
            raise InputError("the least size is above the greatest.")
        return self
