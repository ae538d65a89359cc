"""Whatever many clients do at once, the server could have been a single thread."""
import os

import pytest

from harness.cluster import form
from history.checker import find_anomaly
from history.disturbances import Operator
from history.run import Run

CHORES = Operator.stampede, Operator.configure, Operator.save


@pytest.fixture
def check(request):
    def run(servers, *more_chores):
        seed, length = request.config.getoption("seed"), request.config.getoption("transactions")
        history = Run(servers, seed).record(length, [*CHORES, *more_chores])
        if anomaly := find_anomaly(history):
            pytest.fail(f"among {len(history)} transactions, {anomaly}", pytrace=False)
    return run


@pytest.mark.parametrize("threads, backend", [(1, "epoll"), (2, "auto"), (4, "epoll"), (16, "auto")])
def test_a_node_is_strictly_serializable(start_slotd, check, threads, backend):
    backend = os.environ.get("SLOTD_IO_BACKEND") or backend
    check([start_slotd({"threads": threads, "io-backend": backend})], Operator.hurry)


def test_a_standalone_node_is_strictly_serializable(start_slotd, check):
    check([start_slotd({"cluster-enabled": "no"})], Operator.hurry)


def test_two_nodes_are_strictly_serializable_while_slots_move(start_slotd, check):
    nodes = [start_slotd({"cluster-enabled": "yes", "cluster-node-timeout": 200_000}) for _ in range(2)]
    form(nodes)
    check(nodes, Operator.reshard)
