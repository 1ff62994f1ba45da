"""Mutated samples through each parser: python -m benchmarks.fuzzing [NAME ...] [--seconds 60]

A target takes any bytes. It raises only if its parser crashes, or breaks a rule that holds for all input.
"""

import random
from collections.abc import Callable, Iterator, Sequence

from benchmarks.fuzzing import alertmanager, columns, files, wire

TARGETS: dict[str, tuple[Callable[[bytes], None], Sequence[bytes]]] = {
    name: (getattr(module, f"fuzz_{name}"), samples)
    for module in (columns, files, wire, alertmanager)
    for name, samples in module.SEEDS.items()
}

_PIECES = [
    *(bytes([byte]) for byte in b'\\",;\t =\n\r#{}[]:-+./eiut0159\0\xff\x80\x01'),
    *(b"null", b"true", b"[]", b"{}", b'""', b"1e999", b"9" * 20, b"9" * 400, b"\\ud800", b"[" * 3000),
    *(letter.encode() for letter in "\u00a0\u2009\x1c−–\u017fİ\u212a٣²\u2019\ufeff"),
]
_VALUES = b"null", b"[[]]", b"{}", b'"x"', b"-1.5", b"true", b"9" * 400, b'{"Value":[]}'


def mutants(samples: Sequence[bytes], chance: random.Random) -> Iterator[bytes]:
    yield from (b"", *samples)
    while True:
        data = chance.choice(samples)
        for _ in range(chance.choice((1, 1, 1, 2, 4))):
            start, other = chance.randint(0, len(data)), chance.choice(samples)
            end = start + chance.choice((0, 1, 1, 3, 12))
            # A whole JSON value is sometimes swapped, or few mutants would get past the parser.
            if chance.random() < 0.3 and (colon := data.find(b'":', start)) > 0:
                start, end, piece = colon + 2, colon + 2, chance.choice(_VALUES) + b',"spare":'
            else:
                borrowed = other[chance.randrange(len(other)) :][: chance.randint(1, 40)]
                piece = chance.choice(
                    (b"", chance.randbytes(1), chance.choice(_PIECES), borrowed, data[start:end] * 500)
                )
            data = data[:start] + piece + data[end:]
        yield data
