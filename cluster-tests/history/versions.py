"""The states that each key went through, and where among them a transaction stands, given what it saw.

Most replies fit one state. Some fit several, such as an empty key's: those that real time or the connection's past
rules out are dropped, and the transaction is placed between the first and the last of the rest. That can miss a fault,
but never invents one.
"""
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise

from history.graph import Graph
from history.model import Anomaly, Transaction, Values, abridge


class Timeline:
    """Changes in the order in which they took effect. Version n is the state after n of them."""

    def __init__(self, graph: Graph, name: str, writers: Sequence[Transaction]) -> None:
        self._graph, self._writers = graph, writers
        self._name = name
        self._is_seen = f"made a change to {name} that the next saw"
        self._misses = f"saw {name} without a change that the next made"
        # Both ascend, so that they can be searched.
        self._sent_by_ms = list(accumulate((each.start_ms for each in writers), max))
        self._answered_from_ms = list(accumulate((each.end_ms for each in reversed(writers)), min))[::-1]
        # The version that each writer has before it, as its steps are gone through.
        self._reached = {each: version for version, each in reversed(list(enumerate(writers)))}
        # The version that each connection is known to have passed.
        self._passed: dict[int, int] = {}
        overwrites = f"changed {name} before the next did"
        for earlier, later in pairwise(writers):
            graph.order(earlier, later, overwrites)

    def between(self, start_ms: float, end_ms: float) -> tuple[int, int]:
        """The first and the last version that can have been current in that time."""
        return bisect_left(self._answered_from_ms, start_ms), bisect_right(self._sent_by_ms, end_ms)

    def may_change(self, start_ms: float, end_ms: float) -> bool:
        first, last = self.between(start_ms, end_ms)
        return first != last

    def open_to(self, reader: Transaction) -> tuple[int, int]:
        """The first and the last version that it can have seen at its present step."""
        if (version := self._reached.get(reader)) is not None:
            return version, version
        first, last = self.between(reader.start_ms, reader.end_ms)
        return max(first, self._passed.get(reader.connection, 0)), last

    def write(self, writer: Transaction, version: int) -> None:
        if version <= self._reached[writer]:
            raise Anomaly("inner order", f"a transaction's changes to {self._name} are out of order", writer)
        self._reached[writer] = self._passed[writer.connection] = version

    def read(self, reader: Transaction, first: int | None, last: int | None) -> None:
        """It saw one of the versions from `first` to `last`."""
        if first:
            if self._writers[first - 1] is reader and self._reached[reader] < first:
                raise Anomaly("inner order", f"a transaction saw its own later change to {self._name}", reader)
            self._graph.order(self._writers[first - 1], reader, self._is_seen, is_transitive=False)
            self._passed[reader.connection] = max(first, self._passed.get(reader.connection, 0))
        if last is not None and last < len(self._writers):
            if self._writers[last] is reader and self._reached[reader] > last:
                raise Anomaly("inner order", f"a transaction missed its own change to {self._name}", reader)
            self._graph.order(reader, self._writers[last], self._misses, is_transitive=False)


def misread(key: str, values: Values, reader: Transaction) -> Anomaly:
    return Anomaly("misread", f"{key} never held {abridge(values)}", reader)


class ListVersions:
    def __init__(self, graph: Graph, key: str, changes: Sequence[tuple[Transaction, int | None]]) -> None:
        """A change appends a value, or with None deletes them all."""
        self.key = key
        self._timeline = Timeline(graph, key, [writer for writer, _ in changes])
        self._values = tuple(value for _, value in changes)
        self._version_with = {value: version for version, value in enumerate(self._values, 1)}
        self._lengths = [0]
        for value in self._values:
            self._lengths.append(0 if value is None else self._lengths[-1] + 1)

    def append(self, writer: Transaction, value: int, length: int | None) -> None:
        version = self._version_with[value]
        if length not in (None, self._lengths[version]):
            raise Anomaly("misread", f"{value} made the length of {self.key} {self._lengths[version]}", writer)
        self._timeline.write(writer, version)

    def take(self, writer: Transaction, values: Values) -> None:
        self.read(writer, values)
        if values:
            self._timeline.write(writer, self._version_with[values[-1]] + 1)

    def read(self, reader: Transaction, values: Values) -> None:
        if not values:
            self._place(reader, lambda version: not self._lengths[version])
        elif self._holds(version := self._version_with.get(values[-1], 0), values):
            self._timeline.read(reader, version, version)
        else:
            raise misread(self.key, values, reader)

    def differs(self, reader: Transaction, values: Values) -> None:
        self._place(reader, lambda version: not self._holds(version, values))

    def may_exist(self, reader: Transaction) -> set[bool]:
        first, last = self._timeline.open_to(reader)
        return set(map(bool, self._lengths[first:last + 1]))

    def may_change(self, start_ms: float, end_ms: float) -> bool:
        return self._timeline.may_change(start_ms, end_ms)

    def _holds(self, version: int, values: Values) -> bool:
        return self._lengths[version] == len(values) and self._values[version - len(values):version] == values

    def _place(self, reader: Transaction, fits: Callable[[int], bool]) -> None:
        first, last = self._timeline.open_to(reader)
        possible = range(first, last + 1)
        # If none of those fits, the nearest that does will close a cycle, which explains the fault.
        others = chain(reversed(range(first)), range(last + 1, len(self._lengths)))
        earliest = next((version for version in chain(possible, others) if fits(version)), None)
        if earliest is None:
            raise Anomaly("misread", f"{self.key} never existed", reader)
        self._timeline.read(reader, earliest, next((each for each in reversed(possible) if fits(each)), earliest))


class QueueVersions:
    """Pushes and pops have a timeline each. After n pushes and m pops, the queue holds values[m:n]."""

    def __init__(self, graph: Graph, key: str, values: Values, pushers: Sequence[Transaction],
                 poppers: Sequence[Transaction]) -> None:
        self.key = key
        self._values = values
        self._place_of = {value: place for place, value in enumerate(values)}
        self._back = Timeline(graph, f"the back of {key}", pushers)
        self._front = Timeline(graph, f"the front of {key}", poppers)
        pushes = f"pushed to {key} what the next popped"
        for pusher, popper in zip(pushers, poppers):
            graph.order(pusher, popper, pushes, is_transitive=False)

    def push(self, writer: Transaction, value: int, length: int | None) -> None:
        pushed = self._place_of[value] + 1
        self._back.write(writer, pushed)
        if length is None:
            return
        if not 0 < length <= pushed:
            raise Anomaly("misread", f"{value} cannot have made the length of {self.key} {length}", writer)
        self._front.read(writer, pushed - length, pushed - length)

    def pop(self, writer: Transaction, value: int) -> None:
        self._back.read(writer, self._place_of[value] + 1, None)
        self._front.write(writer, self._place_of[value] + 1)

    def read(self, reader: Transaction, values: Values) -> None:
        if values:
            first = last = self._place_of.get(values[0], 0)
            if self._values[first:first + len(values)] != values:
                raise misread(self.key, values, reader)
        else:
            first, last = self._when_empty(reader)
            last = max(first, last)  # If it cannot have been empty, this closes a cycle.
        self._front.read(reader, first, last)
        self._back.read(reader, first + len(values), last + len(values))

    def differs(self, reader: Transaction, values: Values) -> None:
        assert not values, "a queue is compared only with the empty one"
        if True not in self.may_exist(reader):
            raise Anomaly("misread", f"{self.key} was empty all that time", reader)
        self._back.read(reader, self._front.open_to(reader)[0] + 1, None)
        self._front.read(reader, None, self._back.open_to(reader)[1] - 1)

    def may_exist(self, reader: Transaction) -> set[bool]:
        first, last = self._when_empty(reader)
        may_hold_values = self._front.open_to(reader)[0] < self._back.open_to(reader)[1]
        return {exists for exists, may in ((True, may_hold_values), (False, first <= last)) if may}

    def may_change(self, start_ms: float, end_ms: float) -> bool:
        return self._front.may_change(start_ms, end_ms) or self._back.may_change(start_ms, end_ms)

    def _when_empty(self, reader: Transaction) -> tuple[int, int]:
        """The least and the most values that can have passed through, if the reader found none inside."""
        front, back = self._front.open_to(reader), self._back.open_to(reader)
        return max(front[0], back[0]), min(front[1], back[1])
