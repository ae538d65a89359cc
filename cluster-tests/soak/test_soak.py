"""Under a long mixed load the server's needs level off, and afterwards it gives back what it took."""
import time
from statistics import mean

import pytest

from harness.cluster import require
from harness.descriptors import descriptor_count
from harness.server import wait_until
from soak.gauges import Sample, cpu_seconds, resident_bytes, take_sample
from soak.load import Load

MB = 2**20
SAMPLE_EVERY_SECONDS = 5
CORES = 1 / 3  # For the server and the load together.
CLIENT_STATE = ("blocked_clients", "tracking_clients", "pubsub_clients", "watching_clients", "total_blocking_keys",
                "pubsub_channels", "pubsub_patterns", "pubsubshard_channels", "tracking_total_keys",
                "tracking_total_items", "tracking_total_prefixes", "lazyfree_pending_objects")
# The log and snapshots are as by default. The commands' histograms are off, since they stay and would hide a leak.
SETTINGS = {"maxmemory": "128mb", "maxmemory-policy": "allkeys-lru", "maxmemory-clients": "12%",
            "client-output-buffer-limit": "pubsub 4mb 0 0", "notify-keyspace-events": "KEA",
            "tracking-table-max-keys": 10_000, "latency-tracking": "no"}
KEPT_RESIDENT_BYTES = 40 * MB  # The allocator's records, and the pages that its caches for each thread hold on to.


def kept_bytes(server):
    """Each thread keeps a buffer for its changes, the log has two, and some tables are made on first use."""
    return (int(server.info()["threads"]) + 3) * MB


def empty(server, descriptors):
    """Waits until the server has let go of the clients, which have all left, and of the data."""
    for command in "FLUSHALL", "SCRIPT FLUSH", "FUNCTION FLUSH", "SLOWLOG RESET", "TXLOG RESET", "ACL LOG RESET":
        require(server, *command.split())
    wait_until(lambda: {server.info()[name] for name in CLIENT_STATE} == {"0"}, "the clients to be forgotten")
    wait_until(lambda: descriptor_count(server) <= descriptors, "the descriptors to be closed")


def run_paced(server, load, seconds):
    """Returns the samples. A time in which the processes were suspended does not count."""
    samples, elapsed = [], 0
    while elapsed < seconds:
        start, spent = time.monotonic(), time.process_time() + cpu_seconds(server)
        for _ in range(10):
            load.run_round()
        due = (time.process_time() + cpu_seconds(server) - spent) / CORES
        time.sleep(max(0, start + due - time.monotonic()))
        elapsed += min(time.monotonic() - start, SAMPLE_EVERY_SECONDS)
        if elapsed >= len(samples) * SAMPLE_EVERY_SECONDS:
            samples.append(take_sample(server))
            print(f"{elapsed:5.0f} s  {samples[-1]}", flush=True)
    return samples


def test_the_server_forgets_its_clients_and_data(start_slotd):
    server = start_slotd(SETTINGS)
    before = take_sample(server)
    with Load(server, seed=1) as load:
        for number in range(20):
            load.run_round()
            if number == 10:
                require(server, "BGREWRITEAOF")
        require(server, "CONFIG", "SET", "maxmemory-clients", 0, "maxmemory", 1)
        wait_until(lambda: int(server.info()["evicted_keys"]) and int(server.info()["aof_rewrites"]), "the chores")
        require(server, "CONFIG", "SET", "maxmemory", 0)
    empty(server, before.descriptors)
    wait_until(lambda: take_sample(server).used < before.used + kept_bytes(server), "the memory to be freed")


def test_memory_levels_off_and_falls_again(start_slotd, pytestconfig):
    if not (minutes := pytestconfig.getoption("soak_minutes")):
        pytest.skip("needs --soak-minutes")
    server = start_slotd(SETTINGS)
    before = take_sample(server)
    print(f"\nbefore   {before}")
    with Load(server, pytestconfig.getoption("seed")) as load:
        samples = run_paced(server, load, 60 * minutes)
    info = server.info()
    print({name: info[name] for name in ("total_commands_processed", "total_connections_received", "expired_keys",
                                         "evicted_keys", "evicted_clients", "aof_rewrites", "rdb_saves",
                                         "client_output_buffer_limit_disconnections")})
    third = len(samples) // 3
    middle, last = (Sample(*(round(mean(values)) for values in zip(*part)))
                    for part in (samples[third:-third], samples[-third:]))
    print(f"middle   {middle}\nlast     {last}\nmost     {Sample(*map(max, zip(*samples)))}")

    empty(server, before.descriptors)
    try:
        wait_until(lambda: resident_bytes(server) < before.resident + KEPT_RESIDENT_BYTES, "the server to shrink", 1)
    finally:
        print(f"after    {(after := take_sample(server))}")
    assert after.used < before.used + kept_bytes(server)
    assert last.resident < 1.1 * middle.resident and last.lua < 1.25 * middle.lua
    assert last.descriptors < 1.25 * middle.descriptors and last.disk < 1.25 * middle.disk
    # Eviction makes room for a leak, which therefore shows as a loss of keys.
    assert last.keys > 0.95 * middle.keys
