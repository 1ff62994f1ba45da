"""Readings that come one to a row, as a tag and a value."""

from dataclasses import replace

import numpy as np

from forewarn.arrays import Floats
from forewarn.errors import InputError
from forewarn.limits import MAX_LONG_CELLS
from forewarn.observations.batch import NO_EVENT
from forewarn.observations.coding import MISSING, Coded
from forewarn.observations.decoded import Decoded


def widened(rows: Decoded, tags: Coded, values: Floats) -> Decoded:
    """The readings of one entity and instant share an observation. A tag that comes twice in it starts a second."""
    batch, places, rejections = rows
    has_value = (tags.codes != MISSING) & ~np.isnan(values)
    is_own = (batch.event != NO_EVENT) | np.logical_or.reduce([~np.isnan(each) for each in batch.readings.values()])
    shared = np.flatnonzero(has_value & ~is_own)
    shared = shared[np.lexsort((tags.codes[shared], batch.entity[shared], batch.time[shared]))]
    starts_instant = (np.diff(batch.time[shared], prepend=-1) != 0) | (np.diff(batch.entity[shared], prepend=-1) != 0)
    starts_instant[:1] = True
    starts_tag, count = starts_instant | (np.diff(tags.codes[shared], prepend=-1) != 0), np.arange(len(shared))
    repeat, instant = count - np.maximum.accumulate(count * starts_tag), np.cumsum(starts_instant) - 1
    # The first of the rows that share an observation stands for them.
    head = np.arange(len(batch))
    if len(shared):
        group = np.cumsum(np.append(0, np.maximum.reduceat(repeat, np.flatnonzero(starts_instant)) + 1))[instant] + repeat
        firsts = np.full(group.max() + 1, len(batch))
        np.minimum.at(firsts, group, shared)
        head[shared] = firsts[group]
    is_kept = (head == np.arange(len(batch))) & (has_value | is_own)
    if (size := int(is_kept.sum())) * len(tags.texts) > MAX_LONG_CELLS:
        raise TooManyCells(
            f"{len(tags.texts):,} tags at {size:,} moments are over the limit of {MAX_LONG_CELLS:,} cells. List those "
            "that matter under `readings` or, if a tag names its machine, take the entity out of it with `match`."
        )
    table = np.full((len(tags.texts), size), np.nan)
    table[tags.codes[has_value], (np.cumsum(is_kept) - 1)[head[has_value]]] = values[has_value]
    kept = batch[is_kept]
    return Decoded(replace(kept, readings={**kept.readings, **dict(zip(tags.texts, table, strict=True))}), places[is_kept], rejections)


class TooManyCells(InputError):
    pass
