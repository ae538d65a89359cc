"""What a history is made of. A key holds a sequence of values, each written once; an absent key holds none.

A *list* grows at its end until somebody takes all of it. A *queue* also loses values at its front, one by one.
The checker learns the order of writes from the history itself, and for that it asks three things of a workload:

- Takes of one key do not overlap in time, and each is answered.
- At the end every list is taken and every queue is popped until it is empty.
- A transaction that pushes a value also appends it to a list, the queue's *ledger*.
"""
import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

Values = tuple[int, ...]


class Append(NamedTuple):
    key: str
    value: int
    length: int | None = None  # Afterwards, if a reply has told it.


class Take(NamedTuple):
    """Reads a list and deletes it."""
    key: str
    values: Values


class Push(NamedTuple):
    key: str
    value: int
    ledger: str
    length: int | None = None


class Pop(NamedTuple):
    """One that finds nothing is a Read."""
    key: str
    value: int | None  # None if nobody read the reply.


class Read(NamedTuple):
    key: str
    values: Values


class Differs(NamedTuple):
    """The key holds anything but these values."""
    key: str
    values: Values


class Count(NamedTuple):
    """So many of the keys exist."""
    keys: tuple[str, ...]
    least: int
    most: int


class Watch(NamedTuple):
    keys: tuple[str, ...]


class Verdict(NamedTuple):
    """What EXEC says of the connection's latest Watch."""
    is_untouched: bool


Step = Append | Take | Push | Pop | Read | Differs | Count | Watch | Verdict
Steps = tuple[Step, ...]


class Outcome(Enum):
    DONE = "done"
    FAILED = "refused, rolled back or never sent in full"
    UNKNOWN = "unanswered"


@dataclass(eq=False, slots=True)
class Transaction:
    """Anything that must take effect at one moment: a command, a script, or MULTI to EXEC."""
    connection: int
    label: str
    steps: Steps
    outcome: Outcome
    start_ms: float  # Before its first byte was sent.
    end_ms: float = math.inf  # After its reply was read.

    def __str__(self) -> str:
        heading = f"connection {self.connection}, {self.start_ms:.3f} to {self.end_ms:.3f} ms, {self.outcome.value}"
        return f"{self.label} ({heading}): {'; '.join(map(describe, self.steps))}"


# Each connection's transactions are in the order in which it sent them.
History = list[Transaction]


class Anomaly(Exception):
    """Something that no single thread could have done."""

    def __init__(self, name: str, explanation: str, *witnesses: object) -> None:
        super().__init__("\n  ".join([f"{name}: {explanation}", *map(str, witnesses)]))
        self.name = name


def abridge(values: Values) -> str:
    shown = list(map(str, values))
    if len(shown) > 5:
        shown[1:-3] = [f"({len(shown) - 4} more)"]
    return f"[{' '.join(shown)}]"


def describe(step: Step) -> str:
    match step:
        case Append(key, value, length) | Push(key, value, _, length):
            return f"{key} += {value}" + (f" (length {length})" if length else "")
        case Take(key, values):
            return f"take {key} = {abridge(values)}"
        case Pop(key, popped):
            return f"pop {key} = {popped or '?'}"
        case Read(key, values):
            return f"{key} = {abridge(values)}"
        case Differs(key, values):
            return f"{key} != {abridge(values)}"
        case Count(keys, least, most):
            return f"{least} to {most} of {len(keys)} keys exist"
        case Watch(keys):
            return f"watch {' '.join(keys)}"
        case Verdict(is_untouched):
            return "watches held" if is_untouched else "watches broken"
