"""Runs of memtier_benchmark, a load generator that this project did not write. Every server has its log on."""
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmark.contestant import Contestant, Subject
from benchmark.stage import running_cluster
from benchmark.table import Cell, Effort, Job, duration, rate
from harness.server import Settings

KEYS = 100_000
SECONDS = 2
PRIMARIES = 3
COMMON = "--threads=1 --data-size-range=16-256 --distinct-client-seed --hide-histogram"
FILL = "--ratio=1:0 --key-pattern=P:P --requests=allkeys --clients=1 --pipeline=64"
DURABLE: Settings = {"appendonly": "yes"}  # And so `appendfsync everysec`, with automatic rewrites.


@contextmanager
def first_node(contestant: Contestant, is_cluster: bool) -> Iterator[Subject]:
    if is_cluster:
        with running_cluster(contestant, PRIMARIES, 0, DURABLE) as subjects:
            yield subjects[0]
    else:
        with contestant.start(DURABLE) as subject:
            yield subject


def measure(options: str, contestant: Contestant, effort: Effort) -> Cell:
    is_cluster = "--cluster-mode" in options
    with first_node(contestant, is_cluster) as subject:
        report = subject.server.directory / "memtier.json"
        command = [*contestant.on_core(1), "memtier_benchmark", "--host=127.0.0.1", f"--port={subject.address}",
                   f"--key-maximum={effort.scaled(KEYS) + 1}", f"--json-out-file={report}", *COMMON.split()]
        for words in FILL + " --cluster-mode" * is_cluster, f"{options} --test-time={SECONDS}":
            subprocess.run([*command, *words.split()], check=True, capture_output=True, timeout=60)
        totals = json.loads(report.read_text())["ALL STATS"]["Totals"]
    return [rate(totals["Ops/sec"]), duration(totals["Percentile Latencies"]["p99.00"] / 1000)]


MEMTIER = [Job(f"memtier-{name}", f"`{options}`", partial(measure, options)) for name, options in {
    "p1": "--ratio=1:10",
    "p16": "--ratio=1:10 --pipeline=16",
    "writes": "--ratio=1:1 --pipeline=16",
    "cluster": "--ratio=1:1 --pipeline=16 --cluster-mode --clients=16",
}.items()]
