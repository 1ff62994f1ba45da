"""Find entities that are in more than one shard, where no pattern sees all their events."""

import io
import logging

import pyarrow as pa
from pyarrow import compute, parquet

from forewarn.patterns.model import WHOLE_PLANT
from forewarnd.store.storage import Storage

_EXAMPLES = 10

_log = logging.getLogger(__name__)


class Census:
    """Each shard lists the entities that it remembers, and the owner of the first compares the lists."""

    def __init__(self, state: Storage, shard: int, shards: int) -> None:
        self.split, self.examples = 0, list[dict[str, object]]()
        self._folder, self._shard, self._shards = state / "entities", shard, shards
        self._listed: list[str] | None = None
        self._stamps: list[object] = []

    def take(self, names: list[str]) -> None:
        if names != self._listed:
            entities = pa.array(names, pa.string())
            entities = entities.filter(compute.invert(compute.is_in(entities, pa.array(["", WHOLE_PLANT]))))
            table = pa.table({"entity": entities, "shard": pa.repeat(self._shard, len(entities))})
            with self._folder.writing(f"{self._shard}.parquet") as file:
                parquet.write_table(table.replace_schema_metadata({"forewarn.entities": "1"}), file)
            self._listed = names
        if not self._shard:
            self._compare()

    def _compare(self) -> None:
        names = [f"{shard}.parquet" for shard in range(self._shards)]
        if (stamps := list(map(self._folder.stamp, names))) == self._stamps:
            return
        files = (io.BytesIO(self._folder.read(name)) for name, stamp in zip(names, stamps, strict=True) if stamp)
        lists = pa.concat_tables([parquet.ParquetFile(file).read() for file in files])
        grouped = lists.group_by("entity", use_threads=False).aggregate([("shard", "list")])
        split = grouped.filter(compute.greater(compute.list_value_length(grouped["shard_list"]), 1))
        self.examples = [
            {"entity": row["entity"], "shards": row["shard_list"]} for row in split[:_EXAMPLES].to_pylist()
        ]
        if len(split) > self.split:
            _log.error(
                "entities are in more than one shard, so warnings for them can be missed or false. Key the records by "
                "entity, in the same way in every topic, or use one shard",
                extra={"count": len(split), "examples": self.examples},
            )
        self.split, self._stamps = len(split), stamps
