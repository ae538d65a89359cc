"""SORT and SORT_RO. The family keeps its keys to itself, so that it knows where an order is specified."""
from differential.draw import key_name
from differential.family import Family

family = Family(shares_keys=False)

LIST, SET, SORTED_SET, WORDS, MISSING = range(5)


def source(draw, number):
    return key_name(draw.tag, draw.family, number)


def side_key(draw, kind, member):
    return key_name(draw.tag, draw.family, f"{kind}{member}")


def member(draw):
    return draw.between(-3, 25) if draw.chance(0.9) else draw.pick("1.5", "1e1", "inf", "-0", "0x10")


def pattern(draw):
    if draw.chance(0.05):
        return draw.pick("#", "constant", "*", "{z}*", "{*}")
    return side_key(draw, *draw.pick(("w", "*"), ("h", "*->f"), ("h", "*->g"), ("h", "*->"), ("w", "*->f"), ("h", "*")))


def limit(draw):
    return ["LIMIT", draw.integer(-2, 12), draw.integer(-2, 12)]


@family.command(weight=3, garble=False)
def fill(draw):
    yield draw.pick(["RPUSH", source(draw, LIST), draw.some(lambda: member(draw))],
                    ["SADD", source(draw, SET), draw.some(lambda: member(draw))],
                    ["ZADD", source(draw, SORTED_SET), draw.between(0, 5), member(draw)],
                    ["RPUSH", source(draw, WORDS), draw.pick("", "a", "B", "ab", "größe", 10, 9, " 1")])
    yield ["LTRIM", source(draw, draw.pick(LIST, WORDS)), -30, -1]


@family.command(weight=2, garble=False)
def weigh(draw):
    weight = draw.between(-9, 9) if draw.chance(0.995) else "heavy"
    return draw.pick(["SET", side_key(draw, "w", member(draw)), weight],
                     ["HSET", side_key(draw, "h", member(draw)), draw.pick("f", "g"), weight])


@family.command(weight=0.3, garble=False)
def delete(draw):
    return ["DEL", draw.pick(draw.key(), side_key(draw, draw.pick("w", "h"), member(draw)))]


@family.command(weight=6, garble=False)
def sort(draw):
    kind = draw.pick(LIST, SET, SORTED_SET, WORDS, MISSING)
    alphabetic, stores = draw.chance(0.4), draw.chance(0.2)
    options = draw.options("ASC", "desc", limit(draw), ["GET", pattern(draw)], ["GET", "#"])
    by = pattern(draw) if draw.chance(0.8) else "nosort"

    # Redis leaves open the order of a set that is not sorted, and of ties among alphabetic weights.
    if draw.chance(0.5) and (not alphabetic if "*" in by else kind != SET or stores):
        options.append(["BY", by])
    options += ["ALPHA"] * alphabetic + [["STORE", source(draw, "stored")]] * stores
    options += draw.maybe(draw.pick("nonsense", ["LIMIT", "x"]), probability=0.02)
    draw.shuffle(options)
    yield [draw.pick("SORT", "SORT", "SORT_RO"), source(draw, kind), options]
    if stores:
        yield ["LRANGE", source(draw, "stored"), 0, -1]
