"""A disk that is full or failing makes writes fail or wait, and loses none that was acknowledged."""
import os
import resource
import select
from contextlib import suppress
from pathlib import Path

import pytest

from harness.resp import is_error, items_of
from harness.server import wait_until


def has_reply(connection):
    return bool(select.select([connection.socket], [], [], 0)[0])


def statuses(paths):
    """Of those that the server has not closed or renamed meanwhile."""
    for path in paths:
        with suppress(FileNotFoundError):
            yield path.stat()


def test_a_full_disk_refuses_writes_before_they_run_until_there_is_room(data):
    server = data.start(with_faults=True)
    connection, value, count = data.connect(server), "x" * 50_000, 0
    with data.failing("reserve-log"):
        while not is_error(reply := connection.ask("SET", f"key:{count}", value)):
            count += 1
        assert reply == "-MISCONF Errors writing to the AOF file: No space left on device"
        assert connection.ask("DBSIZE") == count
        assert connection.ask("EVAL", "return redis.call('SET', KEYS[1], ARGV[1])", 1, "k",
                              value * 2).startswith("-MISCONF")
        connection.send([["MULTI"], ["SET", "{k}1", "small"], ["SET", "{k}2", value * 2], ["EXEC"]])
        assert [connection.receive() for _ in range(4)][-1].startswith("-EXECABORT")
        assert server.info()["aof_last_write_status"] == "err"
    assert connection.ask("SET", "after", value * 2) == "+OK"
    assert server.info()["aof_last_write_status"] == "ok"
    server.kill()
    assert data.connect(data.start()).ask("DBSIZE") == count + 1


@pytest.mark.parametrize("mode", ["auto", "no"])
def test_nobody_hears_of_a_write_that_the_log_failed_to_take(data, mode):
    server = data.start({"cluster-enabled": mode}, with_faults=True)
    writer, reader = data.connect(server), data.connect(server)
    assert writer.ask("SET", "old", "safe") == "+OK"
    with data.failing("write-log"):
        writer.send([["SET", "new", "unsafe"]])
        data.await_status(server, aof_last_write_status="err")
        # A read that arrives in the moment of the failure would wait with the write.
        wait_until(lambda: "Reads of other keys go on" in server.output(), "the failure to be contained")
        assert reader.ask("GET", "old") == b"safe"
        for command in ["GET", "new"], ["KEYS", "*"], ["SET", "other", 1], ["EVAL", "return redis.call('GET', 'new')",
                                                                            0]:
            assert reader.ask(*command).startswith("-MISCONF Errors writing to the AOF file: Input/output error")
        assert not has_reply(writer)
    assert writer.receive() == "+OK"
    wait_until(lambda: reader.ask("SET", "other", 1) == "+OK", "writes to work again")
    server.kill()
    keys = items_of(data.connect(data.start({"cluster-enabled": mode})).ask("KEYS", "*"))
    assert sorted(keys) == [b"new", b"old", b"other"]


def test_after_a_failed_sync_the_log_is_rewritten_before_the_write_is_acknowledged(data):
    server = data.start({"appendfsync": "always"}, with_faults=True)
    writer, reader = data.connect(server), data.connect(server)
    assert writer.ask("SET", "old", 1) == "+OK"
    doubtful = data.increment()
    with data.failing("sync-log", "sync-snapshot"):
        writer.send([["SET", "new", 2]])
        data.await_status(server, aof_last_write_status="err", aof_last_bgrewrite_status="err")
        assert reader.ask("GET", "old") == b"1"
        assert reader.ask("SET", "other", 3).startswith("-MISCONF")
        assert not has_reply(writer)
    assert writer.receive() == "+OK"
    data.await_status(server, aof_last_write_status="ok", aof_rewrite_in_progress="0")
    assert not doubtful.exists()
    server.kill()
    assert sorted(items_of(data.connect(data.start()).ask("KEYS", "*"))) == [b"new", b"old"]


@pytest.mark.parametrize("fault", ["write-snapshot", "sync-snapshot", "sync-manifest", "rename-manifest"])
def test_a_rewrite_that_fails_leaves_the_log_whole(data, fault):
    server = data.start(with_faults=True)
    connection = data.connect(server)
    with data.failing(fault):
        for attempt in range(1, 4):
            assert connection.ask("INCR", "count") == attempt
            assert connection.ask("BGREWRITEAOF").startswith("+")
            data.await_status(server, aof_rewrite_in_progress="0", aof_rewrites_consecutive_failures=str(attempt))
    assert connection.ask("INCR", "count") == 4
    server.kill()

    server = data.start()
    connection = data.connect(server)
    assert connection.ask("INCR", "count") == 5
    connection.require("BGREWRITEAOF")
    data.await_status(server, aof_rewrites="1")
    assert sorted(path.suffix for path in data.log.iterdir()) == [".aof", ".manifest", ".rdb"]


@pytest.mark.parametrize("fault", ["write-snapshot", "sync-snapshot", "rename-snapshot"])
def test_without_a_log_a_failed_snapshot_keeps_the_last_one_and_stops_writes_and_shutdown(data, fault):
    server = data.start({"appendonly": "no", "save": "3600 1"}, with_faults=True)
    connection = data.connect(server)
    assert [connection.ask(*command) for command in (["SET", "a", 1], ["SAVE"], ["SET", "a", 2])] == ["+OK"] * 3
    saved = data.contents()
    with data.failing(fault):
        assert connection.ask("SAVE") == "-ERR Cannot save: Input/output error"
        assert connection.ask("SET", "a", 3).startswith("-MISCONF")
        assert connection.ask("SHUTDOWN") == "-ERR Errors trying to SHUTDOWN. Check logs."
        assert (data.path / "dump.rdb").read_bytes() == saved[data.path / "dump.rdb"]
    server.stop()
    assert data.connect(data.start({"appendonly": "no"})).ask("GET", "a") == b"2"


def test_a_snapshot_does_not_wait_for_a_log_that_fails(data):
    """The snapshot may be what fills the disk, and only its end can make room."""
    server = data.start({"threads": 4}, with_faults=True)
    saver, writer = data.connect(server), data.connect(server)
    with data.failing("write-log"):
        with data.failing("pace-log"):
            with data.failing("pace-snapshot"):
                saver.require("BGSAVE")
                writer.require("DBSIZE")  # The cut is over, and has been reported, before the log holds anything up.
                writer.send([["SET", "new", 1]])
            wait_until(lambda: any(each.st_size for each in statuses(data.path.glob("*.rdb"))),
                       "the snapshot to go on")
        wait_until((data.path / "dump.rdb").exists, "the snapshot to end")
    assert writer.receive() == "+OK"


def test_no_shard_waits_for_a_slow_sync(data):
    server = data.start(with_faults=True)
    connection = data.connect(server)
    with data.failing("stall-log", "write-snapshot"):
        connection.require("BGREWRITEAOF")
        data.await_status(server, aof_rewrite_in_progress="0", aof_last_bgrewrite_status="err")
        connection.require("BGREWRITEAOF")
        assert [connection.ask("INCR", "count") for _ in range(200)][-1] == 200


def test_a_sync_that_fails_after_the_log_was_turned_off_stops_no_writes(data):
    server = data.start({"appendfsync": "always"}, with_faults=True)
    writer, admin = data.connect(server), data.connect(server)
    with data.failing("sync-log"):
        with data.failing("stall-log"):
            writer.send([["SET", "a", 1]])
            wait_until(lambda: admin.ask("GET", "a") == b"1", "the write to run")
            admin.require("CONFIG", "SET", "appendonly", "no")
            assert writer.receive() == "+OK"
        files, log = Path(f"/proc/{server.process.pid}/fd"), data.increment().stat()
        wait_until(lambda: not any(os.path.samestat(each, log) for each in statuses(files.iterdir())),
                   "the log to be closed")
    assert writer.ask("SET", "b", 2) == "+OK"


def test_a_log_at_the_limit_of_a_file_s_size_is_rewritten(data):
    server = data.start()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    connection = data.connect(server)
    while not is_error(reply := connection.ask("SET", "key", "x" * 50_000)):
        pass
    assert reply == "-MISCONF Errors writing to the AOF file: File too large"
    wait_until(lambda: connection.ask("SET", "key", "y" * 50_000) == "+OK", "writes to work again")
    server.kill()
    assert data.connect(data.start()).ask("GET", "key") == b"y" * 50_000


def test_a_first_log_that_cannot_be_finished_never_stops_the_next_start(data):
    """The draft of the manifest is what excuses the files beside it, so it must never be missing."""
    server = data.start({"appendonly": "no"}, with_faults=True)
    with data.failing("rename-manifest"):
        data.log.mkdir()
        draft = data.log / "temp-appendonly.aof.manifest"
        with draft.open("w") as first:
            data.connect(server).require("CONFIG", "SET", "appendonly", "yes")
            data.await_status(server, aof_last_bgrewrite_status="err")
            server.kill()
            assert draft.samefile(f"/proc/self/fd/{first.fileno()}")
    assert data.connect(data.start()).ask("DBSIZE") == 0


def test_a_second_shutdown_does_not_cancel_the_save_of_the_first(data):
    server = data.start({"appendonly": "no"}, with_faults=True)
    first, second = data.connect(server), data.connect(server)
    first.require("SET", "a", 1)
    with data.failing("pace-snapshot"):
        first.send([["SHUTDOWN", "SAVE", "FORCE"]])
        wait_until((data.path / "temp-dump.rdb").exists, "the save to begin")
        second.send([["SHUTDOWN"]])
        wait_until(lambda: "calls=2" in server.info("commandstats")["cmdstat_shutdown"], "the second to arrive")
    assert server.process.wait() == 0
    assert data.connect(data.start()).ask("GET", "a") == b"1"
