"""List commands. Chunks hold five elements, so that most lists have several."""
from differential.family import Family

family = Family(settings={"list-max-listpack-size": 5})


def element(draw):
    """Sometimes too large to share a chunk."""
    return "z" * draw.pick(3000, 8100, 8200, 17000) if draw.chance(0.005) else draw.value(6)


def end(draw):
    return draw.pick("LEFT", "right") if draw.chance(0.98) else "up"


def index(draw):
    return draw.integer(-25, 25)


def timeout(draw):
    return draw.pick(0, 1, "0.5") if draw.chance(0.95) else draw.pick(-1, "x", "", "1e100", "nan", "inf")


def counted_keys(draw):
    keys = draw.some(draw.key, 1, 3)
    count = len(keys) if draw.chance(0.95) else draw.pick(0, -1, "x", 9, 2**63 - 1)
    return [count, keys, end(draw), draw.maybe("COUNT", draw.integer(-1, 7), probability=0.6)]


@family.command(weight=12)
def push(draw):
    name = draw.pick("LPUSH", "RPUSH", "LPUSH", "RPUSH", "LPUSHX", "RPUSHX")
    return [name, draw.key(), draw.some(lambda: element(draw), 1, draw.pick(1, 4, 14))]


@family.command(weight=4)
def pop(draw):
    return [draw.pick("LPOP", "RPOP"), draw.key(), draw.maybe(draw.integer(-1, 8), probability=0.5)]


@family.command(weight=6)
def read(draw):
    return draw.pick(["LLEN", draw.key()], ["LINDEX", draw.key(), index(draw)],
                     ["LRANGE", draw.key(), index(draw), index(draw)])


@family.command(weight=3)
def lpos(draw):
    options = draw.options(["RANK", draw.integer(-3, 3)], ["COUNT", draw.integer(-1, 4)],
                           ["MAXLEN", draw.integer(-1, 20)], probability=0.5)
    return ["LPOS", draw.key(), element(draw), options]


@family.command(weight=6)
def edit(draw):
    # In a small list, Redis cuts LSET's index to 32 bits and overwrites some other element.
    return draw.pick(["LSET", draw.key(), draw.integer(-25, 25, extremes=False), element(draw)],
                     ["LINSERT", draw.key(), draw.pick("BEFORE", "after"), element(draw), element(draw)],
                     ["LREM", draw.key(), draw.integer(-3, 3), element(draw)])


@family.command()
def ltrim(draw):
    return ["LTRIM", draw.key(), draw.integer(-2, 7), draw.integer(-7, 30)]


@family.command(weight=3)
def move(draw):
    return draw.pick(["LMOVE", draw.key(), draw.key(), end(draw), end(draw)], ["RPOPLPUSH", draw.key(), draw.key()])


@family.command()
def lmpop(draw):
    return ["LMPOP", counted_keys(draw)]


@family.command(weight=2, in_multi=True)
def blocking(draw):
    return draw.pick([draw.pick("BLPOP", "BRPOP"), draw.some(draw.key, 1, 3), timeout(draw)],
                     ["BLMPOP", timeout(draw), counted_keys(draw)],
                     ["BLMOVE", draw.key(), draw.key(), end(draw), end(draw), timeout(draw)],
                     ["BRPOPLPUSH", draw.key(), draw.key(), timeout(draw)])
