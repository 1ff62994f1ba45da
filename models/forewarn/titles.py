"""Readable names for event codes. They are only ever shown: patterns, ids and labels keep the code."""

from collections.abc import Mapping

from forewarn.observations.fields import CLEARED


def titled(event: str, titles: Mapping[str, str]) -> str:
    """With its code, which is what an operator looks up. A clear and a parent's copy take their event's title.

    >>> titles = {"E42": "Seal leak"}
    >>> [titled(event, titles) for event in ("E42", "E42.cleared", "db/E42", "E7")]
    ['Seal leak (E42)', 'Seal leak (E42).cleared', 'Seal leak (db/E42)', 'E7']
    """
    if event not in titles and event.endswith(CLEARED):
        return titled(event.removesuffix(CLEARED), titles) + CLEARED
    endings = (event[place:] for place in range(len(event)) if not place or event[place - 1] == "/")
    title = next(filter(None, map(titles.get, endings)), event)
    return event if title == event else f"{title} ({event})"
