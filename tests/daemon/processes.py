"""The real command, as a process."""

import json
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request

import yaml
from prometheus_client.parser import text_string_to_metric_families

COMMAND = [sys.executable, "-m", "forewarnd"]
PATIENCE = 90


def forewarn(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE)


def lines_in(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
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
    return lines_in(text[: text.rfind("\n") + 1])


class Running:
    """`forewarn run`. Leaving the block is a SIGTERM, which must end it cleanly."""

    def __init__(self, config):
        self._config, self._log = config, config.with_name("log.jsonl")

    def __enter__(self):
        with self._log.open("w") as log:
            self._process = subprocess.Popen([*COMMAND, "run", self._config], stderr=log)
        try:
            self._url = wait_until(self._address)[1]
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, failure, *_):
        if self._process.returncode is None:
            self._process.send_signal(signal.SIGKILL if failure else signal.SIGTERM)
            assert self._process.wait(PATIENCE) == 0 or failure, self._log.read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def logs(self):
        return lines_in(self._log.read_text())

    def get(self, path):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self._url + path) as answer:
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
