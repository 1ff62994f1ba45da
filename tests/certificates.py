"""A throwaway certificate authority, with one certificate for a server on loopback and one for a client."""

import ssl
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization


class Certificates:
    """PEM files under a folder. The keys have no password."""

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        self.ca = folder / "ca.pem"
        self.server_cert, self.server_key = folder / "server.pem", folder / "server.key"
        self.client_cert, self.client_key = folder / "client.pem", folder / "client.key"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca)
        _issue(authority, "server", self.server_cert, self.server_key)
        _issue(authority, "client", self.client_cert, self.client_key)

    def context(self, as_client: bool = False) -> ssl.SSLContext:
        """Return a context that trusts only this authority and, if asked, shows the client's certificate."""
        context = ssl.create_default_context(cafile=self.ca)
        if as_client:
            context.load_cert_chain(self.client_cert, self.client_key)
        return context


def _issue(authority: trustme.CA, name: str, certificate: Path, key: Path) -> None:
    issued = authority.issue_cert("127.0.0.1", "localhost", common_name=name)
    issued.cert_chain_pems[0].write_to_path(certificate)
    # Java reads keys only as PKCS #8.
    private = serialization.load_pem_private_key(issued.private_key_pem.bytes(), password=None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    key.write_bytes(private.private_bytes(*form))
