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
def running_nodes(contestant: Contestant, is_cluster: bool) -> Iterator[list[Subject]]:
    if is_cluster:
        with running_cluster(contestant, PRIMARIES, 0, DURABLE) as subjects:
            yield subjects
    else:
        with contestant.start(DURABLE) as subject:
            yield [subject]


def measure(options: str, contestant: Contestant, effort: Effort) -> Cell:
    is_cluster = "--cluster-mode" in options
    with running_nodes(contestant, is_cluster) as nodes:
        report = nodes[0].server.directory / "memtier.json"
        command = [*contestant.on_core(1), "memtier_benchmark", "--host=127.0.0.1", f"--port={nodes[0].address}",
                   f"--key-maximum={effort.scaled(KEYS) + 1}", f"--json-out-file={report}", *COMMON.split()]

        def run(words: str) -> int:
            """Returns the nodes' CPU time so far."""
            subprocess.run([*command, *words.split()], check=True, capture_output=True, timeout=60)
            return sum(node.cpu_ns() for node in nodes)

        before_ns = run(FILL + " --cluster-mode" * is_cluster)
        cpu_ns = run(f"{options} --test-time={SECONDS}") - before_ns
        totals = json.loads(report.read_text())["ALL STATS"]["Totals"]
    # In cluster mode, its own "Ops/sec" can be far from its count over the length of the run.
    return [duration(cpu_ns / totals["Count"] / 1e9), rate(totals["Count"] / SECONDS),
            duration(totals["Percentile Latencies"]["p99.00"] / 1000)]


MEMTIER = [Job(f"memtier-{name}", f"`{options}`", partial(measure, options)) for name, options in {
    "p1": "--ratio=1:10",
    "p16": "--ratio=1:10 --pipeline=16",
    "writes": "--ratio=1:1 --pipeline=16",
    "cluster": "--ratio=1:1 --pipeline=16 --cluster-mode --clients=16",
}.items()]
