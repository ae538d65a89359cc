"""The memory limit together with snapshots and the log."""
import random

from harness.memory import leave_room
from harness.server import wait_until

KEYS, VALUE_SIZE = 400, 20_000


def fill(connection):
    noise = random.Random(1)
    for number in range(KEYS):
        connection.require("SET", number, noise.randbytes(VALUE_SIZE))


def evict_a_quarter(server, connection):
    connection.require("CONFIG", "SET", "maxmemory-policy", "allkeys-lru",
                       "maxmemory", int(server.info()["used_memory"]) - KEYS * VALUE_SIZE // 4)
    wait_until(lambda: connection.require("DBSIZE") < KEYS * 0.8, "eviction")


def test_a_slow_snapshot_causes_no_further_eviction(data):
    server = data.start({"appendonly": "no"}, with_faults=True)
    connection = data.connect(server)
    fill(connection)
    with data.failing("pace-snapshot"):
        connection.require("BGSAVE")
        data.await_status(server, rdb_bgsave_in_progress="1")
        wait_until(lambda: list(data.path.glob("*.rdb")), "the snapshot's file")
        evict_a_quarter(server, connection)
    data.await_status(server, rdb_bgsave_in_progress="0")
    assert connection.require("DBSIZE") > KEYS * 0.6


def test_evicted_keys_stay_gone_after_a_crash(data):
    server = data.start()
    connection = data.connect(server)
    fill(connection)
    evict_a_quarter(server, connection)
    connection.require("CONFIG", "SET", "maxmemory", 0)
    left = connection.require("DBSIZE")
    server.kill()
    assert data.connect(data.start()).require("DBSIZE") == left


def test_the_record_of_a_large_transaction_evicts_nothing(data):
    server = data.start({"threads": 2})  # Key a is on one shard, and key b on the other.
    connection, writer = data.connect(server), data.connect(server)
    fill(connection)
    leave_room(server, 2 << 20)
    writer.send([("EVAL", """for i = 1, 500 do redis.call('SET', KEYS[1], ARGV[1]) end
                  repeat until redis.call('PUBSUB', 'NUMPAT') > 0""", 1, "a", bytes(VALUE_SIZE))])
    wait_until(lambda: int(server.info()["used_memory"]) > (KEYS + 500) * VALUE_SIZE, "the record to grow")
    connection.require("SET", "b", 1)
    data.connect(server).require("PSUBSCRIBE", "*")
    assert writer.receive() == "$-1"
    assert connection.require("DBSIZE") == KEYS + 2
    wait_until(lambda: server.info()["mem_not_counted_for_evict"] == "0", "the record to be freed")
