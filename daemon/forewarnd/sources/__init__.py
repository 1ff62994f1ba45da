"""Where observations come from."""

from forewarn.arrays import State
from forewarn.observations.layout import Layout
from forewarnd.config import Config
from forewarnd.sources.base import Source
from forewarnd.sources.file import file_source
from forewarnd.sources.http import HttpSource
from forewarnd.sources.inbox import Inbox
from forewarnd.sources.kafka import KafkaSource


def open_source(config: Config, shard: int, inbox: Inbox, layout: Layout, position: State) -> Source:
    """A position saved by another kind of source is ignored."""
    if config.source.kafka:
        return KafkaSource(config.source.kafka, shard, config.shards, layout, position)
    if config.source.file:
        return file_source(config.source.file, layout, position)
    return HttpSource(inbox, layout, position)
