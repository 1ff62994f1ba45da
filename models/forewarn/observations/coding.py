"""A column as codes into its distinct texts, so that Python only ever sees each text once."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forewarn.arrays import Bools, Ints
from forewarn.observations.shapes import for_each_chunk

MISSING = -1


class Coded(NamedTuple):
    """Each text is there once, and none is empty."""

    codes: Ints
    texts: list[str]

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> Self:
        if not pa.types.is_dictionary(column.type):
            is_plain = pa.types.is_integer(column.type) or pa.types.is_string(column.type)
            column = for_each_chunk(pc.dictionary_encode, column if is_plain else column.cast(pa.string()))
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        indices = column.indices.cast(pa.int64()).fill_null(MISSING) if column.null_count else column.indices
        codes = indices.to_numpy().astype(np.int64)
        texts = column.dictionary.cast(pa.string()).to_pylist()
        return cls(codes, texts) if all(texts) else cls(codes, texts).renamed(lambda text: text)

    def renamed(self, rename: Callable[[str], str | None]) -> Self:
        """None or an empty text makes it missing."""
        merged: dict[str, int] = {}
        new = [
            merged.setdefault(name, len(merged)) if text and (name := rename(text)) else MISSING for text in self.texts
        ]
        return type(self)(np.array([*new, MISSING])[self.codes], list(merged))

    def suffixed(self, rows: Bools, suffix: str) -> Self:
        codes = np.where(rows & (self.codes != MISSING), self.codes + len(self.texts), self.codes)
        return (
            type(self)(codes, [*self.texts, *(text + suffix for text in self.texts)]).used().renamed(lambda text: text)
        )

    def used(self) -> Self:
        """Without the texts that no row has."""
        is_used = np.zeros(len(self.texts) + 1, np.bool_)
        is_used[self.codes] = True
        if is_used[:-1].all():
            return self
        codes = np.append(np.cumsum(is_used[:-1]) - 1, MISSING)[self.codes]
        return type(self)(codes, [text for text, has in zip(self.texts, is_used.tolist(), strict=False) if has])

    def where(self, test: Callable[[str], bool]) -> Bools:
        """A missing value is tested as the empty text."""
        return np.array([*map(test, self.texts), test("")], np.bool_)[self.codes]

    def among(self, values: Sequence[str]) -> Bools:
        """A value may be a glob. Case and padding do not matter, and 1 is 1.0."""
        wanted = [value.strip().casefold() for value in values]
        numbers = set(map(_number, wanted)) - {None}

        def is_among(text: str) -> bool:
            text = text.strip().casefold()
            return text in wanted or any(fnmatchcase(text, glob) for glob in wanted) or _number(text) in numbers

        return self.where(is_among)


def meets(columns: Mapping[str, pa.Array], condition: Mapping[str, Sequence[str]]) -> list[Bools]:
    """For each column of the condition, the rows that have one of its values."""
    return [Coded.of(columns[name]).among(values) for name, values in condition.items()]


def _number(text: str) -> float | None:
    # 007 is a name, and not 7.
    with contextlib.suppress(ValueError):
        return None if (text[:1] == "0" and text[1:2].isdigit()) or len(text) > 15 else float(text.replace(",", "."))
    return None
