"""Observations, and Alertmanager's notifications, posted to the daemon."""

import asyncio
import logging
from dataclasses import replace
from itertools import accumulate, islice, takewhile

import numpy as np
import pyarrow as pa

from forewarn.arrays import State
from forewarn.names import packed, unpacked
from forewarn.observations.alertmanager import notification_fields
from forewarn.observations.decoded import Decoded
from forewarn.observations.layout import RECORD_TIME, Layout
from forewarn.observations.streams import decode_records
from forewarnd.sources.base import Poll, Source
from forewarnd.sources.inbox import Inbox, Post
from forewarnd.tasks import pause

_PARTITION = "http"
_BYTES_IN_A_POLL = 4 << 20
_POSTS_IN_A_POLL = 200
_KEYS_REMEMBERED = 200_000

_log = logging.getLogger(__name__)


def decode_post(post: Post, layout: Layout) -> Decoded:
    own = layout.of(post.kind)
    if post.kind == "alertmanager":
        own = replace(layout, fields=notification_fields(layout.fields), finds_readings=False, entity_may_lack=True)
    return decode_records(post.records, own, {RECORD_TIME: pa.array(np.full(len(post.records), post.received))})


class HttpSource(Source):
    def __init__(self, inbox: Inbox, layout: Layout, position: State) -> None:
        self._inbox, self.layout = inbox, layout
        self._read: set[str] = set(position.get("read", ()))
        # In the order in which they last came.
        self._keys = dict.fromkeys(unpacked(position.get("keys", [])))
        self._packed_keys = packed(self._keys)
        self._has_new_keys = False
        self._saved: list[str] = []
        self._has_listed = False

    async def poll(self, wait: float, paused: set[str]) -> Poll:
        inbox = self._inbox
        try:
            if not self._has_listed:
                sizes = await asyncio.to_thread(inbox.folder.sizes)
                inbox.unread |= {name: size for name, size in sizes.items() if name not in self._read}
                self._has_listed = True
            if not inbox.unread:
                inbox.has_news.clear()
                await pause(inbox.has_news, wait)
            oldest = sorted(inbox.unread.items())[:_POSTS_IN_A_POLL]
            fitting = sum(1 for _ in takewhile(_BYTES_IN_A_POLL.__ge__, accumulate(size for _, size in oldest)))
            names = [name for name, _ in oldest[: max(fitting, 1)]]
            posts = (
                await asyncio.to_thread(self._posts, [name for name in names if name not in self._read])
                if names
                else {}
            )
        except OSError as error:
            self.problem = str(error)
            await asyncio.sleep(wait)
            return Poll({})
        self.problem = None
        self._read.update(names)
        for name in names:
            del inbox.unread[name]
        parts, records, origins = list[Decoded](), list[bytes](), list[str]()
        for name, post in posts.items():
            post = post._replace(records=self._unrepeated(post))
            parts.append(decode_post(post, self.layout).shifted(len(records)))
            records += post.records
            origins += [name] * len(post.records)
        return Poll(
            {_PARTITION: not inbox.unread},
            Decoded.concatenate(parts),
            {_PARTITION: len(records)},
            lambda place: ({"post": origins[place]}, records[place]),
        )

    def position(self) -> State:
        # Beside other sources this is asked after every poll.
        if self._has_new_keys:
            self._packed_keys, self._has_new_keys = packed(self._keys), False
        return {"read": sorted(self._read), "keys": self._packed_keys}

    async def note_saved(self, position: State) -> None:
        """The snapshot before this one may still be needed, and with it all that came after it."""
        done, self._saved = self._saved, position["read"]
        for name in filter(self._read.__contains__, done):
            await asyncio.to_thread(self._inbox.folder.delete, name)
            self._read.discard(name)

    async def close(self) -> None:
        pass

    def _posts(self, names: list[str]) -> dict[str, Post]:
        posts = {}
        for name in names:
            try:
                posts[name] = self._inbox.read(name)
            except (FileNotFoundError, ValueError, KeyError, TypeError):
                self.gaps += 1
                _log.error("a file of the inbox is missing or damaged", extra={"file": f"{self._inbox.folder}/{name}"})
        return posts

    def _unrepeated(self, post: Post) -> list[bytes]:
        if post.keys is None:
            return post.records
        if post.kind == "observations":
            # One key stands for the whole request.
            return post.records if self._is_new(post.keys[0]) else []
        return [record for record, key in zip(post.records, post.keys, strict=False) if self._is_new(key)]

    def _is_new(self, key: str) -> bool:
        is_new, self._has_new_keys = key not in self._keys, True
        self._keys.pop(key, None)
        self._keys[key] = None
        if len(self._keys) > _KEYS_REMEMBERED:
            self._keys = dict.fromkeys(islice(self._keys, _KEYS_REMEMBERED // 10, None))
        return is_new
