"""Frequent multisets of events, size by size. The k-th event of a name is an item of its own.

A multiset is a row of names in order. A set of cases is a row of bits, in the order searched.
"""

import numpy as np

from forewarn.arrays import Bools, Ints

_CANDIDATES_AT_ONCE = 1 << 15
_MOST_CANDIDATES = 1 << 21


def pack(held: Bools) -> Ints:
    """The last axis, as words of bits."""
    padded = np.zeros((*held.shape[:-1], -(-held.shape[-1] // 64) * 64), np.bool_)
    padded[..., : held.shape[-1]] = held
    return np.packbits(padded, axis=-1).view(np.int64)


def count_bits(words: Ints) -> Ints:
    return np.asarray(np.bitwise_count(words.view(np.uint64)).sum(axis=-1, dtype=np.int64))


class Multisets:
    """`counts` says how many events of each name (row) each case (column) has."""

    def __init__(self, counts: Ints, is_member: Bools, least: int, largest: int) -> None:
        self._items = np.stack([pack(counts > repeats) for repeats in range(largest)])
        self._members, self._least = pack(is_member), least
        self._names = np.flatnonzero(count_bits(self._items[0] & self._members) >= least)

    def holders(self, multisets: Ints) -> Ints:
        held, repeats = self._items[0, multisets[:, 0]], np.zeros(len(multisets), np.int64)
        for step in range(1, multisets.shape[1]):
            repeats = (repeats + 1) * (multisets[:, step] == multisets[:, step - 1])
            held &= self._items[repeats, multisets[:, step]]
        return np.asarray(held)

    def extend(self, parents: Ints, most: int) -> tuple[Ints, bool]:
        """The frequent multisets with one more event, from the first parents on, and whether that is all of them."""
        found, done = np.empty((0, parents.shape[1] + 1), np.int64), 0
        stride = max(_CANDIDATES_AT_ONCE // max(len(self._names), 1), 1)
        while done < len(parents) and len(found) <= most and done * len(self._names) < _MOST_CANDIDATES:
            some = parents[done : done + stride]
            grown = np.column_stack((some.repeat(len(self._names), axis=0), np.tile(self._names, len(some))))
            grown.sort(axis=1)
            found = np.vstack((found, grown[count_bits(self.holders(grown) & self._members) >= self._least]))
            found = found[np.sort(np.unique(found.view(f"V{8 * found.shape[1]}"), return_index=True)[1])]
            done += stride
        return found[:most], done >= len(parents) and len(found) <= most
