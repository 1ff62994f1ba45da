"""Where observations come from."""

from forewarn.arrays import State
from forewarn.observations.columns import Layout
from forewarnd.config import Input
from forewarnd.sources.base import Source
from forewarnd.sources.file import file_source
from forewarnd.sources.kafka import KafkaSource


def open_source(settings: Input, layout: Layout, position: State) -> Source:
    """A position saved by another kind of source is ignored."""
    if settings.kafka:
        return KafkaSource(settings.kafka, layout, position)
    assert settings.file
    return file_source(settings.file, layout, position)
