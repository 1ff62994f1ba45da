"""Recognition against Flink CEP on the standard stream: python -m benchmarks.recognition [--seed N] [--no-peer]."""

import argparse
import secrets
import time
from collections.abc import Sequence

import numpy as np

from benchmarks.flink_peer import run_flink
from benchmarks.standard_stream import draw_chains, standard_stream
from forewarn.arrays import Ints
from forewarn.engine import Engine
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model
from forewarn.replaying import drive
from forewarn.warm_up import compile_engine

REPEATS = 3
DRAWS = ("uniform", "frequency")


def model_of(chains: Sequence[Sequence[int]], events: Sequence[str]) -> Model:
    """Each chain as "A, then B, then C within 60 s", named so that its place by name is its index."""
    in_order = [{"from": "a", "to": "b", "delay": ["0s", None]}, {"from": "b", "to": "c", "delay": ["0s", None]}]
    patterns = [
        {
            "name": f"chain-{index:05}",
            "steps": {step: events[code] for step, code in zip("abc", chain, strict=True)},
            "constraints": in_order,
            "within": "60s",
        }
        for index, chain in enumerate(chains)
    ]
    return Model.parse({"patterns": patterns})


def cpu_seconds(stream: Batch, model: Model, whole_engine: bool = False) -> float:
    """The median of a few runs. Recognition ends at matches and alerts in arrays; the whole engine makes lines too."""
    runs = []
    for _ in range(REPEATS):
        start = time.process_time()
        for outcome in drive(Engine(model, with_statistics=whole_engine), stream):
            if whole_engine:
                outcome.alert_lines()
        runs.append(time.process_time() - start)
    return float(np.median(runs))


def matches_of(stream: Batch, model: Model) -> Ints:
    """Rows of (chain, entity code in the stream, time in ms), as the peer reports them."""
    code_of = {name: code for code, name in enumerate(stream.entities)}
    parts = []
    for outcome in drive(Engine(model, with_statistics=False), stream):
        times, entities, chains = outcome.matches[:, :3].T
        codes = np.array([code_of[name] for name in outcome.entities])
        parts.append(np.stack([chains, codes[entities], times // 1000], axis=1))
    return np.concatenate(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--draw", choices=DRAWS, action="append", help="default: both")
    options = parser.parse_args()
    compile_engine()
    stream = standard_stream(options.seed, options.events)
    print(f"seed {options.seed}, {len(stream):,} events; events per CPU-second")
    for draw in options.draw or DRAWS:
        chains = draw_chains(options.seed, draw)
        model = model_of(chains, stream.events)
        ours, matches = len(stream) / cpu_seconds(stream, model), matches_of(stream, model)
        whole = len(stream) / cpu_seconds(stream, model, whole_engine=True)
        print(f"{draw}: recognition {ours:,.0f}, whole engine {whole:,.0f}; {len(matches):,} matches", flush=True)
        if not options.no_peer:
            flink = run_flink(stream, chains)
            # Flink's cheapest reading of a chain fires on an A's first C only, so it must find a subset of ours.
            missed = len(np.unique(np.concatenate([matches, flink.matches]), axis=0)) - len(matches)
            if missed:
                raise SystemExit(f"Flink found {missed:,} matches that forewarn did not.")
            theirs = flink.events / flink.cpu_seconds
            found = len(np.unique(flink.matches, axis=0))
            print(
                f"  Flink CEP {flink.version}: {theirs:,.0f}; {found:,} matches; ratio {ours / theirs:.0f}x", flush=True
            )


if __name__ == "__main__":
    main()
