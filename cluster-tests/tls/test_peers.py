import random
import socket
import ssl
from contextlib import suppress

import pytest
import redis

from harness.cluster import (SLOT_COUNT, SLOTS, ask, await_in_sync, await_link, await_primary, node_id, redis_cli,
                             replicate, require, restart, settle, view)
from harness.resp import PATIENCE_SECONDS, text_of
from harness.server import BUS_PORT_OFFSET, wait_until

LARGE = random.Random(2).randbytes(6_000_000)
STANDALONE = {"cluster-enabled": "no", "tls-replication": "yes", "repl-diskless-sync-delay": 0}
NODE = {"cluster-enabled": "yes", "tls-cluster": "yes", "tls-replication": "yes"}


def meet(server, other):
    require(server, "CLUSTER", "MEET", "127.0.0.1", other.tls_port)


def form(*primaries):
    for number, server in enumerate(primaries):
        first, end = (SLOT_COUNT * each // len(primaries) for each in (number, number + 1))
        require(server, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        require(server, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
    for server in primaries[1:]:
        meet(primaries[0], server)
    settle(primaries)


@pytest.mark.parametrize("kinds", ["slotd slotd", "redis slotd", "slotd redis"])
def test_a_replica_gets_the_snapshot_and_the_stream(request, start_tls, kinds):
    primary, replica = (start_tls(STANDALONE, request.getfixturevalue(f"start_{kind}")) for kind in kinds.split())
    require(primary, "SET", "before", LARGE)
    require(replica, "REPLICAOF", "127.0.0.1", primary.tls_port)
    await_link(replica)
    with primary.connect() as connection:
        connection.require("SET", "after", LARGE)
        assert connection.require("WAIT", 1, 0) == 1
    assert [require(replica, "GET", key) == LARGE for key in ("before", "after")] == [True, True]
    assert f"port={replica.tls_port}," in primary.info("replication")["slave0"]


def test_a_sync_may_be_the_first_request(start_tls, dial):
    connection = dial(start_tls(STANDALONE).tls_port)
    connection.sendall(b"PSYNC ? -1\r\n")
    assert next(line for line in connection.makefile("rb") if line.strip()).startswith(b"+FULLRESYNC")


def test_a_replica_refuses_a_primary_with_a_foreign_certificate(start_tls, foreign):
    primary = start_tls({**STANDALONE, **foreign.settings(), "tls-auth-clients": "no"})
    replica = start_tls({**STANDALONE, "tls-auth-clients": "no"})
    require(replica, "REPLICAOF", "127.0.0.1", primary.tls_port)
    wait_until(lambda: "certificate" in replica.output(), "the refusal")
    assert primary.info("stats")["sync_full"] == "0"


def test_a_cluster_sends_each_client_to_its_kind_of_port_and_fails_over(start_tls, client_of, authority):
    *primaries, replica = (start_tls(NODE) for _ in range(4))
    first, second, third = primaries
    form(*primaries)
    meet(first, replica)
    replicate(replica, first)
    await_in_sync(replica)
    settle([*primaries, replica])

    def cli(*words):
        return redis_cli(*authority.cli_flags(), "-p", second.tls_port, *words)

    assert ask(second, "GET", "b") == f"-MOVED {SLOTS[0]} 127.0.0.1:{first.port}"
    assert f"MOVED {SLOTS[0]} 127.0.0.1:{first.tls_port}" in cli("GET", "b")
    assert f":{third.port}@" in text_of(require(second, "CLUSTER", "NODES"))
    assert f":{third.tls_port}@{third.tls_port + BUS_PORT_OFFSET}" in cli("CLUSTER", "NODES")
    assert f"port\n{third.port}\ntls-port\n{third.tls_port}\n" in cli("CLUSTER", "SHARDS")
    with redis.RedisCluster(port=second.tls_port, **authority.client_options()) as cluster:
        assert all(cluster.set(key, key) for key in "abc")

    first.kill()
    await_primary(replica)
    wait_until(lambda: ask(replica, "GET", "b") == b"b", "the new primary to serve")
    second.kill()
    restart(second)
    assert f":{first.tls_port}@" in cli("CLUSTER", "NODES")
    assert f":{first.port}@" in text_of(require(second, "CLUSTER", "NODES"))


def test_redis_shares_the_bus_and_takes_keys_by_migrate(start_tls, start_redis, authority):
    ours, theirs = start_tls(NODE), start_tls(NODE, start_redis)
    require(ours, "CLUSTER", "ADDSLOTSRANGE", 0, SLOT_COUNT - 1)
    meet(ours, theirs)
    wait_until(lambda: node_id(theirs) in view(ours) and view(theirs).get(node_id(ours)), "the nodes to meet")
    assert view(ours)[node_id(theirs)].address.startswith(f"127.0.0.1:{theirs.port}@")
    assert view(theirs)[node_id(ours)].address.startswith(f"127.0.0.1:{ours.port}@")

    target = start_tls({"cluster-enabled": "no"}, start_redis)
    for key in "first", "second":
        wait_until(lambda: ask(ours, "SET", key, LARGE) == "+OK", "the cluster to be up")
        assert ask(ours, "MIGRATE", "127.0.0.1", target.tls_port, key, 0, 60_000) == "+OK"
        assert require(target, "GET", key) == LARGE


def test_the_bus_closes_on_whoever_shows_no_good_certificate(start_tls, dial, authority, foreign):
    port = start_tls({**NODE, "tls-auth-clients": "no"}).tls_port + BUS_PORT_OFFSET
    for files in None, foreign.files("node"):
        with suppress(ConnectionError, ssl.SSLError):
            assert dial(port, authority.context(files)).recv(1) == b""

    port = start_tls({**NODE, "tls-handshake-timeout": 50}).tls_port + BUS_PORT_OFFSET
    with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as silent:
        assert silent.recv(1) == b""
