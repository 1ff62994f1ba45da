import random
from itertools import islice

import pytest

from benchmarks.fuzzing import TARGETS, mutants


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_samples_break_no_rule_of_their_parser(name):
    target, samples = TARGETS[name]
    for data in islice(mutants(samples, random.Random(0)), 100):
        target(data)
