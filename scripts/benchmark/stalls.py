"""Big jobs that must not keep other clients waiting."""
import time
from binascii import crc_hqx
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, cycle
from select import select
from threading import Event

from benchmark.contestant import Contestant, Subject
from benchmark.table import Cell, Effort, Figure, Job, duration
from harness.resp import is_error
from harness.server import wait_until

PROBE_INTERVAL_SECONDS = 0.0005
POLL_INTERVAL_SECONDS = 0.05
SPIN_SECONDS = 1
SPIN = "local stop = os.clock() + ARGV[1] while os.clock() < stop do for _ = 1, 1e5 do end end"


@dataclass
class Stall:
    worst_probe_ms: float = 0  # Includes any time that the probe or the server waited for a core.
    longest_hold_ms: float | None = None  # As slotd's shards report it.

    def cell(self) -> Cell:
        hold = [] if self.longest_hold_ms is None else [Figure(f"hold {duration(self.longest_hold_ms / 1000).text}")]
        return [duration(self.worst_probe_ms / 1000), *hold]


def probe(subject: Subject, done: Event) -> float:
    """The worst round trip of a client that asks about keys in every shard, in seconds."""
    worst = 0.0
    with subject.server.connect() as connection:
        for number in count():
            start = time.perf_counter()
            connection.require("EXISTS", f"probe:{number}")
            worst = max(worst, time.perf_counter() - start)
            if done.wait(PROBE_INTERVAL_SECONDS):
                break
    return worst


@contextmanager
def watching(subject: Subject) -> Iterator[Stall]:
    stall, done = Stall(), Event()
    with subject.server.connect() as connection:
        connection.require("CONFIG", "RESETSTAT")
    with ThreadPoolExecutor(1) as pool:
        worst = pool.submit(probe, subject, done)
        try:
            yield stall
        finally:
            done.set()
    stall.worst_probe_ms = worst.result() * 1000
    if not subject.contestant.is_peer:
        shards = [dict(pair.split("=") for pair in figures.split(","))
                  for name, figures in subject.server.info("shards").items() if name.removeprefix("shard").isdigit()]
        stall.longest_hold_ms = max(int(shard["longest_hold_us"]) for shard in shards) / 1000


def grow(prefix: str, subject: Subject, keys: int) -> Stall:
    with watching(subject) as stall:
        subject.fill(f"SET {prefix}:@ value", keys)
    return stall


def expire(subject: Subject, keys: int) -> Stall:
    """All the deadlines fall in one second, which starts when there has been time to set them."""
    fill = subject.fill("SET key:@ value", keys)
    second = int(time.time() + 2 * fill.seconds) + 2
    subject.fill(f"PEXPIREAT key:@ {second}###", keys)
    if time.time() >= second:
        raise RuntimeError("keys began to expire before all had their deadline")
    with watching(subject) as stall:
        wait_until(lambda: subject.figure("stats", "expired_keys") >= keys, "the keys to expire", POLL_INTERVAL_SECONDS)
    return stall


def delete(add_element: str, subject: Subject, elements: int) -> Stall:
    """Watches until the memory is back, since a server may free it later and in slices."""
    used = partial(subject.figure, "memory", "used_memory")
    empty = used()
    subject.fill(add_element, elements)
    nearly_empty = empty + max((used() - empty) // 20, 2**21)
    with subject.server.connect() as connection, watching(subject) as stall:
        connection.require("DEL", "big")
        wait_until(lambda: used() <= nearly_empty, "the value to be freed", POLL_INTERVAL_SECONDS)
    return stall


def round_trips_beside_script(subject: Subject, seconds: float) -> list[list[float]]:
    """Times GET on the other shards, from the moment that a script starts to spin on one until it ends.

    The result has the seconds of each round trip, in one list for each thread: slotd deals connections out in turn.
    """
    threads = subject.contestant.threads

    def shard_of(key: str) -> int:
        return crc_hqx(key.encode(), 0) % 16384 % threads

    keys = cycle(key for key in map(str, range(1000)) if shard_of(key) != shard_of("spin"))
    round_trips: list[list[float]] = [[] for _ in range(threads)]
    with ExitStack() as cleanup:
        spinner, *readers = (cleanup.enter_context(subject.server.connect()) for _ in range(1 + threads))
        for reader in readers:
            reader.require("PING")
        spinner.send([("EVAL", SPIN, 1, "spin", seconds)])
        for reader, times in cycle(zip(readers, round_trips)):
            start = time.perf_counter()
            reader.ask("GET", next(keys))  # A peer may answer BUSY.
            times.append(time.perf_counter() - start)
            if select([spinner.socket], [], [], PROBE_INTERVAL_SECONDS)[0]:
                break
        if is_error(reply := spinner.receive()):
            raise RuntimeError(f"the script failed: {reply!r}")
    return [times for times in round_trips if times]


def beside_script(contestant: Contestant, _: Effort) -> Cell:
    """On the thread that fares worst."""
    with replace(contestant, threads=max(contestant.threads, 2)).start({}) as subject:
        by_thread = round_trips_beside_script(subject, SPIN_SECONDS)
    return [duration(max(sorted(times)[len(times) * 99 // 100] for times in by_thread))]


def stalling(name: str, work: str, size: int, job: Callable[[Subject, int], Stall]) -> Job:
    def measure(contestant: Contestant, effort: Effort) -> Cell:
        with contestant.start({}) as subject:
            return job(subject, effort.scaled(size)).cell()

    return Job(name, work.format(f"{size:,}"), measure)


ELEMENTS = {
    "list": "RPUSH big element:@",
    "set": "SADD big member:@",
    "hash": "HSET big field:@ value",
    "zset": "ZADD big @ member:@",
    "stream": "XADD big * event @",
}
STALLS = [
    stalling("grow-spread", "Growing to {} keys", 2_000_000, partial(grow, "key")),
    stalling("grow-one-tag", "Growing to {} keys under one hash tag", 2_000_000, partial(grow, "{tag}")),
    stalling("expire-at-once", "{} keys expiring in one second", 500_000, expire),
    *(stalling(f"delete-{kind}", f"`DEL` of a {kind} of {{}} elements", 1_000_000, partial(delete, add))
      for kind, add in ELEMENTS.items()),
    Job("spinning-script", f"p99 of `GET` on another shard while a script spins for {SPIN_SECONDS} s, two threads",
        beside_script),
]
