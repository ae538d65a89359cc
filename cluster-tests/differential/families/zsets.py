"""Sorted set commands, except those that need equal scores."""
from differential.compare import anything, by_position, exactly, same_shape, unordered_pairs
from differential.family import Command, Family

family = Family(settings={"zset-max-listpack-entries": 12, "zset-max-listpack-value": 32})


def member(draw):
    return draw.value(draw.pick(8, 8, 300))


def score(draw):
    return draw.uniform(-1, 1) * 10**draw.between(-9, 24) if draw.chance(0.05) else draw.real()


def bound(draw):
    text = draw.pick("-inf", "+inf") if draw.chance(0.2) else draw.real()
    return f"({text}" if draw.chance(0.3) and not isinstance(text, bytes) else text


def rank(draw):
    return draw.integer(*draw.pick((-5, 5), (-150, 150)))


def limit(draw):
    return ["LIMIT", draw.integer(-1, 6), draw.integer(-2, 6)]


def any_range(draw):
    if draw.chance(0.5):
        return [rank(draw), rank(draw), draw.options("REV"), draw.maybe(limit(draw), probability=0.05)]
    return [bound(draw), bound(draw), "BYSCORE", draw.options("rev", limit(draw))]


def counted(draw, keys):
    return [len(keys) if draw.chance(0.97) else draw.pick(0, -1, 99, "x"), keys]


def inputs(draw):
    return draw.some(lambda: plain_set(draw) if draw.chance(0.2) else draw.key(), 1, draw.pick(2, 3, 8))


def plain_set(draw):
    return f"{{{draw.tag}}}zsets:plain{draw.between(0, 1)}"


@family.command(weight=10)
def zadd(draw):
    options = draw.options("NX", "xx", "GT", "LT", "CH", "INCR", probability=0.12)
    return ["ZADD", draw.key(), options, draw.some(lambda: [score(draw), member(draw)], 1, draw.pick(1, 4))]


@family.command(weight=0.5)
def zadd_many(draw):
    return ["ZADD", draw.key(), draw.some(lambda: [draw.between(-10, 10), draw.value(300)], 5, 200)]


@family.command()
def fill_plain_set(draw):
    key = plain_set(draw)
    yield ["DEL", key]
    yield ["SADD", key, draw.some(draw.pick(lambda: draw.between(-2, 9), lambda: member(draw)), 1, 15)]


@family.command(weight=3)
def zincrby(draw):
    return ["ZINCRBY", draw.key(), score(draw), member(draw)]


@family.command(weight=3)
def several_members(draw):
    return [draw.pick("ZREM", "ZMSCORE"), draw.key(), draw.some(lambda: member(draw))]


@family.command(weight=2)
def zscore(draw):
    return ["ZSCORE", draw.key(), member(draw)]


@family.command()
def zcard(draw):
    return ["ZCARD", draw.key()]


@family.command(weight=3)
def zrank(draw):
    return [draw.pick("ZRANK", "ZREVRANK"), draw.key(), member(draw), draw.maybe("WITHSCORE")]


@family.command(weight=4)
def zrange(draw):
    return ["ZRANGE", draw.key(), any_range(draw), draw.options("WITHSCORES"), draw.maybe("REV", probability=0.03)]


@family.command()
def zrangestore(draw):
    return ["ZRANGESTORE", draw.key(), draw.key(), any_range(draw), draw.maybe("WITHSCORES", probability=0.03)]


@family.command()
def zrevrange(draw):
    return ["ZREVRANGE", draw.key(), rank(draw), rank(draw), draw.options("WITHSCORES")]


@family.command(weight=3)
def zrangebyscore(draw):
    name = draw.pick("ZRANGEBYSCORE", "ZREVRANGEBYSCORE")
    return [name, draw.key(), bound(draw), bound(draw), draw.options("WITHSCORES", limit(draw))]


@family.command(weight=2)
def count_or_remove_by_score(draw):
    return [draw.pick("ZCOUNT", "ZCOUNT", "ZREMRANGEBYSCORE"), draw.key(), bound(draw), bound(draw)]


@family.command(weight=0.6)
def zremrangebyrank(draw):
    return ["ZREMRANGEBYRANK", draw.key(), rank(draw), rank(draw)]


@family.command(weight=2)
def zpop(draw):
    return [draw.pick("ZPOPMIN", "ZPOPMAX"), draw.key(), draw.maybe(draw.integer(-1, 5), probability=0.5)]


def multi_pop(draw):
    return [counted(draw, draw.some(draw.key)), draw.pick("MIN", "max"), draw.maybe("COUNT", draw.integer(0, 5))]


@family.command()
def zmpop(draw):
    return ["ZMPOP", multi_pop(draw)]


@family.command(in_multi=True)
def blocking_pop(draw):
    timeout = draw.pick(0, 0, 1, 0.5, -1, "x")
    if draw.chance(0.5):
        return ["BZMPOP", timeout, multi_pop(draw)]
    return [draw.pick("BZPOPMIN", "BZPOPMAX"), draw.some(draw.key), timeout]


@family.command(weight=4)
def combine(draw):
    name, keys = draw.pick("ZUNION", "ZINTER", "ZDIFF"), inputs(draw)
    weights = ["WEIGHTS", [draw.pick(0, 1, 2, -1, draw.real()) for _ in keys]]
    aggregate = ["AGGREGATE", draw.pick("SUM", "min", "MAX", "COUNT", "mean")]
    options = draw.options(weights, aggregate, probability=0.03 if name == "ZDIFF" else 0.4)
    if draw.chance(0.3):
        destination, sources = draw.key(), counted(draw, keys)
        if draw.clustered:  # After a false count, Redis leaves the destination out of a transaction's slots.
            sources = [len(keys), keys]
        return [f"{name}STORE", destination, sources, options, draw.maybe("WITHSCORES", probability=0.03)]
    return [name, counted(draw, keys), options, draw.maybe("WITHSCORES", probability=0.7)]


@family.command()
def zintercard(draw):
    return ["ZINTERCARD", counted(draw, inputs(draw)), draw.maybe("LIMIT", draw.integer(-1, 4))]


@family.command(compare=same_shape)
def zrandmember(draw):
    count = [draw.integer(-20, 20, extremes=False), draw.maybe("WITHSCORES")]
    return ["ZRANDMEMBER", draw.key(), draw.maybe(count, probability=0.7)]


@family.command()
def zscan(draw):
    if draw.chance(0.2):
        options = draw.options(["COUNT", draw.integer()], "NOVALUES", ["TYPE", "zset"])
        return Command(["ZSCAN", draw.key(), draw.pick(0, 7, "x"), options], anything)
    return Command(["ZSCAN", draw.key(), 0, "COUNT", 100000, draw.maybe("MATCH", draw.pattern())],
                   by_position(exactly, unordered_pairs))
