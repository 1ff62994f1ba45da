"""Label cases by a linear model on the chronicles that they hold.

Many weak chronicles label better than a few proven ones, so no test of chance applies, and bounds stay rough.
"""

import logging
from collections.abc import Sequence

import numpy as np

from forewarn.chronicles.candidates import Contest, Examples
from forewarn.chronicles.chronicle import Chronicle, presence
from forewarn.chronicles.settings import ChronicleMining, Progress
from forewarn.labelled.cases import Cases, number_classes, spread_sample
from forewarn.labelled.linear import MOST_CASES, MOST_CLUES, Scorer
from forewarn.sequences.settings import least_count

_DIFFERENCES_OF_A_SIZE = 100_000
_PRICE_OF_A_BOUND = 2.0
_GROWTH = 1.0

_log = logging.getLogger(__name__)


def train(cases: Cases, labels: Sequence[str], settings: ChronicleMining, progress: Progress) -> Scorer[Chronicle]:
    names, classes = number_classes(labels)
    kept = spread_sample(classes, MOST_CASES)
    least = np.array([least_count(settings.support, size) for size in np.bincount(classes).tolist()])
    cases, least, classes = cases[kept], -(-least * np.bincount(classes[kept]) // np.bincount(classes)), classes[kept]
    examples, clues = Examples(cases, classes, least), list[Chronicle]()
    for code in range(len(names)):
        contest = Contest(examples, code, _GROWTH, _PRICE_OF_A_BOUND, progress)
        sizes = range(settings.min_size, settings.searched_in_full + 1)
        pool = contest.search(sizes, _DIFFERENCES_OF_A_SIZE // len(names))
        pool = pool[np.argsort(-contest.merits(pool), kind="stable")]
        # Of those that the same cases hold, only the simplest.
        distinct = np.sort(np.unique(pool.held, axis=0, return_index=True)[1])
        clues += contest.chronicles(pool[distinct[: MOST_CLUES // len(names)]])
    if not clues:
        _log.warning("No chronicle tells the labels apart, so all get the most common. Try a lower --support.")
    return Scorer.fit(names, list(dict.fromkeys(clues)), presence, cases, classes)
