"""OPC UA PubSub in JSON (part 14 of the standard), with any of its headers left out.

The entity is `publisher/writer`, or whichever of the two a message gives. A writer goes by its name, or else its id.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

import msgspec

from forewarn.errors import listed
from forewarn.observations.cells import Cells
from forewarn.observations.wire.long_rows import (
    NO_READING,
    NO_VALUE,
    Rows,
    as_text,
    checked_name,
    extra_columns,
    read_long_rows,
)
from forewarn.observations.wire.opcua_values import is_bad, numbers_by_time, text_of, time_of, unwrapped
from forewarn.observations.wire.records import BadRecord, parse_json

_Object: TypeAlias = dict[str, Any]

_EXPECTED = "OPC UA PubSub JSON"
_DECODER: msgspec.json.Decoder[_Object | list[_Object]] = msgspec.json.Decoder(_Object | list[_Object])
_TYPES_WITH_DATA = ("ua-data", "ua-keyframe", "ua-deltaframe", "ua-event", "ua-condition")
_SHARED_BY_WRITERS = {"PublisherId", "WriterGroupName", "DataSetClassId"}
_ONLY_IN_HEADERS = {"Payload", "DataSetWriterId", "DataSetWriterName", "MetaDataVersion", "MinorVersion", "MessageId"}
_HEADER_KEYS = _ONLY_IN_HEADERS | _SHARED_BY_WRITERS | {"MessageType", "SequenceNumber", "Timestamp", "Status"}


def read_opcua(records: Sequence[bytes], wanted: Collection[str], naming: Collection[str]) -> Cells:
    """
    >>> cells = read_opcua([b'{"PublisherId": "plc", "DataSetWriterId": 7, "Payload": {"Speed": 2.5}}'], (), ())
    >>> [cells.columns[name].to_pylist() for name in ("entity", "reading", "value")]
    [['plc/7'], ['Speed'], [2.5]]
    """
    extras = extra_columns(wanted)
    # Writers that share an entity may well use the same names for their fields.
    names_writer = bool(naming) and _SHARED_BY_WRITERS.issuperset(naming)
    names_source = {"SourceName", "Payload.SourceName"}.isdisjoint(naming)

    @cache
    def reading_names(writer: str | None, fields: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(checked_name(f"{writer}.{field}" if writer else field) for field in fields)

    def rows_of_message(header: _Object, payload: _Object) -> list[Rows]:
        writer = as_text(header.get("DataSetWriterName")) or as_text(header.get("DataSetWriterId"))
        entity = checked_name("/".join(filter(None, (as_text(header.get("PublisherId")), writer)))) or None
        texts = [_look_up(name, header, payload) for name in extras]
        time = time_of(header.get("Timestamp"))
        if _is_event(header, payload):
            time = time_of(unwrapped(payload.get("Time"))[0]) or time
            return [(time, entity, _event_name(payload, names_source), NO_READING, NO_VALUE, texts)]
        rows: list[Rows] = []
        for own_time, values in numbers_by_time(payload, is_bad(header.get("Status"))):
            names = reading_names(writer if names_writer else None, tuple(values))
            rows.append((own_time or time, entity, None, names, values.values(), texts))
        if not rows and any(_look_up(name, {}, payload) is not None for name in extras):
            return [(time, entity, None, NO_READING, NO_VALUE, texts)]
        return rows

    def rows_of(record: bytes) -> list[Rows]:
        messages = _data_set_messages(parse_json(record, _DECODER, _EXPECTED))
        return [rows for header, payload in messages for rows in rows_of_message(header, payload)]

    return read_long_rows(records, rows_of, extras)


def _data_set_messages(content: _Object | list[_Object]) -> Iterator[tuple[_Object, _Object]]:
    """Each payload, with its own header laid over that of its network message."""
    for outer in _objects(content):
        if "Messages" not in outer:
            yield from _header_and_payload(outer, {})
        elif _has_data(outer):
            network = {key: outer[key] for key in _HEADER_KEYS.intersection(outer)}
            for message in _objects(outer["Messages"]):
                yield from _header_and_payload(message, network)


def _objects(content: Any) -> list[_Object]:
    objects: list[Any] = content if isinstance(content, list) else [content]
    for item in objects:
        if type(item) is not dict:
            raise BadRecord(f"not {_EXPECTED}: `Messages` must hold objects.")
    return objects


def _has_data(message: _Object) -> bool:
    kind = message.get("MessageType")
    return kind in _TYPES_WITH_DATA or not (isinstance(kind, str) and kind.startswith("ua-"))


def _header_and_payload(message: _Object, network: _Object) -> Iterator[tuple[_Object, _Object]]:
    if not _has_data(message):
        return
    if isinstance(payload := message.get("Payload"), dict):
        yield network | message, payload
    elif payload is not None:
        raise BadRecord(f"not {_EXPECTED}: `Payload` must be an object.")
    elif _ONLY_IN_HEADERS.isdisjoint(message) and not _HEADER_KEYS.issuperset(message):
        # Not a keep-alive, then, but a payload without a header.
        stamp = message.get("Timestamp")
        yield network | {"Timestamp": stamp} if isinstance(stamp, str) else network, message


def _is_event(header: _Object, payload: _Object) -> bool:
    kind = header.get("MessageType")
    # Before version 1.05 a data set message did not give its type.
    is_untyped_event = kind in (None, "ua-data") and ("EventId" in payload or "ConditionName" in payload)
    return is_untyped_event or kind in ("ua-event", "ua-condition")


def _event_name(payload: _Object, with_source: bool) -> str:
    source, condition, message = (text_of(payload.get(key)) for key in ("SourceName", "ConditionName", "Message"))
    name = ".".join(filter(None, (source if with_source else None, condition or message))) or source
    if not name:
        raise BadRecord(f"an event needs SourceName, ConditionName or Message. Its fields are {listed(payload)}.")
    return checked_name(f"{name}.cleared" if _is_inactive(payload) else name)


def _is_inactive(payload: _Object) -> bool:
    state = unwrapped(payload.get("ActiveState"))[0]
    # The flag comes before the text, which is in the server's language.
    flags = (
        payload.get("ActiveState/Id"),
        payload.get("ActiveState.Id"),
        state.get("Id") if type(state) is dict else None,
    )
    flag = next((flag for flag in flags if flag is not None), state)
    return (text_of(flag) or "").casefold() in ("false", "inactive", "0")


def _look_up(name: str, header: _Object, payload: _Object) -> str | None:
    return text_of(
        header[name] if name in _HEADER_KEYS and name in header else payload.get(name.removeprefix("Payload."))
    )
