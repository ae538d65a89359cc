"""How long a cluster takes to replace a primary, and what waiting for a replica costs."""
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from benchmark.contestant import Contestant, Subject
from benchmark.workloads import SET
from harness.cluster import TAGS, ask, await_in_sync, await_link, form, frozen
from harness.server import Server, Settings, wait_until

NODE_TIMEOUT_MS = 2000
WRITE, KEYS, PIPELINE = SET, 100_000, 32


@contextmanager
def running_cluster(contestant: Contestant, primaries: int) -> Iterator[list[Subject]]:
    """The primaries, and then a replica of each, in sync."""
    settings: Settings = {"cluster-enabled": "yes", "cluster-node-timeout": NODE_TIMEOUT_MS}
    with ExitStack() as cleanup:
        subjects = [cleanup.enter_context(contestant.start(settings)) for _ in range(2 * primaries)]
        servers = [subject.server for subject in subjects]
        form(servers[:primaries], servers[primaries:])
        for replica in servers[primaries:]:
            await_link(replica)
            if not contestant.is_peer:
                await_in_sync(replica)
        yield subjects


def seconds_to_write(server: Server, since: float) -> float:
    wait_until(lambda: ask(server, "SET", TAGS[0], "after") == "+OK", "a write to succeed")
    return time.monotonic() - since


def outage_seconds(contestant: Contestant, freezes: bool) -> float:
    with running_cluster(contestant, 3) as subjects:
        primary, replica = subjects[0].server, subjects[3].server
        since = time.monotonic()
        if not freezes:
            primary.kill()
            return seconds_to_write(replica, since)
        with frozen(primary):
            return seconds_to_write(replica, since)
