"""What keeping data costs: the time to restart, and the memory that a snapshot takes."""
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark.contestant import Contestant, Subject
from benchmark.families import SET
from benchmark.scenarios import LOGGED
from benchmark.stalls import watching
from benchmark.table import Cell, Effort, Figure, Job, duration
from benchmark.workload import Traffic
from harness.server import Settings

KEYS = 1_000_000
SAMPLE_INTERVAL_SECONDS = 0.05


def restart(from_log: bool, contestant: Contestant, effort: Effort) -> Cell:
    """From the start of the process to its first answer."""
    keys = effort.scaled(KEYS)
    with TemporaryDirectory(prefix="slotd-bench-") as directory:
        settings: Settings = {"dir": directory, **(LOGGED if from_log else {})}
        with contestant.start(settings) as subject, subject.server.connect() as connection:
            subject.fill(SET, keys)
            connection.require("PING" if from_log else "SAVE")
        started = time.perf_counter()
        with contestant.start(settings) as subject, subject.server.connect() as connection:
            seconds = time.perf_counter() - started
            if connection.require("DBSIZE") != keys:
                raise RuntimeError(f"{contestant.binary} lost keys")
    return [duration(seconds)]


def proportional_bytes(pid: int) -> int:
    """Of a process and its children, with the pages that they share counted once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        return own + sum(map(proportional_bytes, map(int,
                                                     Path(f"/proc/{pid}/task/{pid}/children").read_text().split())))
    return 0


def overwrite_while_saving(subject: Subject, keys: int) -> None:
    overwrite, seeds = subject.prepare(Traffic(SET), keys), count()
    while subject.figure("persistence", "rdb_bgsave_in_progress"):
        overwrite(0.25, next(seeds))


def snapshot_cost(contestant: Contestant, effort: Effort) -> Cell:
    """The most memory that a snapshot adds under full overwrite load, as a share of what there was."""
    keys = effort.scaled(KEYS)
    with contestant.start({}) as subject, subject.server.connect() as connection, ThreadPoolExecutor(1) as pool:
        subject.fill(SET, keys)
        before = peak = proportional_bytes(subject.server.process.pid)
        with watching(subject) as stall:
            connection.require("BGSAVE")
            load = pool.submit(overwrite_while_saving, subject, keys)
            while not load.done():
                peak = max(peak, proportional_bytes(subject.server.process.pid))
                time.sleep(SAMPLE_INTERVAL_SECONDS)
            load.result()
    return [*stall.cell(), Figure(f"{peak / before - 1:+.1%}")]


DURABILITY = [
    Job("restart-snapshot", f"From the start to the first answer, with a snapshot of {KEYS:,} strings",
        partial(restart, False)),
    Job("restart-log", "The same with a log", partial(restart, True)),
    Job("snapshot", "`BGSAVE` while they are overwritten: the worst round trip, and the memory that it adds",
        snapshot_cost),
]
