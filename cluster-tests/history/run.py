"""One run: clients and operators side by side, until the history is long enough."""
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from harness.cluster import restart
from harness.resp import text_of
from harness.server import Server, wait_until
from history.commands import LIBRARY, SCRIPTS
from history.disturbances import Operator, insist
from history.layout import Layout
from history.model import History
from history.recorder import CLIENT_NAME, Recorder
from history.workload import Client, Player, Sweeper

PLAYERS = 16


def prepare(server: Server) -> None:
    # Only an operator brings about BUSY or starts a snapshot.
    insist(server, "CONFIG", "SET", "busy-reply-threshold", 0, "save", "", "auto-aof-rewrite-percentage", 0)
    insist(server, "FUNCTION", "LOAD", "REPLACE", LIBRARY)
    for source in SCRIPTS.values():
        insist(server, "SCRIPT", "LOAD", source)


class Run:
    def __init__(self, servers: Sequence[Server], seed: int) -> None:
        for server in servers:
            prepare(server)
        self.servers, self.seed = servers, seed
        self.layout, self.recorder = Layout(servers), Recorder()
        self.clients: list[Client] = [Player(self.layout, self.recorder, f"{seed} {each}") for each in range(PLAYERS)]
        self.clients.append(Sweeper(self.layout, self.recorder, f"{seed} sweeper"))
        self.is_over = threading.Event()

    def record(self, length: int, chores: Sequence[Callable[[Operator], None]]) -> History:
        """Each chore is repeated by a thread of its own, and is done at least once."""
        with ThreadPoolExecutor(len(self.clients) + len(chores)) as pool:
            players = [pool.submit(self._play, client) for client in self.clients]
            operators = [pool.submit(self._operate, chore, length) for chore in chores]
            wait(operators, return_when=FIRST_EXCEPTION)
            self.is_over.set()
        for thread in players + operators:
            thread.result()
        self._take_what_is_left()
        return self.recorder.history

    def _play(self, client: Client) -> None:
        try:
            while not self.is_over.is_set():
                client.play_round()
                client.rounds += 1
        finally:
            self.is_over.set()
            client.close()

    def _operate(self, chore: Callable[[Operator], None], length: int) -> None:
        operator = Operator(self.layout, f"{self.seed} {chore.__name__}", self._await_round)
        chore(operator)
        while len(self.recorder.history) < length and not self.is_over.is_set():
            chore(operator)

    def _await_round(self) -> None:
        before = [(client, client.rounds) for client in self.clients]
        wait_until(lambda: self.is_over.is_set() or all(client.rounds > rounds for client, rounds in before),
                   "every client to get on")

    def _take_what_is_left(self) -> None:
        for server in self.servers:
            wait_until(lambda: f"name={CLIENT_NAME} " not in text_of(insist(server, "CLIENT", "LIST")),
                       "the server to be done with the clients that hung up")
        if len(self.servers) == 1:
            # The last reads then also check the log, as it was rewritten under load.
            self.servers[0].stop()
            restart(self.servers[0])
            prepare(self.servers[0])
        sweeper = Sweeper(self.layout, self.recorder, f"{self.seed} last")
        sweeper.take_everything()
        sweeper.close()
