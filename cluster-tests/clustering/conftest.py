import pytest

from harness.cluster import await_in_sync, form


@pytest.fixture
def start_nodes(start_slotd):
    """start_nodes(3) gives empty nodes that own no slots."""
    def start(count, settings=()):
        return [start_slotd({"cluster-enabled": "yes", "threads": 2, "save": "", **dict(settings)})
                for _ in range(count)]
    return start


@pytest.fixture
def start_cluster(start_nodes):
    """start_cluster(3, 1) gives three primaries and then a replica of the first, which is in sync."""
    def start(primaries, replicas=0, settings=()):
        nodes = start_nodes(primaries + replicas, settings)
        form(nodes[:primaries], nodes[primaries:])
        for replica in nodes[primaries:]:
            await_in_sync(replica)
        return nodes
    return start


@pytest.fixture
def connect(cleanup):
    return lambda server: cleanup.enter_context(server.connect())
