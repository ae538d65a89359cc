"""Server processes, each in a scratch directory and on a free loopback port.

SLOTD_SERVER      the slotd binary; by default build/slotd
SLOTD_THREADS     its --threads; by default 4
SLOTD_IO_BACKEND  its --io-backend; by default auto
REDIS_SERVER      the reference, Redis 8.8; by default redis-server on PATH
"""
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.resp import PATIENCE_SECONDS, Connection, text_of

ROOT = Path(__file__).resolve().parents[2]
REFERENCE_VERSION = "8.8"

# A node's cluster bus listens 10000 above its port. Both stay below the ports that the kernel hands out.
PORTS = range(12000, 22000)
BUS_PORT_OFFSET = 10000

Settings = Mapping[str, str | int | Path]


def wait_until(condition: Callable[[], object], what: str, interval_seconds: float = 0.005) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > give_up:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(interval_seconds)


def slotd_binary() -> Path:
    return Path(os.environ.get("SLOTD_SERVER") or ROOT / "build/slotd").resolve()


def reference_binary() -> Path | None:
    """Other versions of Redis answer some commands differently, so they do not count."""
    found = shutil.which(os.environ.get("REDIS_SERVER") or "redis-server")
    if found and f" v={REFERENCE_VERSION}." in subprocess.check_output([found, "--version"], text=True):
        return Path(found).absolute()
    return None


@dataclass
class Server:
    port: int
    directory: Path
    process: subprocess.Popen[bytes]
    was_killed: bool = False

    def connect(self) -> Connection:
        return Connection(self.port)

    def output(self) -> str:
        return (self.directory / "output.txt").read_text(errors="replace")

    def info(self, section: str = "default") -> dict[str, str]:
        with self.connect() as connection:
            lines = text_of(connection.require("INFO", section)).splitlines()
        return {name: value for name, colon, value in (line.partition(":") for line in lines) if colon}

    def answers(self) -> bool:
        if self.process.poll() is not None:
            raise self.exit_error()
        try:
            with self.connect() as connection:
                return not str(connection.ask("PING")).startswith("-LOADING")
        except ConnectionError:
            return False

    def kill(self) -> None:
        """As a crash would. The server must have been running."""
        if self.process.poll() is not None:
            raise self.exit_error()
        self.process.kill()
        self.process.wait()
        self.was_killed = True

    def stop(self) -> None:
        """Requires exit status 0, which a server does not give after a sanitizer report."""
        self.process.terminate()
        if self.process.wait(PATIENCE_SECONDS) != 0 and not self.was_killed:
            raise self.exit_error()

    def exit_error(self) -> RuntimeError:
        return RuntimeError(f"the server exited with status {self.process.returncode}:\n{self.output()[-16000:]}")


@contextmanager
def claimed_port(count: int = 1) -> Iterator[int]:
    """The first of a run of ports, with their bus ports, that other tests cannot claim but a server can listen on."""
    for first in random.sample(PORTS[:-count], 100):
        with ExitStack() as claims:
            try:
                for port in range(first, first + count):
                    for number in port, port + BUS_PORT_OFFSET:
                        claim = claims.enter_context(socket.socket())
                        claim.bind(("127.0.0.1", number))
                        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            except OSError:
                continue
            yield first
            return
    raise RuntimeError("no free port")


def flags_of(settings: Settings) -> list[str]:
    return [word for name, value in settings.items() for word in (f"--{name}", str(value))]


@contextmanager
def running(command: Sequence[str | Path], settings: Settings) -> Iterator[Server]:
    with ExitStack() as cleanup:
        port = cleanup.enter_context(claimed_port())
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="slotd-test-")))
        flags = flags_of({**settings, "port": port})
        with (directory / "output.txt").open("wb") as output:
            # setpriv makes the server die with this process, however that ends.
            process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command, *flags], cwd=directory,
                                       stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        server = Server(port, directory, process)
        wait_until(server.answers, "the server to answer")
        cleanup.callback(server.stop)
        yield server


@contextmanager
def running_slotd(settings: Settings, launcher: Sequence[str] = ()) -> Iterator[Server]:
    chosen: Settings = {"threads": os.environ.get("SLOTD_THREADS") or 4,
                        "io-backend": os.environ.get("SLOTD_IO_BACKEND") or "auto"}
    with running([*launcher, slotd_binary()], {**chosen, **settings}) as server:
        yield server


@contextmanager
def running_peer(command: Sequence[str | Path], settings: Settings) -> Iterator[Server]:
    """Redis or Valkey as slotd starts: a one-node cluster with every slot, unless `cluster-enabled` says otherwise."""
    with running(command, {"bind": "127.0.0.1", "save": "", "cluster-enabled": "yes", **settings}) as server:
        if "cluster-enabled" not in settings:
            with server.connect() as connection:
                connection.require("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
                wait_until(lambda: "cluster_state:ok" in text_of(connection.ask("CLUSTER", "INFO")), "the cluster")
        yield server
