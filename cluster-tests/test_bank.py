"""Tellers fight over a few accounts. No money is made or lost, no account is overdrawn, and no half transfer shows."""
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

BANKS = [[f"{{{bank}}}:{owner}" for owner in ("ana", "ben", "cai")] for bank in ("a", "b", "c")]
OPENING_BALANCE = 100
TELLERS = 8
TRANSFERS_PER_TELLER = 150

TRANSFER_SCRIPT = """
if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then return 0 end
redis.call('DECRBY', KEYS[1], ARGV[1])
redis.call('INCRBY', KEYS[2], ARGV[1])
return 1
"""


def transfer_with_watch(client, payer, payee, amount):
    def attempt(pipeline):
        # Writes whole balances, not increments, so that a missed conflict loses an update.
        funds, savings = map(int, pipeline.mget(payer, payee))
        pipeline.multi()
        if funds >= amount:
            pipeline.set(payer, funds - amount).set(payee, savings + amount)

    return bool(client.transaction(attempt, payer, payee))


def transfer_with_script(client, payer, payee, amount):
    return bool(client.register_script(TRANSFER_SCRIPT)([payer, payee], [amount]))


def work_as_teller(port, transfer, seed):
    """Returns what the acknowledged transfers did to each account."""
    client, chance, ledger = redis.Redis("127.0.0.1", port), random.Random(seed), Counter()
    for _ in range(TRANSFERS_PER_TELLER):
        accounts = chance.choice(BANKS)
        (payer, payee), amount = chance.sample(accounts, 2), chance.randint(1, OPENING_BALANCE)
        if transfer(client, payer, payee, amount):
            ledger.update({payer: -amount, payee: amount})
        balances = [int(balance) for balance in client.mget(accounts)]
        assert sum(balances) == OPENING_BALANCE * len(accounts) and min(balances) >= 0
    return ledger


@pytest.mark.parametrize("mode", ["auto", "no"])
@pytest.mark.parametrize("transfer", [transfer_with_watch, transfer_with_script])
def test_contended_transfers_add_up(start_slotd, transfer, mode):
    port = start_slotd({"cluster-enabled": mode}).port
    client = redis.Redis("127.0.0.1", port)
    expected = Counter({account: OPENING_BALANCE for accounts in BANKS for account in accounts})
    for account, balance in expected.items():
        client.set(account, balance)

    with ThreadPoolExecutor(TELLERS) as tellers:
        for ledger in tellers.map(lambda seed: work_as_teller(port, transfer, seed), range(TELLERS)):
            assert ledger, "a teller made no transfer"
            expected.update(ledger)
    assert {account: int(client.get(account)) for account in expected} == dict(expected)
