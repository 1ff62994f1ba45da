"""Readings that come one to a row, as a tag and a value."""

import logging
from dataclasses import replace

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.errors import InputError
from forewarn.limits import MAX_LONG_CELLS
from forewarn.observations.batch import NO_EVENT
from forewarn.observations.coding import MISSING, Coded
from forewarn.observations.decoded import Decoded
from forewarn.observations.layout import Layout

_MOST_IN_A_POLL = MAX_LONG_CELLS // 10

_log = logging.getLogger(__name__)


def widened(rows: Decoded, tags: Coded, values: Floats, layout: Layout) -> Decoded:
    """The readings of one entity and instant share an observation. A tag that comes twice in it starts a second."""
    batch, places, rejections = rows
    has_value = (tags.codes != MISSING) & ~np.isnan(values)
    is_own = (batch.event != NO_EVENT) | np.logical_or.reduce([~np.isnan(each) for each in batch.readings.values()])
    shared = np.flatnonzero(has_value & ~is_own)
    instant = _instants(batch.time[shared], batch.entity[shared])
    order = np.argsort(key := instant * len(tags.texts) + tags.codes[shared], kind="stable")
    shared, instant, count = shared[order], instant[order], np.arange(len(shared))
    starts_instant, starts_tag = np.diff(instant, prepend=-1) != 0, np.diff(key[order], prepend=-1) != 0
    repeat = count - np.maximum.accumulate(count * starts_tag)
    # The first of the rows that share an observation stands for them.
    head = np.arange(len(batch))
    if len(shared):
        group = (
            np.cumsum(np.append(0, np.maximum.reduceat(repeat, np.flatnonzero(starts_instant)) + 1))[instant] + repeat
        )
        firsts = np.full(group.max() + 1, len(batch))
        np.minimum.at(firsts, group, shared)
        head[shared] = firsts[group]
    is_kept = (head == np.arange(len(batch))) & (has_value | is_own)
    size = int(is_kept.sum())
    if not layout.is_whole and size * len(tags.texts) > _MOST_IN_A_POLL:
        tags = _commonest(tags, _MOST_IN_A_POLL // size, layout)
        has_value &= tags.codes != MISSING
    elif size * len(tags.texts) > MAX_LONG_CELLS:
        raise InputError(
            f"{len(tags.texts):,} tags at {size:,} moments are over the limit of {MAX_LONG_CELLS:,} cells. List those "
            "that matter under `readings` or, if a tag names its machine, take the entity out of it with `match`."
        )
    table = np.full((len(tags.texts), size), np.nan)
    table[tags.codes[has_value], (np.cumsum(is_kept) - 1)[head[has_value]]] = values[has_value]
    kept = batch[is_kept]
    return Decoded(
        replace(kept, readings={**kept.readings, **dict(zip(tags.texts, table, strict=True))}),
        places[is_kept],
        rejections,
    )


def _instants(time: Ints, entity: Ints) -> Ints:
    """A number from 0 for each time and entity. Rows come in runs that share them, so only the runs are sorted."""
    starts = np.flatnonzero((np.diff(time, prepend=0) != 0) | (np.diff(entity, prepend=-1) != 0))
    order, numbers = np.lexsort((entity[starts], time[starts])), np.empty(len(starts), np.int64)
    is_new = (np.diff(time[starts[order]], prepend=0) != 0) | (np.diff(entity[starts[order]], prepend=-1) != 0)
    numbers[order] = np.cumsum(is_new) - 1
    return np.repeat(numbers, np.diff(starts, append=len(time)))


def _commonest(tags: Coded, count: int, layout: Layout) -> Coded:
    """A stream must go on, so it keeps the readings that are asked for, and of the others those with most values."""
    order = np.argsort(-np.bincount(tags.codes[tags.codes != MISSING], minlength=len(tags.texts)), kind="stable")
    kept = {*layout.readings, *layout.fields.flags, *(tags.texts[code] for code in order[:count].tolist())}
    _log.warning(
        f"A poll has {len(tags.texts):,} tags, and only {count:,} fit. List those that matter under `readings`."
    )
    return tags.renamed(lambda tag: tag if tag in kept else None)
