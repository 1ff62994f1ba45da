"""The command line of a benchmark that has several sections."""

import argparse
from collections.abc import Callable

import numpy as np


def run_sections(description: str, *sections: Callable[[int], None]) -> None:
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=", ".join(by_name))
    parser.add_argument("--seed", type=int, default=int(np.random.default_rng().integers(1 << 30)))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    for name in arguments.sections or by_name:
        by_name[name](arguments.seed)
