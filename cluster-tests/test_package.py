"""slotd works where it is installed, away from the checkout."""
import socket
import subprocess

import pytest

from harness.server import claimed_port, running, slotd_binary


def install_with_cmake(place):
    subprocess.run(["cmake", "--install", slotd_binary().parent, "--prefix", place], check=True, capture_output=True)
    return place


def unpack_the_package(place):
    subprocess.run(["cpack", "-B", place], cwd=slotd_binary().parent, check=True, capture_output=True)
    package, = place.glob("slotd_*.deb")
    assert "liburing2" in subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    subprocess.run(["dpkg-deb", "--extract", package, place / "root"], check=True)
    assert (place / "root/lib/systemd/system/slotd.service").exists()
    return place / "root/usr"


@pytest.mark.parametrize("install", [install_with_cmake, unpack_the_package])
def test_an_installed_server_serves_transactions_and_starts_a_cluster(install, tmp_path, cleanup):
    prefix = install(tmp_path / "place")
    assert (prefix / "share/man/man1/slotd.1").exists()
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(tmp_path / "notify"))
    systemd.settimeout(60)

    command = ["env", f"NOTIFY_SOCKET={tmp_path}/notify", prefix / "bin/slotd",
               prefix / "share/doc/slotd/configs/debian/slotd.conf"]
    server = cleanup.enter_context(running(command, {"dir": tmp_path}))
    assert systemd.recv(100) == b"READY=1"
    with server.connect() as connection:
        connection.send([["MULTI"], ["INCR", "{a}1"], ["EVAL", "return cjson.encode({bit.bor(1, 2)})", 1, "{a}2"],
                         ["EXEC"]])
        assert [connection.receive() for _ in range(4)][-1].items == (1, b"[3]")

    port = cleanup.enter_context(claimed_port(3))
    script = ["env", "--unset", "SLOTD_SERVER", prefix / "bin/slotd-cluster"]
    cleanup.callback(subprocess.run, [*script, "clean"], cwd=tmp_path, check=True)
    start = ["start", "--replicas", "0", "--port", str(port), "--", "--threads", "1"]
    assert "The cluster is up" in subprocess.check_output([*script, *start], cwd=tmp_path, text=True)
