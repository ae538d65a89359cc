"""Certificates, and servers that have a TLS port beside their plain one."""
import socket
import ssl
import subprocess

import pytest
import redis

from harness.resp import PATIENCE_SECONDS
from harness.server import claimed_port


class Authority:
    """A CA, and certificates from it under the names "node", "renewed" and "client"."""

    def __init__(self, directory):
        self.directory = directory
        self.ca = directory / "ca.crt"
        self.make("ca")
        for name in "node", "renewed", "client":
            self.make(name, "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE",
                      "-addext", "subjectAltName=IP:127.0.0.1")

    def openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.directory, check=True, capture_output=True)

    def make(self, name, *arguments):
        self.openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-days", "2",
                     "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt", *arguments)

    def files(self, name):
        return self.directory / f"{name}.crt", self.directory / f"{name}.key"

    def settings(self, name="node"):
        return dict(zip(("tls-cert-file", "tls-key-file", "tls-ca-cert-file"), (*self.files(name), self.ca)))

    def context(self, files):
        """For a client that trusts this CA, and shows these files, if any."""
        context = ssl.create_default_context(cafile=self.ca)
        if files:
            context.load_cert_chain(*files)
        return context

    def client_options(self):
        certificate, key = self.files("client")
        return {"host": "127.0.0.1", "ssl": True, "ssl_ca_certs": self.ca, "ssl_certfile": certificate,
                "ssl_keyfile": key, "socket_timeout": PATIENCE_SECONDS}

    def cli_flags(self):
        certificate, key = self.files("client")
        return "--tls", "--cacert", self.ca, "--cert", certificate, "--key", key


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def foreign(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("foreign"))


@pytest.fixture
def start_tls(cleanup, start_slotd, authority):
    """As start_slotd, or as the starter that is given. The server has a `tls_port`."""
    def start(settings=(), starter=start_slotd):
        port = cleanup.enter_context(claimed_port())
        own = {"threads": 2} if starter is start_slotd else {}
        server = starter({"tls-port": port, "save": "", **own, **authority.settings(), **dict(settings)})
        server.tls_port = port
        return server
    return start


@pytest.fixture
def client_of(cleanup, authority):
    return lambda server: cleanup.enter_context(redis.Redis(port=server.tls_port, **authority.client_options()))


@pytest.fixture
def dial(cleanup, authority):
    """A TLS socket, by default with a good certificate."""
    def connect(port, context=None, host="127.0.0.1", **options):
        context = context or authority.context(authority.files("client"))
        plain = cleanup.enter_context(socket.create_connection((host, port), PATIENCE_SECONDS))
        return cleanup.enter_context(context.wrap_socket(plain, server_hostname="127.0.0.1", **options))
    return connect
