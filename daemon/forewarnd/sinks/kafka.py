"""Alert lines to a Kafka topic, at least once and in order for each entity.

A line stays in `unsent`, and so in every snapshot, until the brokers have acknowledged it.
"""

import asyncio
import contextlib
import json
import logging

from aiokafka import AIOKafkaProducer

from forewarn.patterns.lines import Line
from forewarnd import kafka
from forewarnd.config import KafkaOutput

_LINES_AT_ONCE = 2_000
_SECONDS_BEFORE_RETRY = 1

_log = logging.getLogger(__name__)


class KafkaSink:
    def __init__(self, settings: KafkaOutput, unsent: list[Line]) -> None:
        self.unsent = unsent
        self.problem: str | None = None
        self._settings = settings
        self._changed = asyncio.Condition()

    async def send(self, lines: list[Line]) -> None:
        async with self._changed:
            self.unsent += lines
            self._changed.notify_all()

    async def drain(self) -> None:
        """Wait for as long as lines keep leaving."""
        with contextlib.suppress(TimeoutError):
            while self.unsent:
                async with self._changed, asyncio.timeout(kafka.DEADLINE):
                    await self._changed.wait()

    async def run(self) -> None:
        while True:
            producer = AIOKafkaProducer(
                bootstrap_servers=list(self._settings.brokers), client_id="forewarn", acks="all"
            )
            try:
                async with asyncio.timeout(kafka.DEADLINE):
                    await producer.start()
                while True:
                    await self._send_some(producer)
            except kafka.FAILURES as failure:
                if self.problem is None:
                    _log.error(
                        "alerts cannot reach Kafka, and are kept",
                        extra={"topic": self._settings.topic, "cause": kafka.describe(failure)},
                    )
                self.problem = kafka.describe(failure)
            finally:
                await kafka.stop(producer)
            await asyncio.sleep(_SECONDS_BEFORE_RETRY)

    async def _send_some(self, producer: AIOKafkaProducer) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: self.unsent)
        lines = self.unsent[:_LINES_AT_ONCE]
        async with asyncio.timeout(2 * kafka.DEADLINE):
            topic = self._settings.topic
            sent = [await producer.send(topic, json.dumps(line).encode(), line["entity"].encode()) for line in lines]
            await asyncio.gather(*sent)
        async with self._changed:
            del self.unsent[: len(lines)]
            self.problem = None
            self._changed.notify_all()
