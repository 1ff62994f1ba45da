"""Telegraf's JSON: a metric in each record, or many under `metrics`."""

from collections.abc import Collection, Sequence

import msgspec

from forewarn.observations.cells import Cells
from forewarn.observations.wire.long_rows import Rows, Time, read_long_rows
from forewarn.observations.wire.metrics import MetricNamer
from forewarn.observations.wire.records import not_readable, parse_json

_EXPECTED = "Telegraf's JSON"


class _Metric(msgspec.Struct, gc=False):
    name: str = ""
    fields: dict[str, float | bool | str | None] | None = None
    tags: dict[str, str] | None = None
    timestamp: Time = None


class _MetricOrBatch(_Metric, gc=False):
    metrics: list[_Metric] | None = None


_DECODER = msgspec.json.Decoder(_MetricOrBatch)


def read_telegraf(records: Sequence[bytes], wanted: Collection[str], naming: Collection[str]) -> Cells:
    """
    >>> cells = read_telegraf([b'{"name": "mem", "tags": {"host": "db1"}, "fields": {"free": 7}}'], (), ())
    >>> [cells.columns[name].to_pylist() for name in ("entity", "reading", "value")]
    [['db1'], ['mem.free'], [7.0]]
    """
    namer = MetricNamer(wanted, naming)

    def rows_of(record: bytes) -> list[Rows]:
        content, rows = parse_json(record, _DECODER, _EXPECTED), []
        for metric in [content] if content.metrics is None else content.metrics:
            if not metric.name or metric.fields is None:
                raise not_readable(record, _EXPECTED, f"a metric has no `{'fields' if metric.name else 'name'}`")
            rows.append(namer.rows(namer.series(metric.name, metric.tags or {}), metric.fields, metric.timestamp))
        return rows

    return read_long_rows(records, rows_of, namer.extras)
