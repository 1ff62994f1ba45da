"""Read text without ever holding a line that is over the limit on a record."""

import io

from forewarn.limits import MAX_RECORD_BYTES


def read_bounded_lines(file: io.BufferedIOBase) -> tuple[bytes, list[int]]:
    """The text with each overlong line left empty, and the numbers of those lines, from 1. CR ends a line too."""
    text, line_start, line_size, emptied = io.BytesIO(), 0, 0, set[int]()
    # A block is no longer than the limit, so only the line that it continues can be over.
    while block := file.read(MAX_RECORD_BYTES):
        first_end = min((at for at in map(block.find, b"\r\n") if at >= 0), default=len(block))
        if (line_size := line_size + first_end) > MAX_RECORD_BYTES:
            emptied.add(line_start)
            text.truncate(text.seek(line_start))
            block = block[first_end:]
        text.write(block)
        if (last_end := max(map(block.rfind, b"\r\n"))) >= 0:
            line_size = len(block) - last_end - 1
            line_start = text.tell() - line_size
    content = text.getvalue()
    return content, _line_numbers(content, sorted(emptied))


def _line_numbers(text: bytes, starts: list[int]) -> list[int]:
    numbers = [1]
    for span in zip([0, *starts], starts, strict=False):
        numbers.append(numbers[-1] + text.count(b"\n", *span) + text.count(b"\r", *span) - text.count(b"\r\n", *span))
    return numbers[1:]
