"""What a row of the speed tables consists of. Commands are written as notation.py describes."""
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.server import Settings


@dataclass(frozen=True)
class Traffic:
    """One run of the load generator; see load.c."""
    operation: str
    pipeline: int = 16
    callers: int = 50
    greeting: str = ""
    skewed: bool = False
    allows_nil: bool = False
    churn: bool = False
    rate: int = 0
    listeners: int = 0
    listener_greeting: str = "PING"
    listener_operation: str = ""
    deliveries: int = 0


@dataclass(frozen=True)
class Dataset:
    size: int
    fill: str = ""  # Runs once for each key number below `size`.
    setup: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Way:
    """How the servers are set up, and how the commands reach them."""
    description: str = ""
    settings: Settings = field(default_factory=dict)
    own_settings: Settings = field(default_factory=dict)  # For slotd alone.
    transport: Literal["tcp", "unix", "tls"] = "tcp"
    wrapper: Literal["", "multi", "script"] = ""
    has_replica: bool = False
    meters_replica: bool = False
    turn: int = 1  # Multiplies the length of a turn, where some of the work comes in bursts.


@dataclass(frozen=True)
class Workload:
    name: str
    dataset: Dataset
    traffic: Traffic
    way: Way

    @property
    def work(self) -> str:
        """For the table: the commands, and whatever is not as usual."""
        def code(text: str) -> str:
            text = re.sub(r"EVALSHA \w+", "EVALSHA …", text.replace("'", ""))
            return " or ".join(f"`{choice}`" for choice in dict.fromkeys(text.split(" | ")))

        traffic, usual = self.traffic, Traffic("")
        parts = [
            (code(traffic.operation) if traffic.operation.count("|") < 5 else "the mix", True),
            (f"after {code(traffic.greeting)}", traffic.greeting),
            (f"pipeline {traffic.pipeline}", traffic.pipeline != usual.pipeline),
            (f"{traffic.callers:,} connection{'s' * (traffic.callers > 1)}", traffic.callers != usual.callers),
            ("skewed", traffic.skewed),
            ("a new connection each time", traffic.churn),
            (f"{traffic.rate * traffic.pipeline:,} a second", traffic.rate),
            (f"{traffic.listeners:,} in {code(traffic.listener_operation or traffic.listener_greeting)}",
             traffic.listeners),
            (self.way.description, self.way.description),
        ]
        return ", ".join(text for text, applies in parts if applies)


def on(dataset: Dataset, operations: dict[str, str], way: Way = Way(), **traffic: Any) -> list[Workload]:
    """Rows by name. Those that follow one another share their servers and data, so each leaves the data as it was."""
    return [Workload(name, dataset, Traffic(operation, **traffic), way) for name, operation in operations.items()]
