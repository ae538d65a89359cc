"""What an operator does to the servers while the clients run. None of it may show in the history."""
import random
import threading
import time
from collections.abc import Callable

from harness.cluster import ask, frozen, node_id, settle
from harness.resp import Reply, Word, is_error, items_of, text_of
from harness.server import Server, wait_until
from history.commands import LIBRARY
from history.layout import Layout, Stampede, Tag

SETTINGS: dict[str, tuple[Word, ...]] = {
    "watch-pacing": ("yes", "always", "no"),
    "appendfsync": ("everysec", "no"),
    "notify-keyspace-events": ("", "KEA"),
    "list-max-listpack-size": (-2, 3),
    "stream-node-max-entries": (100, 2),
    "slowlog-log-slower-than": (0, 10000),
    "maxmemory": (0, "100gb"),
}


def insist(server: Server, *words: Word) -> Reply:
    """Tries again for as long as a script is in the way."""
    while is_error(reply := ask(server, *words)) and "BUSY " in str(reply):
        time.sleep(0.001)
    if is_error(reply):
        raise RuntimeError(f"{words}: {reply!r}")
    return reply


def await_saver(server: Server) -> None:
    def is_idle() -> bool:
        lines = text_of(insist(server, "INFO", "persistence")).split()
        return {"rdb_bgsave_in_progress:0", "aof_rewrite_in_progress:0", "aof_rewrite_scheduled:0"} <= set(lines)
    wait_until(is_idle, "a snapshot to end")


class Operator:
    def __init__(self, layout: Layout, seed: str, await_round: Callable[[], None]) -> None:
        """`await_round` returns once every client has ended the round that it was in."""
        self.layout, self.await_round = layout, await_round
        self.chance = random.Random(seed)
        self.stampede_windows = 8  # Grows, since threads overlap most in long ones, which a short run has no time for.

    def server(self) -> Server:
        return self.chance.choice(self.layout.servers)

    def stampede(self) -> None:
        """Clients in Python seldom keep two threads busy at once, unless the server stands still while they send."""
        for _ in range(self.stampede_windows):
            self.freeze()
        gun = threading.Event()
        self.layout.stampede = Stampede(self.stampede_windows, gun)
        time.sleep(0.03)
        self.layout.stampede = None
        self.stampede_windows = min(2 * self.stampede_windows, 128)
        try:
            with frozen(self.server()):
                gun.set()
                time.sleep(0.01)
        finally:
            gun.set()

    def freeze(self) -> None:
        """Interrupts the threads wherever they are, and lets timeouts and requests fall due together."""
        with frozen(self.server()):
            time.sleep(0.004)
        time.sleep(0.01)

    def configure(self) -> None:
        for name in self.chance.sample(sorted(SETTINGS), 3):
            insist(self.server(), "CONFIG", "SET", name, self.chance.choice(SETTINGS[name]))
        insist(self.server(), "FUNCTION", "LOAD", "REPLACE", LIBRARY)
        time.sleep(0.02)

    def hurry(self) -> None:
        """For a while, whatever waits for a long script gets BUSY. Not to be combined with `reshard`."""
        server = self.server()
        for threshold_ms in 1, 0:
            insist(server, "CONFIG", "SET", "busy-reply-threshold", threshold_ms)
            time.sleep(0.05)

    def save(self) -> None:
        server = self.server()
        for words in ["BGSAVE"], ["BGREWRITEAOF"]:
            insist(server, *words)
            await_saver(server)

    def reshard(self) -> None:
        for move in self.move_atomically, self.move_key_by_key:
            tag = self.chance.choice([tag for tag in self.layout.tags if tag.moves])
            # The protocol cannot tell an ASKING that is left over from an earlier move from one for this move.
            self.await_round()
            with self.layout.moving:
                move(tag, self.layout.servers[tag.node], self.layout.servers[1 - tag.node])
                tag.node = 1 - tag.node
                settle(self.layout.servers)

    def move_atomically(self, tag: Tag, source: Server, target: Server) -> None:
        task = text_of(insist(target, "CLUSTER", "MIGRATION", "IMPORT", tag.slot, tag.slot))

        def is_completed(server: Server) -> bool:
            status = [field for each in items_of(insist(server, "CLUSTER", "MIGRATION", "STATUS", "ID", task))
                      for field in items_of(each)]
            if b"failed" in status:
                raise RuntimeError(f"a migration failed: {status}")
            return b"completed" in status
        wait_until(lambda: is_completed(target) and is_completed(source), "a migration to end")

    def move_key_by_key(self, tag: Tag, source: Server, target: Server) -> None:
        source_id, target_id = node_id(source), node_id(target)
        insist(target, "CLUSTER", "SETSLOT", tag.slot, "IMPORTING", source_id)
        insist(source, "CLUSTER", "SETSLOT", tag.slot, "MIGRATING", target_id)
        while keys := items_of(insist(source, "CLUSTER", "GETKEYSINSLOT", tag.slot, self.chance.randint(1, 3))):
            time.sleep(0.01)
            insist(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 60_000, "KEYS", *map(text_of, keys))
        for server in target, source:
            insist(server, "CLUSTER", "SETSLOT", tag.slot, "NODE", target_id)
