"""Requests as the server takes them, each with what its reply means in the terms of the model."""
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.resp import Reply, Word, is_error, items_of, text_of
from history.model import Append, Count, Differs, Pop, Push, Read, Step, Steps, Take, Values, Verdict, Watch

Meaning = Callable[[Reply], Steps]

NULLS = "$-1", "*-1", "_"

# Runs the commands in ARGV[1], and counts up to ARGV[2] after each, which makes a long script.
INTERPRETER = """
local replies = {}
for i, command in ipairs(cjson.decode(ARGV[1])) do
    replies[i] = redis.call(unpack(command))
    for _ = 1, tonumber(ARGV[2]) do end
end
return replies
"""
ATOMIC, CROSS_SLOT = "atomic", "allow-cross-slot-keys"
SCRIPTS = {flags: f"#!lua flags={','.join(flags)}{INTERPRETER}"
           for flags in ((), (ATOMIC,), (CROSS_SLOT,), (ATOMIC, CROSS_SLOT))}
FUNCTIONS = {flags: f"run{number}" for number, flags in enumerate(SCRIPTS)}
LIBRARY = f"#!lua name=history\nlocal function run(KEYS, ARGV){INTERPRETER}end\n" + "".join(
    f"redis.register_function{{function_name='{name}', callback=run, flags={{{str(list(flags))[1:-1]}}}}}\n"
    for flags, name in FUNCTIONS.items())


class Key(NamedTuple):
    name: str
    kind: str  # "list", "string", "stream" or "queue"
    width: int  # Of each value, in bytes.

    def spell(self, *values: int) -> str:
        return "".join(str(value).zfill(self.width) for value in values)

    def values_in(self, reply: Reply) -> Values:
        if reply in NULLS:
            return ()
        if isinstance(reply, bytes):
            return tuple(int(reply[at:at + self.width]) for at in range(0, len(reply), self.width))
        if self.kind == "stream":
            return tuple(number_in(items_of(items_of(entry)[1])[1]) for entry in items_of(reply))
        return tuple(map(number_in, items_of(reply)))


class Request(NamedTuple):
    label: str
    commands: Sequence[Sequence[Word]]
    keys: Sequence[Key]
    meaning: Meaning  # Of the last command's reply, unless that is an error.
    unanswered: Steps = ()  # What it does if it runs, as far as that is known without a reply.
    is_doomed: bool = False  # It answers with an error, and must leave nothing behind.


class Condition(NamedTuple):
    """What can stop an EXEC, and what follows if it runs and if it does not."""
    words: Sequence[Word] = ()
    if_run: Steps = ()
    if_stopped: Steps | None = None


def number_in(reply: Reply) -> int:
    return reply if isinstance(reply, int) else int(text_of(reply))


def command(words: Sequence[Word], keys: Sequence[Key], meaning: Meaning, *unanswered: Step) -> Request:
    return Request(str(words[0]), [words], keys, meaning, unanswered)


def append(key: Key, value: int) -> Request:
    blind = Append(key.name, value)
    if key.kind == "stream":
        return command(("XADD", key.name, "*", "value", key.spell(value)), [key], lambda _: (blind,), blind)
    name, unit = ("APPEND", key.width) if key.kind == "string" else ("RPUSH", 1)
    return command((name, key.name, key.spell(value)), [key],
                   lambda reply: (Append(key.name, value, number_in(reply) // unit),), blind)


def read(key: Key) -> Request:
    name, *bounds = {"string": ["GET"], "stream": ["XRANGE", "-", "+"]}.get(key.kind, ["LRANGE", "0", "-1"])
    return command((name, key.name, *bounds), [key], lambda reply: (Read(key.name, key.values_in(reply)),))


def presence(key: Key, is_there: object) -> Step:
    return Differs(key.name, ()) if is_there else Read(key.name, ())


def exists(key: Key) -> Request:
    return command(("EXISTS", key.name), [key], lambda reply: (presence(key, reply),))


def read_to_delete(key: Key) -> Request:
    """For a transaction that goes on to delete the key."""
    def meaning(reply: Reply) -> Steps:
        values = key.values_in(reply)
        if key.kind == "queue":
            return Read(key.name, values), *(Pop(key.name, value) for value in values)
        return Take(key.name, values),
    return read(key)._replace(meaning=meaning)


def silent(*words: Word, keys: Sequence[Key] = ()) -> Request:
    """A command whose reply says nothing about the keys."""
    return command(words, keys, lambda _: ())


def failure(key: Key) -> Request:
    """It is queued, and fails when it runs."""
    return silent("INCRBY", key.name, "much", keys=[key])._replace(is_doomed=True)


def push(queue: Key, ledger: Key, value: int) -> list[Request]:
    return [append(ledger, value),
            command(("RPUSH", queue.name, queue.spell(value)), [queue],
                    lambda reply: (Push(queue.name, value, ledger.name, number_in(reply)),),
                    Push(queue.name, value, ledger.name))]


def pop(queue: Key) -> Request:
    return command(("LPOP", queue.name), [queue],
                   lambda reply: (Read(queue.name, ()) if reply in NULLS else Pop(queue.name, number_in(reply)),),
                   Pop(queue.name, None))


def blocking_pop(queues: Sequence[Key], timeout_seconds: float) -> Request:
    names = [queue.name for queue in queues]

    def meaning(reply: Reply) -> Steps:
        if reply in NULLS:
            return tuple(Read(name, ()) for name in names)
        source, value = items_of(reply)
        passed_over = names[:names.index(text_of(source))]
        return *(Read(name, ()) for name in passed_over), Pop(text_of(source), number_in(value))
    return command(("BLPOP", *names, timeout_seconds), queues, meaning, *(Pop(name, None) for name in names))


def blocking_move(queue: Key, target: Key, timeout_seconds: float) -> Request:
    """Its reply must be read, since nothing else tells who wrote the value. The target is no ledger."""
    def meaning(reply: Reply) -> Steps:
        if reply in NULLS:
            return Read(queue.name, ()),
        return Pop(queue.name, number_in(reply)), Append(target.name, number_in(reply))
    return command(("BLMOVE", queue.name, target.name, "LEFT", "RIGHT", timeout_seconds), [queue, target], meaning)


def list_keys(keys: Sequence[Key]) -> Request:
    return command(("KEYS", "*"), [], lambda reply: tuple(presence(key, key.name.encode() in items_of(reply))
                                                          for key in keys))


def count_keys(keys: Sequence[Key], most_others: int) -> Request:
    names = tuple(key.name for key in keys)
    return command(("DBSIZE",), [], lambda reply: (Count(names, number_in(reply) - most_others, number_in(reply)),))


def watch(keys: Sequence[Key]) -> Request:
    names = tuple(key.name for key in keys)
    return command(("WATCH", *names), keys, lambda _: (Watch(names),), Watch(names))


def if_untouched(may_move: bool) -> Condition:
    """A move of the slot aborts its watchers, though it changes no value."""
    return Condition((), (Verdict(True),), () if may_move else (Verdict(False),))


def if_holding(key: Key, values: Values, is_wanted: bool) -> Condition:
    """Only a string can be compared with values."""
    same, other = (Read(key.name, values),), (Differs(key.name, values),)
    words = ("IFEQ" if is_wanted else "IFNE", key.name, key.spell(*values)) if values else \
        ("NX" if is_wanted else "XX", key.name)
    return Condition(words, same, other) if is_wanted else Condition(words, other, same)


def joint_meaning(parts: Sequence[Request], reply: Reply) -> Steps:
    steps: list[Step] = []
    for part, item in zip(parts, items_of(reply), strict=True):
        if is_error(item) != part.is_doomed:
            raise ValueError(f"{part.commands} got {item!r}")
        steps += () if part.is_doomed else part.meaning(item)
    return tuple(steps)


def join(label: str, commands: Sequence[Sequence[Word]], parts: Sequence[Request], is_atomic: bool) -> Request:
    is_doomed = is_atomic and any(part.is_doomed for part in parts)
    return Request(label, commands, [key for part in parts for key in part.keys],
                   lambda reply: joint_meaning(parts, reply),
                   tuple(step for part in parts if not part.is_doomed for step in part.unanswered), is_doomed)


def multi(parts: Sequence[Request], is_atomic: bool = False, condition: Condition = Condition()) -> Request:
    opening = ["MULTI", "ATOMIC"] if is_atomic else ["MULTI"]
    label = " ".join([*opening, *(part.label for part in parts), "EXEC", *map(str, condition.words[:1])])
    whole = join(label, [opening, *(part.commands[0] for part in parts), ("EXEC", *condition.words)], parts, is_atomic)

    def meaning(reply: Reply) -> Steps:
        if reply in NULLS and condition.if_stopped is not None:
            return condition.if_stopped
        return condition.if_run + whole.meaning(reply)
    return whole._replace(meaning=meaning, unanswered=condition.if_run + whole.unanswered)


def script(parts: Sequence[Request], name: str, flags: tuple[str, ...], delay: int = 0) -> Request:
    """`name` is EVAL, EVALSHA or FCALL. A part may be doomed only if the script is atomic."""
    source = SCRIPTS[flags]
    what = {"EVAL": source, "EVALSHA": hashlib.sha1(source.encode()).hexdigest(), "FCALL": FUNCTIONS[flags]}[name]
    keys = [] if CROSS_SLOT in flags else sorted({key.name for part in parts for key in part.keys})
    words: list[Word] = [name, what, len(keys), *keys, json.dumps([part.commands[0] for part in parts]), delay]
    return join(" ".join([name, *flags]), [words], parts, ATOMIC in flags)
