"""Random arguments: mostly ordinary ones from small pools, so that commands meet, and now and then an odd one."""
import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from harness.resp import Word

T = TypeVar("T")

TAGS = ("a", "b", "c")  # Their slots lie far apart.
KEYS_PER_TAG = 4
FIXED_DEADLINE_SECONDS = 7_000_000_000  # Later than any deadline that `lifetime` leads to.

NOT_NUMBERS: tuple[Word, ...] = ("", "x", " 1", "1 ", "1x", "-", "--1", "nan", b"1\0")
NOT_INTEGERS: tuple[Word, ...] = (*NOT_NUMBERS, "+1", "01", "-0", "1.0", "1e2", "0x10", 2**63, -2**63 - 1, 2**64)
EXTREME_INTEGERS = (2**63 - 1, -2**63, -2**63 + 1, 2**62, 2**32, 2**31, 2**31 - 1, -2**31, -2**31 - 1)
ODD_FLOATS: tuple[Word, ...] = ("inf", "-inf", "+inf", "-0", "+1", ".5", "5.", "1e3", "1E-3", "0x10", "1e17", "1e400")
ODD_VALUES: tuple[Word, ...] = ("", " ", "007", "-0", "+1", "1.5", "größe", b"\0", b"a\r\nb", b"\xff\xfe", 2**63)
PATTERNS = ("*", "*1*", "?", "??", "v*", "*[0-3]", "[^v]*", "*\\1", "[", "")


def key_name(tag: str, family: str, number: int) -> str:
    return f"{{{tag}}}{family}:{number}"


class Draw(random.Random):
    tag = TAGS[0]  # Of the current command or transaction.
    family = ""  # Of the current generator.
    lenders: Sequence[str] = ()  # The families that share their keys.
    clustered = True

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options: T) -> T:
        return options[int(self.random() * len(options))]

    def between(self, least: int, most: int) -> int:
        return least + int(self.random() * (most - least + 1))

    def maybe(self, *words: T, probability: float = 0.3) -> tuple[T, ...]:
        """The words, or nothing."""
        return words if self.chance(probability) else ()

    def some(self, make: Callable[[], T], least: int = 1, most: int = 4) -> list[T]:
        return [make() for _ in range(self.between(least, most))]

    def options(self, *options: T, probability: float = 0.3) -> list[T]:
        """Any of the options in any order, whether or not they go together. An option may be a list of words."""
        chosen = [option for option in options if self.chance(probability)]
        self.shuffle(chosen)
        return chosen

    def key(self, family: str = "") -> str:
        """A key of this family or the named one. Rarely one of another type, or in another slot."""
        family = family or self.family
        if family in self.lenders and self.chance(0.03):
            # Only key 0 is lent, so that the others keep their family's type.
            return key_name(self.tag, self.pick(*self.lenders), 0)
        tag = self.pick(*TAGS) if self.chance(0.005) else self.tag
        return key_name(tag, family, self.between(0, KEYS_PER_TAG - 1))

    def any_family(self) -> str:
        return self.pick(*self.lenders)

    def value(self, variety: int = 20) -> Word:
        """A value, member or field: usually one of `variety` words or as many integers, sometimes long or odd."""
        roll = self.random()
        if roll < 0.6:
            return f"v{self.between(1, variety)}"
        if roll < 0.9:
            return self.between(-2, variety - 3)
        if roll < 0.95:
            return "x" * self.pick(7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 255, 256, 300)
        return self.pick(*ODD_VALUES, *EXTREME_INTEGERS)

    def integer(self, least: int = -10, most: int = 10, extremes: bool = True) -> Word:
        """Turn `extremes` off where a huge number would make Redis allocate or loop that much."""
        if self.chance(0.94):
            return self.between(least, most)
        return self.pick(*EXTREME_INTEGERS) if extremes and self.chance(0.5) else self.pick(*NOT_INTEGERS)

    def real(self) -> Word:
        if self.chance(0.92):
            return self.pick(self.between(-10, 10), self.between(-40, 40) / 4, self.between(-999, 999) / 100)
        return self.pick(*ODD_FLOATS, *NOT_NUMBERS)

    def pattern(self) -> str:
        return self.pick(*PATTERNS)

    def lifetime(self, per_second: int = 1) -> Word:
        """A time to live that no test outlasts, or one that is over or invalid. No two are close enough to race."""
        if self.chance(0.9):
            return self.between(10**6 * per_second, 10**9 * per_second)
        return self.pick(0, -1, -10**6, 2**63 - 1, -2**63, *NOT_INTEGERS)

    def deadline(self, per_second: int = 1) -> Word:
        """A Unix time that is far off, long past or invalid."""
        if self.chance(0.88):
            return FIXED_DEADLINE_SECONDS * per_second + self.pick(0, 1, 499, 500, 999, 1000)
        # Not 2**63 - 2, which slotd cannot tell from 2**63 - 1.
        return self.pick(0, 1, -1, 1000, 2**63 - 1, -2**63, *NOT_INTEGERS)

    def expiry(self) -> list[Word]:
        """EX, PX, EXAT or PXAT, with its number."""
        word = self.pick("EX", "PX", "EXAT", "PXAT")
        per_second = 1000 if word.startswith("P") else 1
        return [word, self.deadline(per_second) if word.endswith("AT") else self.lifetime(per_second)]
