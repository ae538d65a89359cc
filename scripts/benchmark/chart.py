"""Draws every row's ratio as a dot, with one line for each group."""
from collections.abc import Iterator
from math import log
from statistics import median

Ratios = dict[str, dict[str, float]]  # By group, and then by row.

WIDTH, LEFT, RIGHT, TOP, STEP = 840, 110, 650, 84, 24
TICKS = 0.25, 0.5, 1, 2, 4, 8, 16
INK, FAINT, GRID, AHEAD, BEHIND = "#1f2328", "#59636e", "#d1d9e0", "#0969da", "#d1530a"


def x_of(ratio: float) -> float:
    """The scale is logarithmic, and what lies beyond it is drawn at its end."""
    shown = min(max(ratio, TICKS[0]), TICKS[-1])
    return round(LEFT + (RIGHT - LEFT) * log(shown / TICKS[0], TICKS[-1] / TICKS[0]), 1)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, size: int = 12) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}" font-size="{size}">{words}</text>'


def segment(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="{colour}" stroke-width="{width}"/>'


def group_line(y: int, name: str, rows: dict[str, float]) -> Iterator[str]:
    middle = x_of(median(rows.values()))
    yield text(LEFT - 14, y + 4, name, "end")
    for ratio in rows.values():
        colour = AHEAD if ratio >= 1 else BEHIND
        yield f'<circle cx="{x_of(ratio)}" cy="{y}" r="4" fill="{colour}" fill-opacity="0.55"/>'
    yield segment(middle, y - 8, middle, y + 8, INK, 2)
    yield text(RIGHT + 24, y + 4, min(rows, key=rows.__getitem__), colour=FAINT)


def svg(ratios: Ratios) -> str:
    """It has a background of its own, so it reads the same on light and dark pages."""
    bottom = TOP + STEP * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 20}" font-family="sans-serif">',
        f'<rect width="{WIDTH}" height="{bottom + 20}" rx="8" fill="#ffffff"/>',
        text(20, 28, "The better peer's cost over slotd's", size=16),
        text(20, 48, "A dot is a row of the tables, and a bar the group's median. Right of 1x, slotd is ahead.",
             colour=FAINT),
        text(RIGHT + 24, TOP - 18, "Weakest row"),
    ]
    for tick in TICKS:
        label = f"{tick}x{' or less' * (tick == TICKS[0])}{' or more' * (tick == TICKS[-1])}"
        parts += [segment(x_of(tick), TOP - 14, x_of(tick), bottom - 10, FAINT if tick == 1 else GRID),
                  text(x_of(tick), bottom + 6, label, "middle", FAINT)]
    for number, (name, rows) in enumerate(ratios.items()):
        parts += group_line(TOP + STEP * number, name, rows)
    return "\n".join([*parts, "</svg>\n"])
