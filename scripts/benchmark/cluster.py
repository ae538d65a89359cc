"""How long it takes to replace a primary, to fill a replica, and to move slots."""
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from benchmark.contestant import Contestant
from benchmark.scenarios import STANDALONE
from benchmark.stage import running_cluster
from benchmark.table import Cell, Effort, Job, duration
from harness.cluster import SLOTS, TAGS, ask, await_link, frozen, node_id, require
from harness.resp import items_of, text_of
from harness.server import Server, wait_until

NODE_TIMEOUT_MS = 2000
KEYS = 300_000
BATCH = 100
FILL = f"SET {{{TAGS[0]}}}:@ <8-100>"  # All in one slot, of the first primary.


def await_write(server: Server) -> None:
    wait_until(lambda: ask(server, "SET", TAGS[0], "after") == "+OK", "a write to succeed")


def failover(freezes: bool, contestant: Contestant, _: Effort) -> Cell:
    with running_cluster(contestant, 3, 3, {"cluster-node-timeout": NODE_TIMEOUT_MS}) as subjects:
        primary, replica = subjects[0].server, subjects[3].server
        since = time.monotonic()
        with frozen(primary) if freezes else nullcontext():
            if not freezes:
                primary.kill()
            await_write(replica)
            return [duration(time.monotonic() - since)]


def full_sync(contestant: Contestant, effort: Effort) -> Cell:
    with contestant.start(STANDALONE) as primary, contestant.start(STANDALONE) as replica:
        primary.fill("SET user:@ <8-100>", effort.scaled(KEYS))
        since = time.monotonic()
        require(replica.server, "REPLICAOF", "127.0.0.1", primary.server.port)
        await_link(replica.server)
        return [duration(time.monotonic() - since)]


def move_atomically(source: Server, target: Server) -> None:
    if ask(source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", SLOTS[0], SLOTS[0], "NODE", node_id(target)) != "+OK":
        require(target, "CLUSTER", "MIGRATION", "IMPORT", SLOTS[0], SLOTS[0])  # The former is Valkey's syntax.


def move_key_by_key(source: Server, target: Server) -> None:
    """As redis-cli --cluster does it."""
    require(target, "CLUSTER", "SETSLOT", SLOTS[0], "IMPORTING", node_id(source))
    require(source, "CLUSTER", "SETSLOT", SLOTS[0], "MIGRATING", node_id(target))
    with source.connect() as connection:
        while keys := list(map(text_of, items_of(connection.require("CLUSTER", "GETKEYSINSLOT", SLOTS[0], BATCH)))):
            connection.require("MIGRATE", "127.0.0.1", target.port, "", 0, 10_000, "KEYS", *keys)
    for server in target, source:
        require(server, "CLUSTER", "SETSLOT", SLOTS[0], "NODE", node_id(target))


def reshard(move: Callable[[Server, Server], None], keys: int, contestant: Contestant, effort: Effort) -> Cell:
    with running_cluster(contestant, 2, 0, {}) as (source, target):
        source.fill(FILL, effort.scaled(keys))
        since = time.monotonic()
        move(source.server, target.server)
        await_write(target.server)
        return [duration(time.monotonic() - since)]


CLUSTER = [
    Job("failover-kill", f"From `kill -9` of a primary to the next write; 3 + 3 nodes, timeout {NODE_TIMEOUT_MS:,} ms",
        partial(failover, False)),
    Job("failover-freeze", "From `SIGSTOP` likewise", partial(failover, True)),
    Job("full-sync", f"A new replica gets {KEYS:,} strings", full_sync),
    Job("reshard-atomic", f"A slot with {KEYS:,} strings moves atomically", partial(reshard, move_atomically, KEYS)),
    Job("reshard-migrate", f"A slot with {KEYS // 3:,} strings moves by `MIGRATE`, {BATCH} at a time",
        partial(reshard, move_key_by_key, KEYS // 3)),
]
