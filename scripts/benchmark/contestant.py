"""A server under measurement: how it is started, loaded and metered."""
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmark.notation import Operation, parse, repertoire
from benchmark.workload import Dataset, Traffic
from harness.server import Server, Settings, running, slotd_binary

LOAD_GENERATOR = slotd_binary().with_name("bench-load")
PEER_SETTINGS: Settings = {"bind": "127.0.0.1", "repl-diskless-sync-delay": 0}


class Unsupported(Exception):
    """The server lacks a command."""


@dataclass(frozen=True)
class Run:
    seconds: float
    per_second: float
    cpu_ns: float  # The server's, for each operation.
    p50_us: float  # Of a whole pipeline's round trip.
    p99_us: float


@dataclass(frozen=True)
class Contestant:
    binary: Path
    threads: int
    is_peer: bool

    @cached_property
    def title(self) -> str:
        if not self.is_peer:
            return "slotd"
        banner = subprocess.check_output([self.binary, "--version"], text=True)
        found = re.match(r"(\w+) server v=(\d+\.\d+)", banner)
        return f"{found[1]} {found[2]}" if found else self.binary.name

    def on_core(self, index: int) -> list[str]:
        """A single-threaded server gets one core and the load another. With more threads, all share all."""
        cores = sorted(os.sched_getaffinity(0))
        return ["taskset", "-c", str(cores[index])] if self.threads == 1 and len(cores) > 1 else []

    @contextmanager
    def start(self, settings: Settings) -> Iterator["Subject"]:
        """Unless the settings say otherwise, a peer is standalone, in which it is smaller and faster."""
        own: Settings = PEER_SETTINGS if self.is_peer else {"threads": self.threads}
        with running([*self.on_core(0), self.binary], {"appendonly": "no", "save": "", **own, **settings}) as server:
            yield Subject(self, server, str(server.port), server)


@dataclass(frozen=True)
class Subject:
    contestant: Contestant
    server: Server
    address: str  # For the load.
    metered: Server
    uses_tls: bool = False

    def cpu_ns(self) -> int:
        threads = Path(f"/proc/{self.metered.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.server.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def figure(self, section: str, field: str) -> int:
        return int(self.server.info(section)[field])

    def prepare(self, traffic: Traffic, keys: int,
                adapt: Callable[[Operation], Operation] = list) -> Callable[[float, int], Run]:
        """Returns what runs the traffic for some seconds, with a seed."""
        repertoires = b"".join(map(repertoire, [
            parse(traffic.greeting or "PING"), list(map(adapt, parse(traffic.operation))),
            parse(traffic.listener_greeting), parse(traffic.listener_operation)]))
        plan = {name: value for name, value in vars(traffic).items() if isinstance(value, int)}
        plan |= {"keys": keys, "pid": self.metered.process.pid, "tls": self.uses_tls}

        def run(seconds: float, seed: int) -> Run:
            options = {**plan, "milliseconds": round(seconds * 1000), "seed": seed}
            done = subprocess.run([*self.contestant.on_core(1), LOAD_GENERATOR, self.address,
                                   *(f"{name}={value:d}" for name, value in options.items())],
                                  input=repertoires, capture_output=True)
            if done.returncode:
                complaint = f"{self.contestant.title}: {done.stderr.decode(errors='replace').strip()}"
                is_lacking = self.contestant.is_peer and "unknown command" in complaint
                raise Unsupported(complaint) if is_lacking else RuntimeError(complaint)
            result = json.loads(done.stdout)
            operations, elapsed = result["operations"], result["elapsed_ns"] / 1e9
            return Run(elapsed, operations / elapsed, result["cpu_ns"] / operations, result["p50_ns"] / 1000,
                       result["p99_ns"] / 1000)

        return run

    def fill(self, operation: str, keys: int) -> Run:
        """Runs the operation once for each key number."""
        return self.prepare(Traffic(operation, callers=4, pipeline=32), keys)(0, 0)

    def populate(self, dataset: Dataset, keys: int) -> None:
        with self.server.connect() as connection:
            for command in dataset.setup:
                connection.require(*command)
        if dataset.fill:
            self.fill(dataset.fill, keys)
