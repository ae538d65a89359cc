"""Unchanged clients work against a default start."""
import subprocess

import pytest
import redis


@pytest.fixture(params=[redis.Redis, redis.RedisCluster])
def client(request, slotd):
    with request.param(host="127.0.0.1", port=slotd.port, decode_responses=True) as connected:
        yield connected


def redis_cli(server, *arguments, script=None):
    command = ["redis-cli", "-h", "127.0.0.1", "-p", str(server.port), *arguments]
    return subprocess.run(command, input=script, capture_output=True, text=True, check=True, timeout=60).stdout


def test_redis_py_reads_and_writes_keys_in_many_slots(client):
    pipeline = client.pipeline(transaction=False)
    for number in range(200):
        pipeline.set(f"key:{number}", number, ex=1000).incr(f"key:{number}")
    assert pipeline.execute()[1::2] == list(range(1, 201))
    assert client.get("key:41") == "42"
    assert sorted(client.scan_iter("key:19?")) == [f"key:{number}" for number in range(190, 200)]


def test_redis_py_uses_several_keys_under_one_hash_tag(client):
    assert client.mset({"{bank}:ana": 100, "{bank}:ben": 50})
    assert client.mget("{bank}:ana", "{bank}:ben", "{bank}:cai") == ["100", "50", None]
    assert client.delete("{bank}:ana", "{bank}:ben") == 2


def test_redis_py_retries_a_transaction_whose_watched_key_changed(slotd):
    client, seen = redis.Redis("127.0.0.1", slotd.port), []

    def double(pipeline):
        seen.append(int(pipeline.get("n")))
        if len(seen) == 1:
            client.set("n", 5)
        pipeline.multi()
        pipeline.set("n", 2 * seen[-1])

    client.set("n", 1)
    client.transaction(double, "n")
    assert (seen, client.get("n")) == ([1, 5], b"10")


@pytest.mark.parametrize("protocol", ["-2", "-3"])
def test_redis_cli_runs_a_transfer_and_is_refused_one_across_slots(slotd, protocol):
    transfer = "MSET {bank}:ana 100 {bank}:ben 50\nMULTI\nDECRBY {bank}:ana 30\nINCRBY {bank}:ben 30\nEXEC\n"
    assert redis_cli(slotd, "-c", protocol, script=transfer).split() == ["OK", "OK", "QUEUED", "QUEUED", "70", "80"]
    assert redis_cli(slotd, "-c", protocol, "MSET", "ana", "1", "ben", "2").startswith("CROSSSLOT")


def test_redis_cli_finds_the_one_node_cluster_sound(slotd):
    assert "All 16384 slots covered" in redis_cli(slotd, "--cluster", "check", f"127.0.0.1:{slotd.port}")


def test_redis_cli_loads_in_bulk(slotd):
    commands = "".join(f"SET key:{number} value\r\n" for number in range(5000))
    assert "errors: 0, replies: 5000" in redis_cli(slotd, "--pipe", script=commands)
    assert redis_cli(slotd, "DBSIZE") == "5000\n"
