"""What ends a warning before it can be right or wrong: an averting event, or suspended time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from forewarn.arrays import Ints
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model, Target
from forewarn.patterns.suspensions import Suspensions
from forewarn.patterns.whole_log import is_any_of


@dataclass(frozen=True)
class Interruptions:
    averting: Moments
    suspensions: Suspensions | None

    @classmethod
    def of(cls, log: Batch, target: Target, model: Model) -> Self | None:
        """None if there is none, so that scoring pays nothing for them."""
        rows = np.flatnonzero(
            is_any_of(log, {e for name in target.averting for e in model.events_of(name, log.events)})
        )
        averting, suspensions = Moments.ordered(log.entity[rows], log.time[rows]), Suspensions.of(log, model)
        return cls(averting, suspensions) if len(rows) or suspensions else None

    def first_from(self, warnings: Moments) -> Ints:
        averted = self.averting.first_from(warnings)
        if not self.suspensions:
            return averted
        return np.minimum(averted, self.suspensions.first_from(warnings.entity, warnings.time))
