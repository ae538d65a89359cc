"""What needs an address that is not loopback, which a network namespace provides."""
from clustering import test_networks
from clustering.test_networks import OTHER_ADDRESS, ip
from harness.cluster import require, settle

is_inside = test_networks.is_inside


def test_a_certificate_opens_the_bus_to_any_address_but_not_protected_mode(is_inside, start_tls, dial):
    if not is_inside:
        return
    ip("address", "add", OTHER_ADDRESS, "dev", "lo")
    settings = {"bind": f"{OTHER_ADDRESS} 127.0.0.1", "cluster-enabled": "yes", "tls-cluster": "yes"}
    nodes = host, guest = start_tls(settings), start_tls(settings)
    require(host, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    require(guest, "CLUSTER", "MEET", OTHER_ADDRESS, host.tls_port)
    settle(nodes)

    stranger = dial(host.tls_port, host=OTHER_ADDRESS)
    assert stranger.makefile("rb").read().startswith(b"-DENIED")
