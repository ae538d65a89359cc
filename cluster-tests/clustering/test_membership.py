"""Joining and leaving, nodes.conf, and who is let onto the bus."""
import random
import socket
import struct
import subprocess

import pytest
import redis

from harness.cluster import (address, ask, await_in_sync, impatient, meet, node_id, own_entry, redis_cli, replicate,
                             require, restart, settle, view)
from harness.server import BUS_PORT_OFFSET, claimed_port, slotd_binary, wait_until

ALL_SLOTS = ["0-16383"]


@pytest.fixture
def start_default(start_slotd, tmp_path):
    """A default node with an id of one repeated digit."""
    def start(digit):
        (path := tmp_path / f"{digit}.conf").write_text(f"{digit * 40} :0@0 myself,master - 0 0 0 connected 0-16383\n")
        return start_slotd({"threads": 2, "cluster-config-file": path})
    return start


@pytest.mark.parametrize("digits", ["1f", "f1"])
@pytest.mark.parametrize("asker", ["holder", "newcomer"])
def test_a_default_node_grows_into_a_cluster_with_its_keys(start_default, digits, asker):
    nodes = holder, newcomer = [start_default(digit) for digit in digits]
    require(holder, "SET", "k", "v")
    meet(*(nodes if asker == "holder" else reversed(nodes)))
    settle(nodes)
    assert (own_entry(holder).slots, own_entry(newcomer).slots) == (ALL_SLOTS, [])
    replicate(newcomer, holder)
    await_in_sync(newcomer)
    assert (ask(holder, "GET", "k"), ask(newcomer, "DBSIZE")) == (b"v", 1)


def test_of_empty_default_nodes_the_first_that_is_met_keeps_the_slots(start_default):
    nodes = asker, first, second = [start_default(digit) for digit in "1f8"]
    meet(asker, first)
    settle([asker, first])
    meet(asker, second)
    settle(nodes)
    assert [own_entry(node).slots for node in nodes] == [[], ALL_SLOTS, []]


@pytest.mark.parametrize("asker", ["holder", "member"])
def test_a_node_with_keys_refuses_to_join_other_owners(start_cluster, start_default, asker):
    member, _ = start_cluster(2)
    holder = start_default("f")
    require(holder, "SET", "k", "v")
    meet(*([holder, member] if asker == "holder" else [member, holder]))
    wait_until(lambda: "this node holds keys" in holder.output(), "the refusal")
    wait_until(lambda: (len(view(holder)), len(view(member))) == (1, 2), "the handshake to end")
    assert ask(holder, "GET", "k") == b"v"


def test_redis_cli_creates_grows_and_shrinks_a_cluster(start_nodes, start_slotd):
    nodes = start_nodes(3)
    entry = address(nodes[0])
    redis_cli("--cluster", "create", *map(address, nodes), "--cluster-yes")
    assert "All 16384 slots covered" in redis_cli("--cluster", "check", entry)
    assert [redis_cli("-c", "-p", nodes[0].port, "INCR", key) for key in "abca"] == ["1\n", "1\n", "1\n", "2\n"]
    assert redis_cli("--cluster", "call", entry, "DBSIZE").count(": 1\n") == 3

    newcomer = start_slotd({"threads": 2})
    redis_cli("--cluster", "add-node", address(newcomer), entry, "--cluster-slave")
    await_in_sync(newcomer)
    settle([*nodes, newcomer])
    with redis.RedisCluster("127.0.0.1", newcomer.port, read_from_replicas=True) as client:
        assert client.mget_nonatomic("a", "b", "c") == [b"2", b"1", b"1"]

    redis_cli("--cluster", "del-node", entry, node_id(newcomer))
    settle(nodes)
    assert len(view(newcomer)) == 1


def test_forgetting_a_node_spreads_and_gossip_does_not_bring_it_back(start_cluster, start_nodes):
    members, [leaver] = start_cluster(2), start_nodes(1)
    meet(leaver, members[0])
    settle([*members, leaver])
    require(members[0], "CLUSTER", "FORGET", node_id(leaver))
    with impatient(members):
        settle(members)
    assert ask(members[1], "CLUSTER", "FORGET", node_id(leaver)) == "+OK"


def test_a_whole_cluster_comes_back_as_it_was(start_cluster):
    nodes = start_cluster(2, 1)
    require(nodes[0], "SET", "b", "kept")
    before = [own_entry(node) for node in nodes]
    for node in reversed(nodes):
        node.kill()
    for node in nodes:
        restart(node)
    settle(nodes)
    assert ([own_entry(node) for node in nodes], ask(nodes[0], "GET", "b")) == (before, b"kept")


def test_a_default_node_keeps_its_id_but_without_a_log_leaves_no_file(start_slotd):
    durable, fleeting = start_slotd(), start_slotd({"appendonly": "no", "save": ""})
    first_id = node_id(durable)
    durable.kill()
    restart(durable)
    assert node_id(durable) == first_id
    assert [path.name for path in fleeting.directory.iterdir()] == ["output.txt"]


def failed_start(directory, *flags):
    with claimed_port() as port:
        done = subprocess.run([slotd_binary(), "--port", str(port), "--threads", "1", *flags], cwd=directory,
                              capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    return done.stderr


def test_a_cluster_node_does_not_start_on_a_file_that_is_taken_or_damaged(start_nodes, tmp_path):
    [node] = start_nodes(1)
    assert "nodes.conf is in use" in failed_start(node.directory, "--cluster-enabled", "yes")
    (tmp_path / "nodes.conf").write_text((node.directory / "nodes.conf").read_text() + "nonsense\n")
    assert "nodes.conf is damaged at line 4" in failed_start(tmp_path)


def test_a_default_node_serves_without_its_bus_port_and_says_why_it_cannot_meet(slotd, tmp_path):
    slotd.kill()
    with socket.create_server(("127.0.0.1", slotd.port + BUS_PORT_OFFSET)):
        restart(slotd)
        assert ask(slotd, "SET", "k", "v") == "+OK"
        assert "Set cluster-port" in ask(slotd, "CLUSTER", "MEET", "127.0.0.1", slotd.port)
        assert "Address already in use" in failed_start(tmp_path, "--cluster-port", str(slotd.port + BUS_PORT_OFFSET))


def packet(kind, body=b"", sender=b"e" * 40, gossip_count=0):
    size = 2256 + len(body)
    return (b"RCmb" + struct.pack(">IHHHH24x", size, 1, 1, kind, gossip_count) + sender).ljust(2256, b"\0") + body


def test_malformed_packets_are_dropped(start_cluster):
    nodes = node, peer = start_cluster(2)
    before = {each.id: each.slots for each in view(node).values()}
    sender, chance = node_id(peer).encode(), random.Random(1)
    with socket.create_connection(("127.0.0.1", node.port + BUS_PORT_OFFSET), timeout=60) as link:
        for kind in range(13):
            link.sendall(packet(kind, chance.randbytes(chance.randrange(1, 39)), sender))
        link.sendall(packet(2, gossip_count=60000) + packet(2, sender=b"\r\n" * 20))
        link.sendall(packet(9, b"slotd\0\0\1" + struct.pack(">IB", 20, 1) + b"\xff" * 20, sender) + packet(0))
        assert link.recv(14, socket.MSG_WAITALL)[12:] == b"\0\1", "only the last one gets an answer"
    for start in b"GET / HTTP/1.1\r\n", b"RCmb\xff\xff\xff\xff", b"RCmb\0\0\0\x08":
        with socket.create_connection(("127.0.0.1", node.port + BUS_PORT_OFFSET), timeout=60) as link:
            link.sendall(start)
            assert link.recv(1) == b""
    settle(nodes)
    assert {each.id: each.slots for each in view(node).values()} == before
