"""The command, as a process.

`env` adds to the test's environment. The process is forked from one that has made the imports, unless `fresh` asks for
a new interpreter: to test starting itself, a variable that is read at import, or a different hash seed.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.daemon.forking import Fork

COMMAND = [sys.executable, "-m", "forewarnd"]
PATIENCE = 90


def forewarn(*arguments, env=None, fresh=False):
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = _start(arguments, env, fresh, stdout.fileno(), stderr.fileno())
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout.read(), stderr.read())


def _start(arguments, env, fresh, stdout, stderr):
    arguments, env = list(map(str, arguments)), os.environ | (env or {})
    if fresh:
        return subprocess.Popen([*COMMAND, *arguments], env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
    return Fork(arguments, env, stdout, stderr)


def lines_in(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_until(condition):
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < PATIENCE, "it did not happen in time"
        # Asking takes the processor from what is awaited.
        time.sleep(min(0.05 + waited / 20, 0.25))
    return result


def configure(folder, source, **more):
    content = {
        "source": source,
        "model": "model.yaml",
        "state": "state",
        "alerts": {"file": "alerts.jsonl"},
        "http": {"listen": "127.0.0.1:0"},
    }
    (folder / "forewarn.yaml").write_text(yaml.safe_dump(content | more))
    return folder / "forewarn.yaml"


def alerts_in(folder):
    text = (folder / "alerts.jsonl").read_text() if (folder / "alerts.jsonl").exists() else ""
    return _whole_lines_in(text)


def _whole_lines_in(text):
    return lines_in(text[: text.rfind("\n") + 1])


class Running:
    """`forewarn run`, logging to `name`.jsonl. Leaving the block is a SIGTERM, which must end it cleanly."""

    def __init__(self, config, name="log", env=None, fresh=False):
        self._config, self._log = config, config.with_name(f"{name}.jsonl")
        self._env, self._fresh = env, fresh

    def __enter__(self):
        with self._log.open("w") as log:
            self._process = _start(["run", self._config], self._env, self._fresh, 1, log.fileno())
        self.pid = self._process.pid
        try:
            self.url = wait_until(self._address)[1]
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, failure, *_):
        if self._process.returncode is None:
            self.signal(signal.SIGKILL if failure else signal.SIGTERM)
            # In case the test left it stopped.
            self.signal(signal.SIGCONT)
            try:
                assert self.wait() == 0 or failure, self._log.read_text()
            finally:
                self.kill()

    def signal(self, number):
        self._process.send_signal(number)

    def wait(self):
        """Return the exit status, which leaving the block then does not judge."""
        return self._process.wait(PATIENCE)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def logs(self):
        return _whole_lines_in(self._log.read_text())

    def get(self, path):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as answer:
            return answer.status, answer.read().decode()

    def metric(self, name, **labels):
        samples = (
            each for family in text_string_to_metric_families(self.get("/metrics")[1]) for each in family.samples
        )
        return sum(
            each.value for each in samples if each.name == f"forewarn_{name}" and labels.items() <= each.labels.items()
        )

    def _address(self):
        assert self._process.poll() is None, self._log.read_text()
        return re.search(r'"url": "(.*?)"', self._log.read_text())
