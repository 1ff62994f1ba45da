"""A prefix in an S3-compatible store. Its endpoint and credentials come from the usual AWS_* variables.

Arrow's own S3 client cannot write conditionally, which `update` needs.
"""

import contextlib
import errno
import io
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, BinaryIO, Self

from obstore.exceptions import AlreadyExistsError, BaseError, NotFoundError, PreconditionError
from obstore.store import S3Store

from forewarn.errors import InputError
from forewarnd.store.storage import Storage

if TYPE_CHECKING:
    from obstore import PutMode

_SECONDS_BETWEEN_LISTINGS = 10
_ATTEMPTS = 10
_CREDENTIALS = (
    *("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_METADATA_ENDPOINT"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)


@dataclass(frozen=True)
class Bucket(Storage):
    address: str
    seconds_between_looks = 2.0

    def __str__(self) -> str:
        return self.address

    def __truediv__(self, name: str) -> Self:
        return replace(self, address=f"{self.address}/{name}")

    def sizes(self, start: str = "") -> dict[str, int]:
        with self._asking("") as (store, prefix):
            # An offset is exclusive, so it is cut short and the names are compared here.
            entries = (
                store.list(prefix, offset=prefix + start[:-1]).collect()
                if start
                else store.list_with_delimiter(prefix)["objects"]
            )
        named = ((entry["path"].removeprefix(prefix), entry["size"]) for entry in entries)
        return {name: size for name, size in named if name >= start and "/" not in name}

    def open(self, name: str) -> BinaryIO:
        with self._asking(name) as (store, key):
            return io.BufferedReader(_Ranges(self, name, store.head(key)["size"]))

    def read(self, name: str) -> bytes:
        with self._asking(name) as (store, key):
            return bytes(store.get(key).bytes())

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        yield (file := io.BytesIO())
        with self._asking(name) as (store, key):
            store.put(key, file.getbuffer(), max_concurrency=4)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> bytes:
        for _ in range(_ATTEMPTS):
            with self._asking(name) as (store, key), contextlib.suppress(AlreadyExistsError, PreconditionError):
                mode: PutMode
                try:
                    old = store.get(key)
                    mode, content = {"e_tag": old.meta["e_tag"]}, bytes(old.bytes())
                except (FileNotFoundError, NotFoundError):
                    mode, content = "create", None
                store.put(key, content := change(content), mode=mode)
                return content
        raise OSError(errno.EBUSY, "others keep changing it", f"{self}/{name}")

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError), self._asking(name) as (store, key):
            store.delete(key)

    def stamp(self, name: str) -> object:
        with contextlib.suppress(FileNotFoundError), self._asking(name) as (store, key):
            return store.head(key)["e_tag"]
        return None

    def listing_stamp(self) -> object:
        return time.monotonic() // _SECONDS_BETWEEN_LISTINGS

    @contextlib.contextmanager
    def _asking(self, name: str) -> Iterator[tuple[S3Store, str]]:
        _, _, bucket, key = f"{self.address}/{name}".split("/", 3)
        try:
            yield _client(bucket), key
        except (FileNotFoundError, NotFoundError):
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket", f"{self}/{name}") from None
        except BaseError as error:
            # The body of a refusal may repeat a credential, so only its code is told.
            code, cause = re.search(r"<Code>(\w+)", str(error)), re.split("[<\n]", str(error))[0].rstrip(": ")
            raise OSError(errno.EIO, f"{cause}: {code[1]}" if code else cause, f"{self}/{name}") from None


class _Ranges(io.RawIOBase):
    """Fetches only what is read, which for a Parquet file may be just its footer."""

    def __init__(self, bucket: Bucket, name: str, size: int) -> None:
        self._bucket, self._name, self._size, self._place = bucket, name, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = (0, self._place, self._size)[whence] + offset
        return self._place

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if (length := min(len(buffer), self._size - self._place)) <= 0:
            return 0
        with self._bucket._asking(self._name) as (store, key):
            buffer[:length] = store.get_range(key, start=self._place, length=length)
        self._place += length
        return length


@cache
def _client(bucket: str) -> S3Store:
    """It gives up soon, because the daemon tries again by itself and must be able to stop."""
    # Left to itself, the client would ask the cloud's metadata address, which a plant does not have.
    if not any(map(os.environ.get, _CREDENTIALS)):
        raise InputError(f"s3://{bucket} needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    return S3Store(
        bucket,
        client_options={"allow_http": True, "connect_timeout": "5s", "read_timeout": "15s", "timeout": "10m"},
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
    )
