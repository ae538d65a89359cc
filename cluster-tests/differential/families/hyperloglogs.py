"""HyperLogLogs, whose bytes must equal Redis's."""
from differential.draw import key_name
from differential.family import Family

# Other families would corrupt the strings, and a PFADD that then fails leaves Redis's half changed and slotd's intact.
family = Family(settings={"hll-sparse-max-bytes": 1500}, shares_keys=False)

STALE_HEADER = b"HYLL\1" + b"\0" * 10 + b"\x80"


def elements(draw):
    return draw.some(lambda: draw.value(10**6), 0, draw.pick(1, 3, 3, 60))


@family.command(weight=10)
def pfadd(draw):
    return ["PFADD", draw.key(), elements(draw)]


@family.command(weight=5)
def pfcount(draw):
    return ["PFCOUNT", draw.some(draw.key, 1, draw.pick(1, 3))]


@family.command()
def pfmerge(draw):
    return ["PFMERGE", draw.some(draw.key, 1, 3)]


@family.command(weight=3)
def inspect(draw):
    return draw.pick(["GET", draw.key()], ["PFDEBUG", draw.pick("ENCODING", "decode", "x"), draw.key()])


@family.command(weight=0.05)
def make_dense(draw):
    return ["PFDEBUG", draw.pick("TODENSE", "TODENSE", "GETREG"), draw.key()]


@family.command()
def delete(draw):
    return ["DEL", draw.key()]


@family.command(weight=0.1)
def crowded(draw):
    """Short runs of equal registers side by side, which few elements would never give."""
    body = bytes(draw.pick(0x00, 0x01, 0x80, 0x80, 0x81, 0x84) for _ in range(1200))
    covered = sum((byte & 3) + 1 for byte in body)
    yield ["SET", draw.key(), STALE_HEADER + body + (0x4000 + 16383 - covered).to_bytes(2, "big")]


@family.command(weight=0.3)
def corrupt(draw):
    key = key_name(draw.tag, draw.family, 9)
    string = STALE_HEADER[:draw.pick(4, 16, 16, 16)] + draw.randbytes(draw.between(0, 9)) + b"\0"
    yield [draw.pick("SET", "SET", "SET", "RPUSH"), key, string]
    yield draw.pick(["PFCOUNT", key], ["PFCOUNT", key, draw.key()], ["PFMERGE", draw.key(), key],
                    ["PFDEBUG", "DECODE", key], ["PFDEBUG", "TODENSE", key], ["PFADD", key, draw.value()])
    yield ["DEL", key]
