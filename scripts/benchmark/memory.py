"""What data and idle connections take."""
import time
from contextlib import ExitStack
from functools import partial

from benchmark.contestant import Contestant
from benchmark.families import RANK
from benchmark.table import Cell, Effort, Figure, Job, rounded

IDLE_CONNECTIONS = 10_000
TRIM_SECONDS = 3  # Peers trim the buffers of a client that has been idle for two.
IDLE_SECONDS = 1


def size(count: float) -> Figure:
    return Figure(f"{rounded(count)} B", count)


def footprint(fill: str, full_count: int, contestant: Contestant, effort: Effort) -> Cell:
    count = effort.scaled(full_count)
    with contestant.start({}) as subject:
        before = subject.resident_bytes()
        subject.fill(fill, count)
        return [size((subject.resident_bytes() - before) / count)]


def idle_connections(contestant: Contestant, effort: Effort) -> Cell:
    count = effort.scaled(IDLE_CONNECTIONS)
    with contestant.start({"maxclients": count + 100}) as subject, ExitStack() as connections:
        before = subject.resident_bytes()
        for number in range(count):
            connections.enter_context(subject.server.connect()).require("GET", f"key:{number}")
        time.sleep(TRIM_SECONDS)
        cpu_before = subject.cpu_ns()
        time.sleep(IDLE_SECONDS)
        share = (subject.cpu_ns() - cpu_before) / IDLE_SECONDS / 1e9
        added = subject.resident_bytes() - before
    return [size(added / count), Figure(f"{share:.2%} of a core")]


# Values come in many lengths, so that no allocator's size classes are favoured.
MEMORY = [
    *(Job(f"{name}-bytes", f"{count:,} times `{fill}`", partial(footprint, fill, count)) for name, fill, count in [
        ("string", "SET user:@ <8-100>", 500_000),
        ("timed", "SET user:@ <8-100> EX 1#####", 300_000),
        ("page", "SET user:@ <500-20000>", 20_000),
        ("hash", "HSET hash:@ 10*(field% <4-30>)", 100_000),
        ("list", "RPUSH list:@ 20*(<4-30>)", 100_000),
        ("set", "SADD set:@ 20*(<4-30>)", 50_000),
        ("zset", "ZADD zset:@ 20*(1### <4-30>)", 50_000),
        ("ranking", RANK, 300_000),
        ("entry", "XADD stream:## * kind <4-12> body <10-100>", 300_000),
    ]),
    Job("idle", f"{IDLE_CONNECTIONS:,} idle connections, and the CPU that they take", idle_connections),
]
