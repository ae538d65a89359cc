"""Data of every type goes from each peer to slotd and back unchanged."""
import shutil
import subprocess

import pytest

from formats.samples import DOCUMENT, LIBRARY, contents, differing_keys, fill, keys_of, run_all
from harness.peers import PEERS, REDIS_7, REDIS_8, VALKEY, peer_command
from harness.server import running_peer

STANDALONE = {"cluster-enabled": "no"}


@pytest.fixture
def start_peer(cleanup):
    def start(peer, settings):
        if not (command := peer_command(peer)):
            pytest.skip(f"needs {peer}; see harness/peers.py")
        # Otherwise a peer takes packed values on trust.
        return cleanup.enter_context(running_peer(command, {"sanitize-dump-payload": "yes", **settings}))
    return start


@pytest.fixture
def connect(cleanup):
    return lambda server: cleanup.enter_context(server.connect())


def settings_for(peer):
    return {"rdb-dialect": "valkey" if peer == VALKEY else "redis", "appendonly": "no", "save": ""}


def copy_keys(source, target):
    keys = keys_of(source)
    payloads = run_all(source, (("DUMP", key) for key in keys))
    deadlines = run_all(source, (("PEXPIRETIME", key) for key in keys))
    run_all(target, (("RESTORE", key, max(deadline, 0), payload, "ABSTTL", "REPLACE")
                     for key, deadline, payload in zip(keys, deadlines, payloads)))


@pytest.mark.parametrize("peer", PEERS)
def test_payloads_go_both_ways(peer, start_peer, start_slotd, connect):
    theirs, ours = connect(start_peer(peer, STANDALONE)), connect(start_slotd(settings_for(peer)))
    fill(theirs, with_field_deadlines=peer != REDIS_7)
    original = contents(theirs)
    for source, target in (theirs, ours), (ours, theirs):
        target.require("FLUSHALL")
        copy_keys(source, target)
        assert not differing_keys(contents(target), original)


# An LRU or LFU policy makes a peer save each key's usage too.
@pytest.mark.parametrize("peer, policy, databases", [
    (REDIS_7, "noeviction", [0, 9]), (REDIS_8, "allkeys-lru", [0]), (VALKEY, "allkeys-lfu", [0])])
def test_files_go_both_ways(peer, policy, databases, start_peer, start_slotd, connect, tmp_path):
    def snapshot_of(connection):
        state = {b"functions": connection.require("FUNCTION", "LIST", "WITHCODE")}
        for database in databases:
            connection.require("SELECT", database)
            state |= {b"%d %b" % (database, key): value for key, value in contents(connection).items()}
        return state

    def save(connection, directory, next_name):
        connection.require("SAVE")
        (tmp_path / next_name).mkdir()
        shutil.copy(directory / "dump.rdb", tmp_path / next_name)
        return tmp_path / next_name

    origin = start_peer(peer, {**STANDALONE, "maxmemory-policy": policy})
    theirs = connect(origin)
    theirs.require("FUNCTION", "LOAD", LIBRARY)
    fill(theirs, with_field_deadlines=peer != REDIS_7)
    theirs.require("SELECT", databases[-1])
    theirs.require("SET", "last", "database")
    original = snapshot_of(theirs)

    mode = STANDALONE if any(databases) else {}
    directory = save(theirs, origin.directory, "ours")
    ours = connect(start_slotd({**mode, **settings_for(peer), "dir": directory}))
    assert not differing_keys(snapshot_of(ours), original)

    theirs = connect(start_peer(peer, {**STANDALONE, "dir": save(ours, directory, "theirs")}))
    assert not differing_keys(snapshot_of(theirs), original)


@pytest.mark.skipif(not shutil.which("redis-check-rdb"), reason="needs redis-check-rdb")
def test_redis_check_rdb_accepts_a_snapshot_with_json(start_slotd, connect):
    server = start_slotd(settings_for(REDIS_7))
    ours = connect(server)
    fill(ours, with_field_deadlines=False)
    ours.require("JSON.SET", "document", "$", DOCUMENT)
    ours.require("FUNCTION", "LOAD", LIBRARY)
    ours.require("SAVE")
    report = subprocess.check_output(["redis-check-rdb", server.directory / "dump.rdb"], text=True)
    assert "RDB looks OK" in report and f"{ours.require('DBSIZE')} keys read" in report


def test_what_only_redis_8_has_is_carried_over_or_refused_by_name(start_peer, slotd, connect):
    theirs, ours = connect(start_peer(REDIS_8, STANDALONE)), connect(slotd)
    entry_id = theirs.require("XADD", "stream", "IDMP", "producer", "message", "*", "a", "b")
    theirs.require("XGROUP", "CREATE", "stream", "group", 0)
    theirs.require("XREADGROUP", "GROUP", "group", "ann", "STREAMS", "stream", ">")
    theirs.require("XNACK", "stream", "group", "FAIL", "IDS", 1, entry_id)
    copy_keys(theirs, ours)
    assert ours.require("XPENDING", "stream", "group", "-", "+", 9).items[0].items[:2] == (entry_id, b"")

    theirs.require("ARSET", "array", 0, "a")
    theirs.require("VADD", "vectors", "VALUES", 2, 1, 0, "a")
    for key, name in ("array", "(array)"), ("vectors", "vectorset"):
        assert name in ours.ask("RESTORE", key, 0, theirs.require("DUMP", key))
