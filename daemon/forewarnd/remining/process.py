"""Run a job in another process, within its limits on time and memory."""

import asyncio
import contextlib
import logging
import sys
from asyncio.subprocess import PIPE

from forewarnd.remining.job import Job, Result

_SECONDS_BETWEEN_LOOKS = 0.1

_log = logging.getLogger(__name__)


class Failure(Exception):
    """Its arguments are `failed`, `timed_out` or `out_of_memory`, and the cause in words."""


async def run_apart(job: Job, seconds: float) -> Result:
    import psutil  # Slow to import, and a daemon that does not re-mine has no use for it.

    # With -P, no file in the working folder can stand in for a module.
    command = sys.executable, "-P", "-m", "forewarnd.remining.worker"
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    assert process.stdin and process.stdout and process.stderr
    _log.info("re-mining", extra={"pid": process.pid})
    streams = asyncio.gather(process.stdout.read(), process.stderr.read(), process.wait())
    try:
        process.stdin.write(job.model_dump_json().encode() + b"\n")
        async with asyncio.timeout(seconds):
            while not (await asyncio.wait([streams], timeout=_SECONDS_BETWEEN_LOOKS))[0]:
                with contextlib.suppress(psutil.Error):
                    if psutil.Process(process.pid).memory_info().rss > job.memory:
                        raise Failure("out_of_memory", "it went over `remine.memory`")
    except TimeoutError:
        raise Failure("timed_out", "it went over `remine.timeout`") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        output, errors, status = await streams
        process.stdin.close()
    if status:
        raise Failure("failed", f"exit {status}. {errors.decode(errors='replace')[-2000:]}".strip())
    return Result.model_validate_json(output)
