"""Geo commands. Points cluster around a few places, and no two are equally far from a third."""
from differential.compare import exactly, same_shape, unordered
from differential.family import Command, Family

family = Family(shares_keys=False)

PLACES = ((13.4, 52.5), (0, 0), (179.9, -17), (-70, -55))
METRES = {"m": 1, "KM": 1000, "ft": 0.3048, "mi": 1609.34}


def point(draw):
    if draw.chance(0.02):
        return draw.pick((181, 0), (0, 85.06), ("x", 0), (0, ""), ("inf", 0))
    (longitude, latitude), spread = draw.pick(*PLACES), draw.pick(0.01, 0.3, 10)
    return [(longitude + draw.uniform(-spread, spread) + 180) % 360 - 180, latitude + draw.uniform(-spread, spread)]


def member(draw):
    return f"place{draw.between(1, draw.pick(10, 200))}"


def lengths(draw, count):
    if draw.chance(0.03):
        return [draw.some(lambda: draw.pick(-1, "x", 0, 1), count, count), draw.pick("m", "yards")]
    unit = draw.pick(*METRES)
    return [draw.some(lambda: 10**draw.uniform(2, 6.3) / METRES[unit], count, count), unit]


def destination(draw):
    """Never searched, since it may hold distances for scores."""
    return f"{{{draw.tag}}}geo:found"


def search(draw, words, stores):
    order = draw.options(draw.pick("ASC", "desc"), ["COUNT", draw.integer(0, 5)], probability=0.4)
    details = draw.options("WITHDIST", "WITHHASH", "WITHCOORD", probability=0.02 if stores else 0.3)
    if not stores and draw.chance(0.1):
        return Command([words, details, order, "ANY"], same_shape)
    return Command([words, details, order], exactly if order else unordered)


@family.command(weight=5)
def geoadd(draw):
    options = draw.options("NX", "XX", "ch", probability=0.15)
    return ["GEOADD", draw.key(), options, draw.some(lambda: [point(draw), member(draw)], 1, draw.pick(1, 10))]


@family.command(weight=0.1)
def delete(draw):
    return ["DEL", draw.key()]


@family.command(weight=2)
def positions(draw):
    return [draw.pick("GEOPOS", "GEOHASH"), draw.key(), draw.some(lambda: member(draw), 0, 4)]


@family.command(weight=2)
def geodist(draw):
    return ["GEODIST", draw.key(), member(draw), member(draw), draw.maybe(draw.pick(*METRES, "yards"))]


@family.command(weight=5, garble=False)
def geosearch(draw):
    stores = draw.chance(0.3)
    centres = ["FROMMEMBER", member(draw)], ["FROMLONLAT", point(draw)]
    shapes = ["BYRADIUS", lengths(draw, 1)], ["BYBOX", lengths(draw, 2)]
    area = [draw.pick(*centres), draw.pick(*shapes)]
    if draw.chance(0.1):
        area = draw.options(*centres, *shapes, probability=0.6)
    name = ["GEOSEARCHSTORE", destination(draw)] if stores else "geosearch"
    yield search(draw, [name, draw.key(), area, draw.maybe("STOREDIST", probability=0.5 if stores else 0.02)], stores)
    if stores:
        yield ["ZRANGE", destination(draw), 0, -1, "WITHSCORES"]


@family.command(weight=4, garble=False)
def georadius(draw):
    name, centre = draw.pick(("GEORADIUS", point(draw)), ("GEORADIUSBYMEMBER", member(draw)))
    store = draw.maybe(draw.pick("STORE", "STOREDIST"), destination(draw))
    return search(draw, [name + draw.pick("", "", "_RO"), draw.key(), centre, lengths(draw, 1), store], bool(store))
