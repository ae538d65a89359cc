"""Sends requests, and writes down what became of each and when. A connection belongs to one thread."""
import itertools
import re
import socket
import struct
import time
from collections.abc import Sequence

from harness.resp import Connection, Reply, encode, is_error
from history.commands import Request
from history.model import History, Outcome, Transaction

CLIENT_NAME = "history"

# The errors that any request may get, and that promise that it has done nothing. The last is an atomic script's.
REFUSAL = re.compile(r"-(MOVED|ASK|TRYAGAIN|CLUSTERDOWN|BUSY|EXECABORT Transaction discarded.*(BUSY|previous errors)"
                     r"|ERR Script attempted to access a (non local key|key while))")
PLANNED_FAILURE = "value is not an integer"


class Recorder:
    """Shared by all threads."""

    def __init__(self) -> None:
        self.history: History = []
        self.connection_numbers = itertools.count(1)
        self._origin_ns = time.monotonic_ns()

    def now_ms(self) -> float:
        return (time.monotonic_ns() - self._origin_ns) / 1e6


def bytes_of(request: Request) -> bytes:
    return b"".join(map(encode, request.commands))


class RecordedConnection:
    def __init__(self, recorder: Recorder, port: int, protocol: int) -> None:
        self._history, self._now_ms = recorder.history, recorder.now_ms
        self._number = next(recorder.connection_numbers)
        self._connection = Connection(port)
        self._connection.require("HELLO", protocol, "SETNAME", CLIENT_NAME)
        self.latest_reply: Reply = "+OK"

    def run(self, requests: Sequence[Request], will_follow_ask: bool = False) -> list[Request]:
        """As one pipeline. Those that get ASK and will be sent again are returned instead of recorded."""
        start_ms = self._send(b"".join(map(bytes_of, requests)))
        asked = []
        for request, reply, end_ms in self._receive(requests):
            if will_follow_ask and isinstance(reply, str) and reply.startswith("-ASK"):
                asked.append(request)
            else:
                self._record_reply(request, reply, start_ms, end_ms)
        return asked

    def abandon(self, requests: Sequence[Request], share_sent: float, share_read: float, linger_seconds: float,
                resets: bool) -> None:
        """Sends a share of a pipeline's bytes, reads a share of the replies that are due, and hangs up."""
        frames = list(map(bytes_of, requests))
        size = int(sum(map(len, frames)) * share_sent)
        sent_count = sum(end <= size for end in itertools.accumulate(map(len, frames)))
        read_count = int(sent_count * share_read)

        start_ms = self._send(b"".join(frames)[:size])
        for request, reply, end_ms in self._receive(requests[:read_count]):
            self._record_reply(request, reply, start_ms, end_ms)
        for place, request in enumerate(requests[read_count:], read_count):
            outcome = Outcome.UNKNOWN if place < sent_count and not request.is_doomed else Outcome.FAILED
            self._history.append(Transaction(self._number, request.label, request.unanswered, outcome, start_ms))
        time.sleep(linger_seconds)
        self._connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        self.close()

    def close(self) -> None:
        self._connection.socket.close()

    def _send(self, data: bytes) -> float:
        start_ms = self._now_ms()
        self._connection.socket.sendall(data)
        return start_ms

    def _receive(self, requests: Sequence[Request]) -> list[tuple[Request, Reply, float]]:
        """Making sense of the replies comes later, so that their times are as early as can be."""
        return [(request, [self._connection.receive() for _ in request.commands][-1], self._now_ms())
                for request in requests]

    def _record_reply(self, request: Request, reply: Reply, start_ms: float, end_ms: float) -> None:
        self.latest_reply = reply
        if not is_error(reply):
            steps, outcome = request.meaning(reply), Outcome.DONE
        elif REFUSAL.match(str(reply)) or request.is_doomed and PLANNED_FAILURE in str(reply):
            steps, outcome = request.unanswered, Outcome.FAILED
        else:
            raise ValueError(f"{request.commands} got {reply!r}")
        self._history.append(Transaction(self._number, request.label, steps, outcome, start_ms, end_ms))
