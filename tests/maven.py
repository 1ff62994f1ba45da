"""Resolve a pom's jars into Maven's own local repository, writing nothing into the checkout."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

_BUILD_CLASSPATH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"


@cache
def classpath(pom: Path) -> str:
    """Return the Java classpath of the pom's dependencies, downloading those that are missing."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "classpath"
        command = ["mvn", "--batch-mode", "--quiet", "--file", str(pom), _BUILD_CLASSPATH]
        maven = subprocess.run([*command, f"-Dmdep.outputFile={output}"], capture_output=True, text=True, timeout=900)
        if maven.returncode:
            raise RuntimeError(f"{pom}: Maven could not resolve the dependencies.\n{maven.stdout}{maven.stderr}")
        return output.read_text().strip()
