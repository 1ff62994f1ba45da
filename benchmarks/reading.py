"""Reading files and polls, against pyarrow's own readers on the same bytes, and with one bad record in 100."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from benchmarks.sections import run_sections
from benchmarks.standard_stream import standard_stream
from forewarn.observations.files import decode_file
from forewarn.observations.layout import Layout
from forewarn.observations.streams import decode_records

ROWS = 2_000_000
RECORDS_IN_A_POLL = 10_000
REPEATS = 7

FAULTS: dict[str, Callable[[bytes], bytes]] = {
    "cut": lambda line: line[: len(line) // 2],
    "bad time": lambda line: line.replace(b"2021-", b"20x1-", 1),
    "bad reading": lambda line: line.rpartition(b":")[0] + b':"high"}' if line.endswith(b"}") else line + b"x",
}


def _fastest(*jobs: Callable[[], object]) -> list[float]:
    """In turns, so that a slow stretch of the machine hits them all."""
    times = np.zeros((REPEATS, len(jobs)))
    for repeat, place in np.ndindex(times.shape):
        began = time.perf_counter()
        jobs[place]()
        times[repeat, place] = time.perf_counter() - began
    return list(times.min(axis=0))


def _log(seed: int, rows: int) -> pd.DataFrame:
    stream = standard_stream(seed, rows)
    times = np.char.add(np.datetime_as_string(stream.time.astype("datetime64[us]"), "ms"), "Z")
    names = {"entity": np.array(stream.entities)[stream.entity], "event": np.array(stream.events)[stream.event]}
    return pd.DataFrame({"time": times, **names, "v": np.random.default_rng(seed).normal(60, 9, rows).round(2)})


def _spoiled(lines: list[bytes], fault: Callable[[bytes], bytes]) -> list[bytes]:
    return [fault(line) if place % 100 == 57 else line for place, line in enumerate(lines)]


def _report(name: str, peer: float, own: float, *others: float) -> None:
    finding, *spoiled = others
    costs = ", ".join(f"{fault} {seconds / own:.1f}x" for fault, seconds in zip(FAULTS, spoiled, strict=True))
    print(f"{name}: {own / peer:.2f}x pyarrow's {peer * 1000:.0f} ms, {finding / peer:.2f}x finding readings; {costs}")


def files(seed: int) -> None:
    log, named, finding = _log(seed, ROWS), Layout(readings=("v",)), Layout(finds_readings=True)
    texts = {"csv": log.to_csv(index=False), "json": log.to_json(orient="records", lines=True)}
    for kind, peer in (("csv", pa.csv.read_csv), ("json", pa.json.read_json)):
        with tempfile.TemporaryDirectory() as name:
            clean, *others = paths = [Path(name) / f"{place}.{kind}" for place in range(1 + len(FAULTS))]
            for path, fault in zip(paths, (bytes, *FAULTS.values()), strict=True):
                path.write_bytes(b"\n".join(_spoiled(texts[kind].encode().splitlines(), fault)))
            own = [(clean, named), (clean, finding), *((path, named) for path in others)]
            jobs = [lambda job=job: decode_file(*job) for job in own]
            _report(kind, *_fastest(lambda peer=peer, clean=clean: peer(clean), *jobs))


def polls(seed: int) -> None:
    records = _log(seed, RECORDS_IN_A_POLL).to_json(orient="records", lines=True).encode().splitlines()
    named = Layout(readings=("v",), is_whole=False)
    own = [(records, named), (records, Layout(finds_readings=True, forgives=True, is_whole=False))]
    own += [(_spoiled(records, fault), named) for fault in FAULTS.values()]

    def peer() -> pa.Table:
        return pa.json.read_json(pa.BufferReader(b"\n".join(records)), pa.json.ReadOptions(use_threads=False))

    _report("a poll of json", *_fastest(peer, *(lambda job=job: decode_records(*job) for job in own)))


if __name__ == "__main__":
    run_sections(__doc__, files, polls)
