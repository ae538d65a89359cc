"""Steps that read everything a server holds."""
from collections.abc import Mapping

from differential.compare import same_deadline_ms, unordered, unordered_pairs
from differential.family import Command, Family, Read, commands_of
from differential.steps import Step
from harness.resp import Connection, items_of, text_of

READERS: dict[str, Read] = {
    "string": lambda key: ["GET", key],
    "list": lambda key: ["LRANGE", key, 0, -1],
    "set": lambda key: Command(["SMEMBERS", key], unordered),
    "hash": lambda key: Command(["HGETALL", key], unordered_pairs),
    "zset": lambda key: ["ZRANGE", key, 0, -1, "WITHSCORES"],
    "stream": lambda key: ["XRANGE", key, "-", "+"],
}


def keyspace_steps(reference: Connection, families: Mapping[str, Family]) -> list[Step]:
    keys = sorted(map(text_of, items_of(reference.require("KEYS", "*"))))
    reference.send(["TYPE", key] for key in keys)
    steps = [[Command(["KEYS", "*"], unordered)]]
    for key in keys:
        key_type = str(reference.receive()).removeprefix("+")
        owner = families.get(key.partition("}")[2].partition(":")[0], Family())
        read = owner.readers.get(key_type) or READERS[key_type]
        checks = [Command(["TYPE", key]), Command(["PEXPIRETIME", key], same_deadline_ms)]
        steps += [checks, commands_of(read(key.encode()))]
    return steps
