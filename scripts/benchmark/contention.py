"""Threads that move money between accounts of one slot with redis-py's WATCH, and try again when they lose a race."""
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import cast

import redis

from benchmark.contestant import Subject

TELLERS = 16
OPENING_BALANCE = 100
LARGEST_AMOUNT = 50
STALL_SECONDS = 0.2


@dataclass(frozen=True)
class Bank:
    accounts: int
    think_seconds: float = 0  # Between reading the balance and EXEC.
    has_staller: bool = False  # One more client, which keeps watching and doing nothing.


@dataclass(frozen=True)
class Trade:
    per_second: float
    retries_each: float


BANKS = {
    "watch-5": Bank(5),
    "watch-50": Bank(50),
    "watch-5000": Bank(5000),
    "watch-stalled": Bank(5, has_staller=True),
    "watch-thinking": Bank(5, think_seconds=0.005),
}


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


def trade(subject: Subject, bank: Bank, seconds: float) -> Trade:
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
    return Trade(tally["transferred"] / seconds, tally["retried"] / max(tally["transferred"], 1))
