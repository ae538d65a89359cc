"""Workload, recorder and checker together must notice a server that breaks a promise. A proxy makes slotd one."""
import dataclasses
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest

from harness.resp import Incomplete, encode, items_of, parse
from history.checker import find_anomaly
from history.layout import Layout
from history.recorder import Recorder
from history.run import prepare
from history.workload import Player, Sweeper

PLAIN = {b"RPUSH", b"APPEND", b"XADD", b"LRANGE", b"GET", b"XRANGE"}


def messages_in(data):
    """Each whole message with its bytes, and the rest."""
    messages, at = [], 0
    with suppress(Incomplete):
        while True:
            message, end = parse(data, at)
            messages.append((message, data[at:end]))
            at = end
    return messages, data[at:]


def faithfully(commands, exchange):
    return exchange(commands)


def backwards(commands, exchange):
    """Runs a pipeline of plain commands from its end, and replies in the order asked."""
    return exchange(commands[::-1])[::-1] if all(words[0] in PLAIN for words in commands) else exchange(commands)


@contextmanager
def proxy(server, relay):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with server.connect() as self.upstream:
                unparsed = b""
                while more := self.request.recv(1 << 20):
                    messages, unparsed = messages_in(unparsed + more)
                    if messages:
                        self.request.sendall(b"".join(relay([items_of(each) for each, _ in messages], self.exchange)))

        def exchange(self, commands):
            self.upstream.socket.sendall(b"".join(map(encode, commands)))
            received = b""
            while len(replies := messages_in(received)[0]) < len(commands):
                received += self.upstream.socket.recv(1 << 20)
            return [data for _, data in replies]

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield dataclasses.replace(server, port=listener.server_address[1])
        finally:
            listener.shutdown()


class Steady(Player):
    """Never hangs up, so that a seed gives the same history each time."""

    def hang_up(self, requests):
        self.connections[0].run(requests)


@pytest.mark.parametrize("relay, verdict", [(faithfully, None), (backwards, "cycle")])
def test_a_pipeline_out_of_order_is_noticed(slotd, relay, verdict):
    prepare(slotd)
    with proxy(slotd, relay) as faulty:
        layout, recorder = Layout([faulty]), Recorder()
        layout.tags = layout.tags[:1]
        player, sweeper = Steady(layout, recorder, "1"), Sweeper(layout, recorder, "1")
        try:
            for _ in range(60):
                player.play_round()
            sweeper.take_everything()
        finally:
            player.close()
            sweeper.close()
    anomaly = find_anomaly(recorder.history)
    assert (anomaly and anomaly.name) == verdict
