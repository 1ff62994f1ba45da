"""A field of an OPC UA payload, out of the wrappers that versions 1.04 and 1.05 put around it."""

import math
import re
from collections.abc import Iterator
from typing import Any

from forewarn.observations.wire.long_rows import as_text, checked_name

_WRAPPER_KEYS = {"Value", "Body", "Type", "UaType", "TypeId", "UaTypeId", "Dimensions", "Status", "StatusCode"}
_WRAPPER_KEYS |= {"SourceTimestamp", "SourcePicoseconds", "ServerTimestamp", "ServerPicoseconds"}
# Node ids, qualified names, status codes and localized texts are objects, but hold no measurement.
_LABEL_KEYS = {"IdType", "Id", "Namespace", "ServerUri", "Name", "Uri", "Code", "Symbol", "Locale", "Text"}
# Int64, UInt64, Float and Double.
_TYPES_WRITTEN_AS_TEXT = (None, 8, 9, 10, 11, "Int64", "UInt64", "Float", "Double")
_NUMBER_AS_TEXT = re.compile(r"0|-?[1-9][0-9]{0,19}|NaN|-?Infinity")
_BAD = 1 << 31
_DEEPEST = 8


def is_bad(status: object) -> bool:
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, int):
        return bool(status & _BAD)
    return isinstance(status, str) and status.startswith("Bad")


def unwrapped(value: Any) -> tuple[Any, object, object, bool]:
    """The bare value, its declared type, its own time, and whether its status is Bad."""
    kind, time, bad = None, None, False
    while type(value) is dict and _WRAPPER_KEYS.issuperset(value):
        kind = value.get("UaType") or value.get("Type") or kind
        time = time or value.get("SourceTimestamp") or value.get("ServerTimestamp")
        if status := value.get("StatusCode") or value.get("Status"):
            bad = bad or is_bad(status)
        value = value["Value"] if "Value" in value else value.get("Body")
    return value, kind, time, bad


def text_of(value: Any) -> str | None:
    value, _, _, bad = unwrapped(value)
    return None if bad else as_text(value.get("Text", value.get("Id")) if isinstance(value, dict) else value)


def numbers_in(fields: dict[str, Any], time: object, bad: bool, depth: int = 0) -> Iterator[tuple[object, str, float]]:
    """The time, name and value of each number, with NaN for a Bad one. A structure's members are named `outer.inner`."""
    for name, field in fields.items():
        value, kind, own_time, own_bad = unwrapped(field)
        own_time, own_bad = own_time or time, own_bad or bad
        if isinstance(value, float | int) or (
            isinstance(value, str) and kind in _TYPES_WRITTEN_AS_TEXT and _NUMBER_AS_TEXT.fullmatch(value)
        ):
            yield own_time, name, math.nan if own_bad or _is_beyond_floats(value) else float(value)
        elif value is None and own_bad:
            yield own_time, name, math.nan
        elif isinstance(value, dict) and depth < _DEEPEST and not _LABEL_KEYS.issuperset(value):
            members = {checked_name(f"{name}.{key}"): value[key] for key in value if key != "UaTypeId"}
            yield from numbers_in(members, own_time, own_bad, depth + 1)


def _is_beyond_floats(value: object) -> bool:
    return type(value) is int and value.bit_length() > 1023
