"""What needs a network of its own: each test runs again inside a new namespace, where only loopback exists."""
import os
import subprocess
import sys

import pytest

from clustering.tellers import Bank
from harness.cluster import TAGS, ask, await_in_sync, await_primary, form, impatient, own_entry, require, settle, view
from harness.server import wait_until

UNSHARE = ["unshare", "--map-root-user", "--net"]
OTHER_ADDRESS = "192.0.2.1"


def ip(*words):
    subprocess.run(["ip", *words], check=True)


@pytest.fixture
def is_inside(request):
    """True in the inner run. In the outer one, False once the inner run has passed."""
    if os.environ.get("SLOTD_IN_NAMESPACE"):
        ip("link", "set", "lo", "up")
        return True
    if subprocess.run(["sh", "-c", '"$@"', "-", *UNSHARE, "ip", "rule"], capture_output=True).returncode:
        pytest.skip("needs ip, and the right to make a network namespace")
    inner = subprocess.run([*UNSHARE, sys.executable, "-m", "pytest", "-q", f"{request.path}::{request.node.name}"],
                           env={**os.environ, "SLOTD_IN_NAMESPACE": "1"}, capture_output=True, text=True)
    assert inner.returncode == 0, inner.stdout
    return False


def test_the_bus_takes_a_peer_from_another_address_only_once_that_is_listed(is_inside, start_nodes):
    if not is_inside:
        return
    ip("address", "add", OTHER_ADDRESS, "dev", "lo")
    nodes = host, guest = start_nodes(2, {"bind": f"{OTHER_ADDRESS} 127.0.0.1", "cluster-node-timeout": 60_000})
    require(host, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    assert "Add its address to cluster-bus-allow" in ask(guest, "CLUSTER", "MEET", OTHER_ADDRESS, host.port)

    require(guest, "CONFIG", "SET", "cluster-bus-allow", OTHER_ADDRESS)
    require(guest, "CLUSTER", "MEET", OTHER_ADDRESS, host.port)
    wait_until(lambda: f"Refusing the bus peer {OTHER_ADDRESS}" in host.output(), "the refusal")
    assert len(view(host)) == 1
    require(host, "CONFIG", "SET", "cluster-bus-allow", "198.51.100.0/24 192.0.2.0/31")
    settle(nodes)


def test_a_primary_that_is_cut_off_acknowledges_nothing_that_is_lost(is_inside, start_nodes):
    if not is_inside:
        return
    # Its peers know it by the first address, and its clients go on reaching it by the second.
    isolated = "127.0.0.9"
    [primary], others = start_nodes(1, {"bind": f"{isolated} 127.0.0.1"}), start_nodes(3)
    form([primary, *others[:2]], [replica := others[2]])
    await_in_sync(replica)
    ip("rule", "add", "priority", "9", "lookup", "local")
    ip("rule", "del", "priority", "0")
    with Bank(TAGS[0], [primary, replica]).open() as bank:
        for direction in "from", "to":
            ip("rule", "add", "priority", "1", direction, isolated, "blackhole")
        with impatient([primary]):
            with impatient(others):
                await_primary(replica)
            bank.await_transfers()
            for _ in range(2):
                ip("rule", "del", "priority", "1")
            wait_until(lambda: not own_entry(primary).slots, "the old primary to step down")
        await_in_sync(primary)
    bank.audit(replica)
