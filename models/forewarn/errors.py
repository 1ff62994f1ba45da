"""The one exception that users are meant to read."""

import difflib
from collections.abc import Collection
from itertools import islice


class InputError(ValueError):
    """A wrong call or input. The message names the place, the cause and the way out."""


def quoted(text: object, longest: int = 60) -> str:
    """Show a user's value inside a message: short, and with control characters escaped."""
    shown = str(text)
    return repr(shown if len(shown) <= longest else shown[:longest] + "…")


def suggestion(unknown: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known word, or else lists some."""
    if near := difflib.get_close_matches(unknown, known, n=1):
        return f"Did you mean {quoted(near[0])}?"
    return f"Choose from {listed(known)}." if known else ""


def listed(names: Collection[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, islice(names, most))) + more
