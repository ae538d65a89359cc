"""The rows that vary the traffic and the servers' setup, and not the command."""
from dataclasses import replace
from hashlib import sha1
from typing import Any

from benchmark.families import GET, HEAVY, NOTHING, RANK, RANKING, SET, STRINGS
from benchmark.workload import Dataset, Way, Workload, on
from harness.server import Settings

TRANSFER_BODY = """
if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then return 0 end
redis.call('DECRBY', KEYS[1], ARGV[1])
redis.call('INCRBY', KEYS[2], ARGV[1])
return 1
"""
TRANSFER_LIBRARY = f"#!lua name=bank\nredis.register_function('transfer', function(KEYS, ARGV) {TRANSFER_BODY} end)"
SCRIPTS = {
    "transfer": TRANSFER_BODY,
    "constant": "return 1",
    "compute": "local sum = 0 for i = 1, 1000 do sum = (sum + i * i) % 1009 end return sum",
    "strings": "local parts = {} for i = 1, 20 do parts[i] = string.format('%s:%d', ARGV[1], i):upper() end "
               "return (table.concat(parts, ','):gsub('%d+', 'n'))",
    "cjson": "local value = cjson.decode(ARGV[1]) value.id = value.id + 1 return cjson.encode(value)",
    "cmsgpack": "return cmsgpack.unpack(cmsgpack.pack({1, 2.5, ARGV[1], {a = 1, b = {ARGV[1]}}}))[3]",
    "calls": "for i = 1, 50 do redis.call('RPUSH', KEYS[1], i) end "
             "local all = redis.call('LRANGE', KEYS[1], 0, -1) redis.call('DEL', KEYS[1]) return all",
}
SHA = {name: sha1(body.encode()).hexdigest() for name, body in SCRIPTS.items()}

TRANSFER = "MULTI; DECRBY {@}:from 1; INCRBY {@}:to 1; EXEC"
CACHE = " | ".join([GET, GET, GET, SET])
MIX = " | ".join([
    "GET {@}:text", "SET {@}:text <8-500> EX 1#####", "INCR {@}:count", "TTL {@}:text", "HGETALL {@}:hash",
    "HSET {@}:hash field# <4-30>", "LPUSH {@}:list <4-40>; RPOP {@}:list", "LRANGE {@}:list 0 4", "SADD {@}:set m#",
    "SMEMBERS {@}:set", "ZINCRBY {@}:zset 1.5 m#", "ZRANGE {@}:zset 0 4 WITHSCORES", "SETBIT {@}:bits 1## 1",
    "XADD {@}:stream MAXLEN 5 * kind <4-12>", "PFADD {@}:seen ##", "GEOADD {@}:places 13.#### 52.#### m#",
])

FEW_STRINGS = replace(STRINGS, size=100_000)
ACCOUNTS = Dataset(250_000, "MSET {@}:from 1000000 {@}:to 1000000",
                   (("FUNCTION", "LOAD", "REPLACE", TRANSFER_LIBRARY),
                    *(("SCRIPT", "LOAD", body) for body in SCRIPTS.values())))
LEDGER = Dataset(100_000, f"{ACCOUNTS.fill}; {SET}")
USERS = Dataset(10_000, "SET {@}:text <8-500>; HSET {@}:hash 10*(field% <4-30>); RPUSH {@}:list 10*(<4-40>); "
                        "SADD {@}:set 10*(m%); ZADD {@}:zset 10*(1## m%)")
TENFOLD = Dataset(1_000_000, "MSET 10*({@}:% <32>)")
QUEUES = Dataset(1, setup=(("XGROUP", "CREATE", "events", "workers", "$", "MKSTREAM"),))

LOGGED: Settings = {"appendonly": "yes", "auto-aof-rewrite-percentage": 0}
STANDALONE: Settings = {"cluster-enabled": "no"}
WAYS = {
    "tcp": Way(),
    "multi": Way("in `MULTI`", wrapper="multi"),
    "script": Way("each command by `EVALSHA`", wrapper="script"),
    "unix": Way("Unix socket", transport="unix"),
    "tls": Way("TLS", transport="tls"),
    "epoll": Way("slotd on epoll", own_settings={"io-backend": "epoll"}),
    "standalone": Way("standalone", STANDALONE),
    "log": Way("log on", LOGGED, turn=2),
}
ALWAYS = Way("`appendfsync always`", {**LOGGED, "appendfsync": "always"}, turn=2)
REPLICATED = Way("cluster replica", has_replica=True, turn=2)
FOLLOWED = Way("standalone replica", STANDALONE, has_replica=True, turn=2)
EVENTS = Way("events `KEA`", {"notify-keyspace-events": "KEA"})


def through(name: str) -> list[Workload]:
    way = WAYS[name]
    rows = on(USERS, {f"{name}-p16": MIX}, way) + on(USERS, {f"{name}-p1": MIX}, way, pipeline=1)
    if name in ("unix", "tls", "epoll"):
        rows += on(USERS, {f"{name}-churn": "GET {@}:text"}, way, pipeline=1, churn=True)
        rows += on(Dataset(200, "SET user:@ <100000>"), {f"{name}-100k": f"{GET} | SET user:@ <100000>"}, way, **HEAVY)
    return rows


def sized(name: str, size: int, keys: int, **traffic: int) -> list[Workload]:
    write = f"SET user:@ <{size}>"
    return on(Dataset(keys, write), {f"get-{name}": GET, f"set-{name}": write}, Way(), **traffic)


def evicting(policy: str, write: str) -> list[Workload]:
    way = Way(f"`{policy}`", {"maxmemory": "32mb", "maxmemory-policy": policy})
    full = Dataset(200_000, write)
    return on(full, {f"evict-{policy}": write.replace("@", "#########")}, way)


def fanning_out(name: str, operation: str, greeting: str, listeners: int, **traffic: int) -> list[Workload]:
    return on(QUEUES, {name: operation}, Way(), listeners=listeners, deliveries=listeners, listener_greeting=greeting,
              **traffic)


def consumed(name: str, operation: str, consumer: str) -> list[Workload]:
    return on(QUEUES, {name: operation}, callers=10, pipeline=1, listeners=50, deliveries=1,
              listener_operation=consumer)


SCENARIOS: dict[str, list[Workload]] = {
    "traffic": [
        *(row for pipeline in (1, 16, 64)
          for row in on(STRINGS, {f"get-p{pipeline}": GET, f"set-p{pipeline}": SET}, pipeline=pipeline)),
        *(row for callers in (1, 500, 5000) for pipeline in (1, 16)
          for row in on(STRINGS, {f"c{callers}-p{pipeline}": CACHE}, callers=callers, pipeline=pipeline)),
        *on(STRINGS, {"churn": GET}, pipeline=1, churn=True),
        *on(STRINGS, {"skewed": CACHE}, skewed=True),
        *on(STRINGS, {"get-missing": "GET absent:@"}, allows_nil=True),
        *on(Dataset(200_000, "SET {tag}:@ <32>"),
            {"one-tag": "GET {tag}:@ | SET {tag}:@ <32>", "one-key": "INCR hits"}),
        *on(TENFOLD, {"get-10m-keys": "GET {@}:#", "set-10m-keys": "SET {@}:# <32>"}),
    ],
    "sizes": [
        *sized("1k", 1000, 50_000),
        *sized("16k", 16_000, 5_000, pipeline=4),
        *sized("200k", 200_000, 500, callers=8, pipeline=1),
        *sized("4m", 4_000_000, 25, callers=4, pipeline=1),
        *on(Dataset(1_000, "HSET hash:@ 10*(field% <5000>); RPUSH list:@ 10*(<5000>)"), {
            "hash-5k": "HGET hash:@ field# | HSET hash:@ field# <5000>",
            "queue-5k": "LPUSH list:@ <5000>; RPOP list:@",
            "xadd-5k": "XADD stream:@ MAXLEN 10 * body <5000>",
        }, callers=8),
    ],
    "transactions": [
        *on(ACCOUNTS, {"transfer-p1": TRANSFER}, pipeline=1),
        *on(ACCOUNTS, {
            "transfer-p16": TRANSFER,
            "watch-p16": f"WATCH {{@}}:from; {TRANSFER}",
            "atomic-p16": TRANSFER.replace("MULTI", "MULTI ATOMIC"),
        }),
        *on(ACCOUNTS, {"multi-100": "MULTI; 100*(INCR {@}:to;) EXEC"}, pipeline=1),
        *on(RANKING, {"rerank-p16": f"MULTI; {RANK}; EXEC", "atomic-rerank-p16": f"MULTI ATOMIC; {RANK}; EXEC"}),
    ],
    "scripts": on(ACCOUNTS, {
        "evalsha": f"EVALSHA {SHA['transfer']} 2 {{@}}:from {{@}}:to 1",
        "fcall": "FCALL transfer 2 {@}:from {@}:to 1",
        "eval-new": "EVAL return(1########) 1 {@}:to",
        "lua-constant": f"EVALSHA {SHA['constant']} 0",
        "lua-compute": f"EVALSHA {SHA['compute']} 0",
        "lua-strings": f"EVALSHA {SHA['strings']} 0 <4-30>",
        "lua-cjson": f'EVALSHA {SHA["cjson"]} 0 {{"id":1###,"name":"<20>","tags":["<5>","<9>"],"price":1#.5}}',
        "lua-cmsgpack": f"EVALSHA {SHA['cmsgpack']} 0 <4-30>",
        "lua-calls": f"EVALSHA {SHA['calls']} 1 list:@",
    }, callers=16),
    "ways": [
        *on(USERS, {"resp3-p16": MIX}, greeting="HELLO 3"),
        *(row for name in WAYS if name != "log" for row in through(name)),
        *on(FEW_STRINGS, {"mget-across-slots": "MGET 10*(user:&)", "mset-across-slots": "MSET 10*(user:& <32>)",
                          "multi-across-slots": "MULTI; 4*(SET user:& <32>;) EXEC"}, WAYS["standalone"]),
    ],
    "messaging": [
        *on(QUEUES, {"publish-unheard": "PUBLISH news <8-200>"}),
        *fanning_out("publish-1", "PUBLISH news <8-200>", "SUBSCRIBE news", 1),
        *fanning_out("publish-50", "PUBLISH news <8-200>", "SUBSCRIBE news", 50, callers=4),
        *fanning_out("publish-1000", "PUBLISH news <8-200>", "SUBSCRIBE news", 1000, callers=1, pipeline=1),
        *fanning_out("publish-16k", "PUBLISH news <16000>", "SUBSCRIBE news", 50, callers=4, pipeline=1),
        *fanning_out("publish-pattern", "PUBLISH news.## <8-200>", "PSUBSCRIBE news.*", 50, callers=4),
        *fanning_out("spublish-50", "SPUBLISH news <8-200>", "SSUBSCRIBE news", 50, callers=4),
        *fanning_out("monitor", "INCR hits:####", "MONITOR", 1),
        *on(QUEUES, {"other-patterns": "PUBLISH news <8-200>"}, listeners=100, listener_greeting="PSUBSCRIBE ######.*"),
        *on(QUEUES, {"subscribe": "SUBSCRIBE room:######; UNSUBSCRIBE"}),
        *consumed("blpop", "RPUSH jobs <8-200>", "BLPOP jobs 0"),
        *consumed("bzpopmin", "ZADD tasks ### ############", "BZPOPMIN tasks 0"),
        *consumed("blmove", "RPUSH {q}:new <8-200>", "BLMOVE {q}:new {q}:taken LEFT RIGHT 30"),
        *consumed("xreadgroup-block", "XADD events * body <8-200>",
                  "XREADGROUP GROUP workers w## COUNT 1 BLOCK 0 STREAMS events >"),
        *on(FEW_STRINGS, {"tracking": CACHE}, greeting="HELLO 3; CLIENT TRACKING ON"),
        *on(FEW_STRINGS, {"tracking-bcast": SET}, listeners=10,
            listener_greeting="HELLO 3; CLIENT TRACKING ON BCAST PREFIX user:"),
        *on(NOTHING, {"events-unheard": SET}, EVENTS),
        *on(NOTHING, {"events": SET}, EVENTS, listeners=1, deliveries=2, listener_greeting="PSUBSCRIBE __key*"),
    ],
    "eviction": [
        *evicting("allkeys-lru", "SET user:@ <50-1000>"),
        *evicting("allkeys-lfu", "SET user:@ <50-1000>"),
        *evicting("volatile-ttl", "SET user:@ <50-1000> EX 1#####"),
    ],
    "log": [
        *on(LEDGER, {"log-set-p1": SET}, WAYS["log"], pipeline=1),
        *on(LEDGER, {"log-set-p16": SET, "log-transfer-p16": TRANSFER}, WAYS["log"]),
        *on(LEDGER, {"log-set-16k": "SET page:### <16000>"}, WAYS["log"], **HEAVY),
        *on(NOTHING, {"always-set-c1": SET}, ALWAYS, pipeline=1, callers=1),
        *on(NOTHING, {"always-set-p1": SET}, ALWAYS, pipeline=1),
        *on(NOTHING, {"always-set-p16": SET}, ALWAYS),
    ],
    "replication": [
        *on(NOTHING, {"replicated-c1": SET}, REPLICATED, pipeline=1, callers=1),
        *on(NOTHING, {"replicated-p1": SET}, REPLICATED, pipeline=1),
        *on(NOTHING, {"replicated-p16": SET}, REPLICATED),
        *on(NOTHING, {"replica-applies": SET},
            replace(REPLICATED, description="the replica's CPU", meters_replica=True)),
        *on(NOTHING, {"followed-p1": SET}, FOLLOWED, pipeline=1),
        *on(NOTHING, {"followed-p16": SET}, FOLLOWED),
        *on(NOTHING, {"followed-16k": "SET page:### <16000>"}, FOLLOWED, **HEAVY),
        *on(NOTHING, {"wait": f"{SET}; WAIT 1 0"}, FOLLOWED, pipeline=1),
    ],
}

ALONE: dict[str, Any] = {"callers": 1, "pipeline": 1}
STEADY, STEADY_LOG = Way(turn=6), replace(WAYS["log"], turn=6)
LATENCIES = [
    *on(LEDGER, {"alone-get": GET, "alone-set": SET, "alone-transfer": TRANSFER}, **ALONE),
    *on(LEDGER, {"steady-5k": CACHE}, STEADY, pipeline=1, rate=5_000),
    *on(LEDGER, {"steady-30k": CACHE}, STEADY, pipeline=1, rate=30_000),
    *on(LEDGER, {"steady-pipelined": CACHE}, STEADY, rate=15_000),
    *on(LEDGER, {"alone-log-set": SET}, WAYS["log"], **ALONE),
    *on(LEDGER, {"steady-log-transfer": TRANSFER}, STEADY_LOG, pipeline=1, rate=20_000),
    *on(LEDGER, {"alone-tls": GET}, WAYS["tls"], **ALONE),
]
