import random

import pytest

from benchmarks import fuzz_wire


@pytest.mark.parametrize("name", fuzz_wire.SEEDS)
def test_a_mutated_sample_neither_crashes_nor_affects_its_neighbours(name):
    chance, samples = random.Random(0), fuzz_wire.SEEDS[name]
    for data in (b"", *samples, *(fuzz_wire.mutated(samples, chance) for _ in range(100))):
        getattr(fuzz_wire, f"fuzz_{name}")(data)
