"""The soak's load. Its names and scripts are ever new, so that whatever the server fails to forget piles up."""
import itertools
import json
import random
import select
import socket
import struct
from collections import deque
from collections.abc import Sequence

from differential.family import load_families
from differential.steps import StepMaker
from harness.resp import Aggregate, Connection, Reply, Word, is_error
from harness.server import Server

Commands = list[Sequence[Word]]

# The soak may be suspended along with its server, and should outlast that.
PATIENCE_SECONDS = 3600
ABANDONED_AT_ONCE = 30
DEAF_AT_ONCE = 8


def is_push(reply: Reply) -> bool:
    return isinstance(reply, Aggregate) and reply.kind == ">"


def exchange(connection: Connection, commands: Commands, may_fail: bool = False) -> list[Reply]:
    """Pipelines the commands, and passes over any pushes among the replies."""
    connection.send(commands)
    replies = list(itertools.islice(itertools.filterfalse(is_push, iter(connection.receive, None)), len(commands)))
    assert may_fail or not any(map(is_error, replies)), [reply for reply in replies if is_error(reply)]
    return replies


class Load:
    def __init__(self, server: Server, seed: int) -> None:
        self.server = server
        self.random = random.Random(seed)
        self.serials = itertools.count()
        self.batches = StepMaker(load_families(), str(seed), clustered=True).batches(100)
        self.writer, self.stranger, self.listener, self.cache, self.waiter = (self.connect() for _ in range(5))
        self.abandoned: deque[Connection] = deque()
        self.deaf: deque[Connection] = deque()
        exchange(self.listener, [("HELLO", 3)])
        exchange(self.cache, [("HELLO", 3), ("CLIENT", "TRACKING", "ON")])

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: object) -> None:
        for each in self.writer, self.stranger, self.listener, self.cache, self.waiter, *self.abandoned, *self.deaf:
            each.socket.close()

    def run_round(self) -> None:
        self.send_random_commands()
        self.add_keys()
        self.transact()
        self.run_scripts()
        self.publish()
        self.cache_keys()
        self.block()
        self.abandon_connections()
        self.stop_reading()

    def connect(self) -> Connection:
        connection = self.server.connect()
        connection.socket.settimeout(PATIENCE_SECONDS)
        return connection

    def name(self) -> str:
        """A new one, which is also a hash tag."""
        return f"{{{next(self.serials)}}}"

    def value(self, largest: int = 20_000) -> bytes:
        """Each order of magnitude is as likely as any other."""
        return self.random.randbytes(int(largest ** self.random.random()))

    def members(self) -> list[Word]:
        return [self.value(100) for _ in range(int(600 ** self.random.random()))]

    def send_random_commands(self) -> None:
        """The differential test's, which try every command and its errors. The script cache is to fill, though."""
        commands = [command.words for step in next(self.batches) for command in step]
        exchange(self.stranger, [words for words in commands if words != [b"SCRIPT", b"FLUSH"]], may_fail=True)

    def add_keys(self) -> None:
        """Some expire. The others stay until they are evicted."""
        members = self.members()
        pairs = [word for pair in enumerate(members) for word in pair]
        hashed, stream = self.name(), self.name()
        commands: Commands = [
            *(("SET", self.name(), self.value()) for _ in range(40)),
            ("RPUSH", self.name(), *members),
            ("SADD", self.name(), *members),
            ("ZADD", self.name(), *pairs),
            ("PFADD", self.name(), *members),
            ("JSON.SET", self.name(), "$", json.dumps({self.name(): list(map(str, members))})),
            ("HSET", hashed, *pairs),
            ("XADD", stream, "*", *pairs),
        ]
        commands += [("PEXPIRE", words[1], self.random.randint(100, 3000)) for words in commands
                     if self.random.random() < 0.3]
        commands += [("HPEXPIRE", hashed, self.random.randint(1, 3000), "FIELDS", 1, 0),
                     ("XGROUP", "CREATE", stream, "group", 0, "MKSTREAM")]
        exchange(self.writer, commands)
        exchange(self.writer, [("XREADGROUP", "GROUP", "group", self.name(), "STREAMS", stream, ">")], may_fail=True)

    def transact(self) -> None:
        """One commits, one is aborted by its watch, and one is rolled back."""
        key = self.name()
        writes: Commands = [("SET", key, self.value()), ("RPUSH", key + "list", *self.members())]
        exchange(self.writer, [("WATCH", key), ("MULTI",), *writes, ("EXEC",),
                               ("WATCH", key, key + "other"), ("SET", key, "changed"), ("MULTI",), *writes, ("EXEC",)])
        exchange(self.writer, [("MULTI", "ATOMIC"), *writes, ("LPOP", key), ("EXEC",)], may_fail=True)

    def run_scripts(self) -> None:
        key = self.name()
        body = f"return redis.call('SET', KEYS[1], cjson.encode({{'{key}', string.rep('x', 1000)}}), 'PX', 500)"
        library = f"#!lua name=soak\nredis.register_function('soak', function(KEYS) {body} end)"
        exchange(self.writer, [("EVAL", body, 1, key), ("EVAL", f"return '{key}'", 0),
                               ("FUNCTION", "LOAD", "REPLACE", library), ("FCALL", "soak", 1, key)])
        exchange(self.writer, [("EVAL", f"error('{key}')", 1, key), ("EVAL", f"{key} is not Lua", 0)], may_fail=True)

    def publish(self) -> None:
        channel = self.name()
        self.listener.send([(command, channel) for command in ("SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE")])
        exchange(self.listener, [("PING",)])
        exchange(self.writer, [("PUBLISH", channel, self.value()), ("SPUBLISH", channel, self.value())])
        self.listener.send([("UNSUBSCRIBE",), ("PUNSUBSCRIBE",), ("SUNSUBSCRIBE",)])

    def cache_keys(self) -> None:
        """Most of them never change, so only the limit of the tracking table gets rid of them."""
        keys = [self.name() for _ in range(20)]
        exchange(self.cache, [("GET", key) for key in keys])
        exchange(self.writer, [("SET", keys[0], "changed")])

    def block(self) -> None:
        """One wait is served, and one times out."""
        key = self.name()
        self.waiter.send([("BLPOP", key, key + "other", 0), ("BZPOPMIN", self.name(), 0.001)])
        # The list may be evicted before the waiter gets to it.
        while self.writer.require("RPUSH", key, self.value()) and not self.is_answered(self.waiter):
            pass
        self.waiter.receive()
        self.waiter.receive()

    @staticmethod
    def is_answered(connection: Connection) -> bool:
        return bool(select.select([connection.socket], [], [], 1)[0])

    def abandon_connections(self) -> None:
        """Each is left in the middle of something for a few rounds, and then closed or reset."""
        key = self.name()
        beginnings: list[Commands] = [
            [("CLIENT", "SETNAME", key), ("MULTI",), ("SET", key, self.value())],
            [("WATCH", key, key + "other"), ("WATCH", self.name())],
            [("WATCH", key), ("BLMOVE", key + "from", key + "to", "LEFT", "LEFT", 0), ("PING",)],
            [("XREAD", "BLOCK", 0, "STREAMS", key + "stream", "$")],
            [("SUBSCRIBE", key), ("PSUBSCRIBE", key + "*"), ("SSUBSCRIBE", key)],
            [("HELLO", 3), ("CLIENT", "TRACKING", "ON"), ("GET", key)],
            [("HELLO", 3), ("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", key)],
            [("WAIT", 1, 0)],
            [("AUTH", key, "wrong")],
        ]
        for commands in self.random.sample(beginnings, 4):
            connection = self.connect()
            connection.send(commands)
            connection.socket.sendall(self.random.choice([b"", b"*2\r\n$3\r\nGET\r\n$9000\r\nhalf a request"]))
            connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                         struct.pack("ii", self.random.getrandbits(1), 0))
            self.abandoned.append(connection)
        while len(self.abandoned) > ABANDONED_AT_ONCE:
            self.abandoned.rotate(self.random.randrange(ABANDONED_AT_ONCE))
            self.abandoned.pop().socket.close()

    def stop_reading(self) -> None:
        """Subscribers that the server has to cut off, and pipelines that it has to hold back."""
        exchange(self.writer, [("SET", "page", bytes(4000)), ("PUBLISH", "unread", bytes(50_000))])
        if self.deaf and self.random.random() > 0.03:
            return
        connection = self.connect()
        connection.send(self.random.choice([[("SUBSCRIBE", "unread")], [("GET", "page")] * 3000]))
        self.deaf.append(connection)
        if len(self.deaf) > DEAF_AT_ONCE:
            self.deaf.popleft().socket.close()
