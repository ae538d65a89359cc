"""Clients that take all the file descriptors that they can get keep the server from nothing but taking more."""
import os
import select
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.cluster import form, meet, node_id, restart, settle
from harness.descriptors import REFUSAL, crowd, descriptor_count, limit_descriptors
from harness.resp import PATIENCE_SECONDS, text_of
from harness.server import BUS_PORT_OFFSET, wait_until


def is_served(server):
    with server.connect() as connection:
        return connection.ask("PING") == "+PONG"


def sleeps_of_main_thread(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])


@pytest.mark.parametrize("backend", ["auto", "epoll"])
def test_files_are_written_while_clients_are_refused(start_slotd, backend):
    server = start_slotd({"io-backend": backend, "logfile": "slotd.log"})
    with ExitStack() as stack:
        client, *_ = crowd(server, stack)
        client.require("SET", "before", 1)
        client.require("SAVE")
        client.require("BGREWRITEAOF")
        wait_until(lambda: "aof_rewrites:1" in text_of(client.require("INFO", "persistence")), "the rewrite")
        client.require("CLUSTER", "SAVECONFIG")
        client.require("SET", "after", 2)
    wait_until(lambda: is_served(server), "clients to be let in again")
    assert "lack of file descriptors" in (server.directory / "slotd.log").read_text()

    server.kill()
    restart(server)
    with server.connect() as client:
        assert [client.ask("GET", key) for key in ("before", "after")] == [b"1", b"2"]


def test_a_crowded_node_meets_a_peer_and_remembers_it(start_slotd):
    crowded, other, newcomer = (start_slotd({"cluster-enabled": "yes", "threads": 2}) for _ in range(3))
    form([crowded, other])
    with ExitStack() as stack:
        crowd(crowded, stack)
        meet(newcomer, crowded)
        newcomer_id = node_id(newcomer)
        wait_until(lambda: newcomer_id in (crowded.directory / "nodes.conf").read_text(), "the peer to be saved")
    wait_until(lambda: descriptor_count(crowded) < 50, "the crowd to be gone")
    settle([crowded, other, newcomer])


def test_the_bus_leaves_descriptors_for_files(start_slotd, cleanup):
    server = start_slotd({"cluster-enabled": "yes"})
    client, *_ = crowd(server, cleanup)
    links = [cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port + BUS_PORT_OFFSET)))
             for _ in range(45)]

    assert select.select(links, [], [], PATIENCE_SECONDS)[0], "no link was closed"
    client.require("SAVE")
    client.require("CLUSTER", "SAVECONFIG")


def test_a_client_is_told_even_if_no_descriptor_is_free(slotd, cleanup):
    taken = {int(name) for name in os.listdir(f"/proc/{slotd.process.pid}/fd")}
    limit_descriptors(slotd, min(set(range(len(taken) + 1)) - taken))

    assert cleanup.enter_context(slotd.connect()).receive() == REFUSAL
    limit_descriptors(slotd, 1000)


def test_a_client_that_cannot_be_accepted_waits_and_the_server_does_not_spin(slotd, cleanup):
    limit_descriptors(slotd, 3)
    client = cleanup.enter_context(slotd.connect())
    sleeps = sleeps_of_main_thread(slotd)
    wait_until(lambda: sleeps_of_main_thread(slotd) >= sleeps + 3, "the server to sleep between its attempts")

    limit_descriptors(slotd, 1000)
    assert client.ask("PING") in ("+PONG", REFUSAL) and is_served(slotd)
