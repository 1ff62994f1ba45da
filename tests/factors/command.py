import subprocess
import sys


def mine(*arguments):
    """The lines that `forewarn mine` prints."""
    command = [sys.executable, "-m", "forewarnd", "mine", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout.splitlines()
