"""Bitmaps and BITFIELD."""
from differential.family import Family

family = Family()

BAD_OFFSETS = (-1, 2**32, 2**63 - 1, "", "x", "#", "#-1", "01", "1.0")


def offset(draw):
    """Sometimes far enough for the string to leave its key's allocation."""
    return draw.between(0, draw.pick(20, 200, 200, 200, 70000)) if draw.chance(0.96) else draw.pick(*BAD_OFFSETS)


def span(draw):
    reach = draw.pick(5, 40, 300, 70000)
    unit = draw.pick("BIT", "bit", "BYTE", "BYTE", "word")
    return [draw.integer(-reach, reach), draw.integer(-reach, reach), unit][:draw.between(0, 3)]


def field_step(draw, actions):
    action = draw.pick(*actions)
    if action == "OVERFLOW":
        return [action, draw.pick("WRAP", "sat", "SAT", "FAIL") if draw.chance(0.98) else "x"]
    width = draw.pick(1, 2, 8, 62, 63, 64, draw.between(1, 64))
    encoding = f"{draw.pick('i', 'u')}{width}" if draw.chance(0.98) else draw.pick("", "i", "i0", "i65", "I8", "u08")
    near_a_bound = draw.pick(-1, 1) * 2**(width - draw.between(0, 1)) + draw.between(-2, 2)
    operand = near_a_bound if draw.chance(0.4) else draw.integer(-300, 300)
    place = f"#{draw.between(0, 5)}" if draw.chance(0.3) else offset(draw)
    return [action, encoding, place, [] if action == "GET" else operand]


@family.command()
def fill(draw):
    size = draw.pick(0, 1, 9, 70, 600, 4097, 9000)
    return ["SET", draw.key(), draw.pick(draw.randbytes(size), b"\0" * size, b"\xff" * size)]


@family.command(weight=3)
def single_bits(draw):
    bit = draw.between(0, 1) if draw.chance(0.97) else draw.pick(2, -1, "x")
    return draw.pick(["SETBIT", draw.key(), offset(draw), bit], ["GETBIT", draw.key(), offset(draw)])


@family.command(weight=6)
def search(draw):
    return draw.pick(["BITCOUNT", draw.key(), span(draw)], ["BITPOS", draw.key(), draw.integer(0, 1), span(draw)])


@family.command(weight=2, garble=False)
def bitop(draw):
    destination = draw.key()
    operation = draw.pick("AND", "or", "XOR", "NOT", "DIFF", "DIFF1", "ANDOR", "ONE", "NAND")
    yield ["BITOP", operation, destination, draw.some(draw.key)]
    yield ["GET", destination]


@family.command(weight=6)
def bitfield(draw):
    return ["BITFIELD", draw.key(), draw.some(lambda: field_step(draw, ("GET", "SET", "INCRBY", "OVERFLOW")), 0, 5)]


@family.command()
def bitfield_ro(draw):
    return ["BITFIELD_RO", draw.key(), draw.some(lambda: field_step(draw, ("GET",) * 8 + ("SET", "OVERFLOW")), 0, 3)]
