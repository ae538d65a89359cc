"""A server under measurement: how it is started, loaded and metered."""
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.resp import encode
from harness.server import ROOT, Server, Settings, running, running_peer

LOAD_GENERATOR = ROOT / "build/bench-load"


@dataclass(frozen=True)
class Run:
    seconds: float
    per_second: float
    cpu_ns: float  # The server's, for each operation.
    p99_us: float  # Of a whole pipeline's round trip.


@dataclass(frozen=True)
class Contestant:
    binary: Path
    threads: int
    is_peer: bool

    def on_core(self, index: int) -> list[str]:
        """A single-threaded server gets one core and the load another. With more threads, all share all."""
        cores = sorted(os.sched_getaffinity(0))
        return ["taskset", "-c", str(cores[index])] if self.threads == 1 and len(cores) > 1 else []

    @contextmanager
    def start(self, settings: Settings) -> Iterator["Subject"]:
        launch = running_peer if self.is_peer else running
        threads: Settings = {} if self.is_peer else {"threads": self.threads}
        with launch([*self.on_core(0), self.binary], {"appendonly": "no", "save": "", **threads, **settings}) as server:
            yield Subject(self, server)


@dataclass(frozen=True)
class Subject:
    contestant: Contestant
    server: Server

    def cpu_ns(self) -> int:
        threads = Path(f"/proc/{self.server.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.server.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def figure(self, section: str, field: str) -> int:
        return int(self.server.info(section)[field])

    def load(self, operation: str, keys: int, connections: int, pipeline: int, seconds: float) -> Run:
        """`operation` is commands with semicolons between them, and blanks as load.c describes."""
        commands = [command.split() for command in operation.split(";")]
        numbers = self.server.port, connections, pipeline, keys, round(seconds * 1000), len(commands)
        cpu_before = self.cpu_ns()
        result = json.loads(subprocess.check_output([*self.contestant.on_core(1), LOAD_GENERATOR, *map(str, numbers)],
                                                    input=b"".join(map(encode, commands))))
        operations = result["operations"]
        return Run(result["seconds"], operations / result["seconds"], (self.cpu_ns() - cpu_before) / operations,
                   result["p99_us"])

    def fill(self, operation: str, keys: int) -> Run:
        """Runs the operation once for each key number."""
        return self.load(operation, keys, connections=4, pipeline=32, seconds=0)
