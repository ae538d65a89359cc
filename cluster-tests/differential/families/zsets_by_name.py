"""Ranges of members, which are defined only where all scores are equal."""
from differential.family import Family
from harness.resp import to_bytes

family = Family(shares_keys=False)


def bound(draw):
    if draw.chance(0.25):
        return draw.pick("-", "-", "+", "+", "", "v1", "+a", "[", "(")
    return draw.pick(b"[", b"(") + to_bytes(draw.value(draw.pick(10, 300)))


def limit(draw):
    return ["LIMIT", draw.integer(-1, 6), draw.integer(-2, 6)]


@family.command(weight=3, garble=False)
def zadd(draw):
    return ["ZADD", draw.key(), draw.some(lambda: [0, draw.value(draw.pick(10, 300))], 1, draw.pick(3, 3, 3, 150))]


@family.command(weight=3)
def zrangebylex(draw):
    name = draw.pick("ZRANGEBYLEX", "ZREVRANGEBYLEX")
    return [name, draw.key(), bound(draw), bound(draw), draw.options(limit(draw))]


@family.command(weight=3)
def zrange(draw):
    command = draw.pick(["ZRANGE"], ["ZRANGE"], ["ZRANGESTORE", draw.key()])
    return [command, draw.key(), bound(draw), bound(draw), "BYLEX", draw.options("REV", limit(draw)),
            draw.options("WITHSCORES", "BYSCORE", probability=0.03)]


@family.command(weight=3)
def count_or_remove(draw):
    return [draw.pick("ZLEXCOUNT", "ZLEXCOUNT", "ZREMRANGEBYLEX"), draw.key(), bound(draw), bound(draw)]
