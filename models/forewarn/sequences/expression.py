"""Regular expressions over event names, as an automaton that a growing pattern can be checked against."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Ints
from forewarn.errors import InputError, quoted

# A state is a set of the expression's names, as bits. Bit 0 is the start.
START: Final = 1
_MOST_NAMES = 62
_DEEPEST = 30

_TOKEN = re.compile(r'"[^"]*"|[()|*+?"]|[^\s()|*+?"]+')


class _Part(NamedTuple):
    may_be_empty: bool
    first: int
    last: int


class Expression:
    """Glushkov's construction. Names are separated by spaces, `.` is any event, and one in quotes may be a glob."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, _TOKEN.findall(text)[::-1]
        self._names = [""]
        self.follows = np.zeros(_MOST_NAMES + 1, np.int64)
        whole = self._choice(depth=0)
        if self._tokens:
            raise self._error("a bracket is closed that was not opened")
        self.follows[0], self.accepting = whole.first, whole.last

    def states_of(self, events: Sequence[str]) -> Ints:
        """For each event, the states that it can lead to."""
        return np.array(
            [sum(_fits(event, name) << at for at, name in enumerate(self._names)) for event in events], np.int64
        )

    def _choice(self, depth: int) -> _Part:
        whole = self._series(depth)
        while self._take("|"):
            other = self._series(depth)
            whole = _Part(whole.may_be_empty or other.may_be_empty, whole.first | other.first, whole.last | other.last)
        return whole

    def _series(self, depth: int) -> _Part:
        whole = self._repeat(depth)
        while self._tokens and self._tokens[-1] not in "|)":
            part = self._repeat(depth)
            self._link(whole.last, part.first)
            first, last = whole.first | part.first * whole.may_be_empty, part.last | whole.last * part.may_be_empty
            whole = _Part(whole.may_be_empty and part.may_be_empty, first, last)
        return whole

    def _repeat(self, depth: int) -> _Part:
        part = self._single(depth)
        while mark := self._take("*+?"):
            if mark != "?":
                self._link(part.last, part.first)
            part = part._replace(may_be_empty=part.may_be_empty or mark != "+")
        return part

    def _single(self, depth: int) -> _Part:
        if depth > _DEEPEST or len(self._names) > _MOST_NAMES:
            raise self._error(f"it is past the limit of {_MOST_NAMES} names or {_DEEPEST} nested brackets")
        if self._take("("):
            part = self._choice(depth + 1)
            if not self._take(")"):
                raise self._error("a bracket is not closed")
            return part
        if not self._tokens or self._tokens[-1] in ")|*+?" or self._tokens[-1] == '"':
            raise self._error("an event name is missing, or a quote is not closed")
        self._names.append(self._tokens.pop())
        return _Part(False, 1 << len(self._names) - 1, 1 << len(self._names) - 1)

    def _take(self, marks: str) -> str:
        return str(self._tokens.pop()) if self._tokens and self._tokens[-1] in marks else ""

    def _link(self, sources: int, targets: int) -> None:
        self.follows[[at for at in range(len(self._names)) if sources >> at & 1]] |= targets

    def _error(self, cause: str) -> InputError:
        return InputError(f"{quoted(self._text)} is not an expression such as 'A (B | C)* D': {cause}.")


def _fits(event: str, name: str) -> bool:
    if name.startswith('"'):
        return event == name[1:-1] or fnmatchcase(event, name[1:-1])
    return name in (".", event)
