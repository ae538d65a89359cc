"""MIGRATE, and the resharding that redis-cli does with it."""
import socket

import pytest

from clustering.tellers import Bank
from harness.cluster import (SLOTS, TAGS, address, ask, form, frozen, meet, node_id, own_entry, redis_cli, require,
                             restart, settle)
from harness.peers import REDIS_8, VALKEY, peer_command
from harness.resp import items_of
from harness.server import running_peer, wait_until

STANDALONE = {"cluster-enabled": "no", "threads": 1}
PATIENCE_MS = 60_000


def migrate(target, *keys, database=0, timeout_ms=PATIENCE_MS, options=()):
    return ["MIGRATE", "127.0.0.1", target.port, "", database, timeout_ms, *options, "KEYS", *keys]


def test_only_the_keys_that_the_target_takes_leave_the_source(start_slotd, connect):
    source, target = start_slotd(STANDALONE), start_slotd(STANDALONE)
    here, there = connect(source), connect(target)
    here.require("MSET", "a", 1, "b", 2, "c", 3)
    here.require("EXPIRE", "a", 1000)
    there.require("SELECT", 3)
    there.require("SET", "b", "old")

    assert here.ask(*migrate(target, "missing")) == "+NOKEY"
    assert "DB index" in here.ask(*migrate(target, "a", database=99))
    assert "replied with error" in here.ask(*migrate(target, "a", options=["AUTH2", "nobody", "secret"]))
    assert "replied with error: BUSYKEY" in here.ask(*migrate(target, "a", "b", database=3))
    assert here.ask("MIGRATE", "127.0.0.1", target.port, "c", 3, 0, "COPY") == "+OK"
    assert items_of(here.ask("MGET", "a", "b", "c"))[1:] == (b"2", b"3") and not here.ask("EXISTS", "a")
    assert items_of(there.ask("MGET", "a", "b", "c")) == (b"1", b"old", b"3") and there.ask("TTL", "a") > 0

    target.kill()
    assert here.ask(*migrate(target, "b")).startswith("-IOERR")
    restart(target)
    assert here.ask(*migrate(target, "b", "c", database=3, options=["REPLACE"])) == "+OK"
    source.kill()
    restart(source)
    assert ask(source, "DBSIZE") == 0


def test_a_key_stands_still_on_its_way_while_the_rest_is_served(start_slotd, connect):
    source = start_slotd({"threads": 2})
    mover, writer = connect(source), connect(source)
    mover.require("SET", "a", 1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        mover.send([["MIGRATE", "127.0.0.1", listener.getsockname()[1], "a", 0, PATIENCE_MS]])
        with listener.accept()[0] as target:
            assert b"RESTORE" in target.recv(1000)
            writer.send([["INCR", "a"]])
            assert [ask(source, "INCR", "b") for _ in range(4)] == [1, 2, 3, 4]
            target.sendall(b"+OK\r\n")
            assert (mover.receive(), writer.receive()) == ("+OK", 1)
            assert source.info()["migrate_cached_sockets"] == "1"


def test_two_nodes_migrate_to_each_other(start_slotd, connect):
    one, other = start_slotd(STANDALONE), start_slotd(STANDALONE)
    at_one, at_other = connect(one), connect(other)
    at_one.require("SET", "east", 1)
    at_other.require("SET", "west", 2)
    with frozen(one), frozen(other):
        at_one.send([migrate(other, "east")])
        at_other.send([migrate(one, "west")])
    assert (at_one.receive(), at_other.receive()) == ("+OK", "+OK")
    assert (at_one.ask("GET", "west"), at_other.ask("GET", "east")) == (b"2", b"1")


def reshard(source, target, count):
    redis_cli("--cluster", "reshard", address(source), "--cluster-from", node_id(source), "--cluster-to",
              node_id(target), "--cluster-slots", count, "--cluster-yes")


def tag_in_slot_0(server):
    assert ask(server, "CLUSTER", "KEYSLOT", "06S") == 0
    return "06S"


def test_redis_cli_reshards_and_rebalances_under_load(start_cluster):
    nodes = source, target = start_cluster(2)
    with Bank(tag_in_slot_0(source), nodes).open() as bank:
        reshard(source, target, 4)
        bank.await_transfers()
        settle(nodes)
        assert ask(source, "GET", bank.ana) == f"-MOVED 0 {address(target)}"
        redis_cli("--cluster", "rebalance", address(source), "--cluster-threshold", "0.01")
        bank.await_transfers()
    bank.audit(source)


@pytest.mark.parametrize("victim", [0, 1])
def test_redis_cli_fixes_a_move_that_a_crash_has_cut_short(start_cluster, victim):
    nodes = source, target = start_cluster(2)
    with Bank(TAGS[0], nodes).open() as bank:
        require(target, "CLUSTER", "SETSLOT", SLOTS[0], "IMPORTING", node_id(source))
        require(source, "CLUSTER", "SETSLOT", SLOTS[0], "MIGRATING", node_id(target))
        require(source, *migrate(target, bank.ana))
        wait_until(lambda: "-TRYAGAIN" in bank.errors, "a transaction to find the slot split")
        nodes[victim].kill()
    restart(nodes[victim])
    wait_until(lambda: all(b"state:ok" in ask(node, "CLUSTER", "INFO") for node in nodes), "the cluster")
    redis_cli("--cluster", "fix", address(source), "--cluster-yes")
    settle(nodes)
    bank.audit(source)


@pytest.mark.parametrize("peer", [REDIS_8, VALKEY])
def test_slots_move_to_a_peer_and_back(start_nodes, cleanup, peer):
    if not (command := peer_command(peer)):
        pytest.skip(f"needs {peer}")
    slotd, = start_nodes(1)
    other = cleanup.enter_context(running_peer(command, {"cluster-enabled": "yes"}))
    form([slotd])
    require(other, "CLUSTER", "SET-CONFIG-EPOCH", 2)
    meet(other, slotd)
    settle([slotd, other])
    with Bank(tag_in_slot_0(slotd), [slotd, other]).open() as bank:
        reshard(slotd, other, 2)
        bank.await_transfers()
        settle([slotd, other])
        wait_until(lambda: "is not slotd" in str(ask(slotd, "CLUSTER", "MIGRATION", "IMPORT", 0, 0)), "a refusal")
        reshard(other, slotd, 1)
        bank.await_transfers()
    bank.audit(slotd)
    assert own_entry(other).slots == ["1"]
