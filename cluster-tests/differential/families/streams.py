"""Stream commands. Blocks are small, and approximate trimming shows whether they end where Redis's do."""
from weakref import WeakKeyDictionary

from differential.compare import CLOCK_SLACK_SECONDS, anything, by_position, each, exactly
from differential.family import Command, Family
from harness.resp import Aggregate

family = Family(settings={"stream-node-max-entries": 6, "stream-node-max-bytes": 200})

# IDs lie far in the future, so that * counts on from the last one whatever the time is.
FIRST_MS = 9_000_000_000_000
MOST = 2**64 - 1
ODD_IDS = ("", "-", "+", "$", ">", "*", "x", "0", "0-0", "0-1", "1-", "-1", "1-2-3", "1-*", "01-+1", " 1", "1 ", "1--1",
           "(", "(-", "(+", "(0-0", "(1", 2**64, f"1-{2**64}", f"1-{MOST}", "0" * 128)
LAST_IDS = (MOST, f"{MOST}-{MOST}", f"{MOST}-{MOST - 1}", f"({MOST}-{MOST}")
LONG_IDLE_MS = 10**7  # No delivery gets this old during a test, unless XCLAIM backdates it.

# Fields of XINFO that belong to features after Redis 7.4, that describe internals, and that hold times.
NEWER_FIELDS = {b"idmp-duration", b"idmp-maxsize", b"pids-tracked", b"iids-tracked", b"iids-added", b"iids-duplicates",
                b"nacked-count"}
INTERNAL_FIELDS = {b"radix-tree-nodes", b"radix-tree-keys"}  # With DELREF or ACKED, Redis may keep an empty block.
TIME_FIELDS = {b"idle", b"inactive", b"seen-time", b"active-time"}

clocks = WeakKeyDictionary()


def same_time(ours, theirs):
    return (ours < 0) == (theirs < 0) and abs(ours - theirs) <= CLOCK_SLACK_SECONDS * 1000


def same_delivery(ours, theirs):
    """In every form of the row, the time comes last but one."""
    return by_position(*[exactly] * (len(theirs.items) - 2), same_time, exactly)(ours, theirs)


def same_report(ours, theirs):
    def fields(report):
        return [pair for pair in zip(report.items[::2], report.items[1::2]) if pair[0] not in NEWER_FIELDS]

    def comparison(name):
        nested = {b"pending": each(same_delivery), b"groups": each(same_report), b"consumers": each(same_report)}
        return anything if name in INTERNAL_FIELDS else same_time if name in TIME_FIELDS else nested.get(name, exactly)

    if not isinstance(ours, Aggregate) or ours.kind != theirs.kind or len(fields(ours)) != len(fields(theirs)):
        return False
    return all(name == their_name and (value == their_value or comparison(name)(value, their_value))
               for (name, value), (their_name, their_value) in zip(fields(ours), fields(theirs)))


def now(draw):
    """Advances slowly, so that IDs near it often exist."""
    clocks[draw] = clocks.get(draw, FIRST_MS) + draw.chance(0.004)
    return clocks[draw]


def some_id(draw, back=3):
    if draw.chance(0.03):
        return draw.pick(*ODD_IDS, *LAST_IDS)
    ms = now(draw) - draw.between(0, back)
    return ms if draw.chance(0.1) else f"{ms}-{draw.between(0, 5)}"


def bound(draw, extreme):
    return extreme if draw.chance(0.5) else f"{'(' * draw.chance(0.2)}{some_id(draw, 6)}"


def group(draw):
    return draw.pick("g", "g", "g", "h", "h", "streams", "" if draw.chance(0.9) else "long" * 50)


def consumer(draw):
    return draw.pick("ann", "ann", "bob", "bo", "")


def fields(draw):
    names = ("f", "g") if draw.chance(0.7) else draw.some(lambda: draw.value(3), 1, 3)
    return [[name, draw.pick(draw.value(), draw.value(), draw.between(-2, 2) * 4 ** draw.between(0, 17))]
            for name in names]


def trimming(draw):
    exactness = draw.pick("~", "~", "=", ())
    threshold = draw.pick(["MAXLEN", exactness, draw.integer(0, 40)], ["minid", "~", some_id(draw, 10)])
    return [threshold, draw.maybe("LIMIT", draw.integer(0, 12), probability=0.3 if exactness == "~" else 0.03)]


def rule(draw, probability):
    return draw.maybe(draw.pick("KEEPREF", "DELREF", "ACKED", "acked"), probability=probability)


def id_list(draw):
    ids = draw.some(lambda: some_id(draw))
    return ["IDS", len(ids) if draw.chance(0.95) else draw.integer(-1, 4), ids]


def count(draw):
    return ["COUNT", draw.integer(-1, 6)]


def min_idle(draw):
    return draw.pick(0, 0, 0, -5, LONG_IDLE_MS, "x" if draw.chance(0.1) else 0)


@family.contents("stream")
def contents(key):
    return Command(["XINFO", "STREAM", key, "FULL", "COUNT", 0], same_report)


@family.command(weight=25)
def xadd(draw):
    new_id = draw.pick(f"{now(draw)}-*", some_id(draw, 0)) if draw.chance(0.2) else f"{now(draw)}-*"
    options = draw.options("NOMKSTREAM", trimming(draw), trimming(draw), probability=0.07)
    return ["XADD", draw.key(), options, "0-*" if new_id == "*" else new_id, fields(draw)]


@family.command(weight=2)
def xadd_generated(draw):
    key = draw.key()
    yield ["XADD", key, f"{now(draw)}-{MOST if draw.chance(0.05) else '*'}", fields(draw)]
    yield ["XADD", key, draw.maybe(trimming(draw)), "*", fields(draw)]


@family.command(weight=2)
def xtrim(draw):
    options = [draw.maybe(trimming(draw), probability=0.95), draw.maybe("LIMIT", 3, probability=0.02)]
    return ["XTRIM", draw.key(), options]


@family.command(weight=4)
def xdel(draw):
    return ["XDEL", draw.key(), draw.some(lambda: some_id(draw))]


@family.command(weight=0.25)
def trim_to_an_id_and_start_afresh(draw):
    """After this trim Redis may keep a block of deleted entries, which slotd frees; later blocks would differ."""
    key, threshold = draw.key(), ["MINID", draw.maybe("="), some_id(draw)]
    yield draw.pick(["XTRIM", key, threshold], ["XADD", key, threshold, f"{now(draw)}-*", fields(draw)])
    yield ["XRANGE", key, "-", "+"]
    yield Command(["XINFO", "GROUPS", key], each(same_report))
    yield ["DEL", key]


@family.command(weight=5)
def xrange(draw):
    low, high = bound(draw, "-"), bound(draw, "+")
    name, *ends = draw.pick(("XRANGE", low, high), ("XREVRANGE", high, low))
    return [name, draw.key(), ends, draw.options(count(draw), count(draw))]


@family.command()
def xlen(draw):
    return ["XLEN", draw.key()]


@family.command(weight=0.5)
def xsetid(draw):
    options = draw.options(["ENTRIESADDED", draw.integer(0, 80, extremes=False)], ["MAXDELETEDID", some_id(draw, 8)])
    return ["XSETID", draw.key(), some_id(draw, 1), options]


def streams(draw, *special_ids):
    keys = draw.some(draw.key, 1, draw.pick(1, 1, 2, 3, 10))
    return ["STREAMS", keys, [draw.pick(some_id(draw), *special_ids) for _ in keys]]


def read(draw):
    return ["XREAD", draw.maybe(count(draw), probability=0.6), streams(draw, "$", "+", 0)]


def read_in_group(draw):
    name = group(draw)
    options = [["GROUP", name, consumer(draw)], draw.maybe(count(draw), probability=0.8),
               draw.maybe("NOACK", probability=0.1)]
    if name != "streams":  # Anywhere but first, Redis's router takes that name for the keyword.
        draw.shuffle(options)
    return ["XREADGROUP", options, streams(draw, ">", ">", ">", ">", 0)]


family.command(weight=4)(read)
family.command(weight=10)(read_in_group)


@family.command(in_multi=True)
def read_with_timeout(draw):
    name, options, keys = draw.pick(read, read_in_group)(draw)
    return [name, options, "BLOCK", draw.integer(-1, 5), draw.maybe("NOACK", probability=0.05), keys]


@family.command(weight=4)
def xgroup_position(draw):
    options = draw.options("MKSTREAM", ["ENTRIESREAD", draw.integer(-2, 30)], probability=0.2)
    return ["XGROUP", draw.pick("CREATE", "create", "SETID"), draw.key(), group(draw), draw.pick("$", 0, some_id(draw)),
            options]


@family.command()
def xgroup_members(draw):
    name, *rest = draw.pick(["DESTROY"], ["CREATECONSUMER", consumer(draw)], ["DELCONSUMER", consumer(draw)])
    return ["XGROUP", name, draw.key(), group(draw), rest]


@family.command(weight=4)
def xack(draw):
    return ["XACK", draw.key(), group(draw), draw.some(lambda: some_id(draw))]


@family.command(weight=4)
def xclaim(draw):
    options = draw.options("FORCE", "JUSTID", ["IDLE", draw.pick(0, -1, 10 * LONG_IDLE_MS, 2**62, "x")],
                           ["TIME", draw.pick(0, -1, 1000, FIRST_MS, "x")], ["RETRYCOUNT", draw.integer(-1, 5, False)],
                           ["LASTID", some_id(draw)], probability=0.2)
    ids = draw.some(lambda: some_id(draw))
    return ["XCLAIM", draw.key(), group(draw), consumer(draw), min_idle(draw), ids, options]


@family.command(weight=3)
def xautoclaim(draw):
    options = draw.options(["COUNT", draw.integer(0, 3, extremes=False)], "JUSTID", probability=0.5)
    return ["XAUTOCLAIM", draw.key(), group(draw), consumer(draw), min_idle(draw), bound(draw, "-"), options]


@family.command()
def xpending_summary(draw):
    return ["XPENDING", draw.key(), group(draw)]


@family.command(weight=3, compare=each(same_delivery))
def xpending(draw):
    return ["XPENDING", draw.key(), group(draw), draw.maybe("IDLE", min_idle(draw)), bound(draw, "-"), bound(draw, "+"),
            draw.integer(-1, 10), draw.maybe(consumer(draw))]


@family.command(weight=3, compare=same_report)
def xinfo_stream(draw):
    return ["XINFO", "STREAM", draw.key(), draw.maybe("FULL", draw.maybe(count(draw)))]


@family.command(weight=5, compare=each(same_report))
def xinfo_groups(draw):
    name, *rest = draw.pick(["GROUPS"], ["GROUPS"], ["CONSUMERS", group(draw)])
    return ["XINFO", name, draw.key(), rest]


@family.command(weight=3)
def delete_by_rule(draw):
    options = [rule(draw, 0.8), rule(draw, 0.03), draw.maybe(id_list(draw), probability=0.98)]
    draw.shuffle(options)
    return draw.pick(["XDELEX", draw.key(), options], ["XACKDEL", draw.key(), group(draw), options])


@family.command(weight=1.5)
def trim_by_rule(draw):
    options = [rule(draw, 1), rule(draw, 0.03), trimming(draw)]
    draw.shuffle(options)
    return draw.pick(["XTRIM", draw.key(), options], ["XADD", draw.key(), options, f"{now(draw)}-*", fields(draw)])


@family.command(weight=3)
def xnack(draw):
    mode = draw.pick("SILENT", "fail", "FATAL", "x" if draw.chance(0.1) else "FAIL")
    options = [id_list(draw), draw.options("FORCE", ["RETRYCOUNT", draw.integer(-1, 5)], probability=0.3)]
    draw.shuffle(options)
    return ["XNACK", draw.key(), group(draw), mode, options]
