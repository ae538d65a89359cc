"""Random commands go to one server, and another that has got its data must hold the same."""
from dataclasses import replace

import pytest

from differential.compare import close_floats
from differential.families.streams import TIME_FIELDS, same_report
from differential.family import Command, load_families
from differential.keyspace import READERS, keyspace_steps
from differential.pair import STEPS_PER_WRITE, Pair
from differential.steps import StepMaker
from harness.peers import REDIS_7, REDIS_8, VALKEY, peer_command
from harness.replicas import PEER_SETTINGS
from harness.resp import Aggregate
from harness.server import running_peer

SHARE_OF_COMMANDS = 0.05
UNKNOWN_WORDS = {
    "redis7": {b"HEXPIRE", b"HPEXPIRE", b"HEXPIREAT", b"HPEXPIREAT", b"HGETEX", b"HSETEX", b"XNACK", b"ACKED"},
    # It refuses some ways to write a score, and reads a negative offset in its own way.
    "valkey": {b"0X10", b"(0X10", b" 1", b"( 1", b"ZRANGESTORE", b"XNACK", b"ACKED"},
    "auto": {b"MOVE", b"DB", b"SWAPDB", b"SELECT", b"BY", b"GET"},  # A standalone peer would take these.
}
LOCAL_FIELDS = TIME_FIELDS | {b"radix-tree-keys"}
PEERS = ["redis", "valkey", "redis7"]


def words_to_avoid(writer_kind, reader_kind, mode, in_snapshot):
    words = {word for each in (writer_kind, reader_kind, mode) for word in UNKNOWN_WORDS.get(each, ())}
    if writer_kind == "redis":  # It does not pass on all that these do.
        return words | {b"XDELEX", b"ACKED"}
    # A peer reads released entries as those of a consumer.
    return words | {b"XNACK"} if in_snapshot and reader_kind != "slotd" else words


def shared_part(report):
    """When a consumer was last seen or active is not passed on, nor how entries are packed."""
    if not isinstance(report, Aggregate):
        return report
    pairs = zip((None, *report.items), report.items)
    return report._replace(items=tuple(0 if name in LOCAL_FIELDS else shared_part(item) for name, item in pairs))


def read_stream_in_full(key):
    return Command(["XINFO", "STREAM", key, "FULL", "COUNT", 0],
                   lambda ours, theirs: same_report(shared_part(ours), shared_part(theirs)))


def read_stream(key):
    yield ["XRANGE", key, "-", "+"]
    for group in "g", "h":
        yield ["XPENDING", key, group]


def readers_for(primary_kind, replica_kind):
    """Peers do not replicate all that they know of a group, Valkey and Redis 7.0 describe one in their own ways, and
    Redis 7.0 prints more digits."""
    is_exact = primary_kind == "slotd" and replica_kind in ("slotd", "redis")
    readers = {"stream": read_stream_in_full if is_exact else read_stream}
    if "redis7" in (primary_kind, replica_kind):
        readers["hash"] = READERS["hash"]
        readers["zset"] = lambda key: Command(["ZRANGE", key, 0, -1, "WITHSCORES"], close_floats(1e-15))
    return readers


class Scenario:
    def __init__(self, request, cleanup, start_slotd):
        self.options, self.cleanup, self.start_slotd = request.config.option, cleanup, start_slotd
        self.mode = "auto"
        self.families = load_families(filter(None, self.options.families.split(",")))
        self.settings = {name: value for family in self.families.values() for name, value in family.settings.items()}

    def start(self, kind, settings=()):
        settings = {**self.settings, **dict(settings)}
        if kind == "slotd":
            return self.start_slotd({**settings, "cluster-enabled": self.mode})
        if not (command := peer_command({"redis7": REDIS_7, "redis": REDIS_8, "valkey": VALKEY}[kind])):
            pytest.skip(f"needs {kind}; see harness/peers.py")
        if kind == "redis7":
            settings = {name: value for name, value in settings.items() if not name.startswith("set-max-listpack")}
        return self.cleanup.enter_context(running_peer(command, {**PEER_SETTINGS, **settings}))

    def write(self, primary, seed, unknown_words):
        maker = StepMaker(self.families, f"{self.options.seed} {seed}", clustered=self.mode != "no")
        unsent = self.options.commands * SHARE_OF_COMMANDS
        with primary.connect() as connection:
            while unsent > 0:
                steps = [maker.step() for _ in range(STEPS_PER_WRITE)]
                commands = [command.words for step in steps for command in step
                            if not any(word.upper() in unknown_words for each in step for word in each.words)]
                connection.send(commands)
                for _ in commands:
                    connection.receive()
                unsent -= len(commands)

    def compare(self, slotd, peer, readers):
        families = {name: replace(each, readers=each.readers | readers) for name, each in self.families.items()}
        with slotd.connect() as ours, peer.connect() as theirs:
            for database in range(2 if self.mode == "no" else 1):
                for connection in ours, theirs:
                    connection.require("SELECT", database)
                if difference := Pair(ours, theirs).run(keyspace_steps(theirs, families)):
                    pytest.fail(str(difference).split("\n\n")[-1], pytrace=False)
