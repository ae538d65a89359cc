"""Commands on keys of any type, which work on the keys of all the families in the run."""
from differential.compare import (by_position, exactly, same_deadline, same_deadline_ms, same_shape, same_ttl,
                                  same_ttl_ms, unordered)
from differential.family import Command, Family

family = Family()


def any_key(draw):
    return draw.key(draw.any_family())


def two_keys(draw):
    """Of one family, so that its keys keep their type."""
    name = draw.any_family()
    return [draw.key(name), draw.key(name)]


def key_pattern(draw):
    return draw.pick(draw.pattern(), f"{{{draw.tag}}}*", f"*{draw.any_family()}:[12]", any_key(draw))


@family.command(weight=2)
def create(draw):
    return ["SET", draw.key(), draw.value()]


@family.command(weight=0.5)
def delete(draw):
    return [draw.pick("DEL", "UNLINK"), draw.some(lambda: any_key(draw), 1, 2)]


@family.command(weight=3)
def exists(draw):
    return [draw.pick("EXISTS", "TOUCH"), draw.some(lambda: any_key(draw))]


@family.command(weight=3)
def type_or_persist(draw):
    return [draw.pick("TYPE", "PERSIST"), any_key(draw)]


@family.command(weight=5)
def expire(draw):
    name, time, per_second = draw.pick(("EXPIRE", draw.lifetime, 1), ("PEXPIRE", draw.lifetime, 1000),
                                       ("EXPIREAT", draw.deadline, 1), ("PEXPIREAT", draw.deadline, 1000))
    return [name, any_key(draw), time(per_second), draw.options("NX", "XX", "GT", "lt", probability=0.2)]


@family.command(weight=5)
def time_to_live(draw):
    name, compare = draw.pick(("TTL", same_ttl), ("PTTL", same_ttl_ms),
                              ("EXPIRETIME", same_deadline), ("PEXPIRETIME", same_deadline_ms))
    return Command([name, any_key(draw)], compare)


@family.command()
def rename(draw):
    return [draw.pick("RENAME", "RENAMENX"), two_keys(draw)]


@family.command(weight=2)
def copy(draw):
    return ["COPY", two_keys(draw), draw.options("REPLACE", ["DB", draw.pick(0, 0, 1, -1, 16, "x")])]


@family.command(weight=0.5)
def move(draw):
    return ["MOVE", any_key(draw), draw.pick(0, 1, 1, -1, 16, "x")]


@family.command(weight=0.3)
def visit_another_database(draw):
    if not draw.clustered:
        yield ["SELECT", 1]
        yield Command(["KEYS", "*"], unordered)
        yield ["MOVE", any_key(draw), 0]
        yield ["SELECT", 0]


@family.command(weight=0.05)
def swapdb(draw):
    return ["SWAPDB", draw.integer(0, 1, extremes=False), draw.integer(0, 1, extremes=False)]


@family.command(weight=0.5, compare=unordered)
def keys(draw):
    return ["KEYS", key_pattern(draw)]


@family.command(weight=0.5)
def dbsize(draw):
    return ["DBSIZE"]


@family.command(weight=0.3, compare=same_shape)
def randomkey(draw):
    return ["RANDOMKEY"]


@family.command(weight=0.3, compare=by_position(exactly, unordered))
def scan_in_one_call(draw):
    """Only without clustering: with it, each server may stop at a slot's or a shard's end."""
    if not draw.clustered:
        filters = draw.options(["MATCH", key_pattern(draw)], ["TYPE", draw.pick("string", "hash", "LIST", "zset")])
        yield ["SCAN", 0, "COUNT", 100000, filters]
