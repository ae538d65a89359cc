"""A RESP2 and RESP3 connection that hides nothing: unlike a client library's, its replies keep their exact types."""
import socket
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Union

Word = bytes | str | int | float

PATIENCE_SECONDS = 60


class Aggregate(NamedTuple):
    kind: str  # "*" array, "%" map, "~" set or ">" push
    items: tuple["Reply", ...]  # A map's keys and values alternate.


# A bulk is bytes and an integer is int. Any other single value is its line: "+OK", "-ERR ..", ",1.5", "_", "$-1".
Reply = Union[bytes, int, str, Aggregate]


class Incomplete(Exception):
    """The bytes end in the middle of a reply."""


def is_error(reply: Reply) -> bool:
    return isinstance(reply, str) and reply.startswith("-")


def to_bytes(word: Word) -> bytes:
    return word if isinstance(word, bytes) else str(word).encode()


def encode(words: Sequence[Word]) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join([b"$%d\r\n%b\r\n" % (len(word), word) for word in map(to_bytes, words)])


def parse(data: bytes, at: int = 0) -> tuple[Reply, int]:
    """The reply that starts at `at`, and its end."""
    end = data.find(b"\r\n", at)
    if end < 0:
        raise Incomplete
    kind, text, after = chr(data[at]), data[at + 1:end], end + 2
    if kind == ":":
        return int(text), after
    if kind not in "$=*%~>" or text == b"-1":
        return kind + text.decode(errors="backslashreplace"), after
    size = int(text)
    if kind in "$=":
        if len(data) < after + size + 2:
            raise Incomplete
        bulk = data[after:after + size]
        return bulk if kind == "$" else kind + bulk.decode(errors="backslashreplace"), after + size + 2
    items = []
    for _ in range(2 * size if kind == "%" else size):
        item, after = parse(data, after)
        items.append(item)
    return Aggregate(kind, tuple(items)), after


def items_of(reply: Reply) -> tuple[Reply, ...]:
    if not isinstance(reply, Aggregate):
        raise ValueError(f"not an aggregate: {reply!r}")
    return reply.items


def text_of(reply: Reply) -> str:
    if not isinstance(reply, bytes):
        raise ValueError(f"not a bulk: {reply!r}")
    return reply.decode()


class Connection:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._received = b""
        self._consumed = 0

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def ask(self, *words: Word) -> Reply:
        self.send([words])
        return self.receive()

    def require(self, *words: Word) -> Reply:
        """Like `ask`, for a command that must not fail."""
        if is_error(reply := self.ask(*words)):
            raise RuntimeError(f"{words[0]!r}: {reply!r}")
        return reply

    def send(self, commands: Iterable[Sequence[Word]]) -> None:
        self.socket.sendall(b"".join(map(encode, commands)))

    def receive(self) -> Reply:
        while True:
            try:
                reply, self._consumed = parse(self._received, self._consumed)
                return reply
            except Incomplete:
                if not (more := self.socket.recv(1 << 20)):
                    raise ConnectionError("the server hung up") from None
                self._received, self._consumed = self._received[self._consumed:] + more, 0
