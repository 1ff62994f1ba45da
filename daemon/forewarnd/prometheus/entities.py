"""Which entity a series belongs to."""

from collections.abc import Mapping

from forewarn.observations.layout import SOLE_ENTITY
from forewarn.observations.templates import split_template


class EntityRule:
    """A label or a template. A webhook's record also has each label under `labels`, so that spelling is taken too.

    >>> rule = EntityRule("{cluster}/{labels.service}")
    >>> rule.entity_of({"cluster": "eu", "service": "db"}), rule.entity_of({"cluster": "eu"})
    ('eu/db', 'plant')
    """

    def __init__(self, given: str | None) -> None:
        template = SOLE_ENTITY if not given else given if "{" in given else f"{{{given}}}"
        self._texts, names = split_template(template, strict=True)
        self.labels = [name.removeprefix("labels.") for name in names]

    def entity_of(self, labels: Mapping[str, str]) -> str:
        values = [labels.get(name, "") for name in self.labels]
        return "".join(map(str.__add__, self._texts, [*values, ""])) if all(values) else SOLE_ENTITY
