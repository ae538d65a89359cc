"""What people do with scripts and functions, through redis-py."""
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from redis.exceptions import LockNotOwnedError, ResponseError

BUYERS, STOCK = 20, 50
BOOK, RESERVATIONS = "book:{7}", "reservations:{7}"
BOOKSHOP = """#!lua name=bookshop
redis.register_function('reserve_stock', function(keys, args)
    if tonumber(redis.call('JSON.GET', keys[1], '.stock')) < tonumber(args[2]) then return 0 end
    redis.call('JSON.NUMINCRBY', keys[1], '.stock', -args[2])
    redis.call('HINCRBY', keys[2], args[1], args[2])
    return 1
end)"""


def connect(server, kind=redis.Redis):
    return kind(host="127.0.0.1", port=server.port)


def library(name, function, result):
    return f"#!lua name={name}\nredis.register_function('{function}', function() return {result} end)"


def reserve_with_watch(client, buyer, copies):
    def attempt(pipeline):
        if int(pipeline.execute_command("JSON.GET", BOOK, ".stock")) < copies:
            return False
        pipeline.multi()
        pipeline.execute_command("JSON.NUMINCRBY", BOOK, ".stock", -copies)
        pipeline.hincrby(RESERVATIONS, buyer, copies)
        return True

    return client.transaction(attempt, BOOK, value_from_callable=True)


def reserve_with_function(client, buyer, copies):
    return client.fcall("reserve_stock", 2, BOOK, RESERVATIONS, buyer, copies)


@pytest.mark.parametrize("reserve", [reserve_with_watch, reserve_with_function])
def test_racing_buyers_reserve_exactly_the_stock(slotd, reserve):
    shop = connect(slotd)
    shop.function_load(BOOKSHOP)
    catalogue = shop.pipeline(transaction=False)
    for number in range(100):
        catalogue.execute_command("JSON.SET", f"book:{{{number}}}", "$", f'{{"title":"Book {number}","stock":{STOCK}}}')
    assert all(catalogue.execute())

    def buy_until_refused(buyer):
        client, copies, bought = connect(slotd), 1 + buyer % 3, 0
        while reserve(client, buyer, copies):
            bought += copies
            assert int(client.execute_command("JSON.GET", BOOK, ".stock")) >= 0
        return bought

    with ThreadPoolExecutor(BUYERS) as pool:
        bought = list(pool.map(buy_until_refused, range(BUYERS)))
    assert sum(bought) == STOCK
    assert [int(count or 0) for count in shop.hmget(RESERVATIONS, range(BUYERS))] == bought
    assert shop.execute_command("JSON.GET", BOOK, ".stock") == b"0"


@pytest.mark.parametrize("kind", [redis.Redis, redis.RedisCluster])
def test_a_lock_has_one_owner_at_a_time(slotd, kind):
    client = connect(slotd, kind)

    def count_under_lock(_):
        with client.lock("lock", timeout=600, sleep=0.001) as lock:
            assert lock.extend(60) and lock.reacquire()
            client.set("count", int(client.get("count") or 0) + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count_under_lock, range(80)))
    assert client.get("count") == b"80"

    lock = client.lock("lock")
    assert lock.acquire()
    client.set("lock", "another owner")
    with pytest.raises(LockNotOwnedError):
        lock.release()


def test_a_replaced_library_changes_on_all_shards_at_one_moment(slotd):
    admin, client = connect(slotd), connect(slotd)
    admin.function_load(library("l", "version", 0))

    with ThreadPoolExecutor(1) as pool:
        loads = pool.submit(lambda: [admin.function_load(library("l", "version", n), True) for n in range(1, 200)])
        versions = [0]
        while versions[-1] < 199 and not (loads.done() and loads.exception()):
            calls = client.pipeline(transaction=False)
            for number in range(20):
                calls.fcall("version", 1, f"key:{number}")
            versions += calls.execute()
    assert loads.result() and versions == sorted(versions)


def test_a_restore_follows_its_policy_or_changes_nothing(slotd):
    client = connect(slotd)
    client.function_load(library("one", "f", 1))
    client.function_load(library("two", "g", 2))
    payload = client.function_dump()
    client.function_flush()
    client.function_load(library("two", "h", 3))
    client.function_load(library("three", "f", 4))

    for policy, complaint in [("APPEND", "already exists"), ("REPLACE", "Function f already exists")]:
        with pytest.raises(ResponseError, match=complaint):
            client.function_restore(payload, policy)
    assert [client.fcall(name, 1, name) for name in "fh"] == [4, 3]

    client.function_restore(payload, "FLUSH")
    client.function_restore(payload, "REPLACE")
    assert [client.fcall(name, 1, name) for name in "fg"] == [1, 2]
    assert client.function_dump() == payload


def test_function_dumps_travel_to_and_from_redis(slotd, start_redis):
    ours, theirs = connect(slotd), connect(start_redis())
    theirs.function_load(library("theirs", "f", "1" + " + 1" * 99))  # Long enough for Redis to compress.
    ours.function_restore(theirs.function_dump())
    ours.function_load(library("ours", "g", 2))
    theirs.function_restore(ours.function_dump(), "FLUSH")
    assert [client.fcall(name, 0) for client in (ours, theirs) for name in "fg"] == [100, 2, 100, 2]
