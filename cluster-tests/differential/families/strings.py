"""String commands."""
from differential.family import Family

family = Family()


def value(draw):
    """Sometimes long enough to leave the key's own allocation."""
    return "y" * draw.pick(500, 1023, 1024, 1025, 5000, 20000) if draw.chance(0.01) else draw.value(6)


def condition(draw):
    return [draw.pick("IFEQ", "IFNE"), draw.value(6)]


@family.command(weight=5)
def set_plain(draw):
    return ["SET", draw.key(), value(draw)]


@family.command(weight=6)
def set_with_options(draw):
    """A comparison comes last: it excludes NX and XX, but Redis notices that only if they precede it."""
    options = draw.options("NX", "xx", "GET", "KEEPTTL", draw.expiry(), probability=0.22)
    return ["SET", draw.key(), value(draw), options, draw.maybe(condition(draw))]


@family.command(weight=3)
def set_variants(draw):
    return [draw.pick("SETNX", "GETSET", "APPEND"), draw.key(), value(draw)]


@family.command()
def setex(draw):
    name, per_second = draw.pick(("SETEX", 1), ("PSETEX", 1000))
    return [name, draw.key(), draw.lifetime(per_second), value(draw)]


@family.command(weight=6)
def read(draw):
    return [draw.pick("GET", "GET", "get", "STRLEN", "GETDEL"), draw.key()]


@family.command(weight=2)
def getex(draw):
    return ["GETEX", draw.key(), draw.options(draw.expiry(), "PERSIST", probability=0.4)]


@family.command()
def delex(draw):
    return ["DELEX", draw.key(), draw.maybe(condition(draw), probability=0.8)]


@family.command(weight=2)
def mget(draw):
    return ["MGET", draw.some(draw.key)]


@family.command(weight=2)
def mset(draw):
    return [draw.pick("MSET", "MSETNX"), draw.some(lambda: [draw.key(), value(draw)], 1, 3)]


@family.command()
def msetex(draw):
    pairs = draw.some(lambda: [draw.key(), value(draw)], 1, 3)
    yield ["MSETEX", len(pairs), pairs, draw.options("NX", "XX", "KEEPTTL", draw.expiry())]
    for key, _ in pairs:  # After a deadline in the past, Redis counts a key in DBSIZE until something looks at it.
        yield ["EXISTS", key]


@family.command(weight=2)
def count_by_one(draw):
    return [draw.pick("INCR", "DECR"), draw.key()]


@family.command(weight=3)
def count(draw):
    return [draw.pick("INCRBY", "DECRBY"), draw.key(), draw.integer(-1000, 1000)]


@family.command(weight=2)
def incrbyfloat(draw):
    return ["INCRBYFLOAT", draw.key(), draw.real()]


@family.command(weight=3)
def getrange(draw):
    return [draw.pick("GETRANGE", "SUBSTR"), draw.key(), draw.integer(), draw.integer()]


@family.command(weight=2)
def setrange(draw):
    offset = draw.pick(2**29 + 1, 2**40) if draw.chance(0.02) else draw.integer(-1, draw.pick(8, 300), extremes=False)
    return ["SETRANGE", draw.key(), offset, value(draw)]


@family.command()
def lcs(draw):
    """Sets both values first: the time that LCS takes is the product of their lengths."""
    keys = draw.key(), draw.key()
    for key in keys:
        yield ["SET", key, "".join(draw.some(lambda: draw.pick(*"abc"), 0, draw.pick(12, 12, 200)))]
    yield ["LCS", keys, draw.options("LEN", "IDX", "WITHMATCHLEN", ["MINMATCHLEN", draw.integer(-1, 4)])]
