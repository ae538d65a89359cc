"""Whatever a failed atomic transaction or script has done, the keyspace, a snapshot and the log are as without it."""
import json
import shutil

import pytest

from differential.family import Command, Family, load_families
from differential.keyspace import keyspace_steps
from differential.pair import show, spell
from differential.steps import StepMaker
from harness.resp import Aggregate, is_error, items_of

FOCUSES = ["strings", "bitmaps", "hyperloglogs", "lists", "sets", "hashes", "zsets", "streams", "streams", "extras",
           "extras", "keys"]
IRREVERSIBLE = {b"SWAPDB", b"SCRIPT", b"FUNCTION"}
# Of XINFO: no file says when a consumer last got an entry, and a snapshot packs a stream's blocks anew.
UNSTORED_FIELDS = (b"active-time", b"radix-tree-keys")

# ARGV holds commands, each after its number of words. It goes on after their errors, where EXEC would stop.
RUN_ALL = """#!lua flags=atomic,allow-cross-slot-keys
local at = 2
while at <= #ARGV do
  redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
  at = at + ARGV[at] + 1
end
return ARGV[1] == 'fail' and redis.error_reply('GIVEN up') or 'done'
"""
RESTORE_FROM = "return redis.call('RESTORE', KEYS[2], ARGV[1], redis.call('DUMP', KEYS[1]), 'REPLACE')"

# What the comparison with Redis leaves out: JSON, RESTORE, and strings too long to be copied.
extras = Family(shares_keys=False)


@extras.contents("ReJSON-RL")
def read_document(key):
    return ["JSON.GET", key]


def document(draw, depth=0):
    if depth > 1 or draw.chance(0.4):
        return draw.pick(None, True, 7, 2**63, 1.5, "short", "a string of its own")
    size = draw.pick(0, 1, 3, 3, 40 if depth == 0 else 5)
    if draw.chance(0.5):
        return [document(draw, depth + 1) for _ in range(size)]
    return {name(draw, 3 * size): document(draw, depth + 1) for _ in range(size)}


def name(draw, variety=6):
    return draw.pick("n", "n", "a_longer_name") + str(draw.between(0, variety))


def path(draw):
    steps = draw.some(lambda: draw.pick(f".{name(draw)}", f".{name(draw, 60)}", "[0]", "[-1]", "[1:4]", "[*]"), 0, 2)
    return "$" + "".join(steps) if draw.chance(0.8) else "$..*"


@extras.command(weight=10)
def change_document(draw):
    key, value, index = draw.key(), json.dumps(document(draw)), draw.between(-3, 5)
    return draw.pick(
        ["JSON.SET", key, "$", value], ["JSON.SET", key, path(draw), value],
        ["JSON.SET", key, f"$.{name(draw, 99)}", 1],
        ["JSON.MERGE", key, path(draw), value], ["JSON.DEL", key, path(draw)], ["JSON.CLEAR", key, path(draw)],
        ["JSON.MSET", draw.some(lambda: [draw.key(), path(draw), value])], ["JSON.TOGGLE", key, path(draw)],
        ["JSON.NUMINCRBY", key, path(draw), 1], ["JSON.STRAPPEND", key, path(draw), '"+"'],
        ["JSON.ARRAPPEND", key, path(draw), '"an element"', 2], ["JSON.ARRINSERT", key, path(draw), index, "[1]", 2],
        ["JSON.ARRPOP", key, path(draw), index], ["JSON.ARRTRIM", key, path(draw), index, draw.between(-3, 30)],
        ["PEXPIREAT", key, draw.deadline(1000)], ["PERSIST", key], ["RENAME", key, draw.key()])


@extras.command(weight=1)
def change_long_string(draw):
    key, offset = draw.key("strings"), draw.pick(0, 4090, 16380, 20000, 50000)
    return draw.pick(["SETRANGE", key, offset, draw.value()], ["SETBIT", key, 8 * offset, 1], ["APPEND", key, "more"])


@extras.command()
def restore(draw):
    family = draw.any_family()
    return ["EVAL", RESTORE_FROM, 2, draw.key(family), draw.key(family), draw.pick(0, 10**9)]


def without(fields, reply):
    if not isinstance(reply, Aggregate):
        return reply
    items = zip((None, *reply.items), reply.items)
    return Aggregate(reply.kind, tuple(0 if name in fields else without(fields, item) for name, item in items))


def as_stored(reading, reply):
    if reading.words[0] == b"ZRANGE":  # A sorted set that loads as a packed one has no negative zero.
        return Aggregate(reply.kind, tuple(b"0" if item == b"-0" else item for item in reply.items))
    return without(UNSTORED_FIELDS, reply)


def report(reading, old, new, commands=()):
    return "\n".join([*(spell(Command(words)) for words in commands), spell(reading), show(old), show(new)])


class Trial:
    def __init__(self, data, mode, seed):
        self.families = load_families([]) | {"extras": extras}
        self.settings = {name: value for family in self.families.values() for name, value in family.settings.items()}
        self.settings["cluster-enabled"] = mode
        self.server = data.start(self.settings, with_faults=True)
        self.connection = data.connect(self.server)
        self.maker = StepMaker(self.families, f"{seed} {mode}", clustered=mode == "auto")
        self.draw, self.family = self.maker.draw, None

    def run(self, commands, connection=None):
        connection = connection or self.connection
        connection.send(commands)
        return [connection.receive() for _ in commands]

    def focus_on(self, family):
        """Commands that share a family and a tag build on each other. With no family, they come from all."""
        self.family, self.draw.tag = family, "a" if family else self.draw.pick("a", "b")

    def commands(self, count):
        own = [generator for name, generator in self.maker.generators if name == self.family]
        commands = []
        while len(commands) < count:
            if own and self.draw.chance(0.9):
                self.draw.family, generator = self.family, self.draw.choices(own, [each.weight for each in own])[0]
            else:
                generator = self.maker.choose()
            if generator.in_multi is not False:
                commands += [command.words for command in self.maker.run(generator)]
        return [words for words in commands if words[0].upper() not in IRREVERSIBLE]

    def script(self, count, ending):
        arguments = (word for words in self.commands(count) for word in (len(words), *words))
        return [["EVAL", RUN_ALL, 0, ending, *arguments]]

    def transaction(self, opening, ending=()):
        return [opening, *self.commands(self.draw.between(1, 5)), *ending, ["EXEC"]]

    def advance(self):
        commands = [words for _ in range(3) for words in [*self.script(60, "succeed"), *self.transaction(["MULTI"]),
                                                          *self.transaction(["MULTI", "ATOMIC"])]]
        self.run([*commands, ["SELECT", 0]])

    def fail(self, first):
        commands = list(first)
        for count in 3, 20, 100:
            commands += self.script(count, "fail") + self.transaction(["MULTI", "ATOMIC"], [["PING", "too", "many"]])
        for words, reply in zip(commands, self.run(commands)):
            assert words[0] not in ("EVAL", "EXEC") or is_error(reply)
        return commands

    def readings(self):
        return [command for step in keyspace_steps(self.connection, self.families) for command in step]

    def assert_same(self, readings, before, after, commands):
        for reading, old, new in zip(readings, before, after):
            assert old == new or self.differs_only_inside(reading, old, new), report(reading, old, new, commands)

    def differs_only_inside(self, reading, old, new):
        """In the size of a stream's index, or in the order of a table."""
        name, key, *_ = reading.words
        if name == b"XINFO":
            return without([b"radix-tree-nodes"], old) == without([b"radix-tree-nodes"], new)
        is_table = name == b"KEYS" or self.connection.ask("OBJECT", "ENCODING", key) == b"hashtable"
        return is_table and reading.compare(old, new)


def restarted_copy(data, settings, tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy")
    shutil.copytree(data.log, copy / data.log.name)
    return data.start({**settings, "dir": copy})


@pytest.mark.parametrize("mode", ["auto", "no"])
def test_random_commands_that_are_rolled_back_leave_no_trace(data, mode, pytestconfig, tmp_path_factory):
    trial = Trial(data, mode, pytestconfig.getoption("seed"))

    for _ in range(max(1, pytestconfig.getoption("commands") // 60_000)):
        for family in *FOCUSES, None:
            trial.focus_on(family)
            trial.advance()
            readings = trial.readings()
            questions = [reading.words for reading in readings]
            before = trial.run(questions)
            # The last rollbacks meet a snapshot that is held up, and which the restart then reads.
            with data.failing("pace-snapshot"):
                commands = trial.fail(first=[] if family else [["BGREWRITEAOF"]])
                assert family or trial.server.info("persistence")["aof_rewrite_in_progress"] == "1"
            trial.assert_same(readings, before, trial.run(questions), commands)

        data.await_status(trial.server, aof_rewrite_in_progress="0")
        restarted = restarted_copy(data, trial.settings, tmp_path_factory)
        for reading, old, new in zip(readings, before, trial.run(questions, data.connect(restarted))):
            assert old == new or reading.compare(as_stored(reading, old), as_stored(reading, new)), (
                report(reading, old, new))
        restarted.stop()


def test_a_snapshot_that_is_amid_large_values_has_none_of_a_rollback(data, tmp_path_factory):
    members, keys = range(30_000), [f"{{t}}{kind}:{number}" for kind in "lz" for number in range(3)]
    server = data.start()
    connection = data.connect(server)
    for key in keys[:3]:
        connection.require("RPUSH", key, *members)
    for key in keys[3:]:
        connection.require("ZADD", key, *(member for member in members for _ in "sm"))
    dumps = [connection.require("DUMP", key) for key in keys]

    # One key at a time, so that the snapshot's walk is in the middle of some of them.
    connection.require("BGREWRITEAOF")
    for key in keys:
        removal = ["LPOP", key, 500] if key in keys[:3] else ["ZPOPMIN", key, 500]
        connection.send([["MULTI", "ATOMIC"], removal, ["RENAME", key, "{t}moved"], ["INCR", "{t}moved"], ["EXEC"]])
        assert [connection.receive() for _ in range(5)][-1].startswith("-EXECABORT Transaction rolled back: command 3")
    data.await_status(server, aof_rewrite_in_progress="0")

    restarted = data.connect(restarted_copy(data, {}, tmp_path_factory))
    assert sorted(items_of(restarted.ask("KEYS", "*"))) == [key.encode() for key in keys]
    for key, dump in zip(keys, dumps):
        if key in keys[:3]:
            assert restarted.ask("LRANGE", key, 0, -1) == connection.ask("LRANGE", key, 0, -1)
            assert restarted.ask("LLEN", key) == len(members)
        else:
            assert restarted.ask("DUMP", key) == connection.ask("DUMP", key) == dump


def test_the_log_has_what_surrounds_a_long_script_that_is_rolled_back(data):
    """It runs long enough for its thread to log the command before it meanwhile."""
    doomed = "#!lua flags=atomic\nredis.call('RPUSH', KEYS[1], 'doomed') for i = 1, 1e6 do end error('no')"
    server = data.start()
    connection = data.connect(server)
    commands = [["RPUSH", "k", 1], ["MULTI"], ["RPUSH", "k", 2], ["EVAL", doomed, 1, "k"], ["RPUSH", "k", 3], ["EXEC"]]
    connection.send(commands)
    assert items_of([connection.receive() for _ in commands][-1])[::2] == (2, 3)
    assert b"doomed" not in data.increment().read_bytes()
    server.kill()
    assert items_of(data.connect(data.start()).ask("LRANGE", "k", 0, -1)) == (b"1", b"2", b"3")
