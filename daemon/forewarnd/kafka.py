"""What the Kafka source, the sink and `check` share."""

import asyncio
import contextlib
from collections.abc import Sequence

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

# Some aiokafka calls retry for ever, so each gets this many seconds.
DEADLINE = 5.0

FAILURES = (KafkaError, OSError, TimeoutError)


class MissingTopic(KafkaError):  # type: ignore[misc]
    def __str__(self) -> str:
        return f"the topic {self.args[0]} does not exist, or may not be read"


def new_consumer(brokers: Sequence[str], **options: object) -> AIOKafkaConsumer:
    """One that never moves, commits or reads an aborted transaction on its own account."""
    return AIOKafkaConsumer(
        bootstrap_servers=list(brokers),
        client_id="forewarn",
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        **options,
    )


async def partitions_of(consumer: AIOKafkaConsumer, topics: Sequence[str]) -> list[TopicPartition]:
    """Asks the brokers. Listing all topics, unlike naming one, never creates it."""
    metadata = await consumer._client.fetch_all_metadata()
    for topic in topics:
        if not metadata.partitions_for_topic(topic):
            raise MissingTopic(topic)
    return sorted(
        {TopicPartition(topic, number) for topic in topics for number in metadata.partitions_for_topic(topic)}
    )


async def stop(client: AIOKafkaConsumer | AIOKafkaProducer | None) -> None:
    """`stop` can hang, or raise CancelledError of its own accord, so it runs as a task apart."""
    if client is not None:
        stopping = asyncio.ensure_future(client.stop())
        await asyncio.wait([stopping], timeout=DEADLINE)
        stopping.cancel()
        with contextlib.suppress(asyncio.InvalidStateError, asyncio.CancelledError):
            stopping.exception()


def describe(failure: BaseException) -> str:
    return str(failure) or f"no answer from Kafka within {DEADLINE:g} s"
