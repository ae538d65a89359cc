"""Keeps the generated parts of docs/performance.md. Its tables are the only store: the summary is read from them."""
import os
import platform
import re
from pathlib import Path

from benchmark import chart, table
from harness.server import ROOT

PAGE = ROOT / "docs/performance.md"
SMALL_LEAD = 1.3
BLOCK = re.compile(r"<!-- bench: (\S+) -->\n(.*?)<!-- end -->", re.DOTALL)
ROW = re.compile(r"^\| (\S+) \|.*\| (\d[\d.,]*)(?:, [^|]*)? \|$", re.MULTILINE)  # Its name, and its first ratio.


def with_block(text: str, name: str, content: str) -> str:
    for block in BLOCK.finditer(text):
        if block[1] == name:
            return f"{text[:block.start(2)]}{content}\n\n{text[block.end(2):]}"
    raise LookupError(f"{PAGE} has no place for {name}")


def ratios_in(text: str) -> chart.Ratios:
    groups = {name: {row: float(ratio.replace(",", "")) for row, ratio in ROW.findall(content)}
              for name, content in BLOCK.findall(text)}
    return {name: rows for name, rows in groups.items() if rows}


def weak_rows(ratios: chart.Ratios) -> str:
    def between(least: float, limit: float, rows: dict[str, float]) -> str:
        return ", ".join(f"`{name}`" for name in sorted(rows, key=rows.__getitem__) if least <= rows[name] < limit)

    lines = [table.line([group, between(0, 1, rows), between(1, SMALL_LEAD, rows)])
             for group, rows in ratios.items() if min(rows.values()) < SMALL_LEAD]
    return "\n".join([f"| Group | Behind the better peer | Ahead by less than {SMALL_LEAD} |", "|---|---|---|", *lines])


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", facts)
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"The machine{' is virtual, and' * (' hypervisor' in facts)} has {len(os.sched_getaffinity(0))} cores "
            f"({model[1] if model else platform.machine()}), {memory_gb:.0f} GB of memory and "
            f"Linux {'.'.join(platform.release().split('.')[:2])}.")


def update(group: str, content: str) -> None:
    """Replaces one group's table, and what follows from it."""
    text = with_block(PAGE.read_text(), group, content)
    ratios = ratios_in(text)
    PAGE.write_text(with_block(with_block(text, "weak-rows", weak_rows(ratios)), "machine", machine()))
    PAGE.with_suffix(".svg").write_text(chart.svg(ratios))
