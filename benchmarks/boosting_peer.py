"""The black box to compare with: gradient boosting on the time of day, each event's age and counts, and readings.

It decides at each observation and, on event logs, on a timer. Its threshold is tuned on the end of the training span.
"""

from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from forewarn.durations import DAY
from forewarn.learning.trial import Trial
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model, Target
from forewarn.patterns.whole_log import onsets_of

_TIMER_IN_HORIZONS = (0.25, 0.5, 1, 2, 3, 4)


def _inputs(log: Batch, target: Target) -> tuple[Moments, np.ndarray]:
    log = log[np.argsort(log.entity, kind="stable")]
    moments, columns = Moments(log.entity, log.time), []
    if log.readings:
        table = pd.DataFrame(log.readings)
        means = (table.groupby(log.entity).rolling(size, min_periods=1).mean() for size in (5, 20))
        columns += [*table.to_numpy().T, *(column for each in means for column in each.to_numpy().T)]
    else:
        ticks = (moments.later(int(share * target.horizon)) for share in _TIMER_IN_HORIZONS)
        following = moments.first_from(moments, 1)
        moments = Moments.union([moments, *(each[each.time < following] for each in ticks)])
    for code in range(len(log.events)):
        own = Moments(log.entity, log.time)[log.event == code]
        spans = np.array([0, -target.horizon // 10, -target.horizon, -10 * target.horizon])
        now, *earlier = own.places_after_each(moments.entity, moments.time, spans)
        columns += [moments.time - own.last_until(moments), *(now - each for each in earlier)]
    return moments, np.column_stack([moments.time % DAY, *columns]).astype(np.float32)


def boosted_warnings(log: Batch, target: Target, split: int) -> tuple[Moments, float]:
    """Its warnings over the whole log, and the seconds that it took to learn from the time before `split`."""
    start, past = perf_counter(), log[log.time < split]
    (moments, inputs), onsets = _inputs(past, target), onsets_of(past, target, Model())
    notice, tuning = onsets.first_from(moments) - moments.time, int(np.quantile(past.time, 0.75))
    is_in_time, is_fitted = (target.lead <= notice) & (notice <= target.horizon), moments.time < tuning
    trees = HistGradientBoostingClassifier(random_state=0).fit(inputs[is_fitted], is_in_time[is_fitted])
    chances, trial = trees.predict_proba(inputs[~is_fitted])[:, 1], Trial(target, onsets, tuning, split)
    least = max(np.linspace(0.02, 0.95, 32), key=lambda each: trial.score(moments[~is_fitted][chances >= each]).f1)
    seconds = perf_counter() - start
    moments, inputs = _inputs(log, target)
    return moments[trees.predict_proba(inputs)[:, 1] >= least], seconds
