"""Decides whether a history is strictly serializable, with each connection's transactions in the order sent.

Every value is written once, so the replies show the order of the changes to each key. From that order follows what each
transaction must come before, and a cycle proves that no single thread could have given those replies. The idea is that
of Kingsbury and Alvaro's Elle. A history of n steps takes time in proportion to n log n, and to the size of its reads.
"""
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

from history.graph import Graph
from history.model import (Anomaly, Append, Count, Differs, History, Outcome, Pop, Push, Read, Step, Take, Transaction,
                           Values, Verdict, Watch)
from history.versions import ListVersions, QueueVersions

Kind = TypeVar("Kind", bound=Step)


def find_anomaly(history: History) -> Anomaly | None:
    try:
        Checker(history).check()
    except Anomaly as anomaly:
        return anomaly
    return None


class Checker:
    def __init__(self, history: History) -> None:
        self.history = history
        self.graph = Graph()
        self.writers = {(step.key, step.value): each for each in history for step in each.steps
                        if isinstance(step, Append | Push)}
        self.ran = {each for each in history if each.outcome is Outcome.DONE}
        self.changes: defaultdict[str, list[tuple[Transaction, int | None]]] = defaultdict(list)
        self.lists: dict[str, ListVersions] = {}
        self.queues: dict[str, QueueVersions] = {}
        self.stand_ins: list[Transaction] = []
        # For each connection: its Watch, and what it has read since.
        self.watches: dict[int, tuple[Transaction, Watch, dict[str, Values]]] = {}

    def check(self) -> None:
        self.require_written_values()
        self.recover_lists()
        self.recover_queues()
        ran = [each for each in self.history if each in self.ran]
        for each in self.history:
            for step in each.steps:
                if each in self.ran:
                    self.place(each, step)
                elif isinstance(step, Watch):
                    self.watches.pop(each.connection, None)
        self.graph.order_by_connection(ran)
        self.graph.order_by_time(ran + self.stand_ins)
        self.graph.require_no_cycle()

    def steps(self, kind: type[Kind], *outcomes: Outcome) -> Iterator[tuple[Transaction, Kind]]:
        return ((each, step) for each in self.history if each.outcome in outcomes
                for step in each.steps if isinstance(step, kind))

    def require_written_values(self) -> None:
        """An unanswered transaction has run if anybody saw one of its values."""
        seen: defaultdict[str, dict[int, Transaction]] = defaultdict(dict)
        for each in self.history:
            for step in each.steps if each.outcome is Outcome.DONE else ():
                if isinstance(step, Read | Take):
                    seen[step.key].update(dict.fromkeys(step.values, each))
                elif isinstance(step, Pop) and step.value is not None:
                    seen[step.key][step.value] = each
        for key, readers in seen.items():
            for value, reader in readers.items():
                if not (writer := self.writers.get((key, value))):
                    raise Anomaly("stray value", f"nothing that could commit wrote {value} to {key}", reader)
                if writer.outcome is Outcome.FAILED:
                    raise Anomaly("aborted read", f"{value} was seen in {key}", writer, reader)
                self.ran.add(writer)

    def recover_lists(self) -> None:
        takers: dict[tuple[str, int], Transaction] = {}
        for taker, (key, values) in sorted(self.steps(Take, Outcome.DONE), key=lambda pair: pair[0].start_ms):
            for value in values:
                if (key, value) in takers:
                    raise Anomaly("doubled write", f"{value} was in {key} twice", takers[key, value], taker)
                takers[key, value] = taker
                self.changes[key].append((self.writers[key, value], value))
            if values:
                self.changes[key].append((taker, None))
        for writer, append in self.steps(Append, Outcome.DONE, Outcome.UNKNOWN):
            if writer in self.ran and (append.key, append.value) not in takers:
                raise Anomaly("lost write", f"{append.value} is missing from {append.key}", writer)

    def recover_queues(self) -> None:
        ledgers = {push.key: push.ledger for _, push in self.steps(Push, *Outcome)}
        poppers: dict[tuple[str, int], Transaction] = {}
        unanswered = defaultdict(list)
        for popper, (key, value) in self.steps(Pop, Outcome.DONE, Outcome.UNKNOWN):
            if value is None:
                unanswered[key].append(popper)
            elif (key, value) in poppers:
                raise Anomaly("doubled pop", f"{value} left {key} twice", poppers[key, value], popper)
            else:
                poppers[key, value] = popper
        for key, ledger in ledgers.items():
            values = tuple(value for _, value in self.changes[ledger] if value and (key, value) in self.writers)
            suspects = iter(sorted(unanswered[key], key=lambda each: each.start_ms))
            self.queues[key] = QueueVersions(
                self.graph, key, values, [self.writers[key, value] for value in values],
                [poppers.get((key, value)) or self.stand_in(key, value, suspects) for value in values])

    def stand_in(self, key: str, value: int, suspects: Iterator[Transaction]) -> Transaction:
        """For whichever unanswered pop took the value. The nth such value cannot leave before n of them were sent."""
        if not (suspect := next(suspects, None)):
            raise Anomaly("lost pop", f"{value} left {key}, and nobody got it", self.writers[key, value])
        self.stand_ins.append(Transaction(suspect.connection, "this or a later pop", (Pop(key, value),),
                                          Outcome.UNKNOWN, suspect.start_ms))
        return self.stand_ins[-1]

    def list_at(self, key: str) -> ListVersions:
        if key not in self.lists:
            self.lists[key] = ListVersions(self.graph, key, self.changes[key])
        return self.lists[key]

    def versions(self, key: str) -> ListVersions | QueueVersions:
        return self.queues.get(key) or self.list_at(key)

    def place(self, each: Transaction, step: Step) -> None:
        match step:
            case Append(key, value, length):
                self.list_at(key).append(each, value, length)
            case Read(key, values):
                self.versions(key).read(each, values)
                if each.connection in self.watches:
                    self.watches[each.connection][2].setdefault(key, values)
            case Take(key, values):
                self.list_at(key).take(each, values)
            case Push(key, value, _, length):
                self.queues[key].push(each, value, length)
            case Pop(key, int(value)):
                self.queues[key].pop(each, value)
            case Differs(key, values):
                self.versions(key).differs(each, values)
            case Count():
                self.place_count(each, step)
            case Watch():
                self.watches[each.connection] = each, step, {}
            case Verdict(is_untouched) if each.connection in self.watches:
                self.place_verdict(each, is_untouched)

    def place_count(self, reader: Transaction, count: Count) -> None:
        chances = {versions: versions.may_exist(reader) for versions in map(self.versions, count.keys)}
        least = sum(chance == {True} for chance in chances.values())
        doubtful = [versions for versions, chance in chances.items() if len(chance) != 1]
        if count.most < least or count.least > least + len(doubtful):
            raise Anomaly("miscount", f"{least} to {least + len(doubtful)} keys existed", reader)
        # At either bound, the count leaves no doubt about any key.
        for versions in doubtful:
            if count.most == least:
                versions.read(reader, ())
            elif count.least == least + len(doubtful):
                versions.differs(reader, ())

    def place_verdict(self, committer: Transaction, is_untouched: bool) -> None:
        watcher, watch, reads = self.watches[committer.connection]
        if is_untouched:
            # What was read in between must have been there from WATCH to EXEC.
            for key in filter(reads.__contains__, watch.keys):
                self.versions(key).read(watcher, reads[key])
                self.versions(key).read(committer, reads[key])
        elif not any(self.versions(key).may_change(watcher.start_ms, committer.end_ms) for key in watch.keys):
            raise Anomaly("needless abort", "no watched key was changed", watcher, committer)
