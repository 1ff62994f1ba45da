"""Fisher's exact test, as surprise: minus the logarithm of a probability, which would itself underflow."""

import numpy as np

from forewarn.arrays import Floats, Ints


def log_factorials(most: int) -> Floats:
    return np.concatenate(([0.0], np.cumsum(np.log(np.arange(1, most + 1)))))


def surprise(inside: Ints, outside: Ints, members: int, others: int) -> Floats:
    """Of finding something in at least `inside` of the `members`, given that `outside` of the `others` have it too.

    >>> np.exp(-surprise(np.array([3, 1]), np.array([0, 3]), 3, 3)).round(2).tolist()
    [0.05, 1.0]
    """
    table = log_factorials(members + others)

    def ways(total: int, chosen: Ints) -> Floats:
        return np.asarray(table[total] - table[chosen] - table[total - chosen])

    log_chance = ways(members, inside) + ways(others, outside) - ways(members + others, inside + outside)
    is_more = inside * others > outside * members
    # Each further term of the tail is a known fraction of the one before.
    tail, term, step = np.ones(len(inside)), is_more.astype(np.float64), 0
    while term.max(initial=0) > 1e-9:
        term *= (members - inside - step) * (outside - step) / ((inside + step + 1) * (others - outside + step + 1))
        tail, step = tail + term, step + 1
    return np.where(is_more, -log_chance - np.log(tail), 0)
