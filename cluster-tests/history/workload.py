"""Clients that draw their requests from a seed. Each has a thread, and a connection to every node."""
import random
import time
from collections.abc import Sequence

from history import commands
from history.commands import ATOMIC, CROSS_SLOT, Condition, Key, Request
from history.layout import Layout, Tag
from history.model import Read
from history.recorder import RecordedConnection, Recorder

# Turns of an empty loop. A script of a few such commands makes its thread serve connections in between.
LONG_SCRIPT_DELAY = 150_000


class Client:
    def __init__(self, layout: Layout, recorder: Recorder, seed: str) -> None:
        self.layout, self.recorder = layout, recorder
        self.chance = random.Random(seed)
        self.connections = [self.connect(node) for node in range(len(layout.servers))]
        self.rounds = 0

    def connect(self, node: int) -> RecordedConnection:
        return RecordedConnection(self.recorder, self.layout.servers[node].port, self.chance.choice((2, 3)))

    def close(self) -> None:
        for connection in self.connections:
            connection.close()

    def play_round(self) -> None:
        raise NotImplementedError

    def odds(self, probability: float) -> bool:
        return self.chance.random() < probability

    def run(self, node: int, requests: Sequence[Request]) -> None:
        if asked := self.connections[node].run(requests, will_follow_ask=True):
            self.connections[1 - node].run([each._replace(commands=[["ASKING"], *each.commands]) for each in asked])

    def script(self, parts: Sequence[Request], *flags: str) -> Request:
        name = self.chance.choice(("EVAL", "EVALSHA", "FCALL"))
        return commands.script(parts, name, flags, LONG_SCRIPT_DELAY if self.odds(0.01) else 0)

    def census(self, node: int) -> Request:
        keys = [key for tag in self.layout.settled_on(node) for key in tag.keys]
        if self.odds(0.5):
            return commands.list_keys(keys)
        return commands.count_keys(keys, sum(len(tag.keys) for tag in self.layout.tags if tag.moves))


class Sweeper(Client):
    """The one client that deletes, which keeps the keys short. It reads whatever it deletes."""

    def play_round(self) -> None:
        tag = self.chance.choice(self.layout.tags)
        if self.odds(0.25) and self.layout.moving.acquire(blocking=False):
            try:
                self.flush(tag.node)
            finally:
                self.layout.moving.release()
        else:
            self.delete(tag, self.chance.sample(tag.keys, self.chance.choice((1, 3, 6))))
        time.sleep(0.004)

    def delete(self, tag: Tag, keys: Sequence[Key]) -> None:
        deletion = commands.silent(self.chance.choice(("DEL", "UNLINK")), *(key.name for key in keys), keys=keys)
        parts = [*map(commands.read_to_delete, keys), deletion]
        self.run(tag.node, [self.script(parts, ATOMIC) if self.odds(0.3) else commands.multi(parts),
                            self.census(tag.node)])

    def flush(self, node: int) -> None:
        keys = [key for tag in self.layout.tags_on(node) for key in tag.keys]
        count = commands.count_keys(keys, 0)
        flush = commands.silent(self.chance.choice(("FLUSHALL", "FLUSHDB")), self.chance.choice(("SYNC", "ASYNC")))
        dump = self.script(list(map(commands.read_to_delete, keys)), CROSS_SLOT)
        self.run(node, [commands.multi([commands.list_keys(keys), count, dump, flush, count])])

    def take_everything(self) -> None:
        for tag in self.layout.tags:
            self.delete(tag, tag.keys)


class Player(Client):
    """Sends pipelines of all kinds of transactions, runs WATCH loops, and now and then hangs up."""

    node = 0  # That of this round.
    will_hang_up = False  # At the end of this round.

    def play_round(self) -> None:
        self.node = self.chance.randrange(len(self.connections))
        self.will_hang_up = self.odds(0.12)
        if stampede := self.layout.stampede:
            requests = self.small_windows(stampede.windows)
            stampede.gun.wait()
            self.run(self.node, requests)
        elif self.odds(0.45):
            self.watch_loop()
        elif self.will_hang_up:
            self.hang_up(self.pipeline())
        else:
            self.run(self.node, self.pipeline())

    def hang_up(self, requests: list[Request]) -> None:
        is_blocked = self.odds(0.3)
        if is_blocked:
            requests = [*requests, commands.blocking_pop([self.tag().leaky_queue], 0)]
        self.connections[self.node].abandon(
            requests, share_sent=1 if is_blocked or self.odds(0.4) else self.chance.random(),
            share_read=self.chance.choice((0, self.chance.random())),
            linger_seconds=self.chance.choice((0, 0.002)), resets=self.odds(0.5))
        self.connections[self.node] = self.connect(self.node)

    def watch_loop(self) -> None:
        tag, connection = self.tag(), self.connections[self.node]
        keys = self.chance.sample(tag.keys, self.chance.randint(1, 2))
        for _ in range(3):
            opening = [commands.watch(keys), *map(commands.read, keys)]
            closing = [self.multi(self.parts([tag]), tag, commands.if_untouched(tag.moves))]
            # A WATCH that comes alone may be paced.
            *earlier, last = self.chance.choice(([opening[:1], opening[1:], closing], [opening, closing],
                                                 [opening, [self.single(self.tag()), *closing]], [opening + closing]))
            for requests in earlier:
                connection.run(requests)
            if self.odds(0.3 if tag.moves else 0.02):
                time.sleep(0.02)  # Long enough for a slot to start moving, or for a turn to run out.
            if self.will_hang_up:
                self.hang_up(last)
                return
            connection.run(last)
            if connection.latest_reply not in commands.NULLS:
                return

    def pipeline(self) -> list[Request]:
        # Plain commands share a window, where they reach several shards at once. Blocking or node-wide ones end it.
        draw = self.single if self.odds(0.4) else self.request
        return [draw(self.tag()) for _ in range(self.chance.choice((1, 2, 4, 8, 24)))]

    def small_windows(self, count: int) -> list[Request]:
        """They all write the same keys, so that any two which cross between shards make a cycle."""
        requests, tags = [], self.layout.settled_on(self.node)
        for _ in range(count):
            first, *rest = (commands.append(tag.string, next(self.layout.values))
                            for tag in self.chance.sample(tags, min(3, len(tags))))
            # A command about the connection waits for those before it, which ends their window.
            requests += [first._replace(commands=[["SELECT", 0], *first.commands]), *rest]
        return requests

    def tag(self) -> Tag:
        """Now and then one that is on the other node, which must not be served."""
        tags = self.layout.tags if self.odds(0.1) else self.layout.tags_on(self.node)
        return self.chance.choices(tags, [tag.heat for tag in tags])[0]

    def request(self, tag: Tag) -> Request:
        kinds = {self.single: 6, self.transaction: 5, self.conditional: 2, self.slot_script: 3, self.blocking: 1.5,
                 self.node_wide: 1}
        return self.chance.choices(list(kinds), list(kinds.values()))[0](tag)

    def queues(self, tag: Tag) -> list[Key]:
        return [tag.leaky_queue] if self.will_hang_up else self.chance.sample([tag.queue, tag.leaky_queue], 2)

    def single(self, tag: Tag) -> Request:
        draw = self.chance.random()
        if draw < 0.55:
            return commands.append(self.chance.choice(tag.lists), next(self.layout.values))
        if draw < 0.65:
            return commands.pop(self.queues(tag)[0])
        return (commands.read if draw < 0.95 else commands.exists)(self.chance.choice(tag.keys))

    def parts(self, tags: Sequence[Tag]) -> list[Request]:
        parts = []
        for tag in self.chance.choices(tags, k=self.chance.randint(1, 4)):
            if self.odds(0.2):
                queue = self.chance.choice((tag.queue, tag.leaky_queue))
                parts += commands.push(queue, tag.ledger, next(self.layout.values))
            else:
                parts.append(self.single(tag))
        return parts

    def spoiled(self, parts: list[Request], tag: Tag) -> list[Request]:
        place = self.chance.randint(0, len(parts))
        return [*parts[:place], commands.failure(tag.string), *parts[place:]] if self.odds(0.25) else parts

    def multi(self, parts: list[Request], tag: Tag, condition: Condition = Condition()) -> Request:
        return commands.multi(self.spoiled(parts, tag), self.odds(0.4), condition)

    def transaction(self, tag: Tag) -> Request:
        parts = self.parts(self.layout.tags if self.layout.is_standalone else [tag])
        if not tag.moves and self.odds(0.2):
            parts.insert(self.chance.choice((0, len(parts))), self.slot_script(tag))
        return self.multi(parts, tag)

    def conditional(self, tag: Tag) -> Request:
        key = tag.string if self.odds(0.6) else self.chance.choice(tag.keys)
        lately_read = [step.values for each in self.recorder.history[-100:] for step in each.steps
                       if isinstance(step, Read) and step.key == key.name == tag.string.name]
        condition = commands.if_holding(key, lately_read[-1] if lately_read else (), self.odds(0.6))
        return self.multi(self.parts([tag]), tag, condition)

    def slot_script(self, tag: Tag) -> Request:
        return self.any_script([tag])

    def any_script(self, tags: Sequence[Tag], *flags: str) -> Request:
        # A script that finds a key gone to the other node ends halfway, unless it is atomic.
        if any(tag.moves for tag in tags) or self.odds(0.5):
            return self.script(self.spoiled(self.parts(tags), tags[0]), ATOMIC, *flags)
        return self.script(self.parts(tags), *flags)

    def blocking(self, tag: Tag) -> Request:
        queues, timeout_seconds = self.queues(tag), self.chance.choice((0.001, 0.01))
        if not self.will_hang_up and self.odds(0.3):
            return commands.blocking_move(queues[0], tag.inbox, timeout_seconds)
        return commands.blocking_pop(queues[:self.chance.randint(1, 2)], timeout_seconds)

    def node_wide(self, tag: Tag) -> Request:
        settled, census = self.layout.settled_on(self.node), self.census(self.node)
        draw = self.chance.random()
        if draw < 0.25:
            return census
        if draw < 0.7:
            return self.any_script(self.layout.tags_on(self.node), CROSS_SLOT)
        if tag.moves:  # ASK would take the transaction to a node with other keys.
            tag = settled[0]
        parts = [*self.parts([tag]), self.any_script(settled, CROSS_SLOT)] if draw < 0.8 else self.parts([tag])
        parts.insert(self.chance.choice((0, len(parts))), census)
        return self.multi(parts, tag)
