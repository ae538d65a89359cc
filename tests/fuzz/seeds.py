"""Writes each target's first inputs and its dictionary into a directory, from the other tests and the docs."""
import re
import shlex
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from formats import test_reading as samples

ROOT = Path(__file__).parents[2]
STORED = ROOT / "cluster-tests/durability/stored/0.1"

Command = list[bytes]


def escape(word: bytes) -> bytes:
    """As inline commands and libFuzzer's dictionaries both take it, between double quotes."""
    return re.sub(rb'[^ -~]|["\\]', lambda match: b"\\x%02x" % ord(match[0]), word)


def inline(command: Command) -> bytes:
    return b" ".join(word if re.fullmatch(rb"[!#-&(-~]+", word) else b'"%s"' % escape(word) for word in command) + b"\n"


def resp(command: Command) -> bytes:
    return b"*%d\r\n" % len(command) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in command)


def read_cases() -> Iterator[list[tuple[str, Command]]]:
    """Each is the commands of a transcript's case, with the connections that send them."""
    for path in sorted(ROOT.glob("tests/cases/*.cases")):
        for case in path.read_text().split("\n== ")[1:]:
            yield [(connection, [word.replace("<NL>", "\n").encode() for word in shlex.split(line)])
                   for connection, line in re.findall(r"^(\w)>>? (.+)", case, re.MULTILINE)]


CASES = list(read_cases())
COMMANDS = [command for case in CASES for _, command in case]
SCRIPTS = [command[1] for command in COMMANDS if command[0].upper() == b"EVAL" and command[1:]]


def found(pattern: str, *globs: str) -> list[bytes]:
    texts = (path.read_bytes() for glob in globs for path in sorted(ROOT.glob(glob)))
    return [word for text in texts for word in re.findall(pattern.encode(), text, re.MULTILINE)]


def command_seeds() -> Iterator[bytes]:
    for index, case in enumerate(CASES):
        lines, current = [b"%d\n" % (index % 10)], "a"
        for connection, command in case:
            lines += [b"@%s\n" % connection.encode()] * (connection != current) + [inline(command)]
            current = connection
        yield b"".join(lines)


def json_seeds() -> Iterator[bytes]:
    for case in CASES:
        document = b""
        for _, command in case:
            if command[0].upper() == b"JSON.SET" and command[3:] and (command[2] in b"$." or not document):
                document = command[3]
            if command[0].upper().startswith(b"JSON.") and command[2:]:
                yield command[2] + b"\n" + document


def values() -> Iterator[bytes]:
    """Each is a type, and a value as RDB has it."""
    yield from (value for value, _, _ in samples.OLD_FORMS)
    yield from samples.DAMAGED.values()
    yield b"\x00\xc3\x05\x15\x00a\xe0\x0b\x00"
    yield b"\x16\x01\x01a\x01b" + struct.pack("<q", samples.FUTURE_MS)
    yield b"\x18" + struct.pack("<q", samples.FUTURE_MS) + b"\x02\x05\x01a\x01b\x00\x01c\x01d"
    yield b"\x19" + bytes(8) + samples.listpack(b"a", 1, 100, b"b", 2, 0)
    dump = (STORED / "dump.rdb").read_bytes()
    for key in re.finditer(rb"[\x01-\x1f](?:[a-z]+:base|book)", dump):
        yield dump[key.start() - 1:key.start()] + dump[key.end():key.end() + 300]


def rdb_seeds() -> Iterator[bytes]:
    yield from (b"0" + path.read_bytes()[:-8] for path in sorted(STORED.rglob("*.rdb")))
    for index, value in enumerate(values()):
        magic = b"VALKEY080" if value[:1] == b"\x16" else b"REDIS0012"
        facts = [b"\xfe\x01", b"\xfd\xff\xff\xff\x7f", b"\xf8\x05", b"\xf9\x05", b"\xf4\x01\x01\x00"][index % 5]
        yield b"%d" % (index % 10) + magic + facts + value[:1] + b"\x03key" + value[1:] + b"\xff"
    yield b"0REDIS0010\xf7\x81" + bytes(8) + b"\x02\x02\x01\x01\x03abcd\x04abcdefgh\x05\x01a\x00\xff"


def log_seeds() -> Iterator[bytes]:
    base, increment = ((STORED / f"appendonlydir/appendonly.aof.2.{end}").read_bytes()
                       for end in ("base.rdb", "incr.aof"))
    yield from (b"0" + increment, b"1" + base[:-8] + bytes(8) + increment, b"2#TS:1\r\n" + increment[:200] + bytes(9))
    yield from (bytes([index % 32]) + b"".join(resp(command) for _, command in case[:12])
                for index, case in enumerate(CASES[::4]))


def node_id(digit: str) -> bytes:
    return digit.encode() * 40


def bus_event(sender: str, kind: int, body: bytes = b"", gossip: int = 0, extensions: int = 0, epoch: int = 0) -> bytes:
    """As targets/bus.c takes it. Nodes a to d own a quarter of the slots each, and e is a replica."""
    index = "abcdef".index(sender)
    is_replica = sender == "e"
    return (bytes([0x10 + index + 8 * (kind == 1)])
            + struct.pack(">4H3Q", 1, 7000 + index, kind, gossip, epoch or 4, epoch or index % 4 + 1, 0)
            + node_id(sender) + struct.pack(">H", 15 << index % 4 * 4)
            + struct.pack(">40s46sH30x3H2B2x", node_id("a") * is_replica, b"", extensions, 0, 17000 + index,
                          1 + is_replica, 0, 4) + body + b"RCmb")


def bus_seeds() -> Iterator[bytes]:
    def gossip(about: str, flags: int) -> bytes:
        return node_id(about) + struct.pack(">8x46s3H4x", b"127.0.0.1", 7009, 17009, flags)

    def addition(kind: int, payload: bytes) -> bytes:
        return b"slotd\0\0\1" + struct.pack(">IB", len(payload), kind) + payload

    extensions = (struct.pack(">IH2x8s", 16, 0, b"host") + struct.pack(">IH2x8s", 16, 1, b"name")
                  + struct.pack(">IH2x40sQ", 56, 2, node_id("d"), 60) + struct.pack(">IH2x40s", 48, 3, node_id("1")))
    roll = struct.pack(">QQH40sQHQQBB40s", 1, 1, 1, node_id("b"), 0, 0, 1, 0, 0, 1, node_id("a")) + node_id("c")
    pongs = b"".join(bus_event(sender, 1) for sender in "bcde")
    failure = bus_event("c", 3, node_id("b"))
    events = [
        bus_event("f", 2, gossip("b", 1), gossip=1) + bus_event("f", 1),
        bus_event("c", 0, gossip("b", 5) + gossip("f", 2) + extensions, gossip=2, extensions=4),
        failure + b"\xf0RCmb" * 2 + bus_event("c", 6, epoch=5) + bus_event("d", 6, epoch=5),
        bus_event("e", 8) + bus_event("e", 5, epoch=5),
        bus_event("b", 4, struct.pack(">II", 1, 1) + b"cm") + b"\x19xRCmb",
        bus_event("c", 7, struct.pack(">Q", 9) + node_id("e") + b"\xff" * 512 + bytes(1536)),
        b"".join(bus_event("b", 9, addition(kind, roll)) for kind in (1, 2, 3, 4)),
        bus_event("b", 9, addition(5, node_id("1") + b"\x02" + bytes(24))),
    ]
    yield from (bytes([role, 3]) + pongs + each for role in range(3) for each in events)


NODES_CONF = (b"%(a)s 127.0.0.1:7000@17000,host,nodename=n,tls-port=7100,shard-id=%(c)s myself,master - 0 0 1 "
              b"connected 0-99 101 [5->-%(b)s] [200-<-%(b)s]\n"
              b"%(b)s ::1:7001@17001 master,fail? - 1 2 2 disconnected 200-16383\n"
              b"%(c)s :0@0 slave,noaddr,nofailover %(a)s 0 0 1 connected\n"
              b"vars roll %(a)s,2,0,%(c)s\nvars roll %(b)s,1,0,any\nvars pledge %(c)s,3,7\n"
              b"vars currentEpoch 3 lastVoteEpoch 3\n") % {digit.encode(): node_id(digit) for digit in "abc"}
NUMBERS = [b"%d" % (sign * (1 << bits) + step) for bits in (16, 31, 32, 63, 64) for sign in (1, -1) for step in (-1, 0)]
COMMAND_WORDS = [word for syntax in found(r"^\| `([A-Z].*?)` \|", "docs/commands.md")
                 for word in re.findall(rb"[A-Z][A-Z_.-]+", syntax)]
SETTINGS = re.findall(rb"(?m)^\| `([a-z-]+)` \| `(.*?)`", (ROOT / "docs/settings.md").read_bytes())


def names_in(*globs: str) -> list[bytes]:
    """The short texts in some sources, which are those that a parser looks for."""
    return found(r'"([\w?+@*~%&|.-]{2,24})"', *globs)


# The seeds and the dictionary of each target.
TARGETS: dict[str, tuple[Iterable[bytes], list[bytes]]] = {
    "resp": ([b"\0" + form(command) * 2 for command in COMMANDS[::150] for form in (resp, inline)]
             + [b"\0+OK\r\n\n-ERR no\r\n", b"\0" + b"1" * 65536, b"\0*" + b"1" * 65536],
             [b"\r\n", b"$-1\r\n", b"*0\r\n", b"\\x", b"\\'", *NUMBERS]),
    "commands": (command_seeds(), COMMAND_WORDS + NUMBERS),
    "restore": ((b"%d" % (index % 10) + value for index, value in enumerate(values())), [b"\x80\x7f\xff\xff\xff"]),
    "rdb": (rdb_seeds(), names_in("server/*/*load.c")),
    "log": (log_seeds(), [resp([b"MULTI"]), resp([b"EXEC"]), resp([b"SELECT", b"1"]), b"\r\n*", *COMMAND_WORDS]),
    "manifest": ([(STORED / "appendonlydir/appendonly.aof.manifest").read_bytes()],
                 names_in("server/persist/manifest.c") + NUMBERS),
    "bus": (bus_seeds(), [b"RCmb", b"\x7f" + b"\xff" * 7, *map(node_id, "abcdef")]),
    "nodes_conf": ([NODES_CONF], [*map(node_id, "abc"), *names_in("slots/nodes_text.c"), *NUMBERS]),
    "config": ([path.read_bytes() for path in sorted(ROOT.glob("configs/**/*.conf"))]
               + [b"include more\n" + b"\f".join([b"%s %s\n" % setting] * 3) for setting in SETTINGS]
               + [b"user a on\f\f" + inline(each[2:4]) for each in COMMANDS if each[:2] == [b"CONFIG", b"SET"]],
               names_in("server/admin/*setting*.c", "server/admin/directives.c") + NUMBERS),
    "acl": ([b"user " + b" ".join(command[2:]) for command in COMMANDS if command[:2] == [b"ACL", b"SETUSER"]],
            names_in("server/access/*.c") + [b"\nuser ", b" (", b" %R~", b" +get|a", b" -@all", b" #" + b"a" * 64]),
    "json": (json_seeds(), names_in("server/types/json/*parse.c") + NUMBERS
             + [b"[?(@.a", b"..", b"[*]", b"=~", b"&&", b"||", b"[::-1]", b"\\ud83d\\ude00", b"1e308", b'"(a|b)*"']),
    "lua": (SCRIPTS, names_in("scripting/dialect/**/*.c", "scripting/*.c") + NUMBERS
            + [b"function(...) ", b" end ", b"[==[", b"]==]", b"--[[", b"local ", b"return ", b"0/0", b"2^53"]),
    "cmsgpack": ([b"\x93\x01\xa1a\x81\xc3\xcb" + struct.pack(">d", 0.1), b"\xdc\0\1\xd3" + bytes(8), b"\x91" * 20], []),
    "struct": ([b">bBhHi3I16lLT\n" + bytes(range(60)), b"<!4xfd c2\n" + bytes(30), b"Bc0s\n\x02abc\0"], NUMBERS),
}


def main(directory: Path) -> None:
    for target, (seeds, words) in TARGETS.items():
        (directory / target / "seeds").mkdir(parents=True)
        for index, seed in enumerate(dict.fromkeys(seeds)):
            (directory / target / "seeds" / f"{index:04}").write_bytes(seed)
        dictionary = b"".join(b'"%s"\n' % escape(word) for word in sorted({b"\0", *words}))
        (directory / target / "words").write_bytes(dictionary)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
