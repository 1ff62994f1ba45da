"""Mutated samples through each reader of a stream format: python -m benchmarks.fuzz_wire [--seconds 60].

A `fuzz_` function takes any bytes, and raises only if a reader crashes or lets a record affect its neighbours.
"""

import argparse
import json
import random
import resource
import time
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
_PIECES = [bytes([byte]) for byte in b'\\", =\n\r#{}[]:-.eiut0\0\xff\x80\x01']
_PIECES += [b"null", b"true", b"[]", b"{}", b'""', b"1e999", b"9" * 400, b"\\ud800", b"\xfe" * 9 + b"\x01", b"[" * 3000]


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


def mutated(samples: Sequence[bytes], chance: random.Random) -> bytes:
    data = chance.choice(samples)
    for _ in range(chance.choice((1, 1, 1, 2, 4))):
        start, other = chance.randint(0, len(data)), chance.choice(samples)
        end = start + chance.choice((0, 1, 1, 3, 12))
        # A whole JSON value is sometimes swapped, or few mutants would get past the parser.
        if chance.random() < 0.3 and (colon := data.find(b'":', start)) > 0:
            start = end = colon + 2
            value = chance.choice((b"null", b"[[]]", b"{}", b'"x"', b"-1.5", b"true", b"9" * 400, b'{"Value":[]}'))
            piece = value + b',"spare":'
        else:
            borrowed = other[chance.randrange(len(other)) :][: chance.randint(1, 40)]
            piece = chance.choice((b"", chance.randbytes(1), chance.choice(_PIECES), borrowed, data[start:end] * 500))
        data = data[:start] + piece + data[end:]
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(SEEDS))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    for name in arguments.formats:
        chance, count, slowest = random.Random(arguments.seed), 0, 0.0
        deadline = time.monotonic() + arguments.seconds
        while time.monotonic() < deadline:
            data, start = mutated(SEEDS[name], chance), time.process_time()
            try:
                globals()[f"fuzz_{name}"](data)
            except Exception as error:
                error.add_note(f"input: {data!r}")
                raise
            count, slowest = count + 1, max(slowest, time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{name}: {count:,} inputs, the slowest {slowest:.2f} s, peak memory {peak} MiB")


if __name__ == "__main__":
    main()
