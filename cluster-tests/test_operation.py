"""An operator's tools and files: redis-cli, the Prometheus exporter, CONFIG REWRITE, the log and the pidfile."""
import http.client
import stat
import subprocess

import pytest

from harness.resp import PATIENCE_SECONDS, text_of
from harness.server import claimed_port, running, slotd_binary, wait_until


def cli_command(server, *words):
    return ["redis-cli", "-h", "127.0.0.1", "-p", str(server.port), *words]


def cli(server, *words, given=None):
    return subprocess.run(cli_command(server, *words), input=given, capture_output=True, text=True, check=True,
                          timeout=PATIENCE_SECONDS).stdout


def test_redis_cli_loads_scans_and_measures(start_slotd, cleanup):
    server = start_slotd({"maxmemory-policy": "allkeys-lfu"})
    commands = [f"SET key:{i} value" for i in range(200)] + [f"RPUSH queue {'job ' * 500}"] + ["GET key:7"] * 500

    assert "errors: 0, replies: 701" in cli(server, "--pipe", given="\r\n".join(commands) + "\r\n")
    assert len(set(cli(server, "--scan").split())) == 201
    assert "has 500 items" in cli(server, "--bigkeys")
    assert "200 strings with" in cli(server, "--memkeys")
    assert "key:7" in cli(server, "--hotkeys").split("hot key found with counter")[1]
    assert len(cli(server, "--latency", "-i", "0.05").split()) == 4

    rolling = cleanup.enter_context(subprocess.Popen(["stdbuf", "-oL", *cli_command(server, "--stat")],
                                                     stdout=subprocess.PIPE, text=True))
    cleanup.callback(rolling.kill)
    assert [rolling.stdout.readline() for _ in range(3)][2].split()[0] == "201"


def scrape(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    try:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    except ConnectionError:
        return {}
    finally:
        connection.close()
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line.startswith("redis_"))}


def test_the_prometheus_exporter_scrapes_without_error(start_slotd, cleanup):
    server = start_slotd({"slowlog-log-slower-than": 0})
    with server.connect() as connection:
        connection.require("SET", "k", "v", "EX", "100000")
        connection.ask("EVAL", "return redis.error_reply('A b\\r\\nconnected_slaves:9')", "0")

    port = cleanup.enter_context(claimed_port())
    exporter = cleanup.enter_context(subprocess.Popen(
        ["prometheus-redis-exporter", "-redis.addr", f"redis://127.0.0.1:{server.port}", "-export-client-list",
         "-web.listen-address", f"127.0.0.1:{port}"], stderr=subprocess.PIPE, text=True))
    cleanup.callback(exporter.kill)
    wait_until(lambda: scrape(port), "the exporter to answer")
    metrics = scrape(port)
    exporter.kill()

    assert "level=error" not in exporter.stderr.read()
    assert metrics["redis_up"] == 1 and metrics['redis_exporter_last_scrape_error{err=""}'] == 0
    assert metrics['redis_db_keys{db="db0"}'] == metrics['redis_commands_total{cmd="set"}'] == 1
    assert metrics['redis_errors_total{err="A"}'] == 1 and metrics["redis_connected_slaves"] == 0
    for name in ('db_avg_ttl_seconds{db="db0"}', 'latency_percentiles_usec{cmd="set",quantile="50"}', "slowlog_length",
                 "memory_used_bytes", "mem_clients_normal"):
        assert metrics["redis_" + name] > 0


@pytest.fixture
def start_from(cleanup):
    return lambda path: cleanup.enter_context(running([slotd_binary(), path], {}))


def setting(connection, name):
    return text_of(connection.require("CONFIG", "GET", name).items[1])


def test_config_rewrite_changes_only_what_differs(start_from, tmp_path):
    included, path, link = tmp_path / "included.conf", tmp_path / "slotd.conf", tmp_path / "link.conf"
    included.write_text("timeout 500\nsave 10 10\n")
    path.write_text(f"# Mine.\ntimeout 400\ninclude {included}\n\nMAXMEMORY 1gb\n"
                    "maxclients 50\n# Twice:\nmaxclients 60")
    path.chmod(0o640)
    link.symlink_to(path)
    changes = {"timeout": "0", "maxclients": "70", "save": "20 20", "masterauth": 'a "b"\nport 1\\'}

    server = start_from(link)
    with server.connect() as connection:
        connection.require("CONFIG", "SET", *(word for change in changes.items() for word in change))
        connection.require("CONFIG", "REWRITE")
        text = path.read_text()
        connection.require("CONFIG", "REWRITE")

    assert text.startswith(f"# Mine.\ninclude {included}\n\nMAXMEMORY 1gb\nmaxclients 70\n# Twice:\n# Written by")
    assert path.read_text() == text and "threads" not in text and server.info()["config_file"] == str(path.resolve())
    assert stat.S_IMODE(path.stat().st_mode) == 0o640 and link.is_symlink() and len(list(tmp_path.iterdir())) == 3
    with start_from(link).connect() as connection:
        assert {name: setting(connection, name) for name in changes} == changes


def test_config_rewrite_reads_joined_files_as_the_start_does(start_from, tmp_path):
    path = tmp_path / "slotd.conf"
    path.write_bytes("\ufeffmaxclients 50\r\n\ufefftimeout 400\r\n".encode())

    with start_from(path).connect() as connection:
        connection.require("CONFIG", "SET", "timeout", "0")
        connection.require("CONFIG", "REWRITE")
    assert path.read_bytes().startswith("\ufeffmaxclients 50\r\ntimeout 0\r\n".encode())


def test_config_rewrite_leaves_the_file_alone_if_it_cannot_judge_it(start_from, tmp_path):
    included, path = tmp_path / "included.conf", tmp_path / "slotd.conf"
    included.write_text("")
    path.write_text(f"include {included}\n")

    with start_from(path).connect() as connection:
        included.unlink()
        assert str(connection.ask("CONFIG", "REWRITE")).startswith("-ERR Rewriting config file: No such file")
    assert path.read_text() == f"include {included}\n"


def test_renaming_rotates_the_log_and_the_pidfile_goes_with_the_server(start_slotd, tmp_path):
    log, pidfile = tmp_path / "slotd.log", tmp_path / "slotd.pid"
    server = start_slotd({"logfile": log, "pidfile": pidfile})

    assert int(pidfile.read_text()) == server.process.pid
    rotated = log.rename(tmp_path / "slotd.log.1")
    server.stop()
    assert "threads on" in rotated.read_text() and "Stopped" in log.read_text()
    assert not pidfile.exists() and not server.output()
