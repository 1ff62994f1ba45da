"""The process that re-mines. It only reads, so whatever happens to it changes nothing."""

import os
import sys
import threading
from typing import TYPE_CHECKING

from forewarnd.remining.job import Job, Result
from forewarnd.store import open_storage

if TYPE_CHECKING:
    from forewarn.observations.history import Part

# What learning takes, as measured: to start, for each row, and for each reading of a row.
_BYTES_TO_START = 600 << 20
_BYTES_A_ROW = 300
_BYTES_A_READING = 40


def main() -> None:
    os.nice(19)
    job = Job.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    print(_remine(job).model_dump_json())


def _end_with_the_daemon() -> None:
    """The daemon holds standard input open, so that ends even if it is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _remine(job: Job) -> Result:
    # Only now, so that the imports run at low priority too.
    from forewarn.learning.challenge import challenge
    from forewarn.observations.batch import Batch
    from forewarn.observations.fields import Fields
    from forewarn.observations.habits import Habits
    from forewarn.observations.history import read_part
    from forewarn.patterns.model import Learned, Model, Wish

    log = Batch.concatenate(list(map(read_part, _latest_that_fit(job.history, job.memory)))).in_time_order()
    log = Habits(Fields.parse(job.fields)).apply(log)
    active = Learned(Model.parse(job.learned), job.fitted_until)
    better, notes = challenge(log, list(map(Wish.parse, job.wishes)), Model.parse(job.given), active)
    return Result(
        learned=better and better.model.to_plain(), fitted_until=dict((better or active).fitted_until), notes=notes
    )


def _latest_that_fit(address: str, memory: int) -> list["Part"]:
    from forewarn.observations.history import list_parts

    parts: list[Part] = []
    left = memory - _BYTES_TO_START
    for part in list_parts(open_storage(address))[0][::-1]:
        with part.opened() as file:
            shape = file.metadata
        left -= shape.num_rows * (_BYTES_A_ROW + _BYTES_A_READING * (shape.num_columns - 3))
        if parts and left < 0:
            break
        parts.append(part)
    return parts[::-1]


if __name__ == "__main__":
    main()
