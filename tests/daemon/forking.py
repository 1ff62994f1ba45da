"""Start the command without paying for its imports, by forking a server that has already made them.

A fork has its own pid, exit status, signals, environment, working folder and streams. It shares with the server the
hash seed and whatever was read at import, and it is not a child of the test. It is killed if the test's process ends.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

_IMPORTED_LATE = "psutil", "pyarrow.parquet", "rich.console", "river.drift", "sklearn.neural_network"
# Taken now, before a test can change it.
_ENVIRONMENT = dict(os.environ)


class Fork:
    """As much of `subprocess.Popen` as the tests need."""

    def __init__(self, arguments, env, stdout, stderr):
        self.args, self.returncode = arguments, None
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_server(), [b"."], [theirs.fileno(), stdout, stderr])
        self._keeper = Connection(ours.detach())
        self._keeper.send_bytes(json.dumps([arguments, env, str(Path.cwd())]).encode())
        self.pid = self._keeper.recv()

    def poll(self, timeout=0):
        if self.returncode is None and self._keeper.poll(timeout):
            with self._keeper:
                self.returncode = self._keeper.recv()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        server = subprocess.Popen(command, env=_ENVIRONMENT, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
    atexit.register(lambda: (ours.close(), server.wait()))
    return ours


def _preload():
    """Nothing here may start a thread, which a fork would lack."""
    gc.disable()
    for package in map(importlib.import_module, ("forewarn", "forewarnd")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    for name in _IMPORTED_LATE:
        importlib.import_module(name)
    from numba.core.registry import cpu_target

    # Numba does this before it loads its first kernel.
    cpu_target.target_context.refresh()
    gc.freeze()
    gc.enable()


def _serve(requests):
    """Return only in a fork that is to be the command, with what it was asked."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            with Connection(descriptors[0]) as test:
                request = json.loads(test.recv_bytes())
                if pid := os.fork():
                    _keep(pid, test)
            return *request, *descriptors[1:]
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _keep(pid, test):
    """Be the command's parent, since only a parent learns an exit status."""

    def end_with_the_test():
        test.poll(None)
        if not ended.is_set():
            os.kill(pid, signal.SIGKILL)

    ended = threading.Event()
    try:
        threading.Thread(target=end_with_the_test).start()
        test.send(pid)
        status = os.waitpid(pid, 0)[1]
        ended.set()
        test.send(os.waitstatus_to_exitcode(status))
    finally:
        os._exit(0)


def _become_the_command(arguments, env, folder, stdout, stderr):
    for descriptor, standard in ((stdout, 1), (stderr, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    # The old ones remember what kind of file they were opened on.
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv[1:] = arguments
    runpy.run_module("forewarnd", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _preload()
    _become_the_command(*_serve(socket.socket(fileno=int(sys.argv[1]))))
