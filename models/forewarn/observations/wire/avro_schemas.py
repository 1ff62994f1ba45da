"""A registry's schema, as a function from a payload to JSON.

fastavro trusts its input, so a schema is refused if a small record could make it loop, or overflow the stack.
"""

import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from io import BytesIO
from types import ModuleType
from typing import Any, TypeAlias

import msgspec

from forewarn.errors import InputError, quoted
from forewarn.observations.wire.records import BadRecord

Schema: TypeAlias = Callable[[bytes], bytes]

_MOST_PARTS = 100_000
_DEEPEST = 100
_LONGEST_DECIMAL_BYTES = 512
_DECIMAL = "forewarn-decimal"
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def require_fastavro() -> ModuleType:
    try:
        import fastavro
    except ImportError:
        raise InputError("Avro needs the package fastavro. Install it with: pip install 'forewarn[avro]'") from None
    return fastavro


def parse_schema(text: str, kind: str = "AVRO", references: Sequence[str] = ()) -> Schema:
    """Each of `references` comes after those that it uses. A schema that cannot be used rejects its records."""
    if kind == "JSON":
        return bytes
    if kind != "AVRO":
        return unusable_schema(f"it is {quoted(kind)}, and only Avro and JSON Schema can be read")
    fastavro, named = require_fastavro(), dict[str, Any]()
    for base in ("bytes", "fixed"):
        fastavro.read.LOGICAL_READERS[f"{base}-{_DECIMAL}"] = _read_decimal
    try:
        *others, own = (json.loads(part, object_hook=_with_own_decimal) for part in (*references, text))
        # Only a record keeps its references once parsed, and a topic of several types has a union at the top.
        holder = {"type": "record", "name": "_ForewarnHolder", "fields": [{"name": "content", "type": own}]}
        for part in (*others, holder):
            parsed = fastavro.parse_schema(part, named)
        _measure(parsed, named, {}, 0)
    # fastavro does not check the shape of a schema, and fails in whatever way follows.
    except Exception as error:
        return unusable_schema(f"{quoted(error, 200)} ({type(error).__name__})")
    read = fastavro.schemaless_reader

    def to_json(payload: bytes) -> bytes:
        stream = BytesIO(payload)
        try:
            content = _ENCODER.encode(read(stream, parsed)["content"])
        except Exception as error:
            cause = "it ends too soon" if isinstance(error, EOFError) else quoted(error, 200)
            raise BadRecord(f"the record does not fit its Avro schema: {cause}.") from None
        if spare := len(payload) - stream.tell():
            raise BadRecord(f"the record does not fit its Avro schema: {spare:,} bytes are left over.")
        return content

    return to_json


def unusable_schema(cause: str) -> Schema:
    def refuse(payload: bytes) -> bytes:
        raise BadRecord(f"the record's schema cannot be used: {cause}.")

    return refuse


def _with_own_decimal(part: dict[str, Any]) -> dict[str, Any]:
    return part | {"logicalType": _DECIMAL} if part.get("logicalType") == "decimal" else part


def _read_decimal(data: bytes, schema: dict[str, Any], _: object) -> Decimal:
    # fastavro's own takes minutes over a megabyte of digits.
    if len(data) > _LONGEST_DECIMAL_BYTES:
        raise ValueError(f"a decimal is longer than {_LONGEST_DECIMAL_BYTES} bytes")
    return Decimal(f"{int.from_bytes(data, signed=True)}e{-schema.get('scale', 0)}")


def _measure(schema: Any, named: dict[str, Any], known: dict[str, tuple[int, bool]], depth: int) -> tuple[int, bool]:
    """How many parts a type has once names are expanded, and whether a value of it always takes a byte."""
    if depth > _DEEPEST:
        raise ValueError("a type holds itself, or is nested too deeply")
    kind = schema["type"] if isinstance(schema, dict) else schema
    if isinstance(kind, str) and kind in named:
        if kind not in known:
            known[kind] = _measure(named[kind], named, known, depth + 1)
        return known[kind]
    if isinstance(kind, list):
        members = kind
    elif kind in ("record", "error"):
        members = [field["type"] for field in schema["fields"]]
    else:
        members = [schema[key] for holder, key in (("array", "items"), ("map", "values")) if kind == holder]
    measures = [_measure(member, named, known, depth + 1) for member in members]
    parts, members_take_room = 1 + sum(parts for parts, _ in measures), any(room for _, room in measures)
    if parts > _MOST_PARTS:
        raise ValueError(f"it has more than {_MOST_PARTS:,} parts")
    if kind == "array" and not members_take_room:
        raise ValueError("an array's items take no bytes")
    if kind in ("record", "error"):
        return parts, members_take_room
    return parts, schema["size"] > 0 if kind == "fixed" else kind != "null"
