"""Sets. The limits are low, so that sets of every form meet."""
from differential.compare import by_position, exactly, same_shape, unordered
from differential.family import Command, Family

family = Family(settings={"set-max-intset-entries": 12, "set-max-listpack-entries": 8, "set-max-listpack-value": 16})


def integer_member(draw):
    return draw.between(-2, 17) if draw.chance(0.8) else draw.pick(1, -1) * 2 ** draw.pick(15, 31, 62) - draw.pick(0, 1)


def members(draw, most=4):
    return draw.some(draw.value if draw.chance(0.5) else lambda: integer_member(draw), 1, most)


def operands(draw):
    return draw.some(draw.key, 1, draw.pick(3, 3, 3, 20))


@family.command(weight=8)
def sadd(draw):
    return ["SADD", draw.key(), members(draw, draw.pick(2, 4, 4, 16))]


@family.command(weight=4)
def srem(draw):
    return ["SREM", draw.key(), members(draw, 10)]


@family.command(weight=2)
def start_afresh(draw):
    return ["DEL", draw.key()]


@family.command(weight=0.02)
def grow_large(draw):
    first = draw.between(0, 1000)
    return ["SADD", draw.key(), list(range(first, first + draw.pick(100, 1500)))]


@family.command()
def integers_ascend(draw):
    key = f"{{{draw.tag}}}scratch"
    yield ["SADD", key, draw.some(lambda: integer_member(draw), 1, 12)]
    yield ["SREM", key, members(draw)]
    yield ["SMEMBERS", key]
    yield ["DEL", key]


@family.command(weight=3)
def smove(draw):
    return ["SMOVE", draw.key(), draw.key(), draw.value()]


@family.command(weight=4)
def membership(draw):
    return draw.pick(["SISMEMBER", draw.key(), draw.value()], ["SMISMEMBER", draw.key(), members(draw)],
                     ["SCARD", draw.key()])


@family.command(weight=2, compare=unordered)
def smembers(draw):
    return ["SMEMBERS", draw.key()]


@family.command(weight=2, compare=same_shape)
def srandmember(draw):
    return ["SRANDMEMBER", draw.key(), draw.maybe(draw.integer(-20, 20, extremes=False), probability=0.8)]


@family.command(compare=unordered, garble=False)
def every_member(draw):
    return [draw.pick("SRANDMEMBER", "SPOP"), draw.key(), draw.pick(10**6, 2**63 - 1, -2**63)]


@family.command(weight=2)
def spop(draw):
    """From a copy, since the two servers pop different members."""
    key = f"{{{draw.tag}}}scratch"
    yield ["SUNIONSTORE", key, draw.key()]
    yield Command(["SPOP", key, draw.maybe(draw.integer(-1, 12), probability=0.7)], same_shape)
    yield ["SCARD", key]
    yield ["DEL", key]


@family.command(weight=4, compare=unordered)
def combine(draw):
    return [draw.pick("SINTER", "SUNION", "SDIFF"), operands(draw)]


@family.command(weight=3)
def combine_and_store(draw):
    return [draw.pick("SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"), draw.key(), operands(draw)]


@family.command(weight=2)
def sintercard(draw):
    keys = operands(draw)
    count = len(keys) if draw.chance(0.9) else draw.pick(0, -1, "x", len(keys) + 9)
    return ["SINTERCARD", count, keys, draw.maybe("LIMIT", draw.integer(-1, 5), probability=0.5)]


@family.command(compare=by_position(exactly, unordered))
def sscan_in_one_call(draw):
    return ["SSCAN", draw.key(), draw.pick(0, 0, 0, "x"), "COUNT", draw.pick(10**6, 10**6, 10**6, 0),
            draw.maybe("MATCH", draw.pattern()), draw.maybe("NOVALUES", probability=0.05)]
