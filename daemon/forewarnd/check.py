"""Try everything that a configuration names, changing nothing."""

import asyncio
import errno
import os
import socket
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import NamedTuple

from forewarn.errors import InputError
from forewarn.observations.columns import Layout, first_fault
from forewarnd import kafka
from forewarnd.config import Config, FileInput, split_address
from forewarnd.sources.file import file_source
from forewarnd.steward import Models
from forewarnd.store import Store


class Finding(NamedTuple):
    check: str
    ok: bool
    detail: str


async def check(config: Config) -> AsyncIterator[Finding]:
    """A configuration or model that is not valid raises InputError."""
    _, _, model, layout, _ = Models.load(config)
    yield Finding("model", True, f"{len(model.patterns)} patterns, {len(model.all_targets)} targets")
    if config.source.kafka:
        yield await _check_topics("source", config.source.kafka.brokers, config.source.kafka.topics)
    if config.source.file:
        yield await _check_file(config.source.file, layout)
    yield _check_state(config.state)
    if config.history.enabled:
        yield _check_writable("history", config.history_folder, is_folder=True)
    yield _check_writable("alert file", config.alert_file, is_folder=False)
    if topic := config.alert_topic:
        yield await _check_topics("alert topic", topic.brokers, [topic.topic])
    if config.http.enabled:
        yield _check_address(config.http.listen)


async def _check_topics(name: str, brokers: Sequence[str], topics: Sequence[str]) -> Finding:
    consumer = kafka.new_consumer(brokers)
    try:
        async with asyncio.timeout(kafka.DEADLINE):
            await consumer.start()
            partitions = await kafka.partitions_of(consumer, topics)
            # The first broker may be in reach while the addresses that it gives out are not.
            await consumer.end_offsets(partitions)
    except kafka.FAILURES as failure:
        return Finding(name, False, f"{', '.join(brokers)}: {kafka.describe(failure)}")
    finally:
        await kafka.stop(consumer)
    return Finding(name, True, f"{', '.join(topics)}: {len(partitions)} partitions")


async def _check_file(settings: FileInput, layout: Layout) -> Finding:
    source = file_source(settings, layout, {})
    try:
        poll = await source.poll(0, set())
    finally:
        await source.close()
    if source.problem:
        is_awaited = not settings.path.exists() and settings.path.parent.is_dir()
        return Finding("source", is_awaited, source.problem + "; the daemon will wait for it" * is_awaited)
    batch, _, rejections = poll.decoded
    detail = f"{settings.path}: read {len(batch):,} observations of {len(batch.entities):,} entities from its start"
    if rejections:
        detail += f"; {len(rejections):,} cannot be read: {first_fault(rejections)[1]}"
    return Finding("source", len(batch) > 0 or not rejections, detail)


def _check_state(folder: Path) -> Finding:
    try:
        Store(folder).load()
    except InputError as error:
        return Finding("state", False, str(error))
    return _check_writable("state", folder, is_folder=True)


def _check_writable(name: str, path: Path, is_folder: bool) -> Finding:
    existing = next(each for each in (path, *path.parents) if each.exists())
    ok = os.access(existing, os.W_OK) and existing.is_dir() == (is_folder or existing != path)
    return Finding(name, ok, f"{path} {'can' if ok else 'cannot'} be written")


def _check_address(address: str) -> Finding:
    host, port = split_address(address)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        # The daemon whose new configuration is being checked may be the one that has it.
        in_use = error.errno == errno.EADDRINUSE
        return Finding("http", in_use, f"{address} is in use now" if in_use else f"{address}: {error.strerror}")
    return Finding("http", True, f"{address} is free")
