"""Measures slotd beside any peers, such as redis-server or valkey-server, and prints Markdown tables.

docs/performance.md explains the figures. A ratio is the best peer's cost over slotd's, so above 1 slotd is better.
"""
import argparse
import resource
import sys
import textwrap
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which

from benchmark import page, table
from benchmark.cluster import CLUSTER
from benchmark.contention import CONTENTION
from benchmark.contestant import Contestant, Run
from benchmark.durability import DURABILITY
from benchmark.families import FAMILIES
from benchmark.memory import MEMORY
from benchmark.memtier import MEMTIER
from benchmark.scans import SCANS
from benchmark.scenarios import LATENCIES, SCENARIOS, WAYS
from benchmark.speed import Arena, latency_cell, speed_cell
from benchmark.stalls import STALLS
from benchmark.table import Cell, Effort, Job
from benchmark.workload import Workload
from harness.server import slotd_binary


@dataclass(frozen=True)
class Group:
    figures: str
    rows: Sequence[Workload | Job]
    cell: Callable[[Sequence[Run]], Cell] = speed_cell


GROUPS = {
    **{name: Group("Server CPU per operation, and operations a second", rows)
       for name, rows in (SCENARIOS | FAMILIES).items()},
    "latency": Group("The median round trip, and the 99th percentile", LATENCIES, latency_cell),
    "scans": Group("Server CPU for the whole walk", SCANS),
    "memtier": Group("Server CPU per operation, operations a second, and the 99th percentile",
                     MEMTIER if which("memtier_benchmark") else []),
    "contention": Group("Transfers a second, and retries for each", CONTENTION),
    "memory": Group("Resident bytes for each", MEMORY),
    "stalls": Group("The worst round trip of another client", STALLS),
    "durability": Group("One run each", DURABILITY),
    "cluster": Group("One run each", CLUSTER),
}


def cells_of(row: Workload | Job, group: Group, arena: Arena) -> list[Cell]:
    if isinstance(row, Workload):
        return [group.cell(runs) if runs else [] for runs in arena.measure(row)]
    arena.close()
    return [row.measure(contestant, arena.effort) for contestant in arena.contestants]


def measure(group: Group, arena: Arena, failed: list[str]) -> str:
    """Prints the table as it grows, and returns it. A row that fails costs only itself."""
    lines = [table.heading(arena.contestants)]
    print(lines[0])
    for row in group.rows:
        try:
            lines.append(table.row(row.name, row.work, cells_of(row, group, arena)))
        except Exception as error:
            print(f"{row.name} failed: {error!r}", file=sys.stderr)
            failed.append(row.name)
            lines.append(table.line([row.name, row.work, *["failed"] * len(arena.contestants), "-"]))
            with suppress(Exception):
                arena.close()
        print(lines[-1], flush=True)
    return "\n".join(lines)


def program(name: str) -> Path:
    if not (found := which(name)):
        raise argparse.ArgumentTypeError(f"no program {name}")
    return Path(found).absolute()


def parse_options() -> argparse.Namespace:
    listing = "\n".join(textwrap.fill(" ".join(row.name for row in group.rows), 118, initial_indent=f"  {name:14}",
                                      subsequent_indent=" " * 16, break_on_hyphens=False)
                        for name, group in GROUPS.items())
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__, epilog=f"groups and rows:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(GROUPS), help="groups or rows to measure; by default all")
    parser.add_argument("--peer", type=program, action="append", default=[], help="a server to compare; may repeat")
    parser.add_argument("--write", action="store_true", help="put the groups' tables into docs/performance.md")
    parser.add_argument("--through", choices=WAYS, help="run the workloads this way, and not their own")
    parser.add_argument("--threads", type=int, default=1, help="slotd's threads (default 1)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each server (default 3)")
    parser.add_argument("--seconds", type=float, default=0.05, help="length of a turn (default 0.05)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of keys and idle connections")
    options = parser.parse_args()

    if unknown := set(options.names).difference(GROUPS, (row.name for group in GROUPS.values() for row in group.rows)):
        parser.error(f"no group or row is called {', '.join(sorted(unknown))}")
    if min(options.threads, options.rounds, options.scale) <= 0 or options.seconds < 0.001:
        parser.error("--threads, --rounds, --seconds and --scale must be positive")
    if options.write and (options.through or not GROUPS.keys() >= set(options.names)):
        parser.error("--write takes whole groups, without --through")
    options.unusual = "".join(f" --{name} {value:g}" for name in ("threads", "rounds", "seconds", "scale")
                              if (value := getattr(options, name)) != parser.get_default(name))
    return options


def main() -> None:
    options = parse_options()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    contestants = [Contestant(slotd_binary(), options.threads, is_peer=False),
                   *(Contestant(peer, options.threads, is_peer=True) for peer in options.peer)]
    failed: list[str] = []

    with closing(Arena(contestants, Effort(options.rounds, options.seconds, options.scale))) as arena:
        for name, group in GROUPS.items():
            rows = [replace(row, way=WAYS[options.through]) if options.through and isinstance(row, Workload) else row
                    for row in group.rows if name in options.names or row.name in options.names]
            if not rows:
                if name in options.names:
                    print(f"\n{name} is skipped: the program that it runs is not on PATH", file=sys.stderr)
                continue
            print(f"\n{group.figures} ({name}):\n")
            started = time.monotonic()
            markdown = measure(replace(group, rows=rows), arena, failed)
            print(f"\nThat took {time.monotonic() - started:.0f} s.")
            if options.write:
                page.update(name, f"{group.figures}, from `scripts/bench {name}{options.unusual}`:\n\n{markdown}")
    if failed:
        sys.exit(f"These rows failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
