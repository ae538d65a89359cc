import random
import socket
import ssl
import subprocess
from contextlib import suppress

import pytest

from harness.cluster import ask, redis_cli, require
from harness.resp import PATIENCE_SECONDS, encode
from harness.server import flags_of, slotd_binary, wait_until

LARGE = random.Random(1).randbytes(3_000_000)

on_both_back_ends = pytest.mark.parametrize("backend", ["auto", "epoll"])


def read_to_end(connection):
    received = b""
    with suppress(ConnectionError, ssl.SSLError):
        while more := connection.recv(1 << 16):
            received += more
    return received


def is_served(connect):
    try:
        connection = connect()
        connection.sendall(b"PING\r\n")
        return connection.recv(100) == b"+PONG\r\n"
    except (ConnectionError, ssl.SSLError):
        return False


def client_count(server):
    return int(server.info("clients")["connected_clients"]) - 1


@on_both_back_ends
def test_real_clients_get_large_values_and_deep_pipelines_back(start_tls, client_of, authority, backend):
    server = start_tls({"io-backend": backend})
    client = client_of(server)
    pipeline = client.pipeline(transaction=False).set("large", LARGE)
    for _ in range(2000):
        pipeline.incr("count")
    assert pipeline.get("large").execute() == [True, *range(1, 2001), LARGE]
    assert redis_cli(*authority.cli_flags(), "-p", server.tls_port, "GET", "count") == "2000\n"


@on_both_back_ends
def test_a_slow_reader_gets_every_reply_and_a_proper_end(start_tls, dial, backend):
    server = start_tls({"io-backend": backend})
    require(server, "SET", "large", LARGE)
    connection = dial(server.tls_port, suppress_ragged_eofs=False)
    connection.sendall(b"GET large\r\n" * 8 + b"QUIT\r\n")
    wait_until(lambda: int(server.info("stats")["total_net_output_bytes"]) > 100_000, "replies to fill the socket")
    assert connection.makefile("rb").read() == b"$%d\r\n%b\r\n" % (len(LARGE), LARGE) * 8 + b"+OK\r\n"


@on_both_back_ends
def test_the_output_limit_closes_a_subscriber_that_does_not_read(start_tls, dial, backend):
    server = start_tls({"io-backend": backend, "client-output-buffer-limit": "pubsub 4mb 0 0"})
    subscriber = dial(server.tls_port)
    subscriber.sendall(b"SUBSCRIBE news\r\n")
    assert b"news" in subscriber.recv(100)
    assert any(require(server, "PUBLISH", "news", LARGE) == 0 for _ in range(30))


@on_both_back_ends
def test_plain_text_and_unfinished_handshakes_are_closed_unanswered(start_tls, backend):
    server = start_tls({"io-backend": backend, "tls-handshake-timeout": 50})
    for sent in encode(["SET", "key", "value"]), b"", b"\x16\x03\x01\x02\x00\x01":
        with socket.create_connection(("127.0.0.1", server.tls_port), PATIENCE_SECONDS) as connection:
            connection.sendall(sent)
            assert b"OK" not in read_to_end(connection)
    assert require(server, "DBSIZE") == 0
    wait_until(lambda: client_count(server) == 0, "the connections to be forgotten")


def test_tls_auth_clients_decides_which_certificates_pass(start_tls, dial, authority, foreign):
    server = start_tls()
    contexts = [authority.context(files) for files in (authority.files("client"), None, foreign.files("client"))]
    for mode, expected in ("yes", [True, False, False]), ("optional", [True, True, False]), ("no", [True, True, True]):
        require(server, "CONFIG", "SET", "tls-auth-clients", mode)
        assert [is_served(lambda: dial(server.tls_port, each)) for each in contexts] == expected, mode
    wait_until(lambda: "peer did not return a certificate" in server.output(), "the reason to be logged")


def test_config_set_replaces_certificates_wholly_or_not_at_all(start_tls, dial, authority):
    server = start_tls()
    earlier = dial(server.tls_port)
    certificate, key = authority.files("renewed")

    def shown():
        return dial(server.tls_port).getpeercert()["subject"][0][0][1]

    refusal = ask(server, "CONFIG", "SET", "maxmemory", "1gb", "tls-cert-file", certificate)
    assert "does not belong to the certificate" in refusal
    assert (shown(), server.info("memory")["maxmemory"]) == ("node", "0")
    require(server, "CONFIG", "SET", "tls-cert-file", certificate, "tls-key-file", key)
    assert shown() == "renewed"
    assert is_served(lambda: earlier)


def test_protocols_ciphers_and_resumption_follow_their_settings(start_tls, dial, authority):
    cipher = "ECDHE-ECDSA-AES128-GCM-SHA256"
    server = start_tls({"tls-protocols": "TLSv1.2", "tls-ciphers": cipher})
    context = authority.context(authority.files("client"))
    assert dial(server.tls_port).cipher()[:2] == (cipher, "TLSv1.2")
    for caching in "yes", "no":
        require(server, "CONFIG", "SET", "tls-session-caching", caching)
        session = dial(server.tls_port, context).session
        assert dial(server.tls_port, context, session=session).session_reused == (caching == "yes")


def test_an_encrypted_key_opens_with_its_password(start_tls, dial, authority):
    authority.openssl("pkey", "-in", "node.key", "-out", "locked.key", "-aes128", "-passout", "pass:sesame")
    server = start_tls({"tls-key-file": authority.directory / "locked.key", "tls-key-file-pass": "sesame"})
    assert is_served(lambda: dial(server.tls_port))
    assert "password is missing or wrong" in ask(server, "CONFIG", "SET", "tls-key-file-pass", "barley")


@pytest.mark.parametrize("name, value, cause", [
    ("tls-cert-file", "absent.crt", "'absent.crt': No such file"),
    ("tls-cert-file", "", "tls-cert-file and tls-key-file must be set"),
    ("tls-key-file", "node.crt", "holds no private key"),
    ("tls-ca-cert-file", "node.key", "CA file 'node.key'"),
    ("tls-ca-cert-file", "", "tls-ca-cert-file or tls-ca-cert-dir must be set"),
    ("tls-ca-cert-dir", "ca.crt", "not a directory"),
    ("tls-dh-params-file", "ca.crt", "holds no DH parameters"),
    ("tls-protocols", "SSLv3", "choose among"),
    ("tls-ciphers", "ROT13", "ciphers 'ROT13'"),
    ("tls-cluster", "yes", "tls-cluster needs a tls-port"),
    ("tls-auth-clients-user", "CN", "cannot honour"),
])
def test_a_bad_setting_stops_the_start_and_is_named(authority, name, value, cause):
    flags = flags_of({"port": 0, "tls-replication": "yes", **authority.settings(), name: value})
    done = subprocess.run([slotd_binary(), *flags], cwd=authority.directory, capture_output=True, text=True,
                          timeout=PATIENCE_SECONDS)
    assert done.returncode == 1 and cause in done.stdout + done.stderr


def test_a_certificate_is_sent_with_those_of_its_issuers_that_the_ca_file_has(start_tls, authority, foreign):
    def certificates_sent(ca):
        port = start_tls({"tls-ca-cert-file": ca, "tls-auth-clients": "no"}).tls_port
        shown = subprocess.run(["openssl", "s_client", "-showcerts", "-connect", f"127.0.0.1:{port}"],
                               stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        return shown.stdout.count("BEGIN CERTIFICATE")

    assert (certificates_sent(authority.ca), certificates_sent(foreign.ca)) == (2, 1)
