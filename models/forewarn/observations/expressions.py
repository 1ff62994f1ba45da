"""Users' regular expressions. They run on RE2, in linear time, so none can hang the daemon."""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from forewarn.errors import InputError, quoted
from forewarn.observations.shapes import Column, as_text, distinct_of

_LONGEST = 4096
_MOST_GROUPS = 100
# Quotations, escapes and classes are matched so that a bracket inside them is not taken for a group.
_PIECE = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*+\]?|\(\?P?<(?![=!])(?P<name>[^>]*)>|\((?!\?)", re.S
)


def check_pattern(pattern: str) -> list[str]:
    """The names of the groups. One without a name has its number among all groups.

    >>> check_pattern(r"(?<line>L.)-(.*)")
    ['line', '2']
    """
    return list(_translated(pattern)[1])


def extract(column: Column, pattern: str) -> dict[str, pa.Array]:
    """Each group's text in the first match of each row: null without a match, and empty if the group took no part."""
    distinct, place_of = distinct_of(column)
    return {name: texts.take(place_of) for name, texts in search(distinct, pattern)[1].items()}


def search(column: Column, pattern: str) -> tuple[pa.Array, dict[str, pa.Array]]:
    """Whether each row has a match, and the text of each group."""
    expression, names = _translated(pattern)
    if not names:
        return pc.match_substring_regex(as_text(column), expression).fill_null(False), {}
    found = pc.extract_regex(as_text(column), expression)
    return found.is_valid(), dict(zip(names, found.flatten(), strict=True))


@lru_cache(256)
def _translated(pattern: str) -> tuple[str, tuple[str, ...]]:
    """Arrow needs a plain name on every group."""
    names: list[str] = []
    start = f"{quoted(pattern)} is not a regular expression that can be used"

    def renamed(piece: re.Match[str]) -> str:
        if piece[0] == r"\C":
            raise InputError(rf"{start}: \C can split a character. Use a dot.")
        if piece[0][0] != "(":
            return piece[0]
        name = piece["name"]
        if name is not None and (not name.isidentifier() or name in names):
            raise InputError(f"{start}: {quoted(name)} cannot name a group. Give each a different word.")
        names.append(name or str(len(names) + 1))
        return f"(?P<g{len(names)}>"

    expression = _PIECE.sub(renamed, pattern[:_LONGEST])
    if len(pattern) > _LONGEST or len(names) > _MOST_GROUPS:
        raise InputError(f"{start}: the limits are {_LONGEST:,} characters and {_MOST_GROUPS} groups. Split it.")
    try:
        pc.extract_regex(pa.array([""]), expression)
    except (pa.ArrowInvalid, UnicodeError) as error:
        cause = str(error).removeprefix("Invalid regular expression: ").partition(":")[0]
        raise InputError(f"{start}: {cause}. The syntax is RE2's, without look-around or back-references.") from None
    return expression, tuple(names)
