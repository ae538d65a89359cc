"""The configuration files that come with Redis and Valkey start slotd."""
import subprocess

import pytest

from harness.server import claimed_port, reference_binary, running, slotd_binary, wait_until

# Lines of the kind that those files have: tuning that means nothing here, and switches left at their defaults.
TYPICAL = """\
# A comment
tcp-backlog 511
proc-title-template "{title} {listen-addr}"
locale-collate ""
oom-score-adj-values 0 200 800
lazyfree-lazy-expire no
aof-load-truncated yes
hz 10
hz 20
hash-max-listpack-entries 77
"""

WAYS_TO_SAVE = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs-and-capitals": lambda text: "\n".join("\t" + line.partition(" ")[0].upper() + "\t" + line.partition(" ")[2]
                                                for line in text.splitlines()),
}


def start(cleanup, path, text, **settings):
    path.write_bytes(text.encode())
    return cleanup.enter_context(running([slotd_binary(), path], {"threads": 1, **settings}))


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_directives_that_mean_nothing_here_are_named_in_one_line(cleanup, tmp_path, way):
    server = start(cleanup, tmp_path / "redis.conf", WAYS_TO_SAVE[way](TYPICAL))
    with server.connect() as connection:
        assert connection.ask("CONFIG", "GET", "hash-max-listpack-entries").items[1] == b"77"
    lines = [line.partition("no effect on slotd: ")[2] for line in server.output().splitlines() if "no effect" in line]
    assert lines == ["proc-title-template locale-collate oom-score-adj-values lazyfree-lazy-expire "
                     "aof-load-truncated hz"]


def test_a_much_tuned_file_has_all_its_ignored_directives_named(cleanup, tmp_path):
    names = [f"active-defrag-knob-{number}" for number in range(150)]
    server = start(cleanup, tmp_path / "redis.conf", "".join(f"{name} 1\n" for name in names))
    assert " ".join(names) in server.output()


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_the_file_that_comes_with_redis_starts_slotd(cleanup, tmp_path, way):
    if not (binary := reference_binary()) or not (stock := binary.parents[1] / "etc/redis.conf").exists():
        pytest.skip("needs the redis.conf that is installed with Redis")
    server = start(cleanup, tmp_path / "redis.conf", WAYS_TO_SAVE[way](stock.read_text()), dir=tmp_path, pidfile="pid")
    with server.connect() as connection:
        assert connection.ask("SET", "key", "value") == "+OK"


@pytest.mark.parametrize("line, reason", [('rename-command FLUSHALL ""', "deny it with an ACL rule"),
                                          ("loadmodule search.so", "loads no modules"),
                                          ("aof-load-truncated no", "always cuts")])
def test_a_directive_whose_loss_would_matter_stops_the_start(tmp_path, line, reason):
    (tmp_path / "redis.conf").write_text(f"hz 10\n{line}\n")
    result = subprocess.run([slotd_binary(), "redis.conf"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "redis.conf, line 2" in result.stderr and reason in result.stderr


def test_a_daemon_outlives_its_command(tmp_path):
    pidfile, logfile = tmp_path / "pid", tmp_path / "log"
    with claimed_port() as port:
        subprocess.run([slotd_binary(), "--daemonize", "yes", "--port", str(port), "--pidfile", pidfile, "--logfile",
                        logfile],
                       cwd=tmp_path, check=True, timeout=60)
        try:
            wait_until(lambda: "Ready to accept" in logfile.read_text(), "the daemon to be ready")
            info = subprocess.check_output(["redis-cli", "-p", str(port), "INFO", "server"], text=True)
            assert f"process_id:{pidfile.read_text().strip()}\n" in info
        finally:
            subprocess.run(["redis-cli", "-p", str(port), "SHUTDOWN", "NOSAVE"], timeout=60)
        wait_until(lambda: not pidfile.exists(), "the daemon to stop")
