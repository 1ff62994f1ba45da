"""Fuzzy Apriori, over the itemsets that can become rules: some conditions and one set of the output."""

from itertools import combinations
from typing import TypeAlias

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.errors import InputError

Itemset: TypeAlias = tuple[int, ...]

_MOST_ITEMSETS = 300_000
_AT_ONCE = 256


def frequent_itemsets(
    items: Floats, owners: Ints, outcomes: Floats, support: float, largest: int, conjunction: str = "product"
) -> dict[Itemset, Floats]:
    """For conditions that are frequent with some outcome: their fuzzy support alone, then with each outcome.

    `items` and `outcomes` have a row of memberships for each fuzzy set. An itemset has at most one item of each of the
    `owners`, which are in rising order. Every subset of a result comes before it. The paper's example:

    >>> balance, income = np.array([[0.5, 0.8, 0.7]]), np.array([[0.4, 0.4, 0.7]])
    >>> round(float(frequent_itemsets(balance, np.array([0]), income, 0.1, 1)[0,][1]), 4)
    0.3367
    """
    both = np.multiply if conjunction == "product" else np.minimum
    outcomes = np.vstack([np.ones(items.shape[1]), outcomes])
    endings = both(items[:, None], outcomes)
    found: dict[Itemset, Floats] = {(): outcomes.mean(axis=1)}
    level: list[Itemset] = [()]
    for _ in range(largest):
        # In this order, the parents of a batch can skip the same earlier items.
        parents, level = sorted(level, key=lambda parent: parent[-1:]), []
        for start in range(0, len(parents), _AT_ONCE):
            batch = np.array(parents[start : start + _AT_ONCE], np.int64)
            last_owner = owners[batch].max(axis=1, initial=-1)
            first = int(np.searchsorted(owners, last_owner[0], side="right"))
            memberships = both.reduce(items[batch], axis=1, initial=1)
            if conjunction == "product":
                sums = np.tensordot(memberships, endings[first:], axes=(1, 2))
            else:
                sums = np.array([both(each, endings[first:]).sum(axis=2) for each in memberships])
            supports = sums / items.shape[1]
            is_frequent = (supports[:, :, 1:].max(axis=2) >= support) & (owners[first:] > last_owner[:, None])
            for parent, item in np.argwhere(is_frequent).tolist():
                itemset = (*parents[start + parent], first + item)
                if all(subset in found for subset in subsets(itemset)):
                    found[itemset] = supports[parent, item]
                    level.append(itemset)
            if len(found) > _MOST_ITEMSETS:
                raise InputError(
                    f"Over {_MOST_ITEMSETS:,} sets of conditions are frequent. "
                    "Raise --support, or lower --max-conditions."
                )
    return found


def subsets(itemset: Itemset) -> list[Itemset]:
    """Those with one item fewer."""
    return list(combinations(itemset, len(itemset) - 1)) if itemset else []
