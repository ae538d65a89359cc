"""Measures slotd beside any peers, such as redis-server or valkey-server, and prints Markdown tables.

Every server runs as a one-node cluster on loopback, without snapshots. For speed they take turns, round after round,
and the figures are medians. With --threads 1 the server has one core and the load another. "Ratio" is the best
peer's cost over slotd's, so above 1 slotd is better.
"""
import argparse
import resource
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from shutil import which
from statistics import median

from benchmark import cluster, contention, durability
from benchmark.contestant import Contestant, Run, Subject
from benchmark.stalls import STALLS, Stall, round_trips_beside_script
from benchmark.workloads import FOOTPRINTS, WORKLOADS, Dataset
from harness.server import Settings, slotd_binary

CONNECTIONS = 50
IDLE_CONNECTIONS = 10_000
IDLE_SECONDS = 3
SPIN_SECONDS = 3

GROUPS = {
    **{group: [each.name for each in workloads] for group, workloads in groupby(WORKLOADS, lambda each: each.group)},
    "contention": list(contention.BANKS),
    "memory": list(FOOTPRINTS),
    "stalls": [*STALLS, "spinning-script"],
    "durability": ["restart-snapshot", "restart-log", "snapshot"],
    "cluster": ["failover-kill", "failover-freeze", "replicated-set"],
    "idle": ["idle"],
}

# A cost, of which less is better, and the words that show it.
Cell = tuple[float, str]


def speed_cell(runs: Sequence[Run]) -> Cell:
    cpu_ns, per_second = median(run.cpu_ns for run in runs), median(run.per_second for run in runs)
    return cpu_ns, f"{cpu_ns:.0f} ns, {per_second / 1000:.0f}k/s, p99 {median(run.p99_us for run in runs):.0f} us"


def trade_cell(trades: Sequence[contention.Trade]) -> Cell:
    per_second = median(trade.per_second for trade in trades)
    return 1 / per_second, f"{per_second:.0f}/s, {median(trade.retries_each for trade in trades):.3f} retries"


def stall_cell(stall: Stall) -> Cell:
    hold = "" if stall.longest_hold_ms is None else f" (hold {stall.longest_hold_ms:.2f} ms)"
    return stall.worst_probe_ms, f"{stall.worst_probe_ms:.1f} ms{hold}"


@dataclass
class Benchmark:
    contestants: list[Contestant]
    chosen: set[str]
    rounds: int
    seconds: float
    scale: float
    heading: str = ""

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def report(self, heading: str, name: str, cells: Sequence[Cell]) -> None:
        def print_row(first: str, middle: Iterable[str], last: str) -> None:
            print(f"| {first:18} |", *(f"{text:32} |" for text in middle), *[f"{last:6} |"] * bool(peers), flush=True)

        ours, *peers = (cost for cost, _ in cells)
        if heading != self.heading:
            self.heading = heading
            print(f"\n{heading}\n")
            print_row("", (contestant.binary.name for contestant in self.contestants), "Ratio")
            print_row("-" * 18, ["-" * 32] * len(cells), "-" * 6)
        print_row(name, (text for _, text in cells), f"{min(peers) / ours:.2f}" if peers and ours > 0 else "")

    def fill(self, subject: Subject, dataset: Dataset) -> None:
        with subject.server.connect() as connection:
            for command in dataset.setup:
                connection.require(*command)
        subject.fill(dataset.fill, self.scaled(dataset.size))

    def measure_speed(self) -> None:
        heading = f"Server CPU per operation, throughput, and round trip of a pipeline ({CONNECTIONS} connections)"
        for dataset, workloads in groupby((each for each in WORKLOADS if each.name in self.chosen),
                                          lambda workload: workload.dataset):
            with ExitStack() as cleanup:
                subjects = [cleanup.enter_context(each.start(dataset.settings)) for each in self.contestants]
                for subject in subjects:
                    self.fill(subject, dataset)
                for workload in workloads:
                    work = self.scaled(dataset.size), CONNECTIONS, workload.pipeline, self.seconds
                    rounds = [[subject.load(workload.operation_for(subject is not subjects[0]), *work)
                               for subject in subjects] for _ in range(self.rounds)]
                    self.report(heading, workload.name, [speed_cell(runs) for runs in zip(*rounds)])

    def measure_contention(self, name: str) -> None:
        heading = f"Transfers with WATCH ({contention.TELLERS} redis-py threads), and retries for each"

        def trade(contestant: Contestant, settings: Settings) -> contention.Trade:
            with contestant.start(settings) as subject:
                return contention.trade(subject, contention.BANKS[name], self.seconds)

        rounds = [[trade(self.contestants[0], {"watch-pacing": "no"}), *(trade(each, {}) for each in self.contestants)]
                  for _ in range(self.rounds)]
        unpaced, paced, *peers = map(trade_cell, zip(*rounds))
        self.report(heading, name, [paced, *peers])
        self.report(heading, "  without pacing", [unpaced, *peers])

    def footprint(self, contestant: Contestant, dataset: Dataset) -> Cell:
        with contestant.start(dataset.settings) as subject:
            before = subject.resident_bytes()
            self.fill(subject, dataset)
            size = (subject.resident_bytes() - before) / self.scaled(dataset.size) / len(dataset.fill.split(";"))
        return size, f"{size:.1f} B"

    def stall(self, contestant: Contestant, name: str) -> Cell:
        job, size = STALLS[name]
        with contestant.start({}) as subject:
            return stall_cell(job(subject, self.scaled(size)))

    def beside_script(self, contestant: Contestant) -> Cell:
        with contestant.start({}) as subject:
            by_thread = [sorted(times) for times in round_trips_beside_script(subject, SPIN_SECONDS)]
        p99s_ms = sorted(times[len(times) * 99 // 100] * 1000 for times in by_thread)
        worst_ms = max(times[-1] for times in by_thread) * 1000
        return p99s_ms[-1], f"{p99s_ms[0]:.2f} to {p99s_ms[-1]:.2f} ms, worst {worst_ms:.1f}"

    def measure_stalls(self) -> None:
        for name in filter(self.chosen.__contains__, STALLS):
            self.report("Worst round trip of another client, and the longest that one job held a shard", name,
                        [self.stall(each, name) for each in self.contestants])
        if "spinning-script" not in self.chosen:
            return
        if self.contestants[0].threads == 1:
            print("\nspinning-script needs another shard, so --threads 2 or more")
        else:
            self.report(f"p99 of GET on other shards, by the connection's thread, during a script of {SPIN_SECONDS} s",
                        "spinning-script", [self.beside_script(each) for each in self.contestants])

    def measure_cluster(self) -> None:
        for name in filter(self.chosen.__contains__, ["failover-kill", "failover-freeze"]):
            times = [sorted(cluster.outage_seconds(each, name == "failover-freeze") for _ in range(self.rounds))
                     for each in self.contestants]
            self.report(f"From a primary's failure to a write (3 + 3 nodes, timeout {cluster.NODE_TIMEOUT_MS} ms)",
                        name, [(median(each), f"{median(each):.2f} s, worst {each[-1]:.2f} s") for each in times])
        if "replicated-set" in self.chosen:
            with ExitStack() as cleanup:
                primaries = [cleanup.enter_context(cluster.running_cluster(each, 1))[0] for each in self.contestants]
                rounds = [[primary.load(cluster.WRITE, self.scaled(cluster.KEYS), CONNECTIONS, cluster.PIPELINE,
                                        self.seconds) for primary in primaries] for _ in range(self.rounds)]
            self.report("A primary with one replica, which only slotd waits for", "replicated-set",
                        [speed_cell(runs) for runs in zip(*rounds)])

    def measure_durability(self) -> None:
        keys = self.scaled(durability.KEYS)
        for name in filter(self.chosen.__contains__, ["restart-snapshot", "restart-log"]):
            times = [durability.restart_seconds(each, keys, name == "restart-log") for each in self.contestants]
            self.report(f"With {keys} keys", name, [(seconds, f"{seconds:.2f} s") for seconds in times])
        if "snapshot" in self.chosen:
            costs = [durability.snapshot_cost(each, keys) for each in self.contestants]
            self.report(f"With {keys} keys", "snapshot-memory", [(share, f"{share:+.1%}") for share, _ in costs])
            self.report(f"With {keys} keys", "snapshot-stall", [stall_cell(stall) for _, stall in costs])

    def idle_costs(self, contestant: Contestant) -> tuple[Cell, Cell]:
        count = self.scaled(IDLE_CONNECTIONS)
        with contestant.start({"maxclients": count + 100}) as subject, ExitStack() as connections:
            before = subject.resident_bytes()
            for number in range(count):
                connections.enter_context(subject.server.connect()).require("GET", f"key:{number}")
            time.sleep(IDLE_SECONDS)  # Servers trim an idle client's buffers after a while.
            cpu_before = subject.cpu_ns()
            time.sleep(IDLE_SECONDS)
            share = (subject.cpu_ns() - cpu_before) / IDLE_SECONDS / 1e9
            size = (subject.resident_bytes() - before) / count
        return (size, f"{size:.0f} B"), (share, f"{share:.3%} of a core")

    def run(self) -> None:
        self.measure_speed()
        for name in filter(self.chosen.__contains__, contention.BANKS):
            self.measure_contention(name)
        for name in filter(self.chosen.__contains__, FOOTPRINTS):
            self.report("Resident memory per key, or per member of the ranking", name,
                        [self.footprint(each, FOOTPRINTS[name]) for each in self.contestants])
        self.measure_stalls()
        self.measure_durability()
        self.measure_cluster()
        if "idle" in self.chosen:
            for name, cells in zip(["per connection", "CPU"], zip(*map(self.idle_costs, self.contestants))):
                self.report(f"With {self.scaled(IDLE_CONNECTIONS)} idle connections", name, cells)


def program(name: str) -> Path:
    if not (found := which(name)):
        raise argparse.ArgumentTypeError(f"no program {name}")
    return Path(found).absolute()


def main() -> None:
    listing = "\n".join(f"  {group:14}{' '.join(names)}" for group, names in GROUPS.items())
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__, epilog=f"groups and names:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(GROUPS), help="what to measure; by default all")
    parser.add_argument("--peer", type=program, action="append", default=[], help="a server to compare; may repeat")
    parser.add_argument("--threads", type=int, default=1, help="slotd's threads (default 1)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each server (default 5)")
    parser.add_argument("--seconds", type=float, default=1, help="length of a turn (default 1)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of keys and idle connections")
    options = parser.parse_args()

    chosen = {name for wanted in options.names for name in GROUPS.get(wanted, [wanted])}
    if unknown := chosen.difference(*GROUPS.values()):
        parser.error(f"no group or measurement is called {', '.join(sorted(unknown))}")
    if min(options.threads, options.rounds, options.scale) <= 0 or options.seconds < 0.001:
        parser.error("--threads, --rounds, --seconds and --scale must be positive")

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    contestants = [Contestant(slotd_binary(), options.threads, is_peer=False),
                   *(Contestant(peer, options.threads, is_peer=True) for peer in options.peer)]
    Benchmark(contestants, chosen, options.rounds, options.seconds, options.scale).run()


if __name__ == "__main__":
    main()
