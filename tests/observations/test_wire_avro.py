import asyncio
import json
import sys
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO

import fastavro
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given
from hypothesis import strategies as st

from forewarn.errors import InputError
from forewarn.observations.json_records import decode_json
from forewarn.observations.layout import Layout
from forewarn.observations.wire.avro import avro_to_json, schema_ids
from forewarn.observations.wire.avro_schemas import parse_schema
from forewarnd.sources.registry import Registry, SchemaRegistry
from tests.servers import HOST


def record_of(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in types.items()]}


def framed(schema_id, schema, content):
    payload = BytesIO()
    fastavro.schemaless_writer(payload, schema, content)
    return schema_id.to_bytes(5) + payload.getvalue()


PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 3}
SALE = record_of("Sale", time={"type": "long", "logicalType": "timestamp-micros"}, at=record_of("At", price=PRICE))
SCHEMAS = {1: parse_schema(json.dumps(SALE)), 2: parse_schema("{}", "JSON"), 3: parse_schema("", "PROTOBUF")}
GOOD = framed(1, SALE, {"time": 5, "at": {"price": Decimal("1.5")}})


@given(st.lists(st.tuples(st.integers(-(10**15), 10**16), st.integers(1 - 10**12, 10**12 - 1)), min_size=1))
def test_timestamps_and_decimals_survive_the_way_to_observations(sales):
    records = [framed(1, SALE, {"time": time, "at": {"price": Decimal(price).scaleb(-3)}}) for time, price in sales]
    batch = decode_json(avro_to_json(records, SCHEMAS)[0], Layout(readings=("at.price",))).batch
    assert batch.time.tolist() == [time for time, _ in sales]
    assert batch.readings["at.price"].tolist() == [price / 1000 for _, price in sales]


def test_unions_local_times_and_what_json_lacks():
    local = {"type": "long", "logicalType": "local-timestamp-millis"}
    schema = record_of("R", time=local, note=["null", "string"], level="double", raw="bytes")
    noon = int(datetime(2026, 4, 3, 12, tzinfo=UTC).timestamp()) * 1000
    record = framed(9, schema, {"time": noon, "note": "é", "level": float("nan"), "raw": b"\xff"})
    (text,), _ = avro_to_json([record], {9: parse_schema(json.dumps(schema))})
    assert json.loads(text) == {"time": "2026-04-03T12:00:00", "note": "é", "level": None, "raw": "/w=="}


def test_json_behind_the_prefix_and_a_tombstone():
    records = [b'\0\0\0\0\2{"a": 1}', b""]
    assert avro_to_json(records, SCHEMAS) == ([b'{"a": 1}', b""], {})
    assert schema_ids([*records, GOOD, b"\0\0", b"plain text", b"\0\xff\0\0\0"]) == {1, 2}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (GOOD[:-1], "ends too soon"),
        (GOOD + b"\0\0", "2 bytes are left over"),
        (framed(1, record_of("R", a="long", b="bytes"), {"a": 1, "b": b"1" * 900_000}), "decimal is longer"),
        (b"\0\0\0\1\0\2", "no schema with the id 256"),
        (b"\0\0\0\0\3\0", "'PROTOBUF'"),
        (b"\xc3\x01" + bytes(9), "single-object"),
        (b"\x01" + bytes(17), "GUID"),
        (b"\x03" + bytes(18), "Glue"),
        (b"Obj\x01", "container file"),
        (b'{"a": 1}', "plain JSON"),
        (bytes(2 << 20), "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_rejected_alone(record, cause):
    texts, rejections = avro_to_json([GOOD, record, GOOD], SCHEMAS)
    assert list(map(bool, texts)) == [True, False, True]
    assert list(rejections) == [1] and cause in rejections[1].message


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (record_of("Link", next=["null", "Link"]), "holds itself"),
        (record_of("R", many={"type": "array", "items": record_of("Empty", nothing="null")}), "take no bytes"),
        (record_of("R", a="Unheard"), "Unheard"),
    ],
)
def test_a_schema_that_is_broken_or_unsafe_rejects_its_records(schema, cause):
    assert cause in avro_to_json([GOOD], {1: parse_schema(json.dumps(schema))})[1][0].message


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(InputError, match=r"forewarn\[avro\]"):
        parse_schema('"long"')


class MockRegistry:
    def __init__(self):
        self.answers = {"/schemas/ids/1": {"schema": json.dumps(SALE)}}
        self.asked, self.outage, self.now = [], None, 0

    async def answer(self, request):
        self.asked.append(request.rel_url.raw_path)
        if self.outage:
            return web.Response(status=self.outage, text="<html>")
        if self.asked[-1] in self.answers:
            return web.json_response(self.answers[self.asked[-1]])
        return web.json_response({"error_code": 40403, "message": "Schema not found"}, status=404)

    @asynccontextmanager
    async def reader(self):
        async with RawTestServer(self.answer, host=HOST) as self.server:
            registry = Registry(SchemaRegistry(url=str(self.server.make_url("/"))), lambda: self.now)

            async def read(*records):
                return avro_to_json(records, await registry.schemas_for(records))

            try:
                yield read
            finally:
                await registry.close()


def test_a_schema_is_asked_for_once_and_an_unknown_one_each_minute():
    async def story(mock):
        async with mock.reader() as read:
            for _ in range(3):
                assert list((await read(GOOD, b"\0\0\0\0\7{}"))[1]) == [1]
            assert mock.asked == ["/schemas/ids/1", "/schemas/ids/7"]
            mock.answers["/schemas/ids/7"], mock.now = {"schema": "{}", "schemaType": "JSON"}, 61
            assert not (await read(GOOD, b"\0\0\0\0\7{}"))[1]
            assert mock.asked[2:] == ["/schemas/ids/7"]

    asyncio.run(story(MockRegistry()))


def test_references_are_followed():
    def entry(schema, *subjects):
        references = [{"name": subject, "subject": subject, "version": 2} for subject in subjects]
        return {"schema": json.dumps(schema), "references": references}

    async def story(mock):
        mock.answers = {
            "/schemas/ids/1": entry(record_of("Top", middle="Middle", leaf="Leaf"), "a/middle", "leaf"),
            "/schemas/ids/2": entry(record_of("Top", lost="Lost"), "lost"),
            "/schemas/ids/3": entry(["Leaf", "Middle"], "leaf", "a/middle"),
            "/subjects/a%2Fmiddle/versions/2": entry(record_of("Middle", leaf="Leaf"), "leaf"),
            "/subjects/leaf/versions/2": entry(record_of("Leaf", n="int")),
        }
        async with mock.reader() as read:
            texts, rejections = await read(b"\0\0\0\0\1\2\4", b"\0\0\0\0\2\2", b"\0\0\0\0\3\2\6")
        assert json.loads(texts[0]) == {"middle": {"leaf": {"n": 1}}, "leaf": {"n": 2}}
        assert json.loads(texts[2]) == {"leaf": {"n": 3}}
        assert "lacks version 2 of 'lost'" in rejections[1].message

    asyncio.run(story(MockRegistry()))


def test_an_outage_rejects_nothing_and_is_not_remembered():
    async def story(mock):
        async with mock.reader() as read:
            for mock.outage in (503, 401, 404, 200):
                with pytest.raises(OSError, match=f"status {mock.outage}"):
                    await read(GOOD)
            mock.outage = None
            assert not (await read(GOOD))[1]
            await mock.server.close()
            assert not (await read(GOOD))[1]
            with pytest.raises(OSError):
                await read(b"\0\0\0\0\7")

    asyncio.run(story(MockRegistry()))
