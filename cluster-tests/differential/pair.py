"""Runs steps on both servers, and boils a difference down to the few steps that cause it."""
import re
import time
from dataclasses import dataclass

from differential.family import Command
from differential.steps import Step
from harness.resp import Aggregate, Connection, Reply, encode, is_error

STEPS_PER_WRITE = 500
SHRINK_SECONDS = 20
SHOWN_STEPS = 60


@dataclass
class Difference:
    steps: list[Step]  # From an empty keyspace up to the step that differs.
    command: Command
    ours: Reply
    theirs: Reply

    def __str__(self) -> str:
        lines = [spell(command) for step in self.steps[-SHOWN_STEPS:] for command in step]
        if len(self.steps) > SHOWN_STEPS:
            lines.insert(0, f"({len(self.steps) - SHOWN_STEPS} earlier steps are left out)")
        return "\n".join([*lines, "", f"The replies to {spell(self.command)} differ:",
                          f"  slotd: {show(self.ours):.3000}", f"  Redis: {show(self.theirs):.3000}"])


def quote(word: bytes) -> str:
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda odd: b"\\x%02x" % odd[0][0], word).decode() + '"'


def spell(command: Command) -> str:
    """As redis-cli reads it."""
    return " ".join(word.decode() if re.fullmatch(rb"[!#-&(-~]+", word) else quote(word) for word in command.words)


def show(reply: Reply) -> str:
    if isinstance(reply, Aggregate):
        return f"{reply.kind}[{', '.join(map(show, reply.items))}]"
    return quote(reply) if isinstance(reply, bytes) else f":{reply}" if isinstance(reply, int) else reply


def keys_in(step: Step) -> set[bytes]:
    return {word for command in step for word in command.words if word.startswith(b"{")}


class Pair:
    def __init__(self, ours: Connection, theirs: Connection) -> None:
        self.ours, self.theirs = ours, theirs
        self.history: list[Step] = []

    def flush(self) -> None:
        self.ours.require("FLUSHALL")
        self.theirs.require("FLUSHALL")
        self.history = []

    def run(self, steps: list[Step]) -> Difference | None:
        for start in range(0, len(steps), STEPS_PER_WRITE):
            if difference := self._run_pipeline(steps[start:start + STEPS_PER_WRITE]):
                return difference
        return None

    def _run_pipeline(self, steps: list[Step]) -> Difference | None:
        request = b"".join([encode(command.words) for step in steps for command in step])
        self.ours.socket.sendall(request)
        self.theirs.socket.sendall(request)
        first = None
        for step in steps:
            self.history.append(step)
            for command in step:
                try:
                    ours = self.ours.receive()
                except OSError as error:
                    error.add_note(f"slotd gave no reply to {spell(command)}; a later command may be the cause")
                    raise
                theirs = self.theirs.receive()
                if ours == theirs or first:
                    continue
                if is_error(ours) or is_error(theirs) or not command.compare(ours, theirs):
                    first = Difference(self.history.copy(), command, ours, theirs)
        return first

    def _replay(self, steps: list[Step]) -> Difference | None:
        self.flush()
        return self.run(steps)

    def shrink(self, difference: Difference) -> Difference:
        """Drops ever smaller runs of steps, as long as a difference remains."""
        give_up = time.monotonic() + SHRINK_SECONDS
        keys = keys_in(difference.steps[-1])
        difference = self._replay([step for step in difference.steps if keys & keys_in(step)]) or difference
        size = len(difference.steps)
        while size > 1:
            size, start = (size + 1) // 2, 0
            while start < len(difference.steps) - 1 and time.monotonic() < give_up:
                *earlier, last = difference.steps
                if shorter := self._replay([*earlier[:start], *earlier[start + size:], last]):
                    difference = shorter
                else:
                    start += size
        return difference
