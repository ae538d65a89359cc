"""What a server takes of the machine."""
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.descriptors import descriptor_count
from harness.server import Server


class Sample(NamedTuple):
    resident: int
    used: int
    lua: int
    disk: int
    descriptors: int
    keys: int

    def __str__(self) -> str:
        return "  ".join(f"{name} {value}" if name in ("descriptors", "keys") else f"{name} {value / 2**20:.1f} MB"
                         for name, value in self._asdict().items())


def disk_bytes(directory: Path) -> int:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):  # A rewrite has just removed it.
                total += Path(folder, name).stat().st_blocks * 512
    return total


def resident_bytes(server: Server) -> int:
    """From the kernel, so that looking does not wake the server."""
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def take_sample(server: Server) -> Sample:
    info = server.info()
    keys = info.get("db0", "keys=0").split(",")[0].removeprefix("keys=")
    return Sample(resident_bytes(server), int(info["used_memory"]), int(info["used_memory_vm_total"]),
                  disk_bytes(server.directory), descriptor_count(server), int(keys))
