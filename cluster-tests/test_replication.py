"""slotd as the primary and the replica of slotd, and of stand-ins that say exactly what a test wants said."""
import shutil
import socket
import subprocess

import pytest

from harness.cluster import frozen
from harness.memory import churn, leave_room
from harness.replicas import catch_up, is_linked, replica_of
from harness.resp import PATIENCE_SECONDS, encode, items_of
from harness.server import wait_until

QUICK = {"threads": 2, "save": ""}
EMPTY_SNAPSHOT = b"REDIS0010\xff" + bytes(8)


@pytest.fixture
def connect(cleanup):
    return lambda server: cleanup.enter_context(server.connect())


@pytest.fixture
def start(start_slotd):
    return lambda settings=(): start_slotd({**QUICK, **dict(settings)})


@pytest.fixture
def pair(start):
    primary = start()
    replica = start({**replica_of(primary), "threads": 3})
    catch_up(replica, primary)
    with primary.connect() as connection:
        connection.require("WAIT", 1, 0)  # The primary counts on a replica from its first acknowledgement.
    return primary, replica


def await_info(server, name, value):
    wait_until(lambda: server.info().get(name) == str(value), f"{name} to be {value}")


class StandInPrimary:
    def __init__(self, cleanup):
        self.cleanup = cleanup
        self.listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(PATIENCE_SECONDS)
        self.port = self.listener.getsockname()[1]

    def greet(self, snapshot=b"$%d\r\n%b" % (len(EMPTY_SNAPSHOT), EMPTY_SNAPSHOT)):
        self.socket = self.cleanup.enter_context(self.listener.accept()[0])
        while b"PSYNC" not in self.socket.recv(1000):
            self.socket.sendall(b"+OK\r\n")
        self.socket.sendall(b"+FULLRESYNC " + b"a" * 40 + b" 0\r\n\n" + snapshot)
        self.offset = 0

    def send(self, *commands):
        stream = b"".join(encode(command.split()) for command in commands)
        self.socket.sendall(stream)
        self.offset += len(stream)

    def apply(self, replica, *commands):
        self.send(*commands)
        wait_until(lambda: is_linked(replica), "the link")
        await_info(replica, "master_repl_offset", self.offset)


@pytest.fixture
def stand_in(cleanup):
    return StandInPrimary(cleanup)


def test_a_replica_refuses_every_kind_of_write(pair, connect):
    client = connect(pair[1])
    assert client.ask("SET", "a", 1).startswith("-READONLY")
    assert client.ask("EVAL", "return redis.call('SET', KEYS[1], 1)", 1, "a").startswith("-READONLY")
    client.send([["MULTI"], ["SET", "a", 1], ["EXEC"]])
    assert [client.receive().split()[0] for _ in range(3)] == ["+OK", "-READONLY", "-EXECABORT"]
    client.require("CONFIG", "SET", "replica-read-only", "no")
    assert client.ask("SET", "a", 1) == "+OK"


def test_messages_and_functions_pass_down_a_chain_and_messages_are_not_logged(pair, start, connect):
    primary, middle = pair
    client = connect(primary)
    client.require("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function{function_name='seven', "
                   "callback=function() return 7 end, flags={'no-writes'}}")
    catch_up(last := start(replica_of(middle)), primary)
    listener = connect(last)
    listener.require("SUBSCRIBE", "news")
    client.send([["SET", "a", 1], ["PUBLISH", "news", "unlogged"]])

    assert items_of(listener.receive()) == (b"message", b"news", b"unlogged")
    assert [connect(last).ask("GET", "a"), connect(last).ask("FCALL_RO", "seven", 0)] == [b"1", 7]
    for server in primary, middle, last:
        assert not any(b"unlogged" in file.read_bytes() for file in server.directory.glob("appendonlydir/*.aof"))


def test_a_broken_link_costs_a_snapshot_only_past_the_backlog(pair, connect):
    primary, replica = pair
    client = connect(primary)
    assert connect(replica).ask("CLIENT", "KILL", "TYPE", "master") == 1
    await_info(primary, "sync_partial_ok", 1)
    catch_up(replica, primary)
    await_info(primary, "connected_slaves", 1)

    client.require("CONFIG", "SET", "repl-backlog-size", "16kb")
    with frozen(replica):
        assert client.ask("CLIENT", "KILL", "TYPE", "replica") == 1
        await_info(primary, "connected_slaves", 0)
        client.require("SET", "large", "x" * 200_000)
    await_info(primary, "sync_full", 2)
    catch_up(replica, primary)
    assert connect(replica).ask("STRLEN", "large") == 200_000


@pytest.mark.parametrize("ending, full_syncs", [("stop", "1"), ("kill", "2")])
def test_a_replica_needs_no_snapshot_after_a_clean_stop(start, connect, ending, full_syncs):
    primary = start({"cluster-enabled": "no"})
    settings = {"cluster-enabled": "no", **replica_of(primary)}
    catch_up(replica := start(settings), primary)
    client = connect(primary)
    client.require("SELECT", 3)
    client.require("INCR", "a")
    catch_up(replica, primary)
    getattr(replica, ending)()
    client.require("INCR", "a")

    catch_up(restarted := start({**settings, "dir": replica.directory}), primary)
    assert restarted.info()["db3"].startswith("keys=1,") and "db0" not in restarted.info()
    assert connect(restarted).ask("EVAL_RO", "redis.call('SELECT', 3) return redis.call('GET', 'a')", 0) == b"2"
    assert primary.info()["sync_full"] == full_syncs


def test_a_replica_that_does_not_read_is_dropped_at_the_limit(start, connect):
    primary = start({"appendonly": "no", "repl-backlog-size": "16kb", "client-output-buffer-limit": "replica 1mb 0 0"})
    client = connect(primary)
    connect(primary).send([["PSYNC", "?", -1]])
    wait_until(lambda: "online" in primary.info().get("slave0", ""), "the snapshot")
    wait_until(lambda: client.require("SET", "a", "x" * 500_000) and "slave0" not in primary.info(), "the drop")
    assert "client-output-buffer-limit" in primary.output()


def test_changes_that_wait_for_a_slow_replica_evict_nothing(pair, connect):
    primary, replica = pair
    connect(primary).require("CONFIG", "SET", "repl-backlog-size", "16kb")
    leave_room(primary, 2 << 20)
    with frozen(replica):
        churn(primary, "busy", megabytes=16)
        assert primary.info()["evicted_keys"] == "0"
    catch_up(replica, primary)


def test_wait_counts_replicas_that_have_the_write(pair, connect):
    primary, replica = pair
    client, quitter = connect(primary), connect(primary)
    with frozen(replica):
        client.require("SET", "a", 1)
        assert client.ask("WAIT", 1, 1) == 0
        client.send([["MULTI"], ["WAIT", 1, 0], ["EXEC"], ["WAIT", 1, 0]])
        assert items_of([client.receive() for _ in range(3)][-1]) == (0,)
        quitter.send([["WAIT", 1, 0], ["PING"]])
        await_info(primary, "blocked_clients", 2)
        quitter.socket.close()
        await_info(primary, "blocked_clients", 1)
    assert client.receive() == 1

    connect(replica).require("CONFIG", "SET", "appendfsync", "always")
    client.require("SET", "a", 2)
    assert items_of(client.ask("WAITAOF", 1, 1, 0)) == (1, 1)


def test_writes_need_the_least_number_of_replicas(pair, connect):
    primary, replica = pair
    client = connect(primary)
    client.require("CONFIG", "SET", "min-replicas-to-write", 1)
    assert client.ask("SET", "a", 1) == "+OK"
    connect(replica).require("REPLICAOF", "NO", "ONE")
    wait_until(lambda: client.ask("SET", "a", 1).startswith("-NOREPLICAS"), "the refusal")


def test_a_demoted_primary_lets_its_clients_go_and_needs_no_snapshot(pair, connect):
    old, new = pair
    blocked, waiting, client = connect(old), connect(old), connect(old)
    client.require("SET", "a", 1)
    blocked.send([["BLPOP", "queue", 0]])
    waiting.send([["WAIT", 2, 0]])
    await_info(old, "blocked_clients", 2)
    catch_up(new, old)
    connect(new).send([["REPLICAOF", "NO", "ONE"], ["INCR", "a"]])
    await_info(new, "role", "master")
    client.require("REPLICAOF", "127.0.0.1", new.port)

    assert blocked.receive().startswith("-UNBLOCKED") and waiting.receive().startswith("-UNBLOCKED")
    wait_until(lambda: client.ask("GET", "a") == b"2", "the new primary's write")
    assert new.info()["sync_full"] == "0"
    assert items_of(client.ask("ROLE"))[:4] == (b"slave", b"127.0.0.1", new.port, b"connected")


def test_failover_waits_for_the_replica_and_can_be_called_off(pair, connect):
    old, new = pair
    client = connect(old)
    with frozen(new):
        client.require("INCR", "a")
        client.require("FAILOVER", "TIMEOUT", 1)
        assert client.ask("INCR", "a") == 2
        assert [client.ask("FAILOVER"), client.ask("FAILOVER", "ABORT"), client.ask("INCR", "a")] == ["+OK", "+OK", 3]
        client.send([["FAILOVER"], ["INCR", "a"]])
        await_info(old, "blocked_clients", 1)
    assert client.receive() == "+OK" and client.receive().startswith("-READONLY")
    assert connect(new).ask("INCR", "a") == 4
    catch_up(old, new)
    assert [client.ask("GET", "a"), new.info()["sync_full"]] == [b"4", "0"]


def test_a_snapshot_replaces_data_and_log_and_tells_watchers(start, connect):
    primary, replica = start(), start()
    connect(primary).require("SET", "new", 1)
    watcher, tracker = connect(replica), connect(replica)
    watcher.require("SET", "old", 1)
    watcher.require("WATCH", "new")
    tracker.require("HELLO", 3)
    tracker.require("CLIENT", "TRACKING", "ON")
    connect(replica).require("REPLICAOF", "127.0.0.1", primary.port)
    catch_up(replica, primary)
    watcher.send([["MULTI"], ["EXEC"]])
    assert [watcher.receive(), watcher.receive()] == ["+OK", "*-1"]
    assert items_of(tracker.receive()) == (b"invalidate", "_")

    connect(primary).require("SET", "streamed", 1)
    catch_up(replica, primary)
    replica.kill()
    assert sorted(items_of(connect(start({"dir": replica.directory})).ask("KEYS", "*"))) == [b"new", b"streamed"]


def test_old_data_is_served_until_the_snapshot_is_whole(start, stand_in, connect):
    client = connect(replica := start())
    client.require("SET", "old", 1)
    client.require("REPLICAOF", "127.0.0.1", stand_in.port)
    stand_in.greet(b"$EOF:" + b"m" * 40 + b"\r\n" + EMPTY_SNAPSHOT + b"m" * 39)
    await_info(replica, "master_sync_in_progress", 1)
    assert client.ask("GET", "old") == b"1"
    client.require("CONFIG", "SET", "replica-serve-stale-data", "no")
    assert client.ask("GET", "old").startswith("-MASTERDOWN")
    stand_in.socket.sendall(b"m")
    stand_in.apply(replica, "SET new 1")
    assert items_of(client.ask("KEYS", "*")) == (b"new",)


def test_a_replica_hides_what_has_expired_and_deletes_it_once_promoted(start, stand_in, connect):
    client = connect(replica := start(replica_of(stand_in)))
    stand_in.greet()
    stand_in.apply(replica, "SET gone 1 PXAT 1", "SET back 1 PXAT 1")
    assert [client.ask("GET", "back"), client.ask("DBSIZE")] == ["$-1", 2]
    assert client.ask("RANDOMKEY") in (b"gone", b"back")
    stand_in.apply(replica, "PERSIST back", "HSET hash old 1 new 2", "HPEXPIREAT hash 1 FIELDS 1 old")
    assert [client.ask("GET", "back"), client.ask("HGET", "hash", "old")] == [b"1", "$-1"]
    assert items_of(client.ask("HGETALL", "hash")) == (b"new", b"2")
    client.require("REPLICAOF", "NO", "ONE")
    wait_until(lambda: client.ask("DBSIZE") == 2, "the expiry")


def test_a_replica_takes_the_forms_of_newer_primaries(start, stand_in, connect):
    client = connect(replica := start(replica_of(stand_in)))
    stand_in.greet()
    stand_in.apply(replica, "MSET a 1 b 2", "XADD s IDMP p i 1-0 f v", "XADD s KEEPREF IDMPAUTO p 2-0 f v",
                   "REPLCONF GETACK *", "CLUSTER SETSLOT 1 STABLE", "CLUSTER SYNCSLOTS CONF x y",
                   f"TRIMSLOTS RANGES 1 {client.ask('CLUSTER', 'KEYSLOT', 'a')} 16383")
    assert [client.ask("GET", "a"), client.ask("GET", "b"), client.ask("XLEN", "s")] == ["$-1", b"2", 2]


def test_a_replica_follows_the_stream_commands_of_redis_8(start, stand_in, connect):
    client = connect(replica := start(replica_of(stand_in)))
    stand_in.greet()
    stand_in.apply(replica, *(f"XADD s {number} f v" for number in range(1, 6)), "XGROUP CREATE s g 5",
                   "XCLAIM s g ann 0 1 3 4 5 FORCE JUSTID", "XNACK s g FATAL IDS 1 1", "XDELEX s DELREF IDS 1 3",
                   "XACKDEL s g ACKED IDS 1 4", "XADD s ACKED MAXLEN = 1 LIMIT 1 6-0 f v", "XCFGSET s IDMP-DURATION 9")
    assert [items_of(entry)[0] for entry in items_of(client.ask("XRANGE", "s", "-", "+"))] == [b"1-0", b"5-0", b"6-0"]
    assert [items_of(row)[1] for row in items_of(client.ask("XPENDING", "s", "g", "-", "+", 9))] == [b"", b"ann"]


@pytest.mark.parametrize("kind", ["slotd", "redis"])
def test_a_count_of_read_entries_that_outruns_the_stream_reaches_a_replica(request, start, connect, kind):
    client = connect(primary := start({"cluster-enabled": "no"}))
    replica = request.getfixturevalue(f"start_{kind}")({"cluster-enabled": "no", **replica_of(primary)})
    catch_up(replica, primary)
    for command in ("XADD s 1 f v", "XADD s 2 f v", "XGROUP CREATE s g 1 ENTRIESREAD 2",
                    "XREADGROUP GROUP g c STREAMS s >"):
        client.require(*command.split())
    catch_up(replica, primary)
    groups = client.ask("XINFO", "GROUPS", "s")
    assert items_of(items_of(groups)[0])[-4:] == (b"entries-read", 3, b"lag", -1)
    assert connect(replica).ask("XINFO", "GROUPS", "s") == groups


@pytest.mark.parametrize("command", ["NOSUCH a", "LPUSH a 1"])
def test_a_command_that_cannot_be_applied_stops_the_link(start, stand_in, connect, command):
    client = connect(replica := start(replica_of(stand_in)))
    stand_in.greet()
    stand_in.apply(replica, "SET a 1")
    stand_in.send(command, "SET a 2")
    wait_until(lambda: items_of(client.ask("ROLE"))[3] == b"none", "the link to stop")
    assert command.split()[0].lower() in replica.info()["master_link_error"].lower()
    assert client.ask("GET", "a") == b"1"


def test_a_pause_holds_writes_and_expiry_but_not_reads(start, connect):
    server = start()
    admin, writer = connect(server), connect(server)
    admin.send([["MULTI"], ["SET", "brief", 1, "PX", 1], ["CLIENT", "PAUSE", 1_000_000, "WRITE"], ["EXEC"]])
    assert items_of([admin.receive() for _ in range(4)][-1]) == ("+OK", "+OK")
    writer.send([["GET", "a"], ["SET", "a", 1], ["GET", "a"]])
    assert writer.receive() == "$-1"
    with server.connect() as quitter:
        quitter.send([["SET", "never", 1]])
        await_info(server, "blocked_clients", 2)
    await_info(server, "blocked_clients", 1)
    wait_until(lambda: admin.ask("GET", "brief") == "$-1", "the deadline")
    assert admin.ask("DBSIZE") == 1

    admin.require("CLIENT", "UNPAUSE")
    assert [writer.receive(), writer.receive()] == ["+OK", b"1"]
    wait_until(lambda: admin.ask("DBSIZE") == 1, "the expiry")
    assert [admin.ask("CLIENT", "PAUSE", 5), admin.ask("PING")] == ["+OK", "+PONG"]


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="needs redis-cli")
@pytest.mark.parametrize("option, key_count", [("--rdb", 1), ("--functions-rdb", 0)])
def test_redis_cli_fetches_a_snapshot(start, connect, tmp_path, option, key_count):
    client = connect(server := start())
    client.require("SET", "a", 1)
    client.require("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('seven', function() return 7 end)")
    subprocess.run(["redis-cli", "-p", str(server.port), option, tmp_path / "dump.rdb"], check=True)
    copy = connect(start({"dir": tmp_path}))
    assert [copy.ask("DBSIZE"), copy.ask("FCALL", "seven", 0)] == [key_count, 7]
    assert server.info()["repl_backlog_active"] == "0"
