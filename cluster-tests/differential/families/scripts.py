"""Scripts and functions: values and errors on their way between commands, Lua and the client."""
from hashlib import sha1

from differential.family import Family

family = Family(shares_keys=False)

RELAY = "redis.setresp(ARGV[1]) return redis[ARGV[2]](ARGV[3], KEYS[1], unpack(ARGV, 4))"
SHEBANGS = ("", "", "#!lua\n", "#!lua flags=no-writes\n", "#!lua flags=allow-oom,allow-cross-slot-keys\n")
SCALARS = ("1", "-2.7", "2^53", "1e30", "0/0", "'text'", "''", "'a\\r\\nb'", "true", "false", "nil", "type")
FIELDS = ("err", "ok", "double", "big_number", "other")


def relayed(draw):
    command = draw.pick(["GET"], ["TYPE"], ["DEL"], ["SET", draw.value()], ["INCRBY", draw.integer()], ["STRLEN", 1],
                        ["ZADD", draw.real(), draw.value(3)], ["ZSCORE", draw.value(3)],
                        ["ZRANGE", 0, -1, "WITHSCORES"], ["LPOP", 2], ["RPUSH", draw.value()], ["NOSUCH"])
    return [1, draw.key(), draw.pick(2, 3), draw.pick("call", "pcall"), command]


def literal(draw, depth=0):
    if depth > 2 or draw.chance(0.4):
        return draw.pick(*SCALARS)
    inner = literal(draw, depth + 1)
    return draw.pick(f"{{{draw.pick(*FIELDS)} = {draw.pick(*SCALARS[:3], *SCALARS[5:])}}}",
                     f"{{map = {{k = {inner}}}}}", f"{{set = {{{inner}}}}}",
                     f"{{{inner}, {literal(draw, depth + 1)}}}")


@family.command(weight=6, garble=False)  # A stray key in another slot gets CROSSSLOT here, and ERR in Redis.
def relay(draw):
    return [draw.pick("EVAL", "EVAL", "EVAL_RO"), draw.pick(*SHEBANGS) + RELAY, relayed(draw)]


@family.command(weight=3)
def value(draw):
    return ["EVAL", f"redis.setresp({draw.pick(2, 3)}) return {literal(draw)}", 1, draw.key()]


@family.command(weight=2)
def by_digest(draw):
    source = draw.pick(*SHEBANGS) + RELAY
    yield draw.pick(["SCRIPT", "LOAD", source], ["SCRIPT", "FLUSH"])
    yield [draw.pick("EVALSHA", "EVALSHA_RO"), sha1(source.encode()).hexdigest(), relayed(draw)]


@family.command(garble=False)  # Redis would quote a whole library in its complaint.
def change_libraries(draw):
    library, flags = draw.pick("one", "two"), draw.pick("", "'no-writes'", "'allow-cross-slot-keys'", "'odd'")
    source = (f"#!lua name={library}\nredis.register_function{{function_name = '{draw.pick('f', 'g')}', "
              f"flags = {{{flags}}}, callback = function(KEYS, ARGV) {RELAY} end}}")
    return ["FUNCTION", draw.pick(["LOAD", source], ["LOAD", "REPLACE", source], ["DELETE", library],
                                  ["LIST", "WITHCODE", "LIBRARYNAME", library], ["STATS"])]


@family.command(weight=4, garble=False)
def call_function(draw):
    return [draw.pick("FCALL", "FCALL", "FCALL_RO"), draw.pick("f", "g", "F"), relayed(draw)]
