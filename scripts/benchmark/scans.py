"""Walks over all keys, or over all of a large value, by a client that follows the cursor."""
from functools import partial
from statistics import median

from benchmark.contestant import Contestant
from benchmark.table import Cell, Effort, Job, duration
from harness.resp import Connection, items_of, text_of

SIZE = 50_000
KEYS = "SET user:@ <8-100>"


def walk(connection: Connection, command: str) -> None:
    cursor = "0"
    while True:
        reply = connection.require(*command.replace("cursor", cursor).split())
        if "cursor" not in command or (cursor := text_of(items_of(reply)[0])) == "0":
            return


def measure(fill: str, command: str, contestant: Contestant, effort: Effort) -> Cell:
    costs_ns = []
    with contestant.start({}) as subject, subject.server.connect() as connection:
        subject.fill(fill, effort.scaled(SIZE))
        for _ in range(effort.rounds):
            before = subject.cpu_ns()
            walk(connection, command)
            costs_ns.append(subject.cpu_ns() - before)
    return [duration(median(costs_ns) / 1e9)]


SCANS = [Job(name, f"`{command}` over {SIZE:,}", partial(measure, fill, command)) for name, fill, command in [
    ("scan", KEYS, "SCAN cursor"),
    ("scan-match", KEYS, "SCAN cursor MATCH *77* COUNT 1000"),
    ("keys-match", KEYS, "KEYS user:*77"),
    ("hscan", "HSET big field:@ <4-30>", "HSCAN big cursor COUNT 100"),
    ("sscan", "SADD big member:@", "SSCAN big cursor COUNT 100"),
    ("zscan", "ZADD big 1####.## member:@", "ZSCAN big cursor COUNT 100"),
]]
