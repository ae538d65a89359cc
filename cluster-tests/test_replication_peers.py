"""Random commands leave the same data on a primary and its replicas, whichever of them are slotd."""
import pytest

from harness.replicas import catch_up, replica_of
from harness.server import wait_until
from scenario import PEERS, Scenario, readers_for, words_to_avoid


@pytest.fixture
def scenario(request, cleanup, start_slotd):
    return Scenario(request, cleanup, start_slotd)


@pytest.mark.parametrize("primary_kind, replica_kind, mode", [
    ("slotd", "slotd", "auto"), ("slotd", "slotd", "no"), ("slotd", "redis", "no"), ("redis", "slotd", "no"),
    *(("slotd", peer, "auto") for peer in PEERS), *((peer, "slotd", "auto") for peer in PEERS)])
def test_snapshot_and_stream_carry_all_data(scenario, primary_kind, replica_kind, mode):
    scenario.mode = mode
    primary = scenario.start(primary_kind)
    scenario.write(primary, "snapshot", words_to_avoid(primary_kind, replica_kind, mode, in_snapshot=True))
    other_thread_count = {"threads": 3} if replica_kind == "slotd" else {}
    replica = scenario.start(replica_kind, {**replica_of(primary), **other_thread_count})
    slotd, peer = (primary, replica) if primary_kind == "slotd" else (replica, primary)
    catch_up(replica, primary)
    scenario.compare(slotd, peer, readers_for(primary_kind, replica_kind))
    scenario.write(primary, "stream", words_to_avoid(primary_kind, replica_kind, mode, in_snapshot=False))
    catch_up(replica, primary)
    scenario.compare(slotd, peer, readers_for(primary_kind, replica_kind))

    assert primary.info("stats")["sync_full"] == "1"
    assert not [line for line in replica.output().splitlines() if "CRITICAL" in line]  # A peer skips what fails.


@pytest.mark.parametrize("kind", PEERS)
def test_a_peer_hands_over_and_takes_back_without_a_snapshot(scenario, kind):
    peer = scenario.start(kind, {"repl-diskless-sync": "no"})
    slotd = scenario.start("slotd", replica_of(peer))
    catch_up(slotd, peer)
    wait_until(lambda: "online" in peer.info()["slave0"], "the peer to list its replica")
    for turn, (old, new) in enumerate([(peer, slotd), (slotd, peer)], 1):
        with old.connect() as retiring, new.connect() as successor:
            retiring.require("INCR", "turns")
            retiring.require("FAILOVER", "TO", "127.0.0.1", new.port)
            catch_up(old, new)
            assert successor.ask("GET", "turns") == b"%d" % turn
    assert [server.info("stats")["sync_full"] for server in (peer, slotd)] == ["1", "0"]
    assert [server.info("stats")["sync_partial_ok"] for server in (peer, slotd)] == ["1", "1"]


def test_a_replica_logs_in(scenario):
    primary = scenario.start("redis")
    with primary.connect() as connection:
        connection.require("ACL", "SETUSER", "copier", "on", ">secret", "+psync", "+replconf")
        connection.require("SET", "key", "value")
        replica = scenario.start("slotd", {**replica_of(primary), "masteruser": "copier", "masterauth": "secret"})
        catch_up(replica, primary)
        assert b"user=copier" in connection.ask("CLIENT", "LIST", "TYPE", "replica")


@pytest.mark.parametrize("kind", ["slotd", "redis"])
def test_a_primary_lists_a_replica_under_the_address_that_it_announces(scenario, kind):
    primary = scenario.start(kind)
    replica = scenario.start("slotd", {**replica_of(primary), "replica-announce-ip": "replica.example",
                                       "replica-announce-port": 1234})
    catch_up(replica, primary)
    assert primary.info("replication")["slave0"].startswith("ip=replica.example,port=1234,")
