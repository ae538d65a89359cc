"""Keys of every type in every form that a peer stores it in, and a way to read back all that a server holds."""
import random
from collections.abc import Iterator, Sequence

from harness.resp import Connection, Reply, Word, is_error, items_of

Commands = Iterator[Sequence[Word]]

FUTURE_MS = 4_000_000_000_000
LIBRARY = "#!lua name=greetings\nredis.register_function('greet', function() return 'hello' end)"
DOCUMENT = b'{"name":"Zo\xc3\xab","tags":["a\\n",1,2.5,null,true],"nested":{"empty":[]}}'

# On both sides of each width that a length or an integer can have.
INTEGERS: list[Word] = [sign * (1 << bits) + step
                        for bits in (0, 7, 12, 15, 23, 31, 62) for sign in (1, -1) for step in (-1, 0)]
NOISE = random.Random(1).randbytes(20_000)
SHORT_WORDS: list[Word] = [*INTEGERS, -(1 << 63), 1 << 63, "", "007", "-0", "1.5", b"\0\xff", "x" * 63, "y" * 64]
LONG_WORDS: list[Word] = [*(NOISE[:size] for size in (126, 255, 4095, 4096, 16383, 16384)), "compressible" * 2000]
MANY_WORDS: list[Word] = [f"word:{i}" for i in range(700)]
SCORES: list[Word] = [0, -1, 0.1, 1e300, 5e-324, 1 << 31, 1 << 53, "inf", "-inf"]


def collections() -> Commands:
    for index, word in enumerate(SHORT_WORDS + LONG_WORDS):
        yield "SET", f"string:{index}", word
        yield "SET", word, "a key of this form", "PXAT", FUTURE_MS + index
    sizes: dict[str, Sequence[Word]] = {
        "one": ["a"], "int16": [5, -7, 300], "int32": [70_000, 1], "int64": INTEGERS, "integers": range(700),
        "short": SHORT_WORDS, "long": LONG_WORDS, "many": MANY_WORDS}
    for size, words in sizes.items():
        yield "RPUSH", f"list:{size}", *words, *words
        yield "SADD", f"set:{size}", *words
        yield "HSET", f"hash:{size}", *(part for i, word in enumerate(words) for part in (word, words[-1 - i]))
        yield "ZADD", f"zset:{size}", *(part for i, word in enumerate(words) for part in (SCORES[i % 9], word))
    yield "PEXPIREAT", "hash:many", FUTURE_MS
    yield "PFADD", "hyperloglog", *MANY_WORDS


def streams() -> Commands:
    for i in range(1, 251):
        fields: list[Word] = ["n", i] if i % 5 else ["other", "", "fields", i]
        yield "XADD", "stream", f"{i // 3}-{i % 3 + 1}", *fields
    yield "XDEL", "stream", "0-2", "5-1", "40-2"
    for group in "busy", "idle", "":
        yield "XGROUP", "CREATE", "stream", group, 0
    for consumer in "ann", "bob", "ann":
        yield "XREADGROUP", "GROUP", "busy", consumer, "COUNT", 50, "STREAMS", "stream", ">"
    yield "XGROUP", "CREATECONSUMER", "stream", "busy", "cat"
    yield "XCLAIM", "stream", "busy", "bob", 0, "2-1", "RETRYCOUNT", 70_000
    yield "XDEL", "stream", "3-1"
    for index, word in enumerate(SHORT_WORDS + LONG_WORDS):
        yield "XADD", "stream:words", f"{1 << index}-{(1 << 64) - 1 >> index}", word, word
    yield "XGROUP", "CREATE", "stream:empty", "group", "$", "MKSTREAM"
    yield "XADD", "stream:trimmed", "MAXLEN", 0, "5-5", "a", "b"


def field_deadlines() -> Commands:
    for key, words in ("expiring:small", MANY_WORDS[:5]), ("expiring:large", MANY_WORDS):
        yield "HSET", key, *(part for word in words for part in (word, word))
        for i, word in enumerate(words[1:40]):
            yield "HPEXPIREAT", key, FUTURE_MS + (i - 2) ** 7, "FIELDS", 1, word


def run_all(connection: Connection, commands: Commands) -> list[Reply]:
    batch = list(commands)
    connection.send(batch)
    replies = [connection.receive() for _ in batch]
    assert not [reply for reply in replies if is_error(reply)]
    return replies


def fill(connection: Connection, with_field_deadlines: bool) -> None:
    run_all(connection, collections())
    run_all(connection, streams())
    if with_field_deadlines:
        run_all(connection, field_deadlines())


def pairs_of(reply: Reply) -> dict[Reply, Reply]:
    return dict(zip(items_of(reply)[::2], items_of(reply)[1::2]))


def stream_facts(reply: Reply) -> list[object]:
    """Those that all the peers report, and that every format keeps."""
    stream = pairs_of(reply)
    facts: list[object] = [stream[name] for name in (b"length", b"last-generated-id", b"max-deleted-entry-id",
                                                     b"entries-added", b"recorded-first-entry-id", b"entries")]
    for group in map(pairs_of, items_of(stream[b"groups"])):
        facts += [group[name] for name in (b"name", b"last-delivered-id", b"entries-read", b"pending")]
        for consumer in map(pairs_of, items_of(group[b"consumers"])):
            facts += [consumer[name] for name in (b"name", b"seen-time", b"pending")]
    return facts


def value_of(connection: Connection, key: bytes, key_type: Reply) -> object:
    match key_type:
        case "+list":
            return connection.require("LRANGE", key, 0, -1)
        case "+set":
            return set(items_of(connection.require("SMEMBERS", key)))
        case "+zset":
            elements = pairs_of(connection.require("ZRANGE", key, 0, -1, "WITHSCORES"))
            return [(member, float(score)) for member, score in elements.items() if isinstance(score, bytes)]
        case "+hash":
            fields = pairs_of(connection.require("HGETALL", key))
            names = sorted(name for name in fields if isinstance(name, bytes))
            expires = key.startswith(b"expiring:")
            return fields, expires and connection.require("HPEXPIRETIME", key, "FIELDS", len(names), *names)
        case "+stream":
            return stream_facts(connection.require("XINFO", "STREAM", key, "FULL", "COUNT", 0))
        case "+ReJSON-RL":
            return connection.require("JSON.GET", key)
    return connection.require("GET", key)


def keys_of(connection: Connection) -> list[bytes]:
    return [key for key in items_of(connection.require("KEYS", "*")) if isinstance(key, bytes)]


def contents(connection: Connection) -> dict[bytes, object]:
    keys = keys_of(connection)
    types = run_all(connection, (("TYPE", key) for key in keys))
    deadlines = run_all(connection, (("PEXPIRETIME", key) for key in keys))
    return {key: (key_type, deadline, value_of(connection, key, key_type))
            for key, key_type, deadline in zip(keys, types, deadlines)}


def differing_keys(one: dict[bytes, object], other: dict[bytes, object]) -> list[bytes]:
    return [key[:40] for key in one.keys() | other.keys() if one.get(key) != other.get(key)]
