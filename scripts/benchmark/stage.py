"""Sets up one server for each contestant in a given way."""
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark.contestant import Contestant, Subject
from benchmark.workload import Way
from harness.cluster import SLOT_COUNT, await_in_sync, await_link, cluster_info, form, require
from harness.replicas import replica_of
from harness.server import Settings, claimed_port, wait_until


@contextmanager
def running_cluster(contestant: Contestant, primaries: int, replicas: int,
                    settings: Settings) -> Iterator[list[Subject]]:
    """The primaries, and then the replicas, in sync."""
    with ExitStack() as cleanup:
        subjects = [cleanup.enter_context(contestant.start({**settings, "cluster-enabled": "yes"}))
                    for _ in range(primaries + replicas)]
        servers = [subject.server for subject in subjects]
        form(servers[:primaries], servers[primaries:])
        for replica in servers[primaries:]:
            await_link(replica)
            if not contestant.is_peer:
                await_in_sync(replica)
        yield subjects


def tls_settings(directory: Path) -> Settings:
    key, certificate = directory / "node.key", directory / "node.crt"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                    "-subj", "/CN=node", "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return {"tls-cert-file": certificate, "tls-key-file": key, "tls-auth-clients": "no"}


def start_one(cleanup: ExitStack, contestant: Contestant, way: Way) -> tuple[Subject, Subject]:
    """The server that takes the load, and its replica or else itself."""
    settings: dict[str, str | int | Path] = {**way.settings, **({} if contestant.is_peer else way.own_settings)}
    address = ""
    directory = Path(cleanup.enter_context(TemporaryDirectory(prefix="slotd-bench-")))
    if way.transport == "unix":
        settings["unixsocket"] = address = str(directory / "socket")
    if way.transport == "tls":
        address = str(cleanup.enter_context(claimed_port()))
        settings.update({"tls-port": address}, **tls_settings(directory))

    is_cluster = "cluster-enabled" not in settings
    if is_cluster and way.has_replica:
        primary, replica = cleanup.enter_context(running_cluster(contestant, 1, 1, settings))
    elif is_cluster and contestant.is_peer:
        primary = replica = cleanup.enter_context(contestant.start({**settings, "cluster-enabled": "yes"}))
        require(primary.server, "CLUSTER", "ADDSLOTSRANGE", 0, SLOT_COUNT - 1)
    else:
        primary = replica = cleanup.enter_context(contestant.start(settings))
        if way.has_replica:
            replica = cleanup.enter_context(contestant.start({**way.settings, **replica_of(primary.server)}))
            await_link(replica.server)
    return replace(primary, address=address or primary.address, uses_tls=way.transport == "tls"), replica


@contextmanager
def staged(contestants: Sequence[Contestant], way: Way) -> Iterator[list[tuple[Subject, Subject]]]:
    with ExitStack() as cleanup:
        pairs = [start_one(cleanup, contestant, way) for contestant in contestants]
        if "cluster-enabled" not in way.settings:  # Peers take two seconds, which they can spend together.
            wait_until(lambda: all(cluster_info(primary.server)["cluster_state"] == "ok" for primary, _ in pairs),
                       "the clusters to be up")
        yield pairs
