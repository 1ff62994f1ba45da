"""What records say of their entities and events, beside the observations themselves."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from forewarn.limits import MAX_NAME_BYTES
from forewarn.observations.coding import MISSING, Coded


class Notes(NamedTuple):
    """`labels` gives each label's values by entity, and `titles` are by event. The last that was read stands."""

    labels: Mapping[str, Mapping[str, str]] = {}
    titles: Mapping[str, str] = {}

    @classmethod
    def merged(cls, parts: Iterable["Notes"]) -> Self:
        labels, titles = dict[str, dict[str, str]](), dict[str, str]()
        for part in parts:
            titles |= part.titles
            for name, values in part.labels.items():
                labels.setdefault(name, {}).update(values)
        return cls(labels, titles)


def last_values(owners: Coded, values: Coded) -> dict[str, str]:
    rows = np.flatnonzero((owners.codes != MISSING) & (values.codes != MISSING))
    last = np.full(len(owners.texts), MISSING)
    np.maximum.at(last, owners.codes[rows], rows)
    pairs = zip(owners.texts, np.append(values.codes, MISSING)[last].tolist(), strict=True)
    return {owner: values.texts[code][: MAX_NAME_BYTES // 4] for owner, code in pairs if code != MISSING}
