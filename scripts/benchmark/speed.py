"""The loop that measures every workload: the servers take turns, round after round, and the figures are medians."""
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from statistics import median
from zlib import crc32

from benchmark.contestant import Contestant, Run, Subject, Unsupported
from benchmark.notation import Command, Operation, with_dumps
from benchmark.stage import staged
from benchmark.table import Cell, Effort, duration, rate
from benchmark.workload import Dataset, Way, Workload
from harness.cluster import ask, require
from harness.resp import is_error, items_of, text_of

FORWARDER = "return redis.call(unpack(ARGV))"


def speed_cell(runs: Sequence[Run]) -> Cell:
    return [duration(median(run.cpu_ns for run in runs) / 1e9), rate(median(run.per_second for run in runs))]


def latency_cell(runs: Sequence[Run]) -> Cell:
    return [duration(median(run.p50_us for run in runs) / 1e6), duration(median(run.p99_us for run in runs) / 1e6)]


def adapter(subject: Subject, way: Way) -> Callable[[Operation], Operation]:
    """Returns what turns an operation into the commands for this server."""
    @cache
    def dump(key: str) -> bytes:
        payload = require(subject.server, "DUMP", key)
        assert isinstance(payload, bytes)
        return payload

    def scripted(command: Command) -> Command:
        found = ask(subject.server, "COMMAND", "GETKEYS", *command)
        keys = [] if is_error(found) else list(map(text_of, items_of(found)))
        sha = text_of(require(subject.server, "SCRIPT", "LOAD", FORWARDER))
        return ["EVALSHA", sha, str(len(keys)), *keys, *command]

    def adapt(operation: Operation) -> Operation:
        operation = with_dumps(operation, dump)
        if subject.contestant.is_peer:  # They have no rollback, so they run the plain transaction.
            operation = [["MULTI"] if command == ["MULTI", "ATOMIC"] else command for command in operation]
        if way.wrapper == "multi":
            return [["MULTI"], *operation, ["EXEC"]]
        return list(map(scripted, operation)) if way.wrapper == "script" else operation

    return adapt


class Arena:
    """Keeps its servers and their data for as long as the workloads can share them."""

    def __init__(self, contestants: Sequence[Contestant], effort: Effort) -> None:
        self.contestants, self.effort = contestants, effort
        self.cleanup = ExitStack()
        self.pairs: list[tuple[Subject, Subject]] = []
        self.setup: Way | None = None
        self.dataset: Dataset | None = None

    def close(self) -> None:
        self.setup = self.dataset = None
        self.cleanup.close()

    def arrange(self, workload: Workload) -> None:
        setup = replace(workload.way, description="", wrapper="", meters_replica=False, turn=1)
        if setup != self.setup:
            self.close()
            self.pairs, self.setup = self.cleanup.enter_context(staged(self.contestants, setup)), setup
        if workload.dataset != self.dataset:
            for subject, _ in self.pairs:
                require(subject.server, "FLUSHALL", "SYNC")
                with suppress(Unsupported):
                    subject.populate(workload.dataset, self.effort.scaled(workload.dataset.size))
            self.dataset = workload.dataset

    def measure(self, workload: Workload) -> list[list[Run]]:
        """The runs of each contestant. One that lacks a command has none."""
        self.arrange(workload)
        way, keys = workload.way, self.effort.scaled(workload.dataset.size)
        subjects = [replace(each, metered=replica.server) if way.meters_replica else each
                    for each, replica in self.pairs]
        loads = [subject.prepare(workload.traffic, keys, adapter(subject, way)) for subject in subjects]
        runs: list[list[Run]] = [[] for _ in loads]
        for number in range(self.effort.rounds):
            seed = crc32(f"{workload.name} {number}".encode())  # Or a row would repeat the writes of the one before it.
            for load, results in zip(loads, runs):
                with suppress(Unsupported):
                    results.append(load(self.effort.seconds * way.turn, seed))
        return runs
