"""Floods of a chain's own steps on one entity, all inside one window: python -m benchmarks.flood."""

import numpy as np

from benchmarks.recognition import cpu_seconds, matches_of
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model
from forewarn.warm_up import compile_engine

ANY = ["0s", "1h"]
# Events come on whole milliseconds, so this delay never holds, and only a walk through the window can show that.
NO = ["1500us", "1500us"]

SHAPES = {
    "always matches": ("ABC", [ANY, ANY]),
    "always matches, one event": ("AAAAAAAA", [ANY] * 7),
    "never: first delay": ("ABC", [NO, ANY]),
    "never: last delay": ("ABC", [ANY, NO]),
    "never: middle of five": ("ABCAB", [ANY, NO, ANY, ANY]),
    "never: two of eight": ("ABCABCAB", [NO, ANY, ANY, NO, ANY, ANY, ANY]),
    "never: negative delays": ("ABC", [["-1500us", "-1500us"], ["-30m", "30m"]]),
    "never: one event": ("AAAA", [NO, ANY, ANY]),
}


def flood(events: str, size: int) -> Batch:
    names = sorted(set(events))
    codes = np.random.default_rng(0).integers(len(names), size=size)
    return Batch(np.arange(size) * 1_000, np.zeros(size, np.int64), codes, ["pump"], names)


def chain(events: str, delays: list[list[str]]) -> Model:
    constraints = [{"from": str(at), "to": str(at + 1), "delay": delay} for at, delay in enumerate(delays)]
    steps = {str(at): event for at, event in enumerate(events)}
    return Model.parse({"patterns": [{"name": "chain", "steps": steps, "constraints": constraints}]})


def main() -> None:
    compile_engine()
    print(f"{'CPU seconds':28}{'100,000':>9}{'1,000,000':>11}{'ratio':>7}{'matches':>10}")
    for name, (events, delays) in SHAPES.items():
        model = chain(events, delays)
        small, large = (cpu_seconds(flood(events, size), model) for size in (100_000, 1_000_000))
        matches = len(matches_of(flood(events, 1_000_000), model))
        print(f"{name:28}{small:9.3f}{large:11.3f}{large / small:7.1f}{matches:10,}", flush=True)


if __name__ == "__main__":
    main()
