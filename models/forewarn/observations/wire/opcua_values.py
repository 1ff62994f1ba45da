"""A field of an OPC UA payload, out of the wrappers that versions 1.04 and 1.05 put around it."""

import math
import re
import sys
from typing import Any, TypeAlias

from forewarn.observations.wire.long_rows import Time, are_numbers, as_text, checked_name
from forewarn.observations.wire.records import BadRecord

_Runs: TypeAlias = list[tuple[Time, dict[str, float]]]

_WRAPPER_KEYS = {"Value", "Body", "Type", "UaType", "TypeId", "UaTypeId", "Dimensions", "Status", "StatusCode"}
_WRAPPER_KEYS |= {"SourceTimestamp", "SourcePicoseconds", "ServerTimestamp", "ServerPicoseconds"}
# Node ids, qualified names, status codes and localized texts are objects, but hold no measurement.
_LABEL_KEYS = {"IdType", "Id", "Namespace", "ServerUri", "Name", "Uri", "Code", "Symbol", "Locale", "Text"}
# Int64, UInt64, Float and Double.
_TYPES_WRITTEN_AS_TEXT = (None, 8, 9, 10, 11, "Int64", "UInt64", "Float", "Double")
_NUMBER_AS_TEXT = re.compile(r"0|-?[1-9][0-9]{0,19}|NaN|-?Infinity")
_BAD = 1 << 31
_DEEPEST = 8
# The standard's earliest time stands for none.
_NO_TIME = ("0001-01-01", "1601-01-01")


def is_bad(status: object) -> bool:
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, int):
        return bool(status & _BAD)
    return isinstance(status, str) and status.startswith("Bad")


def unwrapped(value: Any, time: object = None, bad: bool = False) -> tuple[Any, object, object, bool]:
    """The bare value, its declared type, its time, and whether its status is Bad."""
    kind = None
    while type(value) is dict:
        # The commonest wrapper by far, spared the look-ups below.
        if len(value) == 2 and "Value" in value and "SourceTimestamp" in value:
            value, time = value["Value"], value["SourceTimestamp"] or time
            continue
        if not _WRAPPER_KEYS.issuperset(value):
            break
        kind = value.get("UaType") or value.get("Type") or kind
        time = value.get("SourceTimestamp") or value.get("ServerTimestamp") or time
        if status := value.get("StatusCode") or value.get("Status"):
            bad = bad or is_bad(status)
        value = value["Value"] if "Value" in value else value.get("Body")
    return value, kind, time, bad


def time_of(given: object) -> Time:
    if isinstance(given, str):
        return None if given.startswith(_NO_TIME) else given or None
    if given is None or isinstance(given, int | float):
        return given or None
    raise BadRecord("a time must be text, such as 2026-04-03T10:02:11Z.")


def text_of(value: Any) -> str | None:
    value, _, _, bad = unwrapped(value)
    return None if bad else as_text(value.get("Text", value.get("Id")) if isinstance(value, dict) else value)


def numbers_by_time(payload: dict[str, Any], bad: bool) -> _Runs:
    """Runs of numbers that have the same time of their own, or none. A Bad one is NaN."""
    if payload and not bad and are_numbers(payload.values()):
        return [(None, payload)]
    runs: _Runs = []
    _add_numbers(runs, payload, None, bad, 0)
    return runs


def _add_numbers(runs: _Runs, fields: dict[str, Any], outer_time: object, outer_bad: bool, depth: int) -> None:
    for name, field in fields.items():
        value, kind, time, bad = unwrapped(field, outer_time, outer_bad)
        if type(value) is dict and depth < _DEEPEST and not _LABEL_KEYS.issuperset(value):
            members = {checked_name(f"{name}.{key}"): value[key] for key in value if key != "UaTypeId"}
            _add_numbers(runs, members, time, bad, depth + 1)
        elif type(value) is float or (value := _number(value, kind, bad)) is not None:
            if not runs or runs[-1][0] != time:
                runs.append((time_of(time), {}))
            runs[-1][1][name] = math.nan if bad else value


def _number(value: object, kind: object, bad: bool) -> float | None:
    if isinstance(value, int):
        return value if value.bit_length() < sys.float_info.max_exp else math.nan
    if isinstance(value, str) and kind in _TYPES_WRITTEN_AS_TEXT and _NUMBER_AS_TEXT.fullmatch(value):
        return float(value)
    return math.nan if value is None and bad else None
