"""Hashes and the deadlines of their fields. The limits are low, so that both forms come up."""
from differential.compare import (by_position, exactly, same_deadline, same_deadline_ms, same_shape, same_ttl,
                                  same_ttl_ms, unordered, unordered_pairs)
from differential.family import Command, Family

family = Family(settings={"hash-max-listpack-entries": 8, "hash-max-listpack-value": 64})


def name(draw):
    return draw.value(6)


def pair(draw):
    return [name(draw), draw.value()]


def fields_clause(draw, make=name):
    fields = draw.some(lambda: make(draw))
    count = len(fields) if draw.chance(0.95) else draw.pick(len(fields) - 1, len(fields) + 1, draw.integer(-1, 0))
    return ["FIELDS" if draw.chance(0.99) else "NAMES", count, fields]


def around(draw, clause, options):
    """Options usually come before the clause."""
    return [options, clause] if draw.chance(0.9) else draw.pick([clause, options], [clause, options, clause])


@family.contents("hash")
def read_all(key):
    yield Command(["HGETALL", key], unordered_pairs)
    yield Command(["HPEXPIRETIME", key, "FIELDS", 12, [[f"v{i + 1}", i - 2] for i in range(6)]], same_deadline_ms)


@family.command(weight=8)
def hset(draw):
    return [draw.pick("HSET", "HSET", "HMSET"), draw.key(), draw.some(lambda: pair(draw), 1, draw.pick(2, 2, 10))]


@family.command()
def hsetnx(draw):
    return ["HSETNX", draw.key(), pair(draw)]


@family.command(weight=3)
def hdel(draw):
    return ["HDEL", draw.key(), draw.some(lambda: name(draw))]


@family.command(weight=1.5)
def start_afresh(draw):
    return ["DEL", draw.key()]


@family.command(weight=0.02)
def grow_large(draw):
    count = draw.pick(100, 1500)
    return ["HSETEX", draw.key(), draw.maybe(draw.expiry()), "FIELDS", count, [[i, i] for i in range(count)]]


@family.command(weight=3)
def increment(draw):
    command, amount = draw.pick(("HINCRBY", draw.integer), ("HINCRBYFLOAT", draw.real))
    return [command, draw.key(), name(draw), amount()]


@family.command(weight=4)
def read(draw):
    return draw.pick([draw.pick("HGET", "HEXISTS", "HSTRLEN"), draw.key(), name(draw)], ["HLEN", draw.key()],
                     ["HMGET", draw.key(), draw.some(lambda: name(draw))])


@family.command(weight=2)
def list_all(draw):
    command, compare = draw.pick(("HGETALL", unordered_pairs), ("HKEYS", unordered), ("HVALS", unordered))
    return Command([command, draw.key()], compare)


@family.command(weight=2, compare=same_shape)
def hrandfield(draw):
    count = [draw.integer(-20, 20, extremes=False), draw.maybe("WITHVALUES", probability=0.5)]
    return ["HRANDFIELD", draw.key(), draw.maybe(count, probability=0.8)]


@family.command(weight=0.5, compare=unordered_pairs, garble=False)
def every_field(draw):
    return ["HRANDFIELD", draw.key(), draw.pick(10**6, 2**62 - 1, 2**62, -2**62, -2**63), "WITHVALUES"]


@family.command(garble=False)
def hscan_in_one_call(draw):
    no_values = draw.maybe("NOVALUES")
    words = ["HSCAN", draw.key(), draw.pick(0, 0, 0, "x"), "COUNT", draw.pick(10**6, 10**6, 10**6, 0),
             draw.maybe("MATCH", draw.pattern()), no_values, draw.maybe("TYPE", "hash", probability=0.05)]
    return Command(words, by_position(exactly, unordered if no_values else unordered_pairs))


@family.command(weight=6)
def hexpire(draw):
    command, time, per_second = draw.pick(("HEXPIRE", draw.lifetime, 1), ("HPEXPIRE", draw.lifetime, 1000),
                                          ("HEXPIREAT", draw.deadline, 1), ("HPEXPIREAT", draw.deadline, 1000))
    conditions = draw.options("NX", "XX", "GT", "lt", "nx", probability=0.15)
    return [command, draw.key(), time(per_second), around(draw, fields_clause(draw), conditions)]


@family.command(weight=4)
def time_to_live(draw):
    command, compare = draw.pick(("HTTL", same_ttl), ("HPTTL", same_ttl_ms),
                                 ("HEXPIRETIME", same_deadline), ("HPEXPIRETIME", same_deadline_ms))
    return Command([command, draw.key(), fields_clause(draw)], compare)


@family.command(weight=3)
def hpersist_or_hgetdel(draw):
    return [draw.pick("HPERSIST", "HGETDEL"), draw.key(), fields_clause(draw)]


@family.command(weight=3)
def hgetex(draw):
    options = draw.options(draw.expiry(), "PERSIST", probability=0.4) + draw.options("KEEPTTL", "FNX", probability=0.02)
    return ["HGETEX", draw.key(), around(draw, fields_clause(draw), options)]


@family.command(weight=5)
def hsetex(draw):
    options = draw.options(draw.expiry(), draw.expiry(), "KEEPTTL", "FNX", "fxx", probability=0.2)
    return ["HSETEX", draw.key(), around(draw, fields_clause(draw, pair), options)]
