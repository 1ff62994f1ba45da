"""Copy events to a parent entity, such as a site, so that a pattern can join what happened on different machines."""

import numpy as np

from forewarn.limits import MAX_NAME_BYTES
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.cells import Rejection
from forewarn.observations.coding import MISSING, Coded
from forewarn.observations.decoded import Decoded

_TOO_LONG = Rejection("limit", "the name of its copy on the parent would be longer than the limit of 1 KiB.")


def copies_on(parents: Coded, rows: Decoded) -> Decoded:
    """Each is named ENTITY/EVENT. An entity that starts with its parent's name leaves that out, so that sites match."""
    batch, places, _ = rows
    own = np.flatnonzero((batch.event != NO_EVENT) & (parents.codes != MISSING))
    pairs, pair_of = np.unique(parents.codes[own] * len(batch.entities) + batch.entity[own], return_inverse=True)
    kinds, kind_of = np.unique(pair_of * len(batch.events) + batch.event[own], return_inverse=True)
    names = []
    for pair, code in zip(
        pairs[kinds // max(len(batch.events), 1)].tolist(), (kinds % max(len(batch.events), 1)).tolist(), strict=True
    ):
        parent, entity = parents.texts[pair // len(batch.entities)], batch.entities[pair % len(batch.entities)]
        event = batch.events[code]
        names.append("" if entity == parent else f"{entity.removeprefix(f'{parent}/')}/{event}")
    events = Coded(kind_of, names)
    rejections = dict.fromkeys(places[own[events.where(_is_long)]].tolist(), _TOO_LONG)
    events = events.renamed(lambda name: None if _is_long(name) else name)
    own, codes = own[events.codes != MISSING], events.codes[events.codes != MISSING]
    return Decoded(
        Batch(batch.time[own], parents.codes[own], codes, parents.texts, events.texts).compact(),
        places[own],
        rejections,
    )


def _is_long(name: str) -> bool:
    return len(name.encode()) > MAX_NAME_BYTES
