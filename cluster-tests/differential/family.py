"""How a module in families/ declares its commands."""
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from differential import families
from differential.compare import Comparison, exactly
from differential.draw import Draw
from harness.resp import to_bytes
from harness.server import Settings

Words = Sequence[Any]  # Words, and lists of them to any depth.


def flatten(words: Words) -> list[bytes]:
    flat = []
    for word in words:
        if isinstance(word, (list, tuple)):
            flat += flatten(word)
        else:
            flat.append(to_bytes(word))
    return flat


class Command:
    """A generator gives one of these instead of a list to choose the comparison for that command alone."""

    def __init__(self, words: Words, compare: Comparison = exactly) -> None:
        self.words = flatten(words)
        self.compare = compare


Generated = Words | Command | Iterator[Words | Command]
Generate = Callable[[Draw], Generated]
Read = Callable[[bytes], Generated]


def commands_of(generated: Generated, compare: Comparison = exactly) -> list[Command]:
    several = generated if isinstance(generated, Iterator) else [generated]
    return [each if isinstance(each, Command) else Command(each, compare) for each in several]


@dataclass
class Generator:
    generate: Generate
    weight: float
    compare: Comparison
    in_multi: bool | None
    garble: bool


@dataclass
class Family:
    """`settings` go to both servers. Without `shares_keys`, no other family touches this one's keys, nor it theirs."""

    settings: Settings = field(default_factory=dict)
    shares_keys: bool = True
    generators: list[Generator] = field(default_factory=list)
    readers: dict[str, Read] = field(default_factory=dict)

    def command(self, weight: float = 1, compare: Comparison = exactly, in_multi: bool | None = None,
                garble: bool = True) -> Callable[[Generate], Generate]:
        """Declares a generator. It returns one command or yields any number.

        weight    how often it runs, relative to the family's others
        in_multi  True: always inside MULTI, where no command blocks. False: never. None: sometimes.
        garble    whether a lone command may now and then lose its last word or gain a meaningless one
        """
        def declare(generate: Generate) -> Generate:
            self.generators.append(Generator(generate, weight, compare, in_multi, garble))
            return generate
        return declare

    def contents(self, key_type: str) -> Callable[[Read], Read]:
        """Declares the commands that read a whole key of this family and TYPE, in place of those in keyspace.py."""
        def declare(read: Read) -> Read:
            self.readers[key_type] = read
            return read
        return declare


def load_families(names: Iterable[str] = ()) -> dict[str, Family]:
    """The named families, or all."""
    chosen = sorted(names) or [module.name for module in pkgutil.iter_modules(families.__path__)]
    return {name: importlib.import_module(f"{families.__name__}.{name}").family for name in chosen}
