"""A real S3 server for tests: SeaweedFS, as one process."""

import json
import os
import shutil
import signal
import urllib.request
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.servers import HOST, Server, fetch, free_port

_KEY, _SECRET, _REGION = "forewarn", "store-secret", "us-east-1"
_PARTS = "master", "volume", "filer", "s3"
# Where .ci/run puts it.
_INSTALLED = Path(__file__).parents[1] / ".tools" / "seaweedfs" / "bin"


def _program() -> str | None:
    return shutil.which("weed") or shutil.which("weed", path=_INSTALLED)


def unavailable() -> str | None:
    """Return why the store cannot run on this machine, or None if it can."""
    advice = "Run `micromamba create -y -p ./.tools/seaweedfs -c conda-forge seaweedfs=4.18`."
    return None if _program() else f"SeaweedFS's weed is not on the PATH. {advice}"


class ObjectStore(Server):
    """Serves the empty `bucket` at `endpoint`, to clients that have the credentials in `environment`."""

    bucket = "forewarn"
    # A clean stop takes many seconds.
    _stop_signal = signal.SIGKILL

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._ports = {f"{part}.{port}": free_port() for part in _PARTS for port in ("port", "port.grpc")}
        self.endpoint = f"http://{HOST}:{self._ports['s3.port']}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": _REGION,
        }
        # It would otherwise take up the user's own settings, proxies and AWS credentials.
        self._process_environment = {"HOME": str(self._folder), "TMPDIR": str(self._folder), "PATH": os.defpath}

    def client(self, prefix: str | None = None) -> S3Store:
        """Return a client of the bucket, which does not retry."""
        return S3Store(
            self.bucket,
            prefix=prefix,
            endpoint=self.endpoint,
            region=_REGION,
            access_key_id=_KEY,
            secret_access_key=_SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def stop(self) -> None:
        """End the process, and remove the sockets that it cannot be told to keep in its folder."""
        super().stop()
        for part in _PARTS:
            Path(f"/tmp/seaweedfs-{part}-grpc-{self._ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)

    def _prepare(self) -> None:
        credentials = [{"accessKey": _KEY, "secretKey": _SECRET}]
        identity = {"name": _KEY, "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (self._folder / "data").mkdir(exist_ok=True)
        # One volume at a time, in place of seven.
        (self._folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")

    def _command(self) -> list[str]:
        options = {
            "dir": "data",
            "ip": HOST,
            "ip.bind": HOST,
            **self._ports,
            "master.telemetry": "false",
            # Without peers it need not wait for an election.
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 64,
            "volume.minFreeSpace": 0,
            # Relative, because the path of a socket must be short.
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.iam": "false",
            "s3.port.iceberg": 0,
        }
        return [str(_program()), "-logtostderr", "server", *(f"-{name}={value}" for name, value in options.items())]

    def _probe(self) -> None:
        fetch(f"{self.endpoint}/status")
        # A bucket is a folder of the filer, which needs no signature.
        folder = f"http://{HOST}:{self._ports['filer.port']}/buckets/{self.bucket}/"
        try:
            fetch(folder)
        except OSError:
            fetch(urllib.request.Request(folder, method="POST"))
        try:
            # The first write makes a volume. Having one, the master holds up writes until it is 15 seconds old.
            for _ in range(2):
                self.client().put("probe", b"probe")
            self.client().delete("probe")
        except BaseError as error:
            raise OSError(error) from error
