"""The keys of a run, and the nodes that they are on. They are few, so that clients meet all the time."""
import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.cluster import SLOT_COUNT, require
from harness.server import Server
from history.commands import Key, number_in


@dataclass
class Tag:
    """The keys of one slot."""
    slot: int
    node: int  # Changes once a move is over.
    moves: bool
    heat: float  # How often it is drawn. A watch on a hot key is broken so often that a missed write would not show.
    ledger: Key
    inbox: Key  # A list that also gets what BLMOVE takes.
    string: Key
    stream: Key
    queue: Key  # Every pop's reply is read, so nothing excuses a lost value.
    leaky_queue: Key

    @property
    def lists(self) -> list[Key]:
        return [self.ledger, self.inbox, self.string, self.stream]

    @property
    def keys(self) -> list[Key]:
        return [*self.lists, self.queue, self.leaky_queue]


class Stampede(NamedTuple):
    windows: int  # From each client.
    gun: threading.Event


class Layout:
    """One server, or two with half of the slots each."""

    def __init__(self, servers: Sequence[Server]) -> None:
        self.servers = servers
        self.is_standalone = servers[0].info("cluster")["cluster_enabled"] == "0"
        # With up to 16 threads these have a shard each. Of two nodes, each has two that stay and one that moves.
        self.tags = [self._tag(name, moves=name in "ef" and len(servers) > 1) for name in "abcdef"]
        self.moving = threading.Lock()  # Held while a slot is on its way.
        self.stampede: Stampede | None = None  # While there is one, clients line up for it.
        self.values = itertools.count(1)

    def _tag(self, name: str, moves: bool) -> Tag:
        slot = 0 if self.is_standalone else number_in(require(self.servers[0], "CLUSTER", "KEYSLOT", name))
        width = 200 if name in "cf" else 8  # Wide values outgrow the packed forms.
        kinds = {"ledger": "list", "inbox": "list", "string": "string", "stream": "stream", "queue": "queue",
                 "leaky_queue": "queue"}
        return Tag(slot, slot * len(self.servers) // SLOT_COUNT, moves, 0.2 if name in "ad" else 1,
                   **{role: Key(f"{{{name}}}{role}", kind, width) for role, kind in kinds.items()})

    def tags_on(self, node: int) -> list[Tag]:
        return [tag for tag in self.tags if tag.node == node]

    def settled_on(self, node: int) -> list[Tag]:
        return [tag for tag in self.tags_on(node) if not tag.moves]
