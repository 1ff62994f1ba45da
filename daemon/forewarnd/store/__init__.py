"""Where state is kept, on a disk or in a bucket, and who may change it."""

from pathlib import Path

from forewarnd.store.disk import Disk
from forewarnd.store.storage import Storage

BUCKET_SCHEME = "s3://"


def open_storage(address: str | Path) -> Storage:
    """Nothing is made or asked until it is used."""
    if not str(address).startswith(BUCKET_SCHEME):
        return Disk(Path(address))
    from forewarnd.store.bucket import Bucket  # Most daemons have no use for its library.

    return Bucket(str(address).rstrip("/"))
