import pytest

from harness.descriptors import REFUSAL, crowd


def first_line(connection):
    connection.sendall(b"PING\r\n")
    return connection.recv(100).decode().strip()


@pytest.mark.parametrize("backend", ["auto", "epoll"])
def test_a_client_hears_that_descriptors_have_run_out(start_tls, dial, cleanup, backend):
    server = start_tls({"io-backend": backend})
    crowd(server, cleanup)
    # A connection that saw the server start may close late, and make room.
    assert REFUSAL in (first_line(dial(server.tls_port)) for _ in range(5))


def test_a_client_hears_that_it_is_past_maxclients(start_tls, dial, cleanup):
    server = start_tls()
    cleanup.enter_context(server.connect()).require("CONFIG", "SET", "maxclients", 1)
    assert dial(server.tls_port).recv(100).decode().strip() == REFUSAL
