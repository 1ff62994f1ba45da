"""What the real services of the tests share.

Each listens on loopback only, keeps everything under one folder, and signals no process but its own.
"""

import base64
import json
import os
import random
import signal
import socket
import ssl
import subprocess
import time
import urllib.request
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from tests.certificates import Certificates

HOST = "127.0.0.1"
PATIENCE_SECONDS = 90

USER = "forewarn"
PASSWORD = "alert-secret"
# Of PASSWORD, at bcrypt's lowest cost.
_PASSWORD_HASH = "$2b$04$W8.GrCoQTzOqP9/Izu4s8emd8X6Xec8drx0a8J4M1x./BEukQoVgO"

# Below the ports that the system hands out, so that no other connection takes one while its server is down.
_PORTS = range(15_000, 32_000)
_given: set[int] = set()


def free_port() -> int:
    """Return a port that nothing listens on, and that this process has not been given before."""
    while True:
        # Not the shared generator, which parallel tests may have seeded alike.
        port = random.SystemRandom().choice(_PORTS)
        if port in _given:
            continue
        _given.add(port)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port


def fetch(request: urllib.request.Request | str, tls: ssl.SSLContext | None = None) -> bytes:
    """Return the body of the answer, going through no proxy. A status of failure raises HTTPError."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    with opener.open(request, timeout=PATIENCE_SECONDS) as answer:
        return bytes(answer.read())


def secure_web_settings(certificates: "Certificates") -> str:
    """Return the file that makes a program of the Prometheus project serve TLS and demand USER and PASSWORD."""
    tls = {"cert_file": str(certificates.server_cert), "key_file": str(certificates.server_key)}
    return json.dumps({"tls_server_config": tls, "basic_auth_users": {USER: _PASSWORD_HASH}})


def fetch_as_user(url: str, secure: "Certificates | None") -> bytes:
    """Fetch from a server that has those settings if it is `secure`."""
    if secure is None:
        return fetch(url)
    headers = {"Authorization": "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}
    return fetch(urllib.request.Request(url, headers=headers), secure.context())


class Server(ABC):
    """A program that serves inside a `with` block. `log` is the file holding the output of its latest run."""

    _stop_signal = signal.SIGTERM
    _process_environment: dict[str, str] | None = None

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.log = self._folder / f"{type(self).__name__.lower()}.log"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._prepare()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start on the same ports and data as before, and wait until requests are served."""
        if self._process is not None:
            return
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                self._command(), cwd=self._folder, env=self._process_environment, stdout=log, stderr=subprocess.STDOUT
            )
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while refusal := self._refusal():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    ending = self.log.read_text(errors="replace")[-3000:]
                    raise RuntimeError(f"{self.log}: it did not start ({refusal}). The log ends:\n{ending}")
                time.sleep(0.05)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """End the process and wait for it."""
        process, self._process = self._process, None
        if process is None:
            return
        process.send_signal(self._stop_signal)
        process.send_signal(signal.SIGCONT)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def freeze(self) -> None:
        """Stop answering, while connections stay open and new ones are still accepted."""
        assert self._process is not None
        self._process.send_signal(signal.SIGSTOP)
        # Its threads run on for a moment.
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self) -> None:
        """Go on after `freeze`, starting with the requests that came meanwhile."""
        assert self._process is not None
        self._process.send_signal(signal.SIGCONT)

    def _refusal(self) -> OSError | None:
        try:
            self._probe()
        except OSError as error:
            return error
        return None

    @abstractmethod
    def _prepare(self) -> None:
        """Write the files that the first start needs."""

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _probe(self) -> None:
        """Raise OSError unless requests are served."""
