"""The work whose speed and memory are measured. In commands, KEY becomes a key's number and ANY a random one."""
from dataclasses import dataclass, field
from hashlib import sha1

from harness.server import Settings

KEY, ANY = "@" * 8, "#" * 8
VALUE = "x" * 32

TRANSFER_BODY = """
if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then return 0 end
redis.call('DECRBY', KEYS[1], ARGV[1])
redis.call('INCRBY', KEYS[2], ARGV[1])
return 1
"""
TRANSFER_LIBRARY = f"#!lua name=bank\nredis.register_function('transfer', function(KEYS, ARGV) {TRANSFER_BODY} end)"


@dataclass(frozen=True)
class Dataset:
    size: int
    fill: str  # Runs once for each number below `size`.
    setup: tuple[tuple[str, ...], ...] = ()
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    group: str
    name: str
    dataset: Dataset
    operation: str
    pipeline: int

    def operation_for(self, is_peer: bool) -> str:
        """Peers have no rollback, so they run the plain transaction."""
        return self.operation.replace("MULTI ATOMIC", "MULTI") if is_peer else self.operation


def numbered(words: str, count: int) -> str:
    return " ".join(words.replace("N", str(number)) for number in range(count))


PAYER, PAYEE = f"{{{KEY}}}:from", f"{{{KEY}}}:to"
GET, SET = f"GET user:{KEY}", f"SET user:{KEY} {VALUE}"
TRANSFER = f"MULTI; DECRBY {PAYER} 1; INCRBY {PAYEE} 1; EXEC"
RANK = f"ZADD ranking {ANY} player:{KEY}"
LOGGED: Settings = {"appendonly": "yes", "auto-aof-rewrite-percentage": 0}

STRINGS = Dataset(1_000_000, SET)
PAGES = Dataset(10_000, f"SET user:{KEY} {'x' * 16384}")
ACCOUNTS = Dataset(500_000, f"MSET {PAYER} 1000000 {PAYEE} 1000000")
SCRIPTED_ACCOUNTS = Dataset(ACCOUNTS.size, ACCOUNTS.fill,
                            setup=(("SCRIPT", "LOAD", TRANSFER_BODY), ("FUNCTION", "LOAD", TRANSFER_LIBRARY)))
LOGGED_STRINGS = Dataset(STRINGS.size, STRINGS.fill, settings=LOGGED)
LOGGED_ACCOUNTS = Dataset(ACCOUNTS.size, ACCOUNTS.fill, settings=LOGGED)
SYNCED_STRINGS = Dataset(100_000, SET, settings={**LOGGED, "appendfsync": "always"})
HASHES = Dataset(200_000, f"HSET hash:{KEY} {numbered('fieldN ten-bytes!', 10)}")
LISTS = Dataset(200_000, f"RPUSH list:{KEY} {numbered('elementN', 20)}")
SETS = Dataset(200_000, f"SADD set:{KEY} {numbered('memberN', 20)}")
SORTED_SETS = Dataset(200_000, f"ZADD zset:{KEY} {numbered('N memberN', 20)}")
RANKING = Dataset(500_000, RANK)
LONG_RANKING = Dataset(1_000_000, RANK)
STREAMS = Dataset(1_000, f"XADD stream:{KEY} * event {VALUE}")

WORKLOADS = [
    *(Workload("strings", f"{name}-p{pipeline}", STRINGS, operation, pipeline)
      for pipeline in (1, 16, 64) for name, operation in (("get", GET), ("set", SET))),
    Workload("strings", "get-16k", PAGES, GET, 4),
    Workload("transactions", "transfer-p1", ACCOUNTS, TRANSFER, 1),
    Workload("transactions", "transfer-p16", ACCOUNTS, TRANSFER, 16),
    Workload("transactions", "watch-p16", ACCOUNTS, f"WATCH {PAYER}; {TRANSFER}", 16),
    Workload("transactions", "atomic-p16", ACCOUNTS, TRANSFER.replace("MULTI", "MULTI ATOMIC"), 16),
    Workload("transactions", "rerank-p16", LONG_RANKING, f"MULTI; {RANK}; EXEC", 16),
    Workload("transactions", "atomic-rerank-p16", LONG_RANKING, f"MULTI ATOMIC; {RANK}; EXEC", 16),
    Workload("types", "hset", HASHES, f"HSET hash:{KEY} field6 is{ANY}", 32),
    Workload("types", "hgetall", HASHES, f"HGETALL hash:{KEY}", 32),
    Workload("types", "queue", LISTS, f"LPUSH list:{KEY} job:{ANY}; RPOP list:{KEY}", 32),
    Workload("types", "lrange", LISTS, f"LRANGE list:{KEY} 0 9", 32),
    Workload("types", "sismember", SETS, f"SISMEMBER set:{KEY} member12", 32),
    Workload("types", "zadd-small", SORTED_SETS, f"ZADD zset:{KEY} {ANY} member12", 32),
    Workload("types", "zadd-large", RANKING, RANK, 32),
    Workload("types", "zrank-large", RANKING, f"ZRANK ranking player:{KEY}", 32),
    Workload("types", "xadd", STREAMS, f"XADD stream:{KEY} MAXLEN ~ 500 * event {VALUE}", 32),
    Workload("scripts", "evalsha", SCRIPTED_ACCOUNTS,
             f"EVALSHA {sha1(TRANSFER_BODY.encode()).hexdigest()} 2 {PAYER} {PAYEE} 1", 16),
    Workload("scripts", "fcall", SCRIPTED_ACCOUNTS, f"FCALL transfer 2 {PAYER} {PAYEE} 1", 16),
    Workload("log", "log-set-p1", LOGGED_STRINGS, SET, 1),
    Workload("log", "log-set-p16", LOGGED_STRINGS, SET, 16),
    Workload("log", "log-transfer-p16", LOGGED_ACCOUNTS, TRANSFER, 16),
    Workload("log", "always-set-p1", SYNCED_STRINGS, SET, 1),
    Workload("log", "always-set-p16", SYNCED_STRINGS, SET, 16),
]

# Each command of a fill adds one key, or one member of the ranking. Strings come in many sizes, so that no
# allocator's size classes are favoured.
FOOTPRINTS = {
    "string-bytes": Dataset(200_000, ";".join(f"SET s{size}:{KEY} {'x' * size}" for size in range(10, 71, 6))),
    "hash-bytes": HASHES,
    "list-bytes": LISTS,
    "set-bytes": SETS,
    "zset-bytes": SORTED_SETS,
    "ranking-bytes": LONG_RANKING,
}
