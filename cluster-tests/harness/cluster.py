"""Forms clusters of running servers, looks at them, and makes their nodes fail."""
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from harness.resp import PATIENCE_SECONDS, Reply, Word, items_of, text_of
from harness.server import Server, wait_until

SLOT_COUNT = 16384

# With three primaries, each has one of these tags, in this order.
TAGS = "b", "c", "a"
SLOTS = 3300, 7365, 15495


class Entry(NamedTuple):
    """A line of CLUSTER NODES."""
    id: str
    address: str
    flags: list[str]
    primary: str
    epoch: int
    slots: list[str]


def ask(server: Server, *words: Word) -> Reply:
    with server.connect() as connection:
        return connection.ask(*words)


def require(server: Server, *words: Word) -> Reply:
    with server.connect() as connection:
        return connection.require(*words)


def node_id(server: Server) -> str:
    return text_of(require(server, "CLUSTER", "MYID"))


def cluster_info(server: Server) -> dict[str, str]:
    return dict(line.split(":") for line in text_of(require(server, "CLUSTER", "INFO")).split())


def view(server: Server) -> dict[str, Entry]:
    lines = [line.split() for line in text_of(require(server, "CLUSTER", "NODES")).splitlines()]
    return {words[0]: Entry(words[0], words[1], words[2].split(","), words[3], int(words[6]), words[8:])
            for words in lines}


def own_entry(server: Server) -> Entry:
    return next(entry for entry in view(server).values() if "myself" in entry.flags)


def meet(server: Server, other: Server) -> None:
    require(server, "CLUSTER", "MEET", "127.0.0.1", other.port)


def agree(servers: Sequence[Server]) -> bool:
    """Whether each knows all the others, with the role and the slots that they have, and says the cluster is up."""
    truth = {entry.id: (entry.primary, entry.slots) for entry in map(own_entry, servers)}
    return all({each.id: (each.primary, each.slots) for each in view(server).values()} == truth
               and cluster_info(server)["cluster_state"] == "ok" for server in servers)


def settle(servers: Sequence[Server]) -> None:
    wait_until(lambda: agree(servers), "the nodes to agree", 0.02)


def await_in_sync(replica: Server, count: int = 1) -> None:
    """For a slotd replica of a slotd primary."""
    wait_until(lambda: "slave" in own_entry(replica).flags
               and cluster_info(replica)["cluster_replicas_in_sync"] == str(count), "a replica to be in sync")


def await_link(replica: Server) -> None:
    wait_until(lambda: replica.info("replication").get("master_link_status") == "up", "a replica's link")


def await_primary(server: Server) -> None:
    wait_until(lambda: own_entry(server).slots, "a node to own slots")


def replicate(replica: Server, primary: Server) -> None:
    primary_id = node_id(primary)
    wait_until(lambda: ask(replica, "CLUSTER", "REPLICATE", primary_id) == "+OK", "a node to know its primary")


def form(primaries: Sequence[Server], replicas: Sequence[Server] = ()) -> None:
    """Takes empty nodes with `cluster-enabled yes`. Replica i follows primary i."""
    for number, server in enumerate(primaries):
        first, end = (SLOT_COUNT * each // len(primaries) for each in (number, number + 1))
        require(server, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        require(server, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
    for server in [*primaries[1:], *replicas]:
        meet(primaries[0], server)
    for number, replica in enumerate(replicas):
        replicate(replica, primaries[number % len(primaries)])
    settle([*primaries, *replicas])


def restart(server: Server, *flags: str) -> None:
    """Starts a server that has ended, with the same port and directory."""
    assert isinstance(server.process.args, list)
    with (server.directory / "output.txt").open("ab") as output:
        server.process = subprocess.Popen([*server.process.args, *flags], cwd=server.directory,
                                          stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    server.was_killed = False
    wait_until(server.answers, "the server to answer")


@contextmanager
def frozen(server: Server) -> Iterator[None]:
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@contextmanager
def impatient(servers: Sequence[Server], timeout_ms: int = 600) -> Iterator[None]:
    """A short node timeout, only while a test waits for it. On a slow machine it also passes when nothing is wrong."""
    usual = [items_of(require(server, "CONFIG", "GET", "cluster-node-timeout"))[1] for server in servers]
    for server in servers:
        require(server, "CONFIG", "SET", "cluster-node-timeout", timeout_ms)
    yield
    for server, timeout in zip(servers, usual):
        require(server, "CONFIG", "SET", "cluster-node-timeout", text_of(timeout))


@contextmanager
def stalled(server: Server) -> Iterator[None]:
    """A script holds every shard. Unlike a frozen node, this one still sends what it has to say on the bus."""
    require(server, "CONFIG", "SET", "busy-reply-threshold", 1)
    with server.connect() as connection:
        connection.send([["EVAL", "while true do end", 0]])
        wait_until(lambda: str(ask(server, "PING")).startswith("-BUSY"), "the script to run")
        try:
            yield
        finally:
            require(server, "SCRIPT", "KILL")
        connection.receive()


def address(server: Server) -> str:
    return f"127.0.0.1:{server.port}"


def redis_cli(*arguments: str | int) -> str:
    done = subprocess.run(["redis-cli", *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if done.returncode:
        raise RuntimeError(f"redis-cli failed:\n{done.stdout}{done.stderr}")
    return done.stdout
