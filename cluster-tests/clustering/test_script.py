"""scripts/cluster, and the example files."""
import os
import subprocess

import pytest

from harness.cluster import cluster_info, redis_cli
from harness.resp import PATIENCE_SECONDS
from harness.server import ROOT, claimed_port, running, slotd_binary


def test_the_script_starts_grows_stops_and_cleans_a_cluster(tmp_path, cleanup):
    def script(*arguments):
        environment = {**os.environ, "SLOTD_CLUSTER_DIR": str(tmp_path / "data"), "SLOTD_SERVER": str(slotd_binary())}
        done = subprocess.run([ROOT / "scripts/cluster", *map(str, arguments)], env=environment, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return done.stdout

    port = cleanup.enter_context(claimed_port(7))
    cleanup.callback(script, "clean")
    started = script("start", "--port", port, "--", "--threads", 1)
    assert (started.count("primary of"), started.count("replica of")) == (3, 3), started
    assert f"redis-cli -c -p {port}" in started
    assert redis_cli("-c", "-p", port, "SET", "a", "kept") == "OK\n"
    assert script("add", "--replica-of", port).count(f"replica of {port}") == 2
    benchmark = subprocess.check_output(["redis-benchmark", "--cluster", "-p", str(port), "-t", "sadd", "-n", "300",
                                         "-c", "6", "--csv"], text=True, timeout=PATIENCE_SECONDS)
    assert "Cluster has 3 master nodes" in benchmark and '"SADD"' in benchmark

    script("stop")
    assert script("status").count("stopped") == 7
    assert "The cluster is up" in script("start")
    assert redis_cli("-c", "-p", port, "GET", "a") == "kept\n"
    script("clean")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["cluster-node.conf", "cluster-cache.conf"])
def test_an_example_file_starts_a_node_without_slots(name):
    with running([slotd_binary(), ROOT / "configs" / name], {"threads": 1}) as server:
        assert cluster_info(server)["cluster_slots_assigned"] == "0"
