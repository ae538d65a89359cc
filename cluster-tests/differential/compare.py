"""Ways for two replies to agree without being equal, where order, chance or time is unspecified.

A comparison gets slotd's reply and Redis's, and is asked only if they differ and neither is an error.
"""
import math
from collections import Counter
from collections.abc import Callable

from differential.draw import FIXED_DEADLINE_SECONDS
from harness.resp import Aggregate, Reply

Comparison = Callable[[Reply, Reply], bool]

# How far apart the two servers may run one command, on a busy machine.
CLOCK_SLACK_SECONDS = 30


def exactly(ours: Reply, theirs: Reply) -> bool:
    return ours == theirs


def anything(ours: Reply, theirs: Reply) -> bool:
    return True


def _of_items(agree: Callable[[tuple[Reply, ...], tuple[Reply, ...]], bool]) -> Comparison:
    """Both are aggregates of one kind and size, and their items agree."""
    return lambda ours, theirs: (isinstance(ours, Aggregate) and isinstance(theirs, Aggregate)
                                 and ours.kind == theirs.kind and len(ours.items) == len(theirs.items)
                                 and agree(ours.items, theirs.items))


def _pairs(items: tuple[Reply, ...]) -> Counter[object]:
    return Counter(items if items and isinstance(items[0], Aggregate) else zip(items[::2], items[1::2]))


# The same items in any order.
unordered = _of_items(lambda ours, theirs: Counter(ours) == Counter(theirs))

# The same pairs in any order: a map, a flat array of names and values, or an array of two-item arrays.
unordered_pairs = _of_items(lambda ours, theirs: _pairs(ours) == _pairs(theirs))


def each(comparison: Comparison) -> Comparison:
    """Applies a comparison to every item."""
    return _of_items(lambda ours, theirs: all(a == b or comparison(a, b) for a, b in zip(ours, theirs)))


def by_position(*comparisons: Comparison) -> Comparison:
    """One comparison for each item. A whole SCAN reply is by_position(exactly, unordered)."""
    return _of_items(lambda ours, theirs: len(ours) == len(comparisons)
                     and all(a == b or agree(a, b) for agree, a, b in zip(comparisons, ours, theirs)))


def same_shape(ours: Reply, theirs: Reply) -> bool:
    """The same types and sizes all the way down, whatever the values."""
    if isinstance(ours, str) and isinstance(theirs, str):
        return ours[0] == theirs[0]
    return each(same_shape)(ours, theirs) if isinstance(ours, Aggregate) else type(ours) is type(theirs)


def within(slack: int) -> Comparison:
    """Positive integers, alone or in arrays, that differ by at most `slack`."""
    def agree(ours: Reply, theirs: Reply) -> bool:
        if isinstance(ours, int) and isinstance(theirs, int):
            return min(ours, theirs) > 0 and abs(ours - theirs) <= slack
        return each(agree)(ours, theirs)
    return agree


def close_floats(tolerance: float) -> Comparison:
    """Floats as bulks or doubles, at any depth, within a relative or absolute tolerance."""
    def agree(ours: Reply, theirs: Reply) -> bool:
        if isinstance(ours, Aggregate) or isinstance(theirs, Aggregate) or type(ours) is not type(theirs):
            return each(agree)(ours, theirs)
        try:
            a, b = (float(reply.removeprefix(",") if isinstance(reply, str) else reply) for reply in (ours, theirs))
        except ValueError:
            return False
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    return agree


def _same_deadline(per_second: int) -> Comparison:
    """A deadline that was given as a time of day must be exact; one that was counted from now cannot be."""
    def agree(ours: Reply, theirs: Reply) -> bool:
        if isinstance(theirs, int):
            counted_from_now = theirs < FIXED_DEADLINE_SECONDS * per_second
            return counted_from_now and within(CLOCK_SLACK_SECONDS * per_second)(ours, theirs)
        return each(agree)(ours, theirs)
    return agree


same_ttl = within(CLOCK_SLACK_SECONDS)
same_ttl_ms = within(CLOCK_SLACK_SECONDS * 1000)
same_deadline = _same_deadline(1)
same_deadline_ms = _same_deadline(1000)
