"""Input past a limit of docs/limits.md is refused in clear words by a server that has little memory to spare."""
import resource
from contextlib import suppress
from pathlib import Path

import pytest

from harness.resp import encode, is_error, items_of
from harness.server import running_slotd, wait_until

MB = 2**20
SETTINGS = {"threads": 2, "save": "", "proto-max-bulk-len": "1mb", "reply-buffer-limit": "1mb",
            "client-query-buffer-limit": "2mb", "script-memory-limit": "8mb"}
TOO_LARGE = "-ERR reply exceeds reply-buffer-limit"
WIDE = b"x" * 100_000
OFTEN = 20_000  # So many times WIDE is far more than the server can get.


def cap_memory(server, room):
    """A sanitizer, which replaces jemalloc, needs its address space."""
    if server.info()["mem_allocator"] == "jemalloc":
        size = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[0]) * resource.getpagesize()
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, (size + room, size + room))


@pytest.fixture(scope="module")
def server():
    with running_slotd(SETTINGS) as server, server.connect() as client:
        cap_memory(server, 400 * MB)
        for words in [("SET", "{k}short", WIDE[:4000]), ("SET", "{k}long", WIDE), ("HSET", "{k}hash", "f", WIDE),
                      ("SADD", "{k}set", WIDE), ("ZADD", "{k}zset", 1, WIDE), ("XADD", "{k}stream", 1, "f", WIDE),
                      ("XGROUP", "CREATE", "{k}stream", "g", 0), ("RPUSH", "{k}list", *["long"] * OFTEN),
                      ("XREADGROUP", "GROUP", "g", "c", "STREAMS", "{k}stream", ">"),
                      ("JSON.SET", "{k}json", "$", b'["%b"]' % WIDE)]:
            client.require(*words)
        yield server


@pytest.fixture
def client(server):
    with server.connect() as client:
        yield client


def script(body):
    return "EVAL", body, 1, "{k}new"


REFUSED = {
    "mget": (("MGET", *["{k}short"] * 100_000), TOO_LARGE),
    "hmget": (("HMGET", "{k}hash", *["f"] * OFTEN), TOO_LARGE),
    "hgetex": (("HGETEX", "{k}hash", "FIELDS", OFTEN, *["f"] * OFTEN), TOO_LARGE + ", but the command has run"),
    "json.mget": (("JSON.MGET", *["{k}json"] * OFTEN, "$"), TOO_LARGE),
    "xread": (("XREAD", "STREAMS", *["{k}stream"] * OFTEN, *[0] * OFTEN), TOO_LARGE),
    "xreadgroup": (("XREADGROUP", "GROUP", "g", "c", "STREAMS", *["{k}stream"] * OFTEN, *[0] * OFTEN), TOO_LARGE),
    "xclaim": (("XCLAIM", "{k}stream", "g", "c", 0, *[1] * OFTEN), TOO_LARGE),
    "sort": (("SORT", "{k}list", "BY", "nosort", *["GET", "#"] * OFTEN), TOO_LARGE),
    "sort store": (("SORT", "{k}list", "BY", "nosort", "GET", "{k}*", "STORE", "{k}new"), "the list to store exceeds"),
    "command docs": (("COMMAND", "DOCS", *["cluster"] * OFTEN), TOO_LARGE),
    "srandmember": (("SRANDMEMBER", "{k}set", -OFTEN), TOO_LARGE),
    "hrandfield": (("HRANDFIELD", "{k}hash", -OFTEN, "WITHVALUES"), TOO_LARGE),
    "zrandmember": (("ZRANDMEMBER", "{k}zset", -OFTEN), TOO_LARGE),
    "repeats": (("SRANDMEMBER", "{k}set", -2**24 - 1), "value is out of range"),
    "setrange": (("SETRANGE", "{k}new", MB, "x"), "proto-max-bulk-len"),
    "append": (("APPEND", "{k}long", bytes(MB + 1 - len(WIDE))), "proto-max-bulk-len"),
    "setbit": (("SETBIT", "{k}new", 8 * MB, 1), "out of range"),
    "bitfield": (("BITFIELD", "{k}new", "SET", "u8", 8 * MB, 1), "out of range"),
    "lcs": (("LCS", "{k}long", "{k}long"), "proto-max-bulk-len"),
    "json text": (("JSON.GET", "{k}json", "$[" + ",".join("0" * 10) + "]", "INDENT", WIDE, "NEWLINE", WIDE * 9, "$"),
                  "proto-max-bulk-len"),
    "json nesting": (("JSON.SET", "{k}new", "$", "[" * 129 + "]" * 129), "recursion limit"),
    "json filters": (("JSON.GET", "{k}json", "$[?" + "(" * 33 + "@" + ")" * 33 + "]"), "nest"),
    "json regex": (("JSON.GET", "{k}json", '$[?(@ =~ "' + "a" * 8193 + '")]'), "too much work"),
    "called command": (script(f"local keys = {{}} for i = 1, {OFTEN} do keys[i] = '{{k}}long' end "
                              "return redis.call('MGET', unpack(keys))"), TOO_LARGE),
    "script reply": (script("local t = {1} for i = 1, 60 do t = {t, t} end return t"), "exceeds reply-buffer-limit"),
    "script memory": (script("return #string.rep('x', 2^30)"), "memory"),
    "script table": (script("local t = {} for i = 1, 1e9 do t[i] = i end"), "memory"),
    "script recursion": (script("local function f() return 1 + f() end return f()"), "-ERR"),
    "script pattern": (script("return string.find(string.rep('a', 2001), string.rep('a?', 2001))"), "too complex"),
    "script blocks": (script("do " * 201 + "end " * 201), "-ERR Error compiling"),
    "script changes": (script("local s = string.rep('x', 1e5) while true do redis.call('SET', '{k}', s) end"),
                       "changes exceed client-query-buffer-limit"),
    "cjson nesting": (script("return cjson.decode(string.rep('[', 1001))"), "too many nested"),
    "cmsgpack nesting": (script("return cmsgpack.unpack(string.rep('\\145', 4001) .. '\\1')"), "too much to unpack"),
    "function name": (("FUNCTION", "LOAD", f"#!lua name=l\nredis.register_function('{'f' * 1025}', function() end)"),
                      "name"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_request_for_too_much_gets_an_error(client, case):
    words, complaint = REFUSED[case]
    client.send([words, ("EXISTS", "{k}new")])
    reply = client.receive()
    assert is_error(reply) and complaint in reply
    assert client.receive() == 0


@pytest.mark.parametrize("request_bytes, complaint", [
    pytest.param(b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % (MB + 1), "invalid bulk length", id="argument"),
    pytest.param(b"*2147483648\r\n", "invalid multibulk length", id="argument count"),
    pytest.param(b"x" * (64 * 1024 + 1), "too big inline request", id="inline request"),
    pytest.param(encode(["MGET", bytes(MB), bytes(MB)]), "request exceeds client-query-buffer-limit", id="request"),
])
def test_too_large_a_request_ends_its_connection(client, request_bytes, complaint):
    with suppress(ConnectionError):
        client.socket.sendall(request_bytes)
    assert client.receive() == f"-ERR Protocol error: {complaint}"


def test_a_reply_may_be_as_large_as_the_limit(client):
    framing = len(f"${MB}\r\n\r\n")
    client.require("SETRANGE", "{k}edge", MB - 1, "x")
    assert len(client.ask("GETRANGE", "{k}edge", 0, MB - framing - 1)) == MB - framing
    assert client.ask("GETRANGE", "{k}edge", 0, MB - framing) == TOO_LARGE


def test_long_strings_are_shared_and_do_not_count(client):
    assert items_of(client.ask("MGET", *["{k}long"] * 20)) == (WIDE,) * 20


def test_what_is_popped_is_never_refused(client):
    for _ in range(12):
        client.require("RPUSH", "{k}queue", WIDE)
    assert client.ask("LRANGE", "{k}queue", 0, -1) == TOO_LARGE
    assert items_of(client.ask("LPOP", "{k}queue", 12)) == (WIDE,) * 12


@pytest.mark.parametrize("read", [("HGET", "{k}hash", "f"), script("return redis.call('HGET', '{k}hash', 'f')")],
                         ids=["command", "script"])
def test_a_transaction_with_too_large_a_reply_still_makes_its_writes(client, read):
    commands = [("MULTI",), *[read] * 200, ("SET", "{k}last", 1), ("EXEC",)]
    client.send(commands)
    *reads, last = items_of([client.receive() for _ in commands][-1])
    assert reads[:10] == [WIDE] * 10 and all(reply.startswith(TOO_LARGE) for reply in reads[10:]) and last == "+OK"


def test_an_atomic_transaction_with_too_large_a_reply_is_rolled_back(client):
    commands = [("MULTI", "ATOMIC"), ("SET", "{k}new", 1), *[("HGET", "{k}hash", "f")] * 11, ("EXEC",)]
    client.send(commands)
    assert [client.receive() for _ in commands][-1].endswith("command 12 (hget) failed: " + TOO_LARGE[1:])
    assert client.ask("EXISTS", "{k}new") == 0


def test_a_pipeline_keeps_its_order_when_replies_are_refused(client):
    client.send([("HGET", "{k}hash", "f"), ("STRLEN", "{k}long")] * 30)
    for _ in range(30):
        assert client.receive() in (WIDE, TOO_LARGE) and client.receive() == len(WIDE)


def test_a_subscriber_with_many_patterns_is_closed_before_it_has_a_copy_for_each(server, client):
    with server.connect() as subscriber:
        subscriber.send([("PSUBSCRIBE", *(f"[c{number}]" for number in range(2000)))])
        wait_until(lambda: client.ask("PUBSUB", "NUMPAT") == 2000, "the subscriptions")
        client.require("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0")
        client.require("PUBLISH", "c", WIDE[:4000])
        wait_until(lambda: client.ask("PUBSUB", "NUMPAT") == 0, "the subscriber to be closed")
    assert int(server.output().partition("client-output-buffer-limit with ")[2].split()[0]) < 2 * MB


def test_a_message_is_not_copied_for_each_pattern_on_its_way(server, client):
    with server.connect() as subscriber:
        subscriber.send([("PSUBSCRIBE", *(f"[x{number}]*" for number in range(2000)))])
        wait_until(lambda: client.ask("PUBSUB", "NUMPAT") == 2000, "the subscriptions")
        client.require("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0")
        assert client.ask("PUBLISH", WIDE * 5, "to a long channel") == 2000
        wait_until(lambda: client.ask("PUBSUB", "NUMPAT") == 0, "the subscriber to be closed")


@pytest.mark.parametrize("size", [0, 100, 4090, 5000])
def test_each_pattern_gets_the_whole_message(server, client, size):
    patterns = [b"[d%d]" % number for number in range(100)]
    with server.connect() as subscriber:
        for pattern in patterns:
            subscriber.require("PSUBSCRIBE", pattern)
        client.require("PUBLISH", "d", WIDE[:size])
        for pattern in patterns:
            assert items_of(subscriber.receive()) == (b"pmessage", pattern, b"d", WIDE[:size])
    wait_until(lambda: client.ask("PUBSUB", "NUMPAT") == 0, "the subscriber to be gone")


@pytest.mark.parametrize("rule", ["~k{}:*", "&c{}", ">p{}", "+select|{}"])
def test_a_user_with_very_many_rules_keeps_each_once(client, rule):
    rules = [rule.format(number) for number in range(5000)]
    client.require("ACL", "SETUSER", "once", "reset", *rules)
    client.require("ACL", "SETUSER", "twice", "reset", *rules, *rules)
    assert client.ask("ACL", "GETUSER", "once") == client.ask("ACL", "GETUSER", "twice")


def test_a_script_cannot_pile_up_messages(server, client):
    with server.connect() as subscriber:
        subscriber.require("SUBSCRIBE", "c")
        assert "messages exceed" in client.ask("EVAL", "while true do redis.call('PUBLISH', 'c', ARGV[1]) end", 0, WIDE)


def test_a_consumer_with_a_long_name_gets_its_entries_in_parts(client):
    key, ids = "{k}jobs", range(1, 101)
    client.require("XGROUP", "CREATE", key, "g", 0, "MKSTREAM")
    for number in ids:
        client.require("XADD", key, number, "f", "v")

    def read(after):
        return items_of(client.ask("XREADGROUP", "GROUP", "g", WIDE, "STREAMS", key, after))[0].items[1].items

    assert [len(read(">")) for _ in range(5)] == [20, 21, 21, 21, 17]  # The first also records the new consumer.
    assert len(read(0)) == 21
    assert len(items_of(client.ask("XCLAIM", key, "g", WIDE, 0, *ids, "JUSTID"))) == 21
    assert items_of(client.ask("XAUTOCLAIM", key, "g", WIDE, 0, 0, "JUSTID"))[0] == b"22-0"
