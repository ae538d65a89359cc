"""Client libraries run a pipeline, a WATCH retry loop, a script and a function, on one node and on a cluster."""
import json
import subprocess
from pathlib import Path

import pytest
import redis

from harness.cluster import TAGS, form
from harness.resp import Connection, is_error, items_of

HERE = Path(__file__).parent
SCRIPT = "return redis.call('INCRBY', KEYS[1], ARGV[1])"
LIBRARY = f"#!lua name=shop\nredis.register_function('add', function(KEYS, ARGV) {SCRIPT} end)"

# For each tag: twenty increments; two attempts to double a value that a rival sets to 100; plus 5; plus 7.
EXPECTED = [[20, 2, 200, 205, 212]] * len(TAGS)


@pytest.fixture(params=[("one node", "plain"), ("one node", "cluster"), ("six nodes", "cluster")], ids="-".join)
def target(request, start_slotd):
    layout, kind = request.param
    if layout == "one node":
        return start_slotd().port, kind
    nodes = [start_slotd({"cluster-enabled": "yes", "threads": 2}) for _ in range(6)]
    form(nodes[:3], nodes[3:])
    return nodes[0].port, kind


@pytest.mark.skipif(not (HERE / "node_modules").exists(), reason="needs `npm ci` in cluster-tests/clients")
@pytest.mark.parametrize("library", ["ioredis", "node-redis"])
def test_node_libraries(target, library):
    port, kind = target
    command = ["node", HERE / "libraries.js", str(port), library, kind]
    assert json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout) == EXPECTED


def run_with_redis_py(client, key):
    pipeline, attempts = client.pipeline(transaction=False), []
    for _ in range(20):
        pipeline.incr(key)
    pipelined = pipeline.execute()[-1]

    def double(transaction):
        attempts.append(int(transaction.get(key)))
        if len(attempts) == 1:
            client.set(key, 100)
        transaction.multi()
        transaction.set(key, 2 * attempts[-1])

    is_cluster = isinstance(client, redis.RedisCluster)
    (client.get_redis_connection(client.get_node_from_key(key)) if is_cluster else client).transaction(double, key)
    return [pipelined, len(attempts), int(client.get(key)), client.eval(SCRIPT, 1, key, 5),
            client.fcall("add", 1, key, 7)]


def test_redis_py(target):
    port, kind = target
    with (redis.RedisCluster if kind == "cluster" else redis.Redis)(host="127.0.0.1", port=port) as client:
        client.function_load(LIBRARY)
        assert [run_with_redis_py(client, f"{{{tag}}}:key") for tag in TAGS] == EXPECTED


# Neither is packaged for Debian, so these are the commands with which they open a connection.
HANDSHAKES = {
    "jedis": ["HELLO 3", "CLIENT SETINFO LIB-NAME jedis", "CLIENT SETINFO LIB-VER 8.0.0", "CLUSTER SLOTS", "READONLY"],
    "lettuce": ["HELLO 3", "CLIENT SETINFO lib-name Lettuce", "CLIENT SETINFO lib-ver 7.0.0.RELEASE/abc",
                "CLUSTER NODES", "INFO", "CLUSTER MYID"],
}


def test_the_handshakes_of_jedis_and_lettuce(target):
    for commands in HANDSHAKES.values():
        with Connection(target[0]) as connection:
            replies = {command: connection.ask(*command.split()) for command in commands}
            assert not any(map(is_error, replies.values()))
            hello = items_of(replies["HELLO 3"])
            assert {b"id", b"mode", b"version", b"role"} <= set(hello[::2]) and b"cluster" in hello
            ranges = [items_of(each) for each in items_of(connection.ask("CLUSTER", "SLOTS"))]
            assert sum(last - first + 1 for first, last, *_ in ranges) == 16384
            assert connection.ask("CLIENT", "MAINT_NOTIFICATIONS", "ON").startswith("-ERR unknown subcommand")
