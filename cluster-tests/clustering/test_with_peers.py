"""slotd in a live cluster of Redis or Valkey: as a replica, a primary and a voter."""
import pytest

from clustering.tellers import Bank
from harness.cluster import (TAGS, await_link, await_primary, cluster_info, form, impatient, meet, own_entry, replicate,
                             require, settle)
from harness.peers import PEERS, REDIS_8, peer_command
from harness.server import running_peer, wait_until


@pytest.fixture
def start_peers(cleanup):
    def start(peer, count):
        if not (command := peer_command(peer)):
            pytest.skip(f"needs {peer}; see harness/peers.py")
        settings = {"cluster-enabled": "yes", "repl-diskless-sync-delay": 0}
        return [cleanup.enter_context(running_peer(command, settings)) for _ in range(count)]
    return start


@pytest.mark.parametrize("peer", PEERS)
def test_slotd_joins_under_load_takes_over_and_hands_back(start_peers, start_slotd, peer):
    [primary] = start_peers(peer, 1)
    form([primary])
    nodes = primary, (newcomer := start_slotd({"threads": 2}))
    with Bank(TAGS[0], nodes).open() as bank:
        meet(primary, newcomer)
        replicate(newcomer, primary)
        for successor, predecessor in (newcomer, primary), (primary, newcomer):
            await_link(successor)
            settle(nodes)
            require(successor, "CLUSTER", "FAILOVER")
            await_primary(successor)
            wait_until(lambda: not own_entry(predecessor).slots, "the old primary to step down")
            bank.await_transfers()
    bank.audit(primary)


def test_redis_replaces_a_killed_slotd_with_the_votes_of_both_kinds(start_peers, start_nodes):
    (voter, replica), (primary, own_voter) = start_peers(REDIS_8, 2), start_nodes(2)
    form([primary, own_voter, voter], [replica])
    with Bank(TAGS[0], [primary, replica]).open() as bank:
        wait_until(lambda: cluster_info(primary)["cluster_replicas_in_sync"] == "1", "the replica to be in sync")
        primary.kill()
        with impatient([own_voter, voter, replica], 1000):
            await_primary(replica)
        bank.await_transfers()
    bank.audit(replica)
