"""Threads that move money between accounts of one slot with redis-py's WATCH, and try again when they lose a race."""
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import redis

from benchmark.contestant import Contestant, Subject
from benchmark.table import Cell, Effort, Figure, Job, rate
from harness.server import Settings

TELLERS = 16
OPENING_BALANCE = 100
LARGEST_AMOUNT = 50
STALL_SECONDS = 0.2
TURNS = 18  # Pacing needs longer than one turn to set in.


@dataclass(frozen=True)
class Bank:
    accounts: int
    think_seconds: float = 0  # Between reading the balance and EXEC.
    has_staller: bool = False  # One more client, which keeps watching and doing nothing.


def attempt(client: "redis.Redis[bytes]", bank: Bank, payer: str, payee: str, amount: int) -> str:
    with client.pipeline() as transaction:
        transaction.watch(payer)
        if int(cast(bytes, transaction.get(payer))) < amount:
            return "declined"
        if bank.think_seconds:
            time.sleep(bank.think_seconds)
        transaction.multi()
        transaction.decrby(payer, amount)
        transaction.incrby(payee, amount)
        try:
            balance, _ = transaction.execute()
        except redis.WatchError:
            return "retried"
    if balance < 0:
        raise RuntimeError(f"{payer} is overdrawn")
    return "transferred"


def trade(subject: Subject, bank: Bank, seconds: float) -> Cell:
    accounts = [f"{{bank}}:{number}" for number in range(bank.accounts)]

    def connect() -> "redis.Redis[bytes]":
        return redis.Redis("127.0.0.1", subject.server.port)

    def tell(seed: int) -> Counter[str]:
        client, dice, outcome, tally = connect(), random.Random(seed), "", Counter[str]()
        while time.monotonic() < end:
            if outcome != "retried":
                (payer, payee), amount = dice.sample(accounts, 2), dice.randint(1, LARGEST_AMOUNT)
            outcome = attempt(client, bank, payer, payee, amount)
            tally[outcome] += 1
        return tally

    def stall() -> None:
        while bank.has_staller and time.monotonic() < end:
            with connect().pipeline() as transaction:
                transaction.watch(accounts[0])
                time.sleep(STALL_SECONDS)

    connect().mset(dict.fromkeys(accounts, OPENING_BALANCE))
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(TELLERS + 1) as pool:
        staller = pool.submit(stall)
        tally = sum(pool.map(tell, range(TELLERS)), Counter[str]())
        staller.result()
    transfers = max(tally["transferred"], 1)
    return [rate(transfers / seconds), Figure(f"{tally['retried'] / transfers:.2f} retries")]


def measure(bank: Bank, own_settings: Settings, contestant: Contestant, effort: Effort) -> Cell:
    with replace(contestant, threads=2).start({} if contestant.is_peer else own_settings) as subject:
        return trade(subject, bank, effort.seconds * TURNS)


CONTENTION = [
    Job("watch-5", "5 accounts", partial(measure, Bank(5), {})),
    Job("watch-unpaced", "5 accounts, `watch-pacing no`", partial(measure, Bank(5), {"watch-pacing": "no"})),
    Job("watch-stalled", "5 accounts, and a watcher that idles", partial(measure, Bank(5, has_staller=True), {})),
    Job("watch-thinking", "5 accounts, 5 ms before `EXEC`", partial(measure, Bank(5, think_seconds=0.005), {})),
    Job("watch-50", "50 accounts", partial(measure, Bank(50), {})),
    Job("watch-5000", "5,000 accounts", partial(measure, Bank(5000), {})),
]
