"""Records in Confluent's framing: a zero byte, a schema's id in four bytes, and a payload of Avro or JSON."""

from collections.abc import Mapping, Sequence

from forewarn.observations.cells import Rejection
from forewarn.observations.wire.avro_schemas import Schema
from forewarn.observations.wire.records import BadRecord, read_each

_PREFIX_BYTES = 5
_OTHER_FRAMINGS = {
    b"\x01": "Confluent's framing with a schema's GUID",
    b"\x03\x00": "the framing of AWS Glue",
    b"\x03\x05": "the framing of AWS Glue",
    b"\xc3\x01": "Avro's single-object encoding",
    b"Obj\x01": "an Avro container file",
    b"{": "plain JSON",
}


def schema_ids(records: Sequence[bytes]) -> set[int]:
    prefixes = {record[:_PREFIX_BYTES] for record in records}
    return {int.from_bytes(prefix) for prefix in prefixes if _is_framed(prefix)}


def avro_to_json(records: Sequence[bytes], schemas: Mapping[int, Schema]) -> tuple[list[bytes], dict[int, Rejection]]:
    """The JSON of each record, in its place. It is empty where the record is empty or rejected."""

    def to_json(record: bytes) -> bytes:
        if not _is_framed(record):
            raise BadRecord(f"not a zero byte and a schema id, as a schema registry's clients write. {_guess(record)}")
        schema_id = int.from_bytes(record[:_PREFIX_BYTES])
        if schema_id not in schemas:
            hint = " The record may have Apicurio's framing, with an id of 8 bytes." if schema_id == 0 else ""
            raise BadRecord(f"the schema registry has no schema with the id {schema_id}.{hint}")
        return schemas[schema_id](record[_PREFIX_BYTES:])

    texts, rejections = [b""] * len(records), dict[int, Rejection]()
    for place, text in read_each(records, to_json, rejections):
        texts[place] = text
    return texts, rejections


def _is_framed(record: bytes) -> bool:
    # An id is a signed number, and never negative.
    return len(record) >= _PREFIX_BYTES and record[0] == 0 and record[1] < 0x80


def _guess(record: bytes) -> str:
    for start, framing in _OTHER_FRAMINGS.items():
        if record.startswith(start):
            return f"It looks like {framing}."
    return "It may be cut short, be Avro without framing, or have its schema's id in a header."
