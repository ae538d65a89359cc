"""No acknowledged write is lost when a node fails."""
import select
import shutil

import pytest

from clustering.tellers import Bank
from harness.cluster import (SLOTS, TAGS, address, ask, await_in_sync, await_link, await_primary, cluster_info, form,
                             frozen, impatient, node_id, own_entry, require, restart, settle, view)
from harness.resp import items_of
from harness.server import claimed_port, wait_until

# So long that a test which had to wait for it would give up first.
PATIENT = {"cluster-node-timeout": 200_000}


def test_a_killed_primary_is_replaced_without_a_timeout_and_returns_as_a_replica(start_cluster):
    nodes = primary, _, _, replica = start_cluster(3, 1, PATIENT)
    with Bank(TAGS[0], nodes).open() as bank:
        primary.kill()
        await_primary(replica)
        bank.await_transfers()
        restart(primary)
        await_in_sync(primary)
        bank.await_transfers()
    bank.audit(replica)
    assert ask(primary, "GET", bank.ana) == f"-MOVED {SLOTS[0]} {address(replica)}"


def test_a_frozen_primary_acknowledges_nothing_that_its_successor_lacks(start_cluster):
    nodes = primary, _, _, replica = start_cluster(3, 1)
    with Bank(TAGS[0], nodes).open() as bank:
        with frozen(primary):
            with impatient(nodes[1:]):
                await_primary(replica)
            bank.await_transfers()
        await_in_sync(primary)
        bank.await_transfers()
    bank.audit(replica)


def test_a_replica_that_was_dropped_cannot_take_over_stale(start_cluster, connect):
    nodes = primary, voter, _, replica = start_cluster(3, 1)
    primary_id = node_id(primary)
    with frozen(replica):
        (writer := connect(primary)).send([["SET", f"{{{TAGS[0]}}}", "acknowledged alone"]])
        wait_until(lambda: ask(primary, "DBSIZE") == 1, "the write to run")
        with impatient([primary]):
            assert writer.receive() == "+OK"
        primary.kill()
    wait_until(lambda: "fail" in view(replica)[primary_id].flags, "the failure to be known")
    if ask(replica, "CLUSTER", "FAILOVER", "FORCE") == "+OK":
        wait_until(lambda: "it is out of sync" in voter.output(), "the refusal")
    assert not own_entry(replica).slots

    restart(primary)
    settle(nodes)
    assert ask(primary, "GET", f"{{{TAGS[0]}}}") == b"acknowledged alone"


def test_a_primary_that_restarts_empty_yields_to_its_replica(start_nodes):
    primary, replica = start_nodes(2)
    require(primary, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    require(primary, "SET", "older than the stream", 1)
    require(primary, "CLUSTER", "DELSLOTSRANGE", 0, 16383)
    form([primary], [replica])
    await_in_sync(replica)
    with frozen(replica):
        primary.kill()
        shutil.rmtree(primary.directory / "appendonlydir")
        restart(primary)
        assert ask(primary, "GET", "older than the stream") == "-CLUSTERDOWN The cluster is down"
    await_in_sync(primary)
    assert ask(replica, "GET", "older than the stream") == b"1"


def test_a_replica_takes_nothing_from_a_new_node_at_its_primarys_address(start_cluster, cleanup):
    primary, replica = start_cluster(1, 1)
    require(primary, "SET", "k", "v")
    primary.kill()
    shutil.rmtree(primary.directory / "appendonlydir")
    (primary.directory / "nodes.conf").unlink()
    # On the bus, the replica could find out first, and would then not try to link.
    restart(primary, "--cluster-port", str(cleanup.enter_context(claimed_port())))
    wait_until(lambda: "is not node" in replica.output() or not ask(replica, "DBSIZE"), "an attempt to link")
    require(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
    assert ask(replica, "GET", "k") == b"v"


def test_a_candidate_that_dies_with_its_votes_does_not_stall_its_primary(start_cluster):
    nodes = primary, voter, other_voter, replica = start_cluster(3, 1)
    with frozen(voter), frozen(other_voter):
        require(replica, "CLUSTER", "FAILOVER", "FORCE")
        wait_until(lambda: "Voting for" in primary.output(), "the first vote")
        replica.kill()
    with impatient(nodes[:3]):
        wait_until(lambda: ask(primary, "SET", TAGS[0], "v") == "+OK", "writes to go on")
    restart(replica)
    settle(nodes)
    assert ask(primary, "GET", TAGS[0]) == b"v"


def send_write_and_retry(primary, connect):
    """Returns a connection for each, when both have run and neither is answered."""
    clients = [connect(primary), connect(primary)]
    for count, client in enumerate(clients, 1):
        client.send([["SADD", "set", "member"]])
        wait_until(lambda: f"calls={count}," in primary.info("commandstats").get("cmdstat_sadd", ""), "it to run")
    assert not select.select([client.socket for client in clients], [], [], 0)[0]
    return clients


def test_a_write_and_its_retry_are_answered_once_the_replica_has_it(start_cluster, connect):
    primary, replica = start_cluster(1, 1, PATIENT)
    with frozen(replica):
        clients = send_write_and_retry(primary, connect)
    assert [client.receive() for client in clients] == [1, 0]


@pytest.mark.parametrize("ending", ["deposed", "stopped"])
def test_a_primary_that_goes_closes_the_clients_whose_replies_it_holds(start_nodes, connect, ending):
    primary, successor, laggard = start_nodes(3, PATIENT)
    form([primary], [successor, laggard])
    await_in_sync(successor, 2)
    with frozen(laggard):
        clients = send_write_and_retry(primary, connect)
        if ending == "deposed":
            require(successor, "CLUSTER", "FAILOVER", "TAKEOVER")
        else:
            primary.stop()
        assert [client.socket.recv(1) for client in clients] == [b"", b""]


def test_a_primary_that_loses_its_last_slot_and_stays_a_primary_answers_no_held_write(start_cluster, connect):
    settings = {"cluster-allow-replica-migration": "no", "cluster-require-full-coverage": "no", **PATIENT}
    primary, thief, replica = start_cluster(2, 1, settings)
    slot = require(primary, "CLUSTER", "KEYSLOT", "set")
    require(primary, "CLUSTER", "DELSLOTSRANGE", 0, slot - 1, slot + 1, 8191)
    with frozen(replica):
        clients = send_write_and_retry(primary, connect)
        require(thief, "CLUSTER", "SETSLOT", slot, "NODE", node_id(thief))
        assert [client.socket.recv(1) for client in clients] == [b"", b""]
    assert "master" in own_entry(primary).flags


def test_a_replica_whose_link_has_stopped_does_not_stand_until_it_is_revived(start_cluster):
    primary, replica = start_cluster(1, 1, {"replica-read-only": "no"})
    require(primary, "RPUSH", "list", "a")
    require(replica, "FLUSHALL")
    require(primary, "LSET", "list", 0, "b")
    wait_until(lambda: "STOPPED" in replica.output(), "the link to stop")
    assert "may lack acknowledged writes" in ask(replica, "CLUSTER", "FAILOVER", "FORCE")
    require(replica, "CLUSTER", "REPLICATE", node_id(primary))
    wait_until(lambda: ask(replica, "DBSIZE") == 1, "a new snapshot")


def test_a_manual_failover_there_and_back_shows_clients_only_redirections(start_cluster, connect):
    nodes = primary, _, _, replica = start_cluster(3, 1)
    blocked = connect(primary)
    blocked.send([["BLPOP", f"{{{TAGS[0]}}}:jobs", 0]])
    wait_until(lambda: primary.info("clients")["blocked_clients"] == "1", "a client to block")
    with Bank(TAGS[0], nodes).open() as bank:
        for successor, predecessor in (replica, primary), (primary, replica):
            require(successor, "CLUSTER", "FAILOVER")
            await_in_sync(predecessor)
            bank.await_transfers()
    bank.audit(primary)
    assert bank.errors == {"-MOVED"}
    assert blocked.receive() == f"-MOVED {SLOTS[0]} {address(replica)}"


def test_without_a_majority_only_a_takeover_promotes(start_cluster):
    primary, replica = start_cluster(1, 1)
    require(primary, "SET", "k", "v")
    primary.kill()
    wait_until(lambda: cluster_info(replica)["cluster_state"] == "fail", "the cluster to be down")
    assert "FORCE" in ask(replica, "CLUSTER", "FAILOVER")
    require(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
    assert (ask(replica, "APPEND", "k", "w"), ask(replica, "GET", "k")) == (2, b"vw")


def test_without_replica_ack_a_frozen_replica_delays_nothing(start_nodes):
    primary, replica = start_nodes(2, {"replica-ack": "no", **PATIENT})
    form([primary], [replica])
    await_link(replica)
    with frozen(replica):
        assert ask(primary, "SET", "k", "v") == "+OK"


def test_a_replica_serves_reads_on_request_and_is_emptied_by_a_reset(start_cluster, connect):
    primary, replica = start_cluster(1, 1)
    require(primary, "SET", TAGS[0], "v")
    client, moved = connect(replica), f"-MOVED {SLOTS[0]} {address(primary)}"
    client.send([["GET", TAGS[0]], ["READONLY"], ["GET", TAGS[0]], ["DEL", TAGS[0]], ["READWRITE"], ["GET", TAGS[0]]])
    assert [client.receive() for _ in range(6)] == [moved, "+OK", b"v", moved, "+OK", moved]
    assert len(items_of(items_of(require(primary, "CLUSTER", "SLOTS"))[0])) == 4

    require(replica, "CLUSTER", "RESET")
    assert (ask(replica, "DBSIZE"), len(view(replica))) == (0, 1)
    assert ask(primary, "SET", TAGS[0], "w") == "+OK"


def test_a_node_that_is_busy_with_a_script_still_answers_on_the_bus(start_cluster, connect):
    busy, other = start_cluster(2, 0, {"threads": 1})
    script = connect(busy)
    script.send([["EVAL", "while true do end", 0]])
    wait_until(lambda: ask(busy, "FUNCTION", "KILL").startswith("-BUSY"), "the script to run")
    goal = int(cluster_info(other)["cluster_stats_messages_pong_received"]) + 3
    with impatient([other], 50):
        wait_until(lambda: int(cluster_info(other)["cluster_stats_messages_pong_received"]) >= goal, "more pongs")
    assert ask(busy, "SCRIPT", "KILL") == "+OK"
