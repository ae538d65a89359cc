"""The checker, on histories small enough to judge by eye."""
import math

import pytest

from history.checker import find_anomaly
from history.model import Append, Count, Differs, Outcome, Pop, Push, Read, Take, Transaction, Verdict, Watch


def done(connection, *steps, at=(0, 100)):
    """By default all overlap in time."""
    return Transaction(connection, "T", steps, Outcome.DONE, *at)


def failed(connection, *steps):
    return Transaction(connection, "T", steps, Outcome.FAILED, 0)


def unanswered(connection, *steps, at=0):
    return Transaction(connection, "T", steps, Outcome.UNKNOWN, at, math.inf)


def left(**lists):
    return done(99, *(Take(key, tuple(values)) for key, values in lists.items()), at=(1000, 1001))


def push(value, length=None):
    return Append("ledger", value), Push("q", value, "ledger", length)


EARLY, MIDDLE, LATE = (0, 10), (20, 30), (40, 50)
HELD, BROKEN = Verdict(True), Verdict(False)

SOUND = {
    "overlapping transactions take effect in any order": [
        done(1, Append("x", 1, 2), at=(0, 50)), done(2, Append("x", 2, 1), at=(10, 60)), done(3, Read("x", ())),
        left(x=[2, 1])],
    "a transaction sees its own writes": [
        done(1, Read("x", ()), Append("x", 1, 1), Read("x", (1,)), Take("x", (1,)), Read("x", ()))],
    "an unanswered write never happens": [unanswered(1, Append("x", 1), Append("y", 2)), left(x=[], y=[])],
    "an unanswered write happens late": [
        unanswered(1, Append("x", 1)), done(2, Read("x", ()), at=LATE), left(x=[1])],
    "a key is empty again after a take": [
        done(1, Append("x", 1), at=EARLY), done(2, Take("x", (1,))), done(3, Read("x", ()), at=MIDDLE),
        done(1, Append("x", 2, 1), at=LATE), left(x=[2])],
    "an unanswered pop takes a value": [
        done(1, *push(1), *push(2)), unanswered(2, Pop("q", None)), done(3, Pop("q", 2)), left(ledger=[1, 2])],
    "a blocked pop is served by a later push": [
        done(1, Pop("q", 1)), done(2, *push(1, 1), at=MIDDLE), done(2, Read("q", ()), at=LATE), left(ledger=[1])],
    "a write aborts a watcher": [
        done(1, Watch(("x",)), at=EARLY), done(2, Append("x", 1)), done(1, BROKEN, at=LATE), left(x=[1])],
    "a refused WATCH does not bring back the one before": [
        done(1, Watch(("x",)), at=EARLY), done(1, Read("x", ()), at=EARLY), done(2, Append("x", 1), at=MIDDLE),
        failed(1, Watch(("y",))), done(1, HELD, at=LATE), left(x=[1])],
    "a count falls between two writes": [
        done(1, Append("x", 1)), done(1, Append("y", 2)), done(2, Count(("x", "y"), 1, 1)), left(x=[1], y=[2])],
}

CYCLES = {
    "writes cross": [
        done(1, Append("x", 1), Append("y", 2)), done(2, Append("x", 3), Append("y", 4)), left(x=[1, 3], y=[4, 2])],
    "half a transaction shows": [
        done(1, Append("x", 1), Append("y", 2)), done(2, Read("x", (1,)), Read("y", ())), left(x=[1], y=[2])],
    "the middle of a transaction shows": [
        done(1, Append("x", 1), Append("x", 2)), done(2, Read("x", (1,))), left(x=[1, 2])],
    "write skew": [
        done(1, Read("x", ()), Append("y", 1)), done(2, Read("y", ()), Append("x", 2)), left(x=[2], y=[1])],
    "a stale read": [done(1, Append("x", 1), at=EARLY), done(2, Read("x", ()), at=LATE), left(x=[1])],
    "a read from the future": [done(1, Read("x", (1,)), at=EARLY), done(2, Append("x", 1), at=LATE), left(x=[1])],
    "a pipeline overtakes itself across keys": [
        done(1, Append("x", 1)), done(1, Append("y", 2)), done(2, Read("y", (2,))), done(2, Read("x", ())),
        left(x=[1], y=[2])],
    "the job is missing when its number is popped": [
        done(1, Append("job", 1)), done(1, *push(2)), done(2, Pop("q", 2)), done(2, Read("job", ())),
        left(job=[1], ledger=[2])],
    "a deleted value comes back": [
        done(1, Append("x", 1), at=EARLY), done(2, Take("x", (1,)), at=MIDDLE), done(3, Read("x", (1,)), at=LATE)],
    "pops are out of order": [
        done(1, *push(1), *push(2)), done(2, Pop("q", 2)), done(2, Pop("q", 1)), left(ledger=[1, 2])],
    "a pop times out beside a value": [
        done(1, *push(1), at=EARLY), done(2, Read("q", ()), at=MIDDLE), done(3, Pop("q", 1), at=LATE),
        left(ledger=[1])],
    "a push counts a value that was popped": [
        done(1, *push(1), at=EARLY), done(2, Pop("q", 1), at=MIDDLE), done(1, *push(2, 2), at=LATE),
        done(2, Pop("q", 2)), left(ledger=[1, 2])],
    "a value is gone before the unanswered pop is sent": [
        done(1, *push(1), at=EARLY), done(2, Read("q", ()), at=MIDDLE), unanswered(3, Pop("q", None), at=40),
        left(ledger=[1])],
    "WATCH misses a write before EXEC": [
        done(1, Watch(("x",))), done(1, Read("x", ())), done(2, Append("x", 1)), done(1, HELD, Append("x", 2)),
        left(x=[1, 2])],
    "WATCH misses a write before the read": [
        done(1, Watch(("x",)), at=EARLY), done(2, Append("x", 1), at=MIDDLE), done(1, Read("x", (1,)), at=LATE),
        done(1, HELD, at=LATE), left(x=[1])],
    "a condition fails though it holds": [
        done(1, Append("x", 1), at=EARLY), done(2, Differs("x", (1,)), at=LATE), left(x=[1])],
    "a count leaves out a key that was written before one that it has seen": [
        done(1, Append("x", 1)), done(1, Append("y", 2)), done(2, Read("y", (2,)), Count(("x", "y"), 1, 1)),
        left(x=[1], y=[2])],
}

OTHER_ANOMALIES = [
    ("aborted read", [failed(1, Append("x", 1)), done(2, Read("x", (1,))), left(x=[])]),
    ("stray value", [done(1, Read("x", (1,)))]),
    ("lost write", [done(1, Append("x", 1)), left(x=[])]),
    ("lost write", [unanswered(1, Append("x", 1), Append("y", 2)), left(x=[1], y=[])]),
    ("lost write", [unanswered(1, Append("x", 1)), done(2, Read("x", (1,))), left(x=[])]),
    ("doubled write", [done(1, Append("x", 1)), left(x=[1, 1])]),
    ("lost pop", [done(1, *push(1)), left(ledger=[1])]),
    ("lost pop", [done(1, *push(1), *push(2)), unanswered(2, Pop("q", None)), left(ledger=[1, 2])]),
    ("doubled pop", [done(1, *push(1)), done(2, Pop("q", 1)), done(3, Pop("q", 1)), left(ledger=[1])]),
    ("misread", [done(1, Append("x", 1)), done(2, Append("x", 2)), done(3, Read("x", (2,))), left(x=[1, 2])]),
    ("misread", [done(1, Append("x", 1, 1)), done(2, Append("x", 2, 1)), left(x=[1, 2])]),
    ("misread", [done(1, Differs("x", ()))]),
    ("misread", [done(1, *push(1), Pop("q", 1), at=EARLY), done(2, Differs("q", ()), at=LATE), left(ledger=[1])]),
    ("inner order", [done(1, Append("x", 1), Append("x", 2)), left(x=[2, 1])]),
    ("inner order", [done(1, Append("x", 1), Read("x", ())), left(x=[1])]),
    ("inner order", [done(1, Read("x", (1,)), Append("x", 1)), left(x=[1])]),
    ("miscount", [done(1, Append("x", 1), at=EARLY), done(2, Count(("x", "y"), 0, 0), at=LATE), left(x=[1])]),
    ("miscount", [done(1, Append("x", 1)), done(2, Count(("x", "y"), 2, 2)), left(x=[1])]),
    ("miscount", [done(1, Append("x", 1)), done(1, Count(("x", "y"), 0, 0)), left(x=[1])]),
    ("needless abort", [done(1, Watch(("x",))), failed(2, Append("x", 1)), done(1, BROKEN)]),
]


@pytest.mark.parametrize("name", SOUND)
def test_accepts_what_one_thread_could_do(name):
    assert find_anomaly(SOUND[name]) is None


@pytest.mark.parametrize("name", CYCLES)
def test_finds_a_cycle(name):
    assert find_anomaly(CYCLES[name]).name == "cycle"


@pytest.mark.parametrize("name, history", OTHER_ANOMALIES)
def test_names_an_anomaly_that_needs_no_cycle(name, history):
    assert find_anomaly(history).name == name


def test_prints_a_cycle_without_the_transactions_that_only_lie_between():
    history = [done(1, Append("x", 1)), *(done(1, Read("z", ())) for _ in range(50)), done(1, Append("y", 2)),
               done(2, Read("y", (2,)), Read("x", ())), left(x=[1], y=[2])]
    heading, *lines = str(find_anomaly(history)).splitlines()

    assert heading == "cycle: each of these must come before the next, and the last before the first"
    assert set(zip(lines[::2], map(str.strip, lines[1::2]))) == {
        ("  T (connection 1, 0.000 to 100.000 ms, done): x += 1", "was sent before the next, on the same connection"),
        ("  T (connection 1, 0.000 to 100.000 ms, done): y += 2", "made a change to y that the next saw"),
        ("  T (connection 2, 0.000 to 100.000 ms, done): y = [2]; x = []", "saw x without a change that the next made")}
