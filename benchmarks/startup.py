"""Install forewarn as a user would, and time its first and later starts: python -m benchmarks.startup.

It is installed once from a wheel and once from the checkout's git URL, and run with its folder mounted read-only. That
needs `unshare` and user namespaces; file permissions alone would not stop root.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
READ_ONLY = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"']


def install(folder: Path, source: str) -> list[str]:
    """Return the command."""
    venv = folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", source], check=True)
    return [*READ_ONLY, str(venv), str(venv / "bin/forewarn")]


def seconds(command: list[str], folder: Path, marker: str = "") -> tuple[float, float]:
    """The wall time until a line with `marker`, and until the end."""
    start, marked = time.perf_counter(), None
    environment = os.environ | {"HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout or ():
            if marked is None and marker in line:
                marked = time.perf_counter() - start
    if process.returncode or marked is None:
        raise SystemExit(f"{' '.join(command)} failed, or never said {marker!r}.")
    return marked, time.perf_counter() - start


def measure(name: str, source: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        command = install(folder, source)
        (folder / "log.csv").write_text("time,entity,event\n" + "".join(f"{at},pump,A\n" for at in range(100)))
        (folder / "model.yaml").write_text("patterns: [{name: a, steps: {a: A}}]\n")
        _, first = seconds([*command, "demo", "--exit"], folder, "Compiling")
        watching, later = seconds([*command, "demo", "--exit"], folder, "now watches")
        replay, help_ = (
            statistics.median(seconds([*command, *words], folder)[1] for _ in range(5))
            for words in (["replay", "log.csv", "--model", "model.yaml"], ["--help"])
        )
    print(
        f"{name}: compiling {first - later:.1f} s; later, the demo has learned and starts the daemon "
        f"in {watching:.1f} s and ends in {later:.1f} s; "
        f"replay of 100 rows {replay:.2f} s; --help {help_:.2f} s",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as wheels:
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", wheels, CHECKOUT], check=True)
        measure("wheel", str(next(Path(wheels).glob("*.whl"))))
    measure("git", f"git+{CHECKOUT.as_uri()}")


if __name__ == "__main__":
    main()
