"""Label cases by a linear model on the chronicles that they hold.

Many weak chronicles label better than a few proven ones, so bounds stay rough, and the only test of chance is that
few as good turn up when the labels are shuffled.
"""

import logging
from collections.abc import Sequence

import numpy as np

from forewarn.chronicles.candidates import Contest, Examples, Pool
from forewarn.chronicles.chronicle import Chronicle, presence
from forewarn.chronicles.settings import ChronicleMining
from forewarn.labelled.cases import Cases, number_classes, spread_sample
from forewarn.labelled.linear import MOST_CASES, MOST_CLUES, Scorer
from forewarn.sequences.settings import least_count
from forewarn.threads import Progress

_DIFFERENCES_OF_A_SIZE = 50_000
_PRICE_OF_A_BOUND = 2.0
_GROWTH = 1.0

# Bounds fit their own examples by luck, and thousands of such must not outvote one real chronicle.
_SHARE_OF_LUCK = 0.1
_FEWEST_OF_A_CLASS = 30

_log = logging.getLogger(__name__)


def train(cases: Cases, labels: Sequence[str], settings: ChronicleMining, progress: Progress) -> Scorer[Chronicle]:
    names, classes = number_classes(labels)
    kept = spread_sample(classes, MOST_CASES)
    least = np.array([least_count(settings.support, size) for size in np.bincount(classes).tolist()])
    cases, least, classes = cases[kept], -(-least * np.bincount(classes[kept]) // np.bincount(classes)), classes[kept]
    shuffled = np.random.default_rng(0).permutation(classes)
    real, unreal, clues = Examples(cases, classes, least), Examples(cases, shuffled, least), list[Chronicle]()
    for code in range(len(names)):
        contest, rival = (Contest(each, code, _GROWTH, _PRICE_OF_A_BOUND, progress) for each in (real, unreal))
        pool, lucky = (_ranked(each, settings, len(names)) for each in (contest, rival))
        as_good = np.searchsorted(-rival.merits(lucky), -contest.merits(pool), side="right")
        trusted = np.flatnonzero(as_good <= _SHARE_OF_LUCK * np.arange(len(pool))).max(initial=_FEWEST_OF_A_CLASS - 1)
        clues += contest.chronicles(pool[: min(trusted + 1, MOST_CLUES // len(names))])
    if not clues:
        _log.warning("No chronicle tells the labels apart, so all get the most common. Try a lower --support.")
    return Scorer.fit(names, list(dict.fromkeys(clues)), presence, cases, classes)


def _ranked(contest: Contest, settings: ChronicleMining, classes: int) -> Pool:
    """Best first. Of those that the same cases hold, only the simplest."""
    pool = contest.search(range(settings.min_size, settings.searched_in_full + 1), _DIFFERENCES_OF_A_SIZE // classes)
    pool = pool[np.argsort(-contest.merits(pool), kind="stable")]
    return pool[np.sort(np.unique(pool.held, axis=0, return_index=True)[1])]
