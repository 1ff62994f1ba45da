import argparse
import logging
import random
import resource
import time

from benchmarks import fuzzing


def main() -> None:
    parser = argparse.ArgumentParser(description=fuzzing.__doc__)
    parser.add_argument("names", nargs="*", default=list(fuzzing.TARGETS))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    arguments = parser.parse_args()
    logging.disable()
    print(f"seed {arguments.seed}")
    for name in arguments.names:
        (target, samples), count, slowest = fuzzing.TARGETS[name], 0, 0.0
        mutants, deadline = (
            fuzzing.mutants(samples, random.Random(arguments.seed)),
            time.monotonic() + arguments.seconds,
        )
        while time.monotonic() < deadline:
            data, start = next(mutants), time.process_time()
            try:
                target(data)
            except BaseException as error:
                error.add_note(f"fuzz_{name}({data!r})")
                raise
            count, slowest = count + 1, max(slowest, time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{name}: {count:,} inputs, the slowest {slowest:.2f} s, peak memory {peak} MiB")


main()
