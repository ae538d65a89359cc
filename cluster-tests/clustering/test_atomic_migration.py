"""CLUSTER MIGRATION: slots change hands in one step, or not at all.

SLOTD_MIGRATION_CRASHES  how often each kind of crash is tried; by default once
"""
import os
import random
import time
from contextlib import ExitStack

import pytest
import redis

from clustering.tellers import Bank
from harness.cluster import (SLOTS, TAGS, address, ask, await_in_sync, await_primary, frozen, node_id, own_entry,
                             require, restart, settle, stalled)
from harness.memory import churn, leave_room
from harness.resp import items_of
from harness.server import wait_until

TAG, SLOT = TAGS[0], SLOTS[0]
FILLER = 500
ROUNDS = int(os.environ.get("SLOTD_MIGRATION_CRASHES", 1))
PATIENT = {"cluster-node-timeout": 200_000}


def fill(server):
    require(server, "EVAL", """for i = 1, ARGV[1] do redis.call('SET', KEYS[1] .. i, i, 'EX', 1000)
            redis.call('HSET', KEYS[1], i, string.rep('x', 600)) end""", 1, f"{{{TAG}}}:filler", FILLER)


def start_import(target, first=SLOT, last=SLOT):
    return require(target, "CLUSTER", "MIGRATION", "IMPORT", first, last)


def status(server, task=None):
    """Of that migration, or else of the latest. Empty if there is none."""
    tasks = items_of(require(server, "CLUSTER", "MIGRATION", "STATUS", *(["ID", task] if task else ["ALL"])))
    fields = [each.decode() if isinstance(each, bytes) else each for each in items_of(tasks[0])] if tasks else []
    return dict(zip(fields[::2], fields[1::2]))


def outcome(server, task=None):
    wait_until(lambda: status(server, task).get("end_time", 1), "a migration to end")
    return status(server, task).get("state")


def stored_keys(server):
    return require(server, "CLUSTER", "COUNTKEYSINSLOT", SLOT)


def audit(bank, owner, others):
    bank.audit(owner)
    assert bank.errors <= {"-MOVED", "-CLUSTERDOWN", "-LOADING"}
    assert stored_keys(owner) == FILLER + 4 and require(owner, "HLEN", f"{{{TAG}}}:filler") == FILLER
    assert require(owner, "TTL", f"{{{TAG}}}:filler1") > 0
    wait_until(lambda: not any(map(stored_keys, others)), "the other nodes to be rid of the keys")


def test_transactions_meet_only_moved_while_slots_go_to_and_fro(start_cluster):
    nodes = owner, other = start_cluster(2, 0, {"appendonly": "no"})
    fill(owner)
    with Bank(TAG, nodes).open() as bank:
        for _ in range(4):
            task = start_import(other, SLOT - 5, SLOT + 5)
            assert outcome(other, task) == "completed"
            owner, other = other, owner
            bank.await_transfers()
    assert bank.errors == {"-MOVED"}
    audit(bank, owner, [other])
    assert outcome(other, task) == "completed"
    assert [status(other, task)[name] for name in ("slots", "dest", "operation")] == \
        [f"{SLOT - 5}-{SLOT + 5}", node_id(owner), "migrate"]


def test_the_replica_of_the_target_has_the_slot_once_it_has_moved(start_cluster):
    nodes = source, target, _, source_replica, replica = start_cluster(3, 2, PATIENT)
    fill(source)
    with Bank(TAG, nodes).open() as bank:
        assert outcome(target, start_import(target)) == "completed"
        target.kill()
        await_primary(replica)
        bank.await_transfers()
    audit(bank, replica, [source, source_replica])


def test_a_source_that_gives_all_away_follows_the_target(start_cluster):
    nodes = source, target = start_cluster(2)
    fill(source)
    with Bank(TAG, nodes).open() as bank:
        assert outcome(target, start_import(target, 0, 8191)) == "completed"
        await_in_sync(source)
        assert outcome(source) == "completed"
        bank.await_transfers()
    audit(bank, target, [])


@pytest.mark.parametrize("ending", ["cancel", "flush"])
def test_imported_keys_are_unseen_and_go_when_the_move_is_called_off(start_cluster, ending):
    source, target, source_replica = start_cluster(2, 1, PATIENT)
    fill(source)
    require(target, "SET", f"{{{TAGS[2]}}}", "own")
    # The source cannot seal without its replica. So all the data arrives, and nothing is decided.
    with frozen(source_replica):
        task = start_import(target)
        wait_until(lambda: stored_keys(target) == FILLER + 1, "the keys to arrive")
        own = (f"{{{TAGS[2]}}}".encode(),)
        assert items_of(ask(target, "KEYS", "*")) == tuple(redis.Redis(port=target.port).scan_iter()) == own
        assert (ask(target, "DBSIZE"), ask(target, "RANDOMKEY")) == (1, *own)
        assert ask(target, "GET", f"{{{TAG}}}:filler1") == f"-MOVED {SLOT} {address(source)}"
        if ending == "cancel":
            assert ask(target, "CLUSTER", "MIGRATION", "CANCEL", "ID", task) == 1
        else:
            require(target, "FLUSHALL")
        assert outcome(target, task) == {"cancel": "canceled", "flush": "failed"}[ending]
    assert stored_keys(target) == 0
    assert ask(source, "INCR", f"{{{TAG}}}:filler1") == 2 and stored_keys(source) == FILLER + 1


def test_imported_keys_neither_expire_nor_are_evicted(start_cluster):
    source, target, source_replica = start_cluster(2, 1, PATIENT)
    fill(source)
    require(source, "SET", f"{{{TAG}}}:brief", 1, "PX", 400)
    with frozen(source_replica):
        start_import(target)
        wait_until(lambda: stored_keys(target) > FILLER, "the keys to arrive")
        require(target, "SET", f"{{{TAGS[2]}}}", "own", "PX", 400)
        wait_until(lambda: ask(target, "DBSIZE") == 0, "a later deadline to pass")
        require(target, "SET", f"{{{TAGS[2]}}}", "own")
        require(target, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
        wait_until(lambda: ask(target, "DBSIZE") == 0, "eviction")
        assert target.info()["expired_keys"] == target.info()["evicted_keys"] == "1"


def test_changes_that_wait_for_a_slow_target_evict_nothing(start_cluster):
    source, target = start_cluster(2, 0, PATIENT)
    require(source, "SET", f"{{{TAG}}}:bulky", random.Random(1).randbytes(4 << 20))
    with ExitStack() as while_target_is_stalled:
        with frozen(source):
            start_import(target)
            wait_until(lambda: status(target)["state"] == "asking", "the request")
            while_target_is_stalled.enter_context(stalled(target))
        wait_until(lambda: status(source).get("state") == "sending", "the source to begin")
        leave_room(source, 5 << 20)
        churn(source, f"{{{TAG}}}:busy", megabytes=12)
    assert outcome(target) == "completed" and stored_keys(target) == 2
    assert source.info()["evicted_keys"] == "0"
    wait_until(lambda: source.info()["mem_not_counted_for_evict"] == "0", "the buffers to be freed")


def test_a_sealed_source_pauses_only_what_may_write_to_the_moving_slots(start_cluster, connect):
    source, target, replica = start_cluster(2, 1, PATIENT)
    moving, staying = f"{{{TAG}}}:count", f"{{{TAGS[1]}}}:count"
    require(source, "SET", moving, 1)
    with ExitStack() as later:
        with frozen(replica):
            start_import(target)
            wait_until(lambda: status(source).get("state") == "pausing", "the pause")
            later.enter_context(frozen(target))
        wait_until(lambda: status(source)["state"] == "sealed", "the seal")
        writers = [connect(source) for _ in range(2)]
        writers[0].send([["INCR", moving]])
        writers[1].send([["EVAL", "return redis.call('INCR', ARGV[1])", 0, moving]])
        wait_until(lambda: source.info()["blocked_clients"] == "2", "the writes to wait")
        assert [ask(source, "INCR", staying), ask(source, "EVAL", "return redis.call('INCR', KEYS[1])", 1, staying),
                ask(source, "GET", moving)] == [1, 2, b"1"]
        require(source, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
        wait_until(lambda: ask(source, "EXISTS", staying) == 0, "eviction")
        assert ask(source, "GET", moving) == b"1"
        require(source, "CONFIG", "SET", "maxmemory", 0)
    assert writers[0].receive() == f"-MOVED {SLOT} {address(target)}" and "non local key" in writers[1].receive()
    wait_until(lambda: ask(target, "GET", moving) == b"1", "the new owner to serve")


def test_a_sealed_source_takes_no_write_even_after_a_restart_until_it_knows_the_outcome(start_cluster):
    source, target, _, source_replica = start_cluster(3, 1, PATIENT)
    key = f"{{{TAG}}}:filler1"
    fill(source)
    with ExitStack() as later:
        with frozen(source_replica):
            start_import(target)
            wait_until(lambda: stored_keys(target) > FILLER and status(source)["state"] == "pausing", "the pause")
            later.enter_context(frozen(target))
        wait_until(lambda: status(source)["state"] == "sealed", "the seal")
        source.kill()
        restart(source)
        wait_until(lambda: "+OK" in [ask(each, "SET", "{06S}", "in another slot") for each in (source, source_replica)],
                   "the source or its replica to serve")
        source = source if own_entry(source).slots else source_replica
        assert ask(source, "INCR", key) == "-CLUSTERDOWN Hash slot not served"
    owner, other = (target, source) if outcome(target) == "completed" else (source, target)
    wait_until(lambda: ask(owner, "GET", key) == b"1" and not stored_keys(other), "one owner")
    assert stored_keys(owner) == FILLER + 1


@pytest.mark.parametrize("has_replicas", [False, True])
@pytest.mark.parametrize("victim", ["source", "target"])
def test_a_crash_at_any_moment_leaves_one_owner_with_everything(start_cluster, victim, has_replicas):
    nodes = start_cluster(3, 2) if has_replicas else start_cluster(2)
    sides = [nodes[0::3], nodes[1::3]]  # Each has its primary first, and the owner's side is first.
    fill(nodes[0])
    chance = random.Random(f"{victim} {has_replicas}")
    with Bank(TAG, nodes).open() as bank:
        started = time.monotonic()
        assert outcome(sides[1][0], start_import(sides[1][0])) == "completed"
        seconds = time.monotonic() - started
        sides.reverse()
        for _ in range(ROUNDS):
            settle(nodes)
            side = sides[victim == "target"]
            start_import(sides[1][0])
            time.sleep(chance.uniform(0, seconds))
            side[0].kill()
            if has_replicas:
                await_primary(side[1])
            restart(side[0])
            if has_replicas:
                await_in_sync(side[0])
                side.reverse()
            settle(nodes)
            wait_until(lambda: sum(bool(stored_keys(side[0])) for side in sides) == 1
                       and all(status(side[0]).get("end_time", 1) for side in sides), "one side to give way")
            sides.sort(key=lambda side: not stored_keys(side[0]))
            bank.await_transfers()
    audit(bank, sides[0][0], sides[1])


def test_imports_that_make_no_sense_are_refused(start_cluster):
    _, target, replica = start_cluster(2, 1)
    for slots, error in [([9000, 9000], "already the owner"), ([8000, 9000], "different source nodes"),
                         ([5, 3], "greater than"), ([1, 5, 5, 6], "multiple times"), ([1, 2, 3], "wrong number"),
                         ([0, 16384], "out of range")]:
        assert error in ask(target, "CLUSTER", "MIGRATION", "IMPORT", *slots)
    assert "replica" in ask(replica, "CLUSTER", "MIGRATION", "IMPORT", 9000, 9000)
    assert ask(target, "CLUSTER", "MIGRATION", "CANCEL", "ALL") == 0 and not status(target)
