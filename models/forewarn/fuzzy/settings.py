"""Which structures to look for."""

from typing import Literal, Self

from pydantic import Field, model_validator

from forewarn.errors import InputError
from forewarn.limits import MAX_LAG
from forewarn.schema import Duration, Section
from forewarn.sequences.settings import Support


class StructureMining(Section):
    """`support` is the paper's σ, `confidence` its γ and `conjunction` its Λ."""  # noqa: RUF002

    max_lag: int = Field(default=6, ge=0, le=MAX_LAG)
    min_lag: int = Field(default=1, ge=0)
    max_regressors: int = Field(default=5, ge=1, le=10)
    top: int = Field(default=3, ge=1, le=50)
    gap: Duration | None = None
    support: Support = 0.03
    confidence: float = Field(default=0.5, ge=0, le=1)
    max_conditions: int = Field(default=3, ge=1, le=8)
    sets: int = Field(default=3, ge=2, le=5)
    output_sets: int = Field(default=3, ge=2, le=5)
    conjunction: Literal["product", "minimum"] = "product"
    rank: Literal["error", "correlation", "rules"] = "error"
    prune: bool = True

    @property
    def lags(self) -> range:
        return range(min(self.min_lag, self.max_lag), self.max_lag + 1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_lag > max(self.max_lag, 1):
            raise InputError("--min-lag is above --max-lag.")
        return self
