"""Leave room for the data under `ulimit -v`."""

import os
import sys


def spare_address_space() -> None:
    """Arrow's own allocator reserves 1 GiB at once, which such a cap counts as used. Call this before Arrow starts."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
