"""Which entity a series belongs to."""

import re
from collections.abc import Mapping

from forewarn.errors import InputError, quoted
from forewarn.observations.layout import SOLE_ENTITY

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class EntityRule:
    """A label or a template. A webhook's record also has each label under `labels`, so that spelling is taken too.

    >>> rule = EntityRule("{cluster}/{labels.service}")
    >>> rule.entity_of({"cluster": "eu", "service": "db"}), rule.entity_of({"cluster": "eu"})
    ('eu/db', 'plant')
    """

    def __init__(self, given: str | None) -> None:
        template = SOLE_ENTITY if not given else given if "{" in given else f"{{{given}}}"
        parts = _PLACEHOLDER.split(template)
        self._texts, self.labels = parts[::2], [name.removeprefix("labels.") for name in parts[1::2]]
        if {"{", "}"} & set("".join(self._texts)):
            raise InputError(f"The entity {quoted(given)} is not a label, or a template such as {{cluster}}/{{job}}.")

    def entity_of(self, labels: Mapping[str, str]) -> str:
        values = [labels.get(name, "") for name in self.labels]
        return "".join(map(str.__add__, self._texts, [*values, ""])) if all(values) else SOLE_ENTITY
