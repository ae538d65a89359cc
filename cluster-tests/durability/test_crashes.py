"""A server that is killed at any moment has lost no acknowledged write, and keeps no half transaction."""
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness.resp import encode, items_of

TELLERS = 4
ACCOUNTS = 5
BALLAST_KEYS = 4000  # Makes snapshots last long enough to be interrupted.
TRANSFER = "redis.call('DECRBY', KEYS[1], ARGV[1]) redis.call('INCRBY', KEYS[2], ARGV[1]) redis.call('INCR', KEYS[3])"


def transfer(teller, chance):
    """Moves money inside one of the banks, and counts that in the teller's tally there."""
    bank = chance.randrange(8)
    payer, payee = (f"{{{bank}}}:{number}" for number in chance.sample(range(ACCOUNTS), 2))
    amount, tally = chance.randint(1, 100), f"{{{bank}}}:tally:{teller}"
    if chance.random() < 0.5:
        return tally, [["EVAL", TRANSFER, 3, payer, payee, tally, amount]]
    return tally, [["MULTI"], ["DECRBY", payer, amount], ["INCRBY", payee, amount], ["INCR", tally], ["EXEC"]]


def work_until_killed(server, teller, chance, acknowledged, sent):
    with suppress(ConnectionError), server.connect() as connection:
        while True:
            transfers = [transfer(teller, chance) for _ in range(chance.randint(1, 8))]
            for tally, _ in transfers:
                sent[tally] = sent.get(tally, 0) + 1
            connection.send(command for _, commands in transfers for command in commands)
            for tally, commands in transfers:
                assert not any(str(connection.receive()).startswith("-") for _ in commands)
                acknowledged[tally] = acknowledged.get(tally, 0) + 1


def keep_saving(server, command):
    with suppress(ConnectionError), server.connect() as connection:
        while True:
            connection.ask(command)


def check_books(connection, acknowledged, sent):
    for bank in range(8):
        balances = items_of(connection.ask("MGET", *(f"{{{bank}}}:{number}" for number in range(ACCOUNTS))))
        assert sum(int(balance) for balance in balances if isinstance(balance, bytes)) == 0
    for tally in sent:
        found = connection.ask("INCRBY", tally, 0)
        assert acknowledged.get(tally, 0) <= found <= sent[tally]
        acknowledged[tally] = sent[tally] = found
    assert connection.ask("STRLEN", f"ballast:{BALLAST_KEYS - 1}") == 200


def test_killing_the_server_under_transfers_loses_nothing(data, pytestconfig):
    chance, acknowledged, sent = random.Random(pytestconfig.getoption("seed")), {}, {}
    server = data.start(with_faults=True)
    with server.connect() as connection:
        connection.send(["SET", f"ballast:{number}", "x" * 200] for number in range(BALLAST_KEYS))
        assert all(connection.receive() == "+OK" for _ in range(BALLAST_KEYS))

    for number in range(pytestconfig.getoption("crashes")):
        with ThreadPoolExecutor(TELLERS + 1) as pool:
            work = [pool.submit(work_until_killed, server, teller, random.Random(chance.random()), acknowledged, sent)
                    for teller in range(TELLERS)]
            work.append(pool.submit(keep_saving, server, ["BGREWRITEAOF", "BGSAVE", "PING"][number % 3]))
            time.sleep(chance.uniform(0.01, 0.15))  # The moment is meant to be arbitrary.
            # A write that hangs gives a reply that is sent too early the time to arrive.
            with data.failing(*["pace-log"] * (number % 2)):
                time.sleep(0.02)
                server.kill()
            for each in work:
                each.result()
        server = data.start({"threads": chance.choice([1, 2, 3, 4]),
                             "appendfsync": chance.choice(["everysec", "always"])}, with_faults=True)
        with server.connect() as connection:
            check_books(connection, acknowledged, sent)
    assert acknowledged


def test_a_log_cut_at_any_byte_loads_whole_transactions(data, pytestconfig):
    server = data.start()
    increment, ends = data.increment(), []
    with server.connect() as connection:
        for _ in range(3):
            connection.send([["MULTI"], ["INCR", "{t}a"], ["INCR", "{t}b"], ["EXEC"]])
            assert [connection.receive() for _ in range(4)][0] == "+OK"
            ends.append(increment.stat().st_size)
    server.stop()
    whole = increment.read_bytes()

    # Each start takes a while, so a short run takes every eleventh byte.
    for size in range(ends[0], ends[2] + 1, 1 if pytestconfig.getoption("crashes") > 10 else 11):
        increment.write_bytes(whole[:size])
        server = data.start({"threads": 1})
        count = sum(end <= size for end in ends)
        with server.connect() as connection:
            assert items_of(connection.ask("MGET", "{t}a", "{t}b")) == (b"%d" % count,) * 2
        assert ("cut" in server.output()) == (size not in ends)
        assert increment.read_bytes() == whole[:ends[count - 1]]
        server.kill()


def test_zeros_that_a_power_cut_left_at_the_end_are_cut_off(data):
    data.start().stop()
    data.increment().write_bytes(encode(["SET", "a", 1]) + encode(["SET", "b", 2])[:20] + bytes(5000))
    server = data.start()
    assert data.connect(server).ask("SET", "c", 3) == "+OK"
    server.kill()
    assert sorted(items_of(data.connect(data.start()).ask("KEYS", "*"))) == [b"a", b"c"]
