"""The Lua debugger, through the real redis-cli and over a plain connection."""
import subprocess

import pytest
import redis

from harness.server import wait_until

RESERVE = """\
local stock = tonumber(redis.call('GET', KEYS[1]))
local wanted = tonumber(ARGV[1])
redis.call('DECRBY', KEYS[1], wanted)
redis.call('RPUSH', KEYS[2], 'new order')
redis.debug('left', stock - wanted)
return redis.call('GET', KEYS[1]) .. ' of ' .. redis.call('LLEN', KEYS[2])
"""

LIBRARY = """\
#!lua name=shop
local fee = 3
redis.register_function('charge', function(keys, args)
  local total = args[1] + fee
  return redis.call('INCRBY', keys[1], total)
end)
"""


@pytest.fixture
def client(slotd):
    with redis.Redis("127.0.0.1", slotd.port, decode_responses=True) as connected:
        yield connected


class Session:
    """A connection that has started to debug a command. `lines` is the debugger's latest answer."""

    def __init__(self, server, *command, mode="YES"):
        self.connection = redis.Connection(host="127.0.0.1", port=server.port, decode_responses=True, socket_timeout=60)
        self.ask("SCRIPT", "DEBUG", mode)
        self.lines = self.ask(*command)

    def ask(self, *words):
        self.connection.send_command(*words)
        return self.connection.read_response()

    def __call__(self, command):
        return self.ask(*command.split())

    def finish(self, command="continue"):
        assert self(command)[-1] == "<endsession>"
        return self.connection.read_response()


@pytest.mark.parametrize("mode", ["YES", "SYNC"])
def test_an_atomic_script_is_rolled_back_under_the_debugger(slotd, client, mode):
    client.rpush("orders", "old")
    source = "#!lua flags=atomic\nredis.call('RPUSH', KEYS[1], 'new')\nreturn redis.error_reply('SOLD out')"
    with pytest.raises(redis.ResponseError, match="SOLD out"):
        Session(slotd, "EVAL", source, 1, "orders", mode=mode).finish()
    assert client.lrange("orders", 0, -1) == ["old"]


def run_redis_cli(server, directory, option, source, arguments, commands):
    (directory / "script.lua").write_text(source)
    command = ["redis-cli", "-h", "127.0.0.1", "-p", str(server.port), option, "--eval", "script.lua", *arguments]
    return subprocess.run(command, input=commands, cwd=directory, capture_output=True, text=True, timeout=60).stdout


@pytest.mark.parametrize("option, stock, orders", [("--ldb", "50", 1), ("--ldb-sync-mode", "43", 2)])
def test_redis_cli_steps_through_a_script_whose_writes_stay_only_in_sync_mode(
    slotd, client, tmp_path, option, stock, orders
):
    client.set("{book}stock", 50)
    client.rpush("{book}orders", "old order")
    arguments = ["{book}stock", "{book}orders", ",", "7"]
    commands = "step\nprint stock\nbreak 5\ncontinue\nredis get {book}stock\ncontinue\n"
    printed = run_redis_cli(slotd, tmp_path, option, RESERVE, arguments, commands)
    for expected in "<value> 50", "Stopped at 5, stop reason = break point", '<reply> "43"', '"left", 43', "43 of 2":
        assert expected in printed
    assert (client.get("{book}stock"), client.llen("{book}orders")) == (stock, orders)


def test_redis_cli_debugs_a_function_of_a_library_file(slotd, client, tmp_path):
    printed = run_redis_cli(slotd, tmp_path, "--ldb", LIBRARY, ["bill", ",", "charge", "39"], "s\np total\nc\n")
    assert "Stopped at 4" in printed and "<value> 42" in printed
    assert (client.exists("bill"), client.function_list()) == (0, [])


def test_fcall_is_debugged_with_its_library_and_upvalues(slotd, client):
    client.function_load(LIBRARY)
    session = Session(slotd, "FCALL", "CHARGE", 1, "bill", 4)
    assert session.lines == ["* Stopped at 4, stop reason = step over", "-> 4     local total = args[1] + fee"]
    assert session("print fee") == ["<value> 3"]
    assert session("print") == ['<value> keys = {"bill"}', '<value> args = {"4"}']
    assert (session.finish(), client.exists("bill")) == (7, 0)


def test_a_key_is_copied_at_its_first_touch_and_nobody_is_held_up(slotd, client):
    client.mset({"{k}seen": "old", "{k}later": "old", "{k}deleted": "old"})
    session = Session(slotd, "EVAL", "return redis.call('MGET', unpack(KEYS))", 3, "{k}seen", "{k}later", "{k}deleted")
    assert session("redis get {k}seen")[-1] == '<reply> "old"'
    assert session("redis del {k}deleted")[-1] == "<reply> 1"
    client.mset({"{k}seen": "new", "{k}later": "new"})
    assert session.finish() == ["old", "new", None]
    assert client.get("{k}deleted") == "old"


def test_scratch_writes_reach_no_watcher_and_no_flush_reaches_the_real_keys(slotd, client):
    client.hset("cart", "book", 1)
    client.expire("cart", 1000)
    with client.pipeline() as watcher:
        watcher.watch("cart")
        script = "return {redis.call('HINCRBY', 'cart', 'book', 1), redis.call('TTL', 'cart')}"
        session = Session(slotd, "EVAL", script, 0)
        assert "sync mode" in session("redis flushall")[-1]
        count, ttl = session.finish()
        assert count == 2 and ttl > 0
        watcher.multi()
        assert watcher.hget("cart", "book").execute() == ["1"]


def test_the_slot_rule_holds_in_the_debugger(slotd):
    session = Session(slotd, "EVAL", "return 1", 1, "a")
    assert session("redis get b")[-1].startswith('<reply> "-CROSSSLOT')


def test_a_spinning_script_is_stopped_and_can_be_aborted(start_slotd):
    session = Session(start_slotd({"busy-reply-threshold": 20}), "EVAL", "while true do pcall(type, 1) end", 0)
    assert session("continue")[0] == "* Stopped at 1, stop reason = timeout reached, infinite loop?"
    with pytest.raises(redis.ResponseError, match="script aborted for user request"):
        session.finish("abort")


@pytest.mark.parametrize("last_words", [[], ["eval", "while true do end"]])
def test_a_sync_session_makes_the_node_busy_until_its_client_leaves(start_slotd, last_words):
    server = start_slotd({"busy-reply-threshold": 20})
    session = Session(server, "EVAL", "redis.call('SET', 'k', 'kept')\nredis.call('SET', 'k', 'never')", 0, mode="SYNC")
    session("step")
    other = redis.Redis("127.0.0.1", server.port)

    def read():
        try:
            return other.get("k")
        except redis.ResponseError as error:
            return str(error)[:4]

    assert read() == "BUSY"
    if last_words:
        session.connection.send_command(*last_words)
    session.connection.disconnect()
    wait_until(lambda: read() == b"kept", "the session to end")


def test_sessions_are_limited_and_a_closed_one_makes_room(slotd):
    sessions = [Session(slotd, "EVAL", "return 1", 0) for _ in range(16)]
    with pytest.raises(redis.ResponseError, match="Too many debugging sessions"):
        Session(slotd, "EVAL", "return 1", 0)
    assert [session.finish() for session in sessions] == [1] * 16
    assert Session(slotd, "EVAL", "return 2", 0).finish() == 2
