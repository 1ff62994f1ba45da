"""Kafka's records as observations, with what comes beside their values."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from aiokafka import ConsumerRecord

from forewarn.durations import NEVER
from forewarn.observations.cells import Rejection
from forewarn.observations.decoded import Decoded
from forewarn.observations.layout import HEADER, KEY, RECORD_TIME, TOPIC, Layout, is_beside
from forewarn.observations.streams import decode_records


def decode_poll(records: Sequence[ConsumerRecord], layout: Layout, schemas: Mapping[int, Any]) -> Decoded:
    """Each topic under its own mapping, if it has one."""
    if not layout.fields.exceptions:
        return _decode(records, layout, schemas)
    order = np.array(sorted(range(len(records)), key=lambda place: records[place].topic), np.int64)
    topics = ((topic, np.fromiter(own, np.int64)) for topic, own in groupby(order, lambda place: records[place].topic))
    return Decoded.concatenate(
        [_decode([records[at] for at in own], layout.of(topic), schemas).placed_at(own) for topic, own in topics]
    )


def _decode(records: Sequence[ConsumerRecord], layout: Layout, schemas: Mapping[int, Any]) -> Decoded:
    beside, faults = {}, dict[int, Rejection]()
    for name in filter(is_beside, layout.fields.named_columns):
        if name == TOPIC:
            beside[name] = pa.array([record.topic for record in records], pa.string())
        elif name == KEY:
            beside[name] = _texts([record.key for record in records], name, faults)
        elif name.startswith(HEADER):
            values = [dict(record.headers).get(name.removeprefix(HEADER)) for record in records]
            beside[name] = _texts(values, name, faults)
    # It also serves where a format has no time, and to tell the two halves of a repeated hour apart.
    if (
        RECORD_TIME in layout.fields.named_columns
        or layout.fields.format != "json"
        or layout.time_rules.timezone != "UTC"
    ):
        times = np.array([record.timestamp or -1 for record in records], np.int64)
        beside[RECORD_TIME] = pa.array(np.where(times < 0, NEVER, times * 1000), pa.timestamp("us", "UTC"))
    decoded = decode_records([record.value for record in records], layout, beside, schemas)
    return decoded._replace(
        rejections=decoded.rejections | {at: faults[at] for at in faults.keys() & decoded.rejections}
    )


def _texts(values: list[bytes | None], name: str, faults: dict[int, Rejection]) -> pa.Array:
    """Bytes that are not text count as missing."""
    texts: list[str | None] = []
    for place, value in enumerate(values):
        try:
            texts.append(None if value is None else value.decode())
        except UnicodeDecodeError:
            texts.append(None)
            faults[place] = Rejection("syntax", f"{name} is not text in UTF-8.")
    return pa.array(texts, pa.string())
