"""A server that is short of file descriptors."""
import os
import resource
from contextlib import ExitStack

from harness.resp import Connection
from harness.server import Server

REFUSAL = "-ERR max number of clients + cluster connections reached"


def descriptor_count(server: Server) -> int:
    return len(os.listdir(f"/proc/{server.process.pid}/fd"))


def limit_descriptors(server: Server, count: int) -> None:
    _, most = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (count, most))


def crowd(server: Server, stack: ExitStack) -> list[Connection]:
    """Lowers the server's limit, and connects until a client is refused. Returns those that got in."""
    limit_descriptors(server, descriptor_count(server) + 80)
    admitted: list[Connection] = []
    while (reply := (connection := stack.enter_context(server.connect())).ask("PING")) == "+PONG":
        admitted.append(connection)
    assert reply == REFUSAL
    return admitted
