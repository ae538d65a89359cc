"""Figures, the rows that they stand in, and their Markdown."""
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchmark.contestant import Contestant


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float  # Of a turn.
    scale: float

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))


class Figure(NamedTuple):
    text: str
    cost: float | None = None  # Less is better. Without one, the figure has no ratio.


Cell = list[Figure]  # One server's figures in a row. Empty if it lacks the commands.


class Job(NamedTuple):
    """A row that is no workload: it starts servers of its own, and runs once."""
    name: str
    work: str
    measure: Callable[[Contestant, Effort], Cell]


def rounded(number: float) -> str:
    """To three digits."""
    return f"{number:,.0f}" if number >= 99.95 else f"{number:.1f}" if number >= 9.995 else f"{number:.2f}"


def duration(seconds: float) -> Figure:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return Figure(f"{rounded(seconds / size)} {unit}", seconds)


def rate(per_second: float) -> Figure:
    prefix, size = next((pair for pair in (("M", 1e6), ("k", 1e3)) if per_second >= pair[1]), ("", 1))
    return Figure(f"{rounded(per_second / size)}{prefix}/s", 1 / per_second)


def ratios(cells: Sequence[Cell]) -> list[float]:
    """For each figure, the best peer's cost over slotd's."""
    ours, *peers = ([figure.cost for figure in cell if figure.cost is not None] for cell in cells)
    return [min(theirs) / cost for cost, theirs in zip(ours, zip(*filter(None, peers))) if cost > 0]


def line(columns: Sequence[str]) -> str:
    return f"| {' | '.join(columns)} |"


def heading(contestants: Sequence[Contestant]) -> str:
    columns = ["Row", "Work", *(contestant.title for contestant in contestants), "Ratio"]
    return f"{line(columns)}\n{'|---' * len(columns)}|"


def row(name: str, work: str, cells: Sequence[Cell]) -> str:
    return line([name, work, *(", ".join(figure.text for figure in cell) or "-" for cell in cells),
                 ", ".join(map(rounded, ratios(cells))) or "-"])
