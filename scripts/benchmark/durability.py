"""What keeping data costs: the time to restart, and the memory that a snapshot takes."""
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark.contestant import Contestant, Subject
from benchmark.stalls import Stall, watching
from benchmark.workloads import LOGGED, SET
from harness.server import Settings

KEYS = 5_000_000
SAMPLE_INTERVAL_SECONDS = 0.1


@contextmanager
def lasting(contestant: Contestant, settings: Settings) -> Iterator[Settings]:
    """Settings for one server after another. Peers are standalone, in which they load faster."""
    with TemporaryDirectory(prefix="slotd-bench-") as directory:
        yield {"dir": directory, **settings, **({"cluster-enabled": "no"} if contestant.is_peer else {})}


def restart_seconds(contestant: Contestant, keys: int, from_log: bool) -> float:
    """From the start of the process to its first answer."""
    with lasting(contestant, LOGGED if from_log else {}) as settings:
        with contestant.start(settings) as subject, subject.server.connect() as connection:
            subject.fill(SET, keys)
            connection.require("PING" if from_log else "SAVE")
        started = time.perf_counter()
        with contestant.start(settings) as subject, subject.server.connect() as connection:
            seconds = time.perf_counter() - started
            if connection.require("DBSIZE") != keys:
                raise RuntimeError(f"{contestant.binary} lost keys")
    return seconds


def proportional_bytes(pid: int) -> int:
    """Of a process and its children, with the pages that they share counted once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        return own + sum(map(proportional_bytes, map(int,
                                                     Path(f"/proc/{pid}/task/{pid}/children").read_text().split())))
    return 0


def overwrite_while_saving(subject: Subject, keys: int) -> None:
    while subject.figure("persistence", "rdb_bgsave_in_progress"):
        subject.load(SET, keys, connections=50, pipeline=16, seconds=0.5)


def snapshot_cost(contestant: Contestant, keys: int) -> tuple[float, Stall]:
    """The most memory that a snapshot adds under full overwrite load, as a share of what there was."""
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
    return peak / before - 1, stall
