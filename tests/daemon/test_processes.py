"""A fork must behave as a new interpreter does, or the tests that use it prove nothing."""

import signal

import psutil
import pytest

from tests.daemon.processes import Running, configure, forewarn, wait_until
from tests.timelines import chain, model_of

pytestmark = pytest.mark.parametrize("fresh", [False, True])


def test_the_command_has_its_own_environment_folder_and_streams(tmp_path, monkeypatch, fresh):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here.yaml").write_text("state: here")
    result = forewarn("check", "here.yaml", fresh=fresh)
    assert (result.returncode, result.stdout, "source: this is required" in result.stderr) == (2, "", True)
    assert len(forewarn("--help", env={"COLUMNS": "55"}, fresh=fresh).stdout.splitlines()[0]) == 55


def test_daemons_in_one_folder_take_their_own_signals(tmp_path, fresh):
    model_of(chain("A")).save(tmp_path / "model.yaml")
    config = configure(tmp_path, {"file": {"path": "in.jsonl"}})
    with Running(config, name="killed") as killed:
        killed.signal(signal.SIGKILL)
        assert killed.wait() == -signal.SIGKILL
    with Running(config, name="paused", fresh=fresh) as paused:
        paused.signal(signal.SIGSTOP)
        wait_until(lambda: psutil.Process(paused.pid).status() == psutil.STATUS_STOPPED)
    assert [daemon.logs()[-1]["message"] == "stopped" for daemon in (killed, paused)] == [False, True]
