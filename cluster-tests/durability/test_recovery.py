"""A start loads the newest data whole, or says why it cannot and changes nothing."""
import os
import shutil
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness.resp import encode, items_of
from harness.server import Server, claimed_port, flags_of, slotd_binary, wait_until

STANDALONE = {"cluster-enabled": "no"}
LOG_OFF = {"appendonly": "no"}


def leave(data, settings, *commands):
    server = data.start(settings)
    with server.connect() as connection:
        for command in commands:
            connection.require(*command.split())
    server.stop()


def answers(data, settings, *commands):
    server = data.start(settings)
    with server.connect() as connection:
        replies = [connection.ask(*command.split()) for command in commands]
    server.stop()
    return replies


def test_a_snapshot_alone_is_loaded_and_becomes_the_log(data):
    leave(data, LOG_OFF, "SET a 1", "SAVE")
    leave(data, {}, "SET b 2")
    (data.path / "dump.rdb").unlink()
    assert answers(data, {}, "GET a", "GET b") == [b"1", b"2"]


def test_a_start_with_the_log_off_takes_whichever_is_newer(data):
    leave(data, {}, "SET a 1", "SAVE", "SET a 2")
    assert answers(data, LOG_OFF, "GET a", "SET a 3", "SAVE") == [b"2", "+OK", "+OK"]
    assert answers(data, {}, "GET a") == [b"3"]
    assert len(list(data.log.glob("superseded-*/*"))) == 3


def test_a_snapshot_that_another_server_saved_after_the_log_wins(data, tmp_path_factory):
    leave(data, {}, "SET a logged")
    for path in data.log.iterdir():
        os.utime(path, (time.time() - 60,) * 2)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    leave(data, {"dir": elsewhere, **LOG_OFF}, "SET a saved", "SAVE")
    shutil.copy(elsewhere / "dump.rdb", data.path)
    assert answers(data, {}, "GET a", "SET a newest") == [b"saved", "+OK"]
    assert answers(data, {}, "GET a") == [b"newest"]


def test_the_log_can_be_turned_on_and_off_while_running(data):
    server = data.start(LOG_OFF)
    connection = data.connect(server)
    for number, setting in enumerate(["yes", "no", "yes"]):
        connection.require("RPUSH", "list", number)
        connection.require("CONFIG", "SET", "appendonly", setting)
        connection.require("RPUSH", "list", setting)
        data.await_status(server, aof_rewrite_in_progress="0")
        wait_until(lambda: ("aof_current_size" in server.info()) == (setting == "yes"), "the log to follow")
    connection.require("RPUSH", "list", "last")
    server.kill()
    assert items_of(answers(data, {}, "LRANGE list 0 -1")[0]) == (b"0", b"yes", b"1", b"no", b"2", b"yes", b"last")


def test_the_server_stops_after_the_log_was_turned_off_with_writes_not_synced(data):
    server = data.start({"appendfsync": "no"})
    connection = data.connect(server)
    connection.require("SET", "a", 1)
    connection.require("CONFIG", "SET", "appendonly", "no")
    wait_until(lambda: "The log is off" in server.output(), "the log to follow")
    server.stop()
    assert "may not be on disk" not in server.output()


@pytest.mark.parametrize("setting, command", [("no", "SAVE"), ("yes", "BGREWRITEAOF")])
def test_a_server_whose_log_was_deleted_can_save_again(data, setting, command):
    leave(data, {}, "SET a 1")
    server = data.start({"appendonly": setting})
    shutil.rmtree(data.log)
    data.connect(server).require(command)
    data.await_status(server, aof_rewrite_in_progress="0", aof_last_bgrewrite_status="ok")
    server.kill()
    assert answers(data, {}, "GET a") == [b"1"]


def test_growth_before_a_restart_counts_towards_the_next_rewrite(data):
    leave(data, {}, *["SET key " + "x" * 1000] * 20)
    server = data.start({"auto-aof-rewrite-min-size": "10kb"})
    data.connect(server).require("CONFIG", "SET", "auto-aof-rewrite-percentage", 200)
    data.await_status(server, aof_rewrites="1")


def test_a_move_to_another_database_is_refused_with_the_flag_to_use(data):
    leave(data, STANDALONE, "SET a 1", "MOVE a 3")
    assert "--cluster-enabled no" in data.refusal()


def test_a_hangup_does_not_end_the_server(data):
    server = data.start()
    server.process.send_signal(signal.SIGHUP)
    server.stop()


def test_the_single_file_log_of_an_old_redis_is_loaded(data):
    (data.path / "appendonly.aof").write_bytes(encode(["SELECT", 0]) + encode(["RPUSH", "list", "a", "b"]))
    assert answers(data, {}, "RPUSH list c") == [3]
    assert answers(data, {}, "LLEN list") == [3]


@pytest.mark.parametrize("commands", [["SAVE"], ["BGREWRITEAOF"], []])
def test_other_databases_are_refused_in_a_cluster_mode_and_never_dropped(data, commands):
    leave(data, {**STANDALONE, **(LOG_OFF if "SAVE" in commands else {})}, "SELECT 3", "SET a 1", *commands)
    assert "--cluster-enabled no" in data.refusal()
    assert answers(data, STANDALONE, "SELECT 3", "GET a") == ["+OK", b"1"]


def test_a_standalone_log_with_commands_across_slots_loads_in_a_cluster(data):
    leave(data, STANDALONE, "MSET a 1 b 2 c 3", "SADD s x", "SADD t y", "SUNIONSTORE u s t", "EXPIRE c 9999",
          "RENAME c d",
          "MULTI", "INCR a", "INCR b", "EXEC", "DEL s t")
    assert answers(data, {}, "GET a", "GET b", "GET d", "PERSIST d", "SCARD u", "DBSIZE") == [b"2", b"3", b"3", 1, 2, 4]


def test_a_key_whose_deadline_was_put_off_later_in_the_log_survives(data):
    leave(data, {})
    soon = int(time.time() * 1000) - 1000
    filler = encode(["SET", "filler", "x" * 100]) * 20_000
    data.increment().write_bytes(encode(["SET", "kept", 1, "PXAT", soon]) + encode(["SET", "gone", 1, "PXAT",
                                                                                    soon]) + filler
                                 + encode(["INCR", "kept"]) + encode(["PERSIST", "kept"]))
    server = data.start()
    wait_until(lambda: data.connect(server).ask("DBSIZE") == 2, "the other key to expire")
    assert data.connect(server).ask("GET", "kept") == b"2"


GOOD = encode(["SET", "a", "1"])


def test_a_sort_that_only_redis_7_accepts_is_replayed(data):
    leave(data, {})
    data.increment().write_bytes(encode(["RPUSH", "{a}", " 1", "", "-1"]) + encode(["SORT", "{a}", "STORE", "{a}b"]))
    assert items_of(answers(data, {}, "LRANGE {a}b 0 -1")[0]) == (b"-1", b"", b" 1")


@pytest.mark.parametrize("damage, complaint", [
    (b"garbage\r\n", "at offset 27, a command should begin"),
    (GOOD.replace(b"$1", b"$x"), "at offset 27, a command is malformed"),
    (GOOD.replace(b"$1\r\n1", b"$9000\r\n1"), "after offset 27, a length is damaged"),
    (encode(["VADD", "a", "b"]), "at offset 27, slotd has no command 'VADD'"),
    (encode(["LPUSH", "a", "b"]), "at offset 27, lpush of 'a' fails: WRONGTYPE"),
    (encode(["EXEC"]), "at offset 27, exec is out of place"),
    (encode(["CLIENT", "ID"]), "at offset 27, client|id is out of place"),
])
def test_damage_inside_the_log_stops_the_start(data, damage, complaint):
    leave(data, {})
    data.increment().write_bytes(GOOD + damage + GOOD)
    assert f"{data.increment().name}: {complaint}" in data.refusal()


def test_a_log_that_lacks_a_part_stops_the_start(data):
    leave(data, {}, "SET a 1", "BGREWRITEAOF", "SET b 2")
    manifest, base = data.log / "appendonly.aof.manifest", next(data.log.glob("*.rdb"))
    listing, content = manifest.read_text(), base.read_bytes()

    base.write_bytes(content[:-12])
    assert base.name in data.refusal()
    base.unlink()
    assert f"{base.name} is missing" in data.refusal()
    base.write_bytes(content)
    manifest.write_text(listing + "file ../elsewhere seq 9 type i\n")
    assert "appendonly.aof.manifest, line " in data.refusal()
    manifest.unlink()
    assert "manifest is missing" in data.refusal()

    data.increment().write_bytes(GOOD[:-3])
    (data.log / "appendonly.aof.9.incr.aof").write_bytes(GOOD)
    manifest.write_text(listing + "file appendonly.aof.9.incr.aof seq 9 type i\n")
    assert "breaks off at offset 0" in data.refusal()


def test_two_servers_cannot_share_files_and_others_cannot_read_them(data):
    server = data.start({"save": "3600 1"})
    assert data.connect(server).ask("SAVE") == "+OK"
    assert "Another server is using" in data.refusal()
    assert "Another server is using" in data.refusal({"appenddirname": "other"})
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in data.path.rglob("*")} == {0}


def test_redis_checkers_accept_the_files(data):
    leave(data, {"save": "3600 1"}, "HSET h f v", "XADD s * a b", "BGREWRITEAOF", "MULTI", "INCR {a}", "INCR {a}",
          "EXEC")
    for checker, path, verdict in [("redis-check-aof", data.log / "appendonly.aof.manifest",
                                    "All AOF files and manifest are valid"),
                                   ("redis-check-rdb", data.path / "dump.rdb", "RDB looks OK")]:
        assert verdict in subprocess.check_output([checker, path], text=True)


@pytest.mark.parametrize("stored", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("ignored", ["dump.rdb", "appendonlydir"])
def test_files_of_every_released_format_open(data, stored, ignored):
    shutil.copytree(stored, data.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(ignored))
    connection = data.connect(data.start(STANDALONE))
    lines = (stored / "expected.txt").read_text().splitlines()
    for command, reply in zip(lines[::2], lines[1::2]):
        assert repr(connection.ask(*command.split())) == reply, command


def test_clients_are_told_to_wait_while_the_data_loads(data):
    """A script at the end of the log keeps it loading for as long as the test needs."""
    leave(data, {})
    data.increment().write_bytes(GOOD * 50_000 + encode(["EVAL", "while true do end", 1, "a"]))
    with claimed_port() as port:
        process = subprocess.Popen([slotd_binary(), *flags_of({"dir": data.path, "port": port})],
                                   stdout=subprocess.DEVNULL)
        data.cleanup.callback(process.wait)
        data.cleanup.callback(process.kill)
        server = Server(port, data.path, process)
        wait_until(lambda: listens(port), "the server to listen")
        assert data.connect(server).ask("GET", "a") == "-LOADING Redis is loading the dataset in memory"
        client = data.connect(server)
        client.require("MULTI")
        assert client.ask("EXEC", "NX", "a").startswith("-EXECABORT Transaction discarded because of: LOADING")
        status = server.info("persistence")
        assert status["loading"] == "1" and int(status["loading_total_bytes"]) > len(GOOD) * 50_000


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
