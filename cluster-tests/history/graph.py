"""Which transaction must come before which. There is a serial order exactly when this graph has no cycle."""
import math
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from history.model import Anomaly, Transaction

# A number stands for the moment at which that many transactions had been answered. With these, real time needs three
# edges for each transaction instead of one for each pair.
Node = Transaction | int

REAL_TIME = "was answered before the next was sent"
CONNECTION_ORDER = "was sent before the next, on the same connection"

SEARCHES_FOR_A_SHORT_CYCLE = 20


class Edge(NamedTuple):
    source: Node
    target: Node
    reason: str
    is_transitive: bool

    def continues(self, before: "Edge") -> bool:
        """Whether the two read as one."""
        return self.is_transitive and self.reason == before.reason


class Graph:
    def __init__(self) -> None:
        self._edges: defaultdict[Node, list[Edge]] = defaultdict(list)

    def order(self, earlier: Node, later: Node, reason: str, is_transitive: bool = True) -> None:
        if earlier != later:
            self._edges[earlier].append(Edge(earlier, later, reason, is_transitive))

    def order_by_connection(self, transactions: Sequence[Transaction]) -> None:
        latest: dict[int, Transaction] = {}
        for each in transactions:
            self.order(latest.get(each.connection, each), each, CONNECTION_ORDER)
            latest[each.connection] = each

    def order_by_time(self, transactions: Sequence[Transaction]) -> None:
        answered = sorted((each for each in transactions if each.end_ms < math.inf), key=lambda each: each.end_ms)
        ends_ms = [each.end_ms for each in answered]
        for moment, each in enumerate(answered, 1):
            self.order(each, moment, REAL_TIME)
            self.order(moment - 1, moment, REAL_TIME)
        for each in transactions:
            self.order(bisect_left(ends_ms, each.start_ms), each, REAL_TIME)

    def require_no_cycle(self) -> None:
        if not (tangle := self._tangle()):
            return
        starts = [node for node in self._some_cycle(tangle) if isinstance(node, Transaction)]
        starts = starts[::math.ceil(len(starts) / SEARCHES_FOR_A_SHORT_CYCLE)]
        cycle = min((condense(self._shortest_cycle(start, tangle)) for start in starts), key=len)
        raise Anomaly("cycle", "each of these must come before the next, and the last before the first",
                      *(f"{edge.source}\n      {edge.reason}" for edge in cycle))

    def _tangle(self) -> dict[Node, Node]:
        """The nodes that a topological sort cannot place, each with a predecessor among them."""
        waiting = Counter(edge.target for edges in self._edges.values() for edge in edges)
        free = [node for node in self._edges if node not in waiting]
        while free:
            for edge in self._edges[free.pop()]:
                waiting[edge.target] -= 1
                if not waiting[edge.target]:
                    free.append(edge.target)
        return {edge.target: node for node in +waiting for edge in self._edges[node]}

    @staticmethod
    def _some_cycle(tangle: dict[Node, Node]) -> list[Node]:
        places: dict[Node, int] = {}
        node = next(iter(tangle))
        while node not in places:
            places[node] = len(places)
            node = tangle[node]
        return list(places)[places[node]:]

    def _shortest_cycle(self, start: Transaction, tangle: dict[Node, Node]) -> list[Edge]:
        """Breadth first. An edge that continues the one before is free."""
        arrivals: dict[Node, Edge] = {}
        frontier = deque(self._edges[start])
        while start not in arrivals:
            arrival = frontier.popleft()
            if arrival.target in arrivals or arrival.target not in tangle:
                continue
            arrivals[arrival.target] = arrival
            for edge in self._edges[arrival.target]:
                (frontier.appendleft if edge.continues(arrival) else frontier.append)(edge)
        backwards = [arrivals[start]]
        while backwards[-1].source is not start:
            backwards.append(arrivals[backwards[-1].source])
        return backwards[::-1]


def condense(cycle: list[Edge]) -> list[Edge]:
    """Leaves out the transactions that only lie between two others, and every moment."""
    return [edge for before, edge in pairwise([cycle[-1], *cycle]) if not edge.continues(before)] or cycle
