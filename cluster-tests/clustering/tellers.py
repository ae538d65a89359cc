"""Transfers that go on through whatever befalls a cluster, and an audit of those that were acknowledged."""
import random
import threading
from contextlib import contextmanager

from harness.resp import Aggregate, Connection, items_of
from harness.server import wait_until

TELLERS = 3
TOTAL = 1000


class Bank:
    """All its keys share one tag. Each transfer leaves a receipt."""

    def __init__(self, tag, servers):
        self.ana, self.ben, self.receipts = (f"{{{tag}}}:{name}" for name in ("ana", "ben", "receipts"))
        self.ports = [server.port for server in servers]
        self.acknowledged, self.errors = [], set()
        self.is_closing = False

    def transfer(self, connection, receipt):
        """Returns the first reply that is not as it should be."""
        amount = random.randint(-9, 9)
        connection.send([["MULTI"], ["SETNX", self.ana, TOTAL], ["DECRBY", self.ana, amount],
                         ["INCRBY", self.ben, amount], ["SADD", self.receipts, receipt], ["EXEC"]])
        replies = [connection.receive() for _ in range(6)]
        if isinstance(replies[-1], Aggregate):
            self.acknowledged.append(receipt.encode())
            return None
        return next(reply for reply in replies if reply not in ("+OK", "+QUEUED"))

    def work(self, teller):
        port, attempt = self.ports[0], 0
        while not self.is_closing:
            try:
                with Connection(port) as connection:
                    # One teller stays with a frozen node, to be there when it wakes.
                    connection.socket.settimeout(None if teller == 0 else 0.2)
                    error = None
                    while not error and not self.is_closing:
                        error = self.transfer(connection, f"{teller}:{(attempt := attempt + 1)}")
                    self.errors.add((error or "-MOVED").split()[0])
                    if error and error.startswith("-MOVED"):
                        port = int(error.rpartition(":")[2])
                    elif error and error.startswith("-CLUSTERDOWN"):  # A node that is cut off says so for good.
                        port = random.choice(self.ports)
            except OSError:
                port = random.choice(self.ports)

    @contextmanager
    def open(self):
        tellers = [threading.Thread(target=self.work, args=[teller], daemon=True) for teller in range(TELLERS)]
        for teller in tellers:
            teller.start()
        try:
            self.await_transfers()
            yield self
        finally:
            self.is_closing = True
        for teller in tellers:
            teller.join()

    def await_transfers(self):
        goal = len(self.acknowledged) + 30
        wait_until(lambda: len(self.acknowledged) >= goal, "transfers to succeed")

    def audit(self, owner):
        with owner.connect() as connection:
            assert sum(map(int, items_of(connection.require("MGET", self.ana, self.ben)))) == TOTAL
            assert not set(self.acknowledged) - set(items_of(connection.require("SMEMBERS", self.receipts)))
