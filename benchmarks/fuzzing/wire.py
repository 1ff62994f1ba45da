"""The stream formats, in which a record must not affect its neighbours."""

import json
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from io import BytesIO

import fastavro

from forewarn.observations.cells import Cells
from forewarn.observations.wire.avro import avro_to_json, schema_ids
from forewarn.observations.wire.avro_schemas import parse_schema
from forewarn.observations.wire.influx import read_influx
from forewarn.observations.wire.opcua import read_opcua
from forewarn.observations.wire.telegraf import read_telegraf

_WANTED = ("name", "path", "tags.host", "fields.state", "PublisherId", "Status", "Mode", "Payload.Message")
_AVRO_TYPES = {
    "time": {"type": "long", "logicalType": "timestamp-millis"},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "note": ["null", "string"],
    "state": {"type": "enum", "name": "State", "symbols": ["ON", "OFF"]},
    "levels": {"type": "array", "items": "double"},
    "labels": {"type": "map", "values": ["null", "State", {"type": "fixed", "name": "Pair", "size": 2}]},
}
_AVRO = {"type": "record", "name": "Sample", "fields": [{"name": n, "type": t} for n, t in _AVRO_TYPES.items()]}
_SCHEMAS = {1: parse_schema(json.dumps(_AVRO)), 2: parse_schema("{}", "JSON")}


def _avro_sample() -> bytes:
    payload = BytesIO()
    values = 1_780_000_000_000, Decimal("-12.50"), "é", "OFF", [1.5, 2.5], {"a": None, "b": "ON", "c": b"xy"}
    fastavro.schemaless_writer(payload, _AVRO, dict(zip(_AVRO_TYPES, values, strict=True)))
    return b"\0\0\0\0\1" + payload.getvalue()


SEEDS = {
    "influx": [
        b"disk,host=db1,path=/ free=7i,used_percent=1.5e1,inodes=3u 1780000000000000000\n",
        b'# note\r\nmy\\ unit,a\\=b=c\\,d,path=\\C: state="say \\"on\\"\n\\\\",up=true\r\nmem free=-.5 -1',
    ],
    "telegraf": [
        b'{"fields":{"free":7,"up":true,"state":"on"},"name":"disk","tags":{"host":"db1","path":"/"},"timestamp":17}',
        b'{"metrics":[{"name":"a","fields":{"b":1.5},"timestamp":"2026-04-03T10:02:11Z"},{"name":"c","fields":{}}]}',
    ],
    "opcua": [
        b'{"MessageType":"ua-data","PublisherId":"plc","Messages":[{"DataSetWriterId":1,"Status":{"Code":0},'
        b'"Timestamp":"2026-04-03T10:02:11Z","Payload":{"Speed":2.5,"Mode":"auto","Count":"12","At":{"X":1,"Y":true},'
        b'"Heat":{"Value":{"Type":8,"Body":"3"},"SourceTimestamp":"2026-04-03T10:02:10Z","StatusCode":2147483648}}}]}',
        b'[{"MessageType":"ua-event","DataSetWriterName":"alarms","Payload":{"SourceName":"pump","Message":'
        b'{"Text":"hot"},"Time":"2026-04-03T10:02:11Z","ActiveState":{"Id":false}}},{"MessageType":"ua-keepalive"}]',
        b'{"Timestamp":"2026-04-03T10:02:11Z","Speed":{"UaType":11,"Value":"NaN"},"Levels":[1,2]}',
    ],
    "avro": [_avro_sample(), b'\0\0\0\0\2{"time":1,"level":2}'],
    "avro_schema": [json.dumps(_AVRO).encode()],
}


def _check(
    read: Callable[[Sequence[bytes], Collection[str], Collection[str]], Cells], good: bytes, data: bytes
) -> None:
    alone, among = read([data], _WANTED, ()), read([good, data, good], _WANTED, ())
    assert among.rejections == {place + 1: why for place, why in alone.rejections.items()}
    assert not (alone.rejections and len(alone.places))
    assert (among.places == 0).sum() == (among.places == 2).sum() > 0
    for name, column in among.columns.items():
        column.validate(full=True)
        own, expected = column.filter(among.places == 1).to_pylist(), alone.columns[name].to_pylist()
        # Times are numbers only while all those of a poll are.
        assert list(map(str, own)) == list(map(str, expected))
    for why in alone.rejections.values():
        why.message.encode()


def fuzz_influx(data: bytes) -> None:
    _check(read_influx, SEEDS["influx"][0], data)


def fuzz_telegraf(data: bytes) -> None:
    _check(read_telegraf, SEEDS["telegraf"][0], data)


def fuzz_opcua(data: bytes) -> None:
    _check(read_opcua, SEEDS["opcua"][0], data)


def fuzz_avro(data: bytes) -> None:
    records = [SEEDS["avro"][0], data, SEEDS["avro"][0]]
    texts, rejections = avro_to_json(records, _SCHEMAS)
    assert texts[0] == texts[2] != b"" and set(rejections) <= {1} and not (rejections and texts[1])
    if texts[1] and schema_ids([data]) == {1}:
        json.loads(texts[1])


def fuzz_avro_schema(data: bytes) -> None:
    avro_to_json(SEEDS["avro"], {1: parse_schema(data.decode(errors="replace"))})
