"""What ends a warning before it can be right or wrong."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from forewarn.arrays import Ints
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model, Target
from forewarn.patterns.whole_log import is_any_of


@dataclass(frozen=True)
class Interruptions:
    averting: Moments

    @classmethod
    def of(cls, log: Batch, target: Target, model: Model) -> Self | None:
        """None if there is none, so that scoring pays nothing for them."""
        rows = np.flatnonzero(
            is_any_of(log, {e for name in target.averting for e in model.events_of(name, log.events)})
        )
        return cls(Moments.ordered(log.entity[rows], log.time[rows])) if len(rows) else None

    def first_from(self, warnings: Moments) -> Ints:
        return self.averting.first_from(warnings)
