"""Records in any of the formats that a stream can have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from forewarn.observations.cells import Cells
from forewarn.observations.decoded import Decoded
from forewarn.observations.fields import METRIC_FORMATS, Fields
from forewarn.observations.json_records import decode_json
from forewarn.observations.layout import SOLE_ENTITY, Layout, is_beside
from forewarn.observations.mapping import NOTHING, Beside, decode_cells


def decode_records(
    records: Sequence[bytes], layout: Layout, beside: Beside = NOTHING, schemas: Mapping[int, Any] = {}
) -> Decoded:
    """`schemas` are for Avro."""
    own = layout.fields
    if own.format == "json":
        return decode_json(records, layout, beside)
    reader = import_module(f"forewarn.observations.wire.{own.format}")
    if own.format not in METRIC_FORMATS:
        texts, rejections = reader.avro_to_json(records, schemas)
        decoded = decode_json(texts, layout, beside)
        return decoded._replace(rejections=decoded.rejections | rejections)
    wanted = [name for name in layout.required if name != "time"]
    naming = [name for name in own.entity.columns if not is_beside(name)] if own.entity else []
    cells: Cells = getattr(reader, f"read_{own.format}")(records, wanted, naming)
    columns = {name: pa.nulls(len(cells.places), pa.string()) for name in wanted} | dict(cells.columns)
    if columns["entity"].null_count:
        columns["entity"] = pc.fill_null(columns["entity"].cast(pa.string()), SOLE_ENTITY)
    long = own.changed(Fields.parse({"tag": "reading", "value": "value"}))
    return decode_cells(cells._replace(columns=columns), replace(layout, fields=long), beside)
