"""How workloads are written, and what the load generator gets for them.

    A; B       one operation of two commands        A | B     one of two operations, at random
    @          the operation's key number           &         any other key number
    ###        random digits                        'word     that word, as it is
    <32>       that many random letters             <8-200>   a length in that range, short ones more often
    3*(f% v)   f0 v f1 v f2 v; %% has two digits    dump:key  the server's own DUMP of that key
"""
import math
import re
from base64 import b32encode
from collections.abc import Callable, Sequence
from functools import lru_cache
from random import Random

from harness.resp import encode

KEY_DIGITS = 8
VARIANTS = 64  # Of an operation whose values differ in length.

Command = list[str | bytes]  # Only a str has blanks.
Operation = list[Command]


def repeat(match: re.Match[str]) -> str:
    def numbered(number: int) -> str:
        return re.sub("%+", lambda run: str(number).zfill(len(run[0])), match[2])

    return " ".join(map(numbered, range(int(match[1]))))


def expand(text: str, dice: Random) -> Operation:
    def letters(match: re.Match[str]) -> str:
        size = round(math.exp(dice.uniform(math.log(int(match[1])), math.log(int(match[2] or match[1])))))
        return b32encode(dice.randbytes(size))[:size].decode()

    def word_of(word: str) -> str | bytes:
        if word.startswith("'"):
            return word[1:].encode()
        return re.sub(r"<(\d+)(?:-(\d+))?>", letters, re.sub("[@&]", lambda blank: blank[0] * KEY_DIGITS, word))

    commands = re.sub(r"(\d+)\*\((.*?)\)", repeat, text).split(";")
    return [list(map(word_of, command.split())) for command in commands if command.strip()]


@lru_cache(maxsize=8)
def parse(text: str) -> list[Operation]:
    """The same text gives the same operations."""
    choices, dice = text.split("|") if text else [], Random(text)
    variants = math.ceil(VARIANTS / len(choices)) if re.search(r"<\d+-", text) else 1
    return [expand(choice, dice) for choice in choices for _ in range(variants)]


def with_dumps(operation: Operation, dump: Callable[[str], bytes]) -> Operation:
    return [[dump(word.removeprefix("dump:")) if isinstance(word, str) and word.startswith("dump:") else word
             for word in command] for command in operation]


def repertoire(operations: Sequence[Operation]) -> bytes:
    """As operation.h describes it."""
    def entry(operation: Operation) -> bytes:
        text = b"".join(map(encode, operation))
        mask = b"".join(encode([word if isinstance(word, str) else bytes(len(word)) for word in command])
                        for command in operation)
        return b"%d %d\n%b%b" % (len(operation), len(text), text, mask)

    return b"%d\n%b" % (len(operations), b"".join(map(entry, operations)))
