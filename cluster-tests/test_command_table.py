"""COMMAND tells clients what Redis tells them, for every command that both have."""
import pytest

from harness.resp import Aggregate

# Only Redis can load a replica's data in the background.
UNUSED_FLAGS = {"+no_async_loading"}
# Redis has a third key spec for these, where a row has room for two. COMMAND GETKEYS finds the same keys.
THREE_KEY_SPECS = {"georadius", "georadiusbymember", "sort", "sort_ro"}

# These take more arguments than in Redis.
EXTENDED = {"exec"}

KEYED_REQUESTS = """
GET; GET a b; PING a; NOSUCH a; CONFIG GET a; CONFIG NOSUCH a; COMMAND; MSET a 1 b 2; MSETEX 2 a 1 b 2 NX; RENAME a b
SET a 1; SET a 1 NX get; SET a get; DELEX a; DELEX a IFEQ 1; BITFIELD a GET u8 0; BITFIELD a GET u8 0 SET u8 0 1
EVAL x 0; EVAL x 2 a b c; EVAL x 3 a; EVAL x y a; LMPOP 2 a b LEFT; LMPOP 0 a LEFT; LMPOP 5 a LEFT; BLPOP a b 0
ZUNIONSTORE a 2 b c WEIGHTS 1 2; ZUNIONSTORE a 5 b; XREAD COUNT 1 STREAMS a b 0 0; XREAD COUNT 1 a 0; XINFO STREAM a
XREADGROUP GROUP streams streams STREAMS a 0; SORT a; SORT a LIMIT 0 1 STORE b; SPUBLISH a b; OBJECT ENCODING a
GEORADIUS a 0 0 1 m; GEORADIUS a 0 0 1 m STORE b; GEORADIUSBYMEMBER a x 1 m STOREDIST b; BITOP AND a b c; PFMERGE a
"""


def plain(reply):
    """As Python's own containers, which ignore the order of maps and sets."""
    if not isinstance(reply, Aggregate):
        return reply.decode() if isinstance(reply, bytes) else reply
    items = [plain(item) for item in reply.items]
    if reply.kind == "%":
        return {name: value for name, value in zip(items[::2], items[1::2]) if name != "notes"}
    return set(items) - UNUSED_FLAGS if reply.kind == "~" and all(isinstance(item, str) for item in items) else items


def rows_of(entries):
    rows = {}
    for name, *facts, subcommands in entries:
        rows[name] = dict(zip(["arity", "flags", "first", "last", "step", "categories", "tips", "key specs"], facts))
        if name in THREE_KEY_SPECS:
            del rows[name]["key specs"][1:]
        if name == "sort_ro":  # Redis counts the BY and GET patterns as keys that it cannot locate.
            rows[name]["flags"].discard("+movablekeys")
        rows |= rows_of(subcommands)
    return rows


@pytest.fixture
def connect(cleanup):
    """Gives a function that asks that server in RESP3."""
    def connect_to(server):
        connection = cleanup.enter_context(server.connect())
        connection.require("HELLO", 3)
        return lambda *words: plain(connection.ask(*words))
    return connect_to


@pytest.fixture
def ours(connect, slotd):
    return connect(slotd)


@pytest.fixture
def theirs(connect, start_redis):
    return connect(start_redis({"cluster-enabled": "no"}))


def test_every_row_agrees_with_redis(ours, theirs):
    rows, reference = rows_of(ours("COMMAND")), rows_of(theirs("COMMAND"))
    reference["multi"]["arity"] = -1  # It may be ATOMIC.
    assert {"get", "exec", "command|docs"} <= rows.keys() & reference.keys()
    differences = [f"{name}: {fact} {value}, in Redis {reference[name][fact]}"
                   for name, row in rows.items() if name in reference.keys() - EXTENDED
                   for fact, value in row.items() if value != reference[name][fact]]
    assert not differences, "\n".join(differences)


def test_keys_are_found_as_redis_finds_them(ours, theirs):
    missing = set(theirs("COMMAND", "LIST")) - set(ours("COMMAND", "LIST"))
    requests = [request.split() for request in KEYED_REQUESTS.strip().replace("\n", ";").split(";")]
    for subcommand in "GETKEYS", "GETKEYSANDFLAGS":
        for words in requests:
            if words[0].lower() not in missing:
                assert ours("COMMAND", subcommand, *words) == theirs("COMMAND", subcommand, *words), words


def test_lists_and_counts_agree_with_the_rows(ours):
    rows = rows_of(ours("COMMAND", "INFO"))
    assert sorted(ours("COMMAND", "LIST")) == sorted(rows)
    assert ours("COMMAND", "COUNT") == len(ours("COMMAND", "DOCS")) == sum("|" not in name for name in rows)
    for category in "string", "slow", "dangerous":
        members = {name for name, row in rows.items() if f"+@{category}" in row["categories"]}
        assert set(ours("COMMAND", "LIST", "FILTERBY", "ACLCAT", category.title())) == members


def arguments_in(docs):
    for argument in docs.get("arguments", []):
        yield argument
        yield from arguments_in(argument)


def test_every_row_is_documented_with_its_keys(ours):
    rows = rows_of(ours("COMMAND"))
    for name, docs in ours("COMMAND", "DOCS", *rows).items():
        assert {"summary", "since", "group"} <= docs.keys(), name
        specs = {index for index, spec in enumerate(rows[name]["key specs"]) if "+not_key" not in spec["flags"]}
        assert specs <= {argument.get("key_spec_index") for argument in arguments_in(docs)}, name
