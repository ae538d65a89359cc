"""A snapshot holds one moment, and a log replays to the same data, whatever the commands."""
import random

import pytest

from harness.resp import items_of
from harness.server import wait_until

KEYS = 6000
MEMBERS = 40_000


def run_all(connection, commands):
    commands = list(commands)
    connection.send(commands)
    return [connection.receive() for _ in commands]


def fill(connection):
    run_all(connection, (["SET", f"key:{number}", "old" * 40] for number in range(KEYS)))
    for name in "list:1", "list:2", "list:3":
        connection.require("RPUSH", name, *range(MEMBERS))
    connection.require("SETRANGE", "long", 3_000_000, "old")


def assert_as_filled(connection):
    assert connection.ask("DBSIZE") == KEYS + 4
    assert set(run_all(connection, (["GET", f"key:{number}"] for number in range(KEYS)))) == {b"old" * 40}
    for name in "list:1", "list:2", "list:3":
        assert run_all(connection, [["LLEN", name], ["LINDEX", name, 0], ["LINDEX", name, -1]]) == [
            MEMBERS, b"0", b"%d" % (MEMBERS - 1)]
    assert connection.ask("GETRANGE", "long", -3, -1) == b"old"


def churn(chance):
    for _ in range(KEYS):
        key = f"key:{chance.randrange(2 * KEYS)}"
        yield chance.choices([["SET", key, "new"], ["DEL", key], ["APPEND", key, "new"], ["PEXPIRE", key, 1],
                              ["RENAME", key, f"{{{key}}}:moved"], ["LPOP", f"list:{chance.randint(1, 3)}"],
                              ["APPEND", "long", "new"]], [200, 200, 200, 200, 200, 2, 1])[0]


@pytest.mark.parametrize("mode, upheaval", [
    ("auto", []),
    ("auto", [["FLUSHALL", "SYNC"], ["SET", "key:1", "new"], ["FLUSHALL"]]),
    ("no", [["SWAPDB", 0, 1], ["SET", "key:1", "new"], ["SELECT", 1], ["MOVE", "key:2", 2]]),
])
def test_a_snapshot_holds_the_moment_of_its_start(data, mode, upheaval):
    settings = {"cluster-enabled": mode, "appendonly": "no"}
    server = data.start(settings)
    connection = data.connect(server)
    fill(connection)
    assert run_all(connection, [["BGSAVE"], *upheaval, *churn(random.Random(1))])[0] == "+Background saving started"
    data.await_status(server, rdb_saves="1")
    first = (data.path / "dump.rdb").read_bytes()

    # The next snapshot shows whether this one left every key marked as it should.
    wait_until(lambda: "expires=0" in server.info("keyspace").get("db0", "expires=0")
               and "expires=0" in server.info("keyspace").get("db1", "expires=0"), "keys to expire")
    data.await_status(server, rdb_bgsave_in_progress="0")
    assert connection.ask("SAVE") == "+OK"
    counts = server.info("keyspace")
    server.kill()
    server = data.start(settings)
    assert server.info("keyspace") == counts
    server.kill()

    (data.path / "dump.rdb").write_bytes(first)
    assert_as_filled(data.connect(data.start(settings)))


def test_the_rules_save_and_rewrite_unasked(data):
    server = data.start({"save": "1 3", "auto-aof-rewrite-min-size": "10kb"})
    connection = data.connect(server)
    run_all(connection, [["MULTI"], *[["SET", "key", "x" * 1000]] * 20, ["EXEC"]])
    data.await_status(server, rdb_saves="1", aof_rewrites="1", rdb_changes_since_last_save="0")
    assert int(server.info()["aof_current_size"]) < 2000


@pytest.mark.parametrize("rules, words, is_saved", [("3600 1", [], True), ("3600 1", ["NOSAVE"], False),
                                                    ("", [], False), ("", ["SAVE"], True)])
def test_shutdown_saves_as_asked(data, rules, words, is_saved):
    server = data.start({"appendonly": "no", "save": rules})
    connection = data.connect(server)
    connection.require("SET", "key", 1)
    with pytest.raises(ConnectionError):
        connection.ask("SHUTDOWN", *words)
    assert server.process.wait() == 0
    assert data.connect(data.start()).ask("EXISTS", "key") == is_saved


def test_functions_and_blocked_pops_are_logged(data):
    server = data.start()
    connection, waiter = data.connect(server), data.connect(server)
    connection.require("FUNCTION", "LOAD", "#!lua name=shop\nredis.register_function('one', function() return 1 end)")
    waiter.send([["BLMOVE", "{q}jobs", "{q}taken", "LEFT", "LEFT", 0]])
    wait_until(lambda: server.info()["blocked_clients"] == "1", "the client to block")
    connection.require("RPUSH", "{q}jobs", "a", "b")
    assert waiter.receive() == b"a"
    server.kill()
    connection = data.connect(data.start())
    assert connection.ask("FCALL", "one", 0) == 1
    assert [items_of(connection.ask("LRANGE", key, 0, -1)) for key in ("{q}jobs", "{q}taken")] == [(b"b",), (b"a",)]


def test_a_change_of_functions_counts_for_the_save_rules(data):
    server = data.start()
    connection = data.connect(server)
    library = "#!lua name=shop\nredis.register_function('one', function() return 1 end)"
    connection.require("FUNCTION", "LOAD", library)
    payload = connection.require("FUNCTION", "DUMP")
    run_all(connection, [["FUNCTION", "DELETE", "shop"], ["FUNCTION", "RESTORE", payload], ["FUNCTION", "FLUSH"]])
    assert server.info()["rdb_changes_since_last_save"] == "4"


def test_expiry_is_logged_even_where_a_script_has_turned_its_effects_off(data):
    server = data.start({"threads": 1})
    connection = data.connect(server)
    outlast = "local start = os.clock() repeat until os.clock() > start + 0.01"
    peek = "redis.set_repl(redis.REPL_NONE) return redis.call('EXISTS', 'key')"
    # In one batch, so that the timer does not find the key first.
    assert run_all(connection, [["SET", "key", 1, "PX", 1], ["EVAL", outlast, 1, "key"], ["EVAL", peek, 1, "key"],
                                ["RPUSH", "key", "a"]])[2:] == [0, 1]
    server.kill()
    assert data.connect(data.start()).ask("LLEN", "key") == 1


def test_collections_that_outrun_a_single_shard_load_as_they_were(data):
    """The thread that reads the file then decodes some of them itself."""
    settings = {"cluster-enabled": "no", "appendonly": "no", "enable-debug-command": "yes"}
    members = [f"{number:0100}" for number in range(300)]
    pairs = [word for pair in enumerate(members) for word in pair]
    fillings = {"RPUSH": members, "SADD": members, "HSET": pairs, "ZADD": pairs, "XADD": ["*", *pairs]}
    server = data.start(settings)
    before = data.connect(server)

    for name, words in fillings.items():
        before.require(name, name, *words)
        run_all(before, (["COPY", name, f"{name}:{number}"] for number in range(20)))
    before.require("SAVE")
    digest = before.require("DEBUG", "DIGEST")
    server.stop()
    assert data.connect(data.start(settings)).ask("DEBUG", "DIGEST") == digest
