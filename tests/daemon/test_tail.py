import os
import shutil

import pytest

from forewarnd.sources.tail import Tail


class Log:
    """A file, its writer and its reader. With `restarts`, each read is by a new reader at the saved position."""

    def __init__(self, folder, restarts):
        self.path, self._restarts, self._writes = folder / "alarms.jsonl", restarts, 0
        self.path.touch()
        self.tail = Tail(self.path, {})

    def write(self, text, suffix=""):
        path = self.path.with_name(self.path.name + suffix)
        with path.open("a") as file:
            file.write(text)
        # Far enough apart for any file system's clock.
        self._writes += 1
        os.utime(path, (self._writes, self._writes))

    def rotate(self, suffix=".1"):
        self.path.rename(f"{self.path}{suffix}")
        self.path.touch()

    def read(self):
        if self._restarts:
            self.tail.close()
            self.tail = Tail(self.path, self.tail.position())
        lines = []
        for _ in range(10):
            more, _, at_end = self.tail.read(is_complete=False)
            lines += more
            if at_end:
                return b" ".join(line[:5] for line in lines).decode()
        raise AssertionError("the end was never reached")


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def log(request, tmp_path):
    log = Log(tmp_path, request.param)
    yield log
    log.tail.close()


def test_a_half_written_line_waits_for_its_end(log):
    log.write("a\nb")
    assert log.read() == "a"
    log.write("c\n")
    assert log.read() == "bc"


def test_a_renamed_file_is_finished_first_and_may_still_be_written_to(log):
    log.write("a\n")
    assert log.read() == "a"
    log.rotate()
    log.write("b\n", ".1")
    assert log.read() == "b"
    log.write("c\nd", ".1")
    log.write("e\n")
    assert (log.read(), log.tail.gaps) == ("c d e", 0)


def test_a_file_that_was_empty_when_last_seen_is_found_after_rotation(log):
    assert log.read() == ""
    log.write("a\n")
    log.rotate()
    log.write("b\n")
    assert log.read() == "a b"


def test_several_rotations_between_reads_lose_nothing(log):
    log.write("old\n", ".9")
    log.write("a\n")
    assert log.read() == "a"
    for line, suffix in (("b\n", "-20260401"), ("c\n", "-20260402"), ("d\n", "-20260403")):
        log.write(line)
        log.rotate(suffix)
    log.write("e\n")
    assert log.read() == "b c d e"


def test_a_copied_and_truncated_file_loses_nothing_even_if_it_has_grown_again(log):
    log.write("a\n")
    assert log.read() == "a"
    log.write("b\n")
    shutil.copy(log.path, f"{log.path}.1")
    log.path.write_text("ccc\nddd\n")
    assert log.read() == "b ccc ddd"


def test_a_file_saved_again_with_more_lines_is_not_read_twice(log):
    log.write("a\n")
    assert log.read() == "a"
    log.write("a\nb\n", ".tmp")
    log.path.with_name("alarms.jsonl.tmp").replace(log.path)
    assert log.read() == "b"


def test_a_truncated_file_without_a_copy_is_read_anew_and_counted(log):
    log.write("a\n")
    assert log.read() == "a"
    log.path.write_text("b\nc\n")
    assert (log.read(), log.tail.gaps) == ("b c", 1)


def test_an_endless_line_is_given_once_and_then_skipped(log):
    log.write("a\n" + "x" * (9 << 20))
    assert log.read() == "a xxxxx"
    log.write("xx\nb\n")
    assert log.read() == "b"


def test_another_sources_file_is_not_taken_for_a_rotated_one(log):
    log.write("a\n")
    assert log.read() == "a"
    log.path.with_name("alarms-2.jsonl").write_text("other\n")
    log.rotate()
    log.write("b\n")
    assert log.read() == "b"


def test_the_hole_that_truncation_leaves_under_a_writer_is_skipped(log):
    log.write("\0" * (5 << 20) + "a\n")
    assert log.read() == "a"
