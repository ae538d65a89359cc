"""The rows for each family of commands. A key or a row called "big" or "large" is too large to be packed."""
from typing import Any

from benchmark.workload import Dataset, Workload, on

GET, SET = "GET user:@", "SET user:@ <32>"
RANK = "ZADD ranking ######## player:@"
DOCUMENT = ('{"id":1#######,"name":"<5-20>","active":true,"score":1#.#5,"tags":["<6>","<9>","<4>"],'
            '"address":{"city":"<10>","zip":"#####"},"orders":[{"sku":"<8>","price":1#},{"sku":"<8>","price":9#}]}')

NOTHING = Dataset(100_000)
STRINGS = Dataset(1_000_000, SET)
TEXTS = Dataset(50_000, "MSET {@}:n 1###### {@}:f 1#.5 {@}:text <20-400> 10*({@}:% <8-60>)")
TIMED = Dataset(200_000, "SET timed:@ <8-100> EX 1#####")
HASHES = Dataset(50_000, "HSET hash:@ count 1 10*(field% <4-30>); HSET big 4*(%:@ <4-30>)")
WIDE_HASHES = Dataset(500, "HSET wide:@ 100*(field%% <4-30>); HSET big:@ 1000*(field%%% <70>)")
TIMED_HASHES = Dataset(30_000, "HSETEX timed:@ EX 1##### FIELDS 10 10*(field% <4-30>); "
                               "HSETEX big EX 1##### FIELDS 1 @ v")
LISTS = Dataset(50_000, "RPUSH list:{@} 10*(<4-40> item%); RPUSH big 4*(<4-40>)")
SETS = Dataset(20_000, "SADD {@}:a 10*(member% m##); SADD {@}:b 20*(m##); SADD {@}:ints 50*(1##); SADD big 10*(m%:@)")
LARGE_SETS = Dataset(50, "SADD {@}:a 1000*(m:1###); SADD {@}:b 1000*(m:1###); SADD {@}:c 10*(m:1###)")
SORTED_SETS = Dataset(20_000, "ZADD {@}:a 10*(1## member% 1##.## m##); ZADD {@}:b 20*(1## m##); "
                              "ZADD {@}:lex 20*(0 m%%)")
LARGE_SORTED_SETS = Dataset(50, "ZADD {@}:a 1000*(1####.## m:1###); ZADD {@}:b 1000*(1#### m:1###)")
RANKING = Dataset(200_000, RANK)
STREAMS = Dataset(1_000, "100*(XADD stream:@ 1%%-1 kind <4-12> body <10-100>;) XGROUP CREATE stream:@ slow 0; "
                         "XREADGROUP GROUP slow worker COUNT 20 STREAMS stream:@ >; XGROUP CREATE stream:@ fast $")
BITMAPS = Dataset(1_000, "SET {@}:a <12500>; SET {@}:b <12500>; SETBIT {@}:rare 99999 1")
COUNTERS = Dataset(300, "PFADD {@}:sparse 100*(######); PFADD {@}:a 3000*(######); PFADD {@}:b 3000*(######)")
PLACES = Dataset(100_000, "GEOADD {city} 13.###### 52.###### place:@")
VALUES = Dataset(2_000, "SET {@}:text <1000>; HSET {@}:hash 20*(field% <4-30>); "
                 "RPUSH {@}:list 100*(1####); SADD {@}:set 100*(<4-12>); ZADD {@}:zset 200*(1#### m%); "
                 "RPUSH {@}:ids 10*(%); MSET 10*({@}:weight:% 1###); 20*(XADD {@}:stream * kind <4-12>;)")
DOCUMENTS = Dataset(50_000, f"JSON.SET doc:@ $ {DOCUMENT}")

HEAVY: dict[str, Any] = {"callers": 8, "pipeline": 4}  # Or one round of pipelines would outlast the turn.
SAMPLE = "dump:{00000000}"

FAMILIES: dict[str, list[Workload]] = {
    "strings": [
        *on(TEXTS, {
            "incr": "INCRBY {@}:n 1##",
            "incrbyfloat": "INCRBYFLOAT {@}:f 0.##",
            "mget": "MGET 10*({@}:%)",
            "mset": "MSET 10*({@}:% <8-60>)",
            "set-get": "SET {@}:# <8-60> GET",
            "lock": "SET lock:@ <20> NX PX 30000; DEL lock:@",
            "append": "APPEND log:@ <8-60>",
            "getrange": "GETRANGE {@}:text 5 1#",
            "setrange": "SETRANGE {@}:text # <10>",
        }),
        *on(TEXTS, {"lcs": "LCS {@}:text {@}:#"}, **HEAVY),
    ],
    "keys": [
        *on(TIMED, {
            "exists": "EXISTS timed:@",
            "type": "TYPE timed:@",
            "set-del": "SET new:@ <8-100>; DEL new:@",
            "rename": "RENAME timed:@ {timed:@}:new; RENAME {timed:@}:new timed:@",
            "randomkey": "RANDOMKEY",
            "ttl": "TTL timed:@",
            "expire": "EXPIRE timed:@ 1#####",
            "setex": "SET timed:@ <8-100> EX 1#####",
            "getex": "GETEX timed:@ EX 1#####",
            "persist": "PERSIST timed:@; EXPIRE timed:@ 1#####",
            "short-lived": "SET brief:######## <8-100> PX 1#",
        }),
        *on(VALUES, {
            "copy-hash": "COPY {@}:hash {@}:copy REPLACE",
            "copy-zset": "COPY {@}:zset {@}:copy REPLACE",
            "memory-usage": "MEMORY USAGE {@}:zset",
            "sort": "SORT {@}:list",
            "sort-alpha": "SORT {@}:set ALPHA LIMIT 0 10",
            "sort-by": "SORT {@}:ids BY {@}:weight:* GET {@}:weight:*",
            "sort-store": "SORT {@}:list DESC STORE {@}:copy",
            **{f"dump-{kind}": f"DUMP {{@}}:{kind}" for kind in ("text", "hash", "list", "set", "zset", "stream")},
            **{f"restore-{kind}": f"RESTORE {{@}}:copy 0 {SAMPLE}:{kind} REPLACE"
               for kind in ("text", "hash", "list", "set", "zset", "stream")},
        }, callers=8),
    ],
    "hashes": [
        *on(HASHES, {
            "hget": "HGET hash:@ field#",
            "hset": "HSET hash:@ field# <4-30>",
            "hmget": "HMGET hash:@ 5*(field#)",
            "hgetall": "HGETALL hash:@",
            "hincrby": "HINCRBY hash:@ count 1#",
            "hrandfield": "HRANDFIELD hash:@ 3 WITHVALUES",
            "hash-new": "HSET new:@ 10*(field% <4-30>); DEL new:@",
            "hget-big": "HGET big 2:@",
            "hdel-big": "HDEL big 2:@; HSET big 2:@ <4-30>",
            "hrandfield-big": "HRANDFIELD big 10",
        }),
        *on(WIDE_HASHES, {"hget-wide": "HGET wide:@ field##", "hset-wide": "HSET wide:@ field## <4-30>"}),
        *on(WIDE_HASHES, {"hgetall-big": "HGETALL big:@"}, **HEAVY),
        *on(TIMED_HASHES, {
            "hexpire": "HEXPIRE timed:@ 1##### FIELDS 1 field#",
            "hsetex": "HSETEX timed:@ EX 1##### FIELDS 1 field# <4-30>",
            "httl": "HTTL timed:@ FIELDS 2 field# field#",
            "hgetall-timed": "HGETALL timed:@",
            "hexpire-big": "HEXPIRE big 1##### FIELDS 1 @",
        }),
    ],
    "lists": [
        *on(LISTS, {
            "lrange": "LRANGE list:{@} 0 9",
            "lindex": "LINDEX list:{@} 1#",
            "lpos": "LPOS list:{@} item#",
            "linsert": "LINSERT list:{@} BEFORE item# new; LREM list:{@} 1 new",
            "lset": "LSET list:{@} 1# <4-40>",
            "lmove": "LMOVE list:{@} list:{@} LEFT RIGHT",
            "queue": "LPUSH list:{@} <4-40>; RPOP list:{@}",
            "ltrim": "LPUSH list:{@} <4-40>; LTRIM list:{@} 0 19",
            "queue-big": "RPUSH big 10*(<4-40>); LPOP big 10",
        }),
        *on(LISTS, {
            "lrange-big": "LRANGE big 0 599",
            "lindex-big": "LINDEX big 1#####",
            "lset-big": "LSET big 1#### <4-40>",
            "lpos-big": "LPOS big absent COUNT 1 MAXLEN 1000",
        }, **HEAVY),
    ],
    "sets": [
        *on(SETS, {
            "sismember": "SISMEMBER {@}:a m##",
            "sadd": "SADD {@}:a new##; SREM {@}:a new##",
            "sadd-ints": "SADD {@}:ints 1##; SREM {@}:ints 1##",
            "smembers": "SMEMBERS {@}:a",
            "smembers-ints": "SMEMBERS {@}:ints",
            "srandmember": "SRANDMEMBER {@}:a 3",
            "sinter": "SINTER {@}:a {@}:b",
            "sunion": "SUNION {@}:a {@}:b",
            "sdiffstore": "SDIFFSTORE {@}:c {@}:a {@}:b",
            "smismember-big": "SMISMEMBER big 5*(m#:&)",
            "spop-big": "SADD big ##########; SPOP big",
        }),
        *on(LARGE_SETS, {
            "smembers-large": "SMEMBERS {@}:a",
            "sinter-large": "SINTER {@}:a {@}:b",
            "sinter-uneven": "SINTER {@}:a {@}:c",
            "sintercard-large": "SINTERCARD 2 {@}:a {@}:b",
            "sunionstore-large": "SUNIONSTORE {@}:d {@}:a {@}:b",
            "sdiff-large": "SDIFF {@}:a {@}:b",
        }, **HEAVY),
    ],
    "sorted-sets": [
        *on(SORTED_SETS, {
            "zadd": "ZADD {@}:a 1## member#",
            "zincrby": "ZINCRBY {@}:a #.## member#",
            "zscore": "ZSCORE {@}:a member#",
            "zrange": "ZRANGE {@}:a 0 9 WITHSCORES",
            "zrangebylex": "ZRANGE {@}:lex [m0# + BYLEX LIMIT 0 10",
            "zinter": "ZINTER 2 {@}:a {@}:b WITHSCORES",
            "zunionstore": "ZUNIONSTORE {@}:c 2 {@}:a {@}:b WEIGHTS 1 2",
            "rate-limit": "ZREMRANGEBYSCORE {@}:b 0 10#; ZADD {@}:b 1## m##; ZCARD {@}:b",
        }),
        *on(LARGE_SORTED_SETS, {
            "zrange-large": "ZRANGE {@}:a 0 -1 WITHSCORES",
            "zrangestore-large": "ZRANGESTORE {@}:c {@}:a 0 299",
            "zinterstore-large": "ZINTERSTORE {@}:c 2 {@}:a {@}:b",
            "zunion-large": "ZUNION 2 {@}:a {@}:b",
            "zdiff-large": "ZDIFF 2 {@}:a {@}:b",
        }, **HEAVY),
        *on(RANKING, {
            "zadd-big": RANK,
            "zscore-big": "ZSCORE ranking player:@",
            "zrank-big": "ZRANK ranking player:@",
            "zcount-big": "ZCOUNT ranking 1####### 7#######",
            "zrangebyscore-big": "ZRANGE ranking ######## -inf BYSCORE REV LIMIT 0 10",
            "zrandmember-big": "ZRANDMEMBER ranking 5",
            "zpopmin-big": "ZADD ranking ######## ##########; ZPOPMIN ranking",
        }),
    ],
    "streams": on(STREAMS, {
        "xrange": "XRANGE stream:@ 1## + COUNT 10",
        "xrevrange": "XREVRANGE stream:@ + - COUNT 10",
        "xread": "XREAD COUNT 50 STREAMS stream:@ 10#",
        "xpending": "XPENDING stream:@ slow - + 10",
        "xclaim": "XCLAIM stream:@ slow worker# 0 10#-1",
        "xautoclaim": "XAUTOCLAIM stream:@ slow worker# 0 0 COUNT 5",
        "xinfo": "XINFO STREAM stream:@",
        "xreadgroup": "XADD stream:@ * kind <4-12>; XREADGROUP GROUP fast worker# COUNT 1 STREAMS stream:@ >",
        "xack": "XCLAIM stream:@ slow worker 0 150-1 FORCE JUSTID; XACK stream:@ slow 150-1",
        "xadd": "XADD stream:@ MAXLEN ~ 100 * kind <4-12> body <10-100>",
        "xadd-exact": "XADD stream:@ MAXLEN 100 * kind <4-12> body <10-100>",
    }, callers=16),
    "bitmaps": on(BITMAPS, {
        "setbit": "SETBIT {@}:a 1#### 1",
        "getbit": "GETBIT {@}:a 1####",
        "bitfield": "BITFIELD {@}:a INCRBY u8 1#### 1 GET i16 1####",
        "bitcount": "BITCOUNT {@}:a",
        "bitpos": "BITPOS {@}:rare 1",
        "bitop": "BITOP AND {@}:c {@}:a {@}:b",
    }),
    "hyperloglog": on(COUNTERS, {
        "pfadd-sparse": "PFADD {@}:sparse ##",
        "pfadd-dense": "PFADD {@}:a 5*(########)",
        "pfcount": "PFADD {@}:b ########; PFCOUNT {@}:b",
        "pfcount-union": "PFCOUNT {@}:a {@}:b {@}:sparse",
        "pfmerge": "PFMERGE {@}:c {@}:a {@}:b",
    }, callers=8),
    "geo": on(PLACES, {
        "geoadd": "GEOADD {city} 13.###### 52.###### place:@",
        "geopos": "GEOPOS {city} place:@",
        "geodist": "GEODIST {city} place:@ place:& km",
        "geosearch": "GEOSEARCH {city} FROMLONLAT 13.#### 52.#### BYRADIUS 1 km ASC WITHDIST",
        "geosearch-box": "GEOSEARCH {city} FROMMEMBER place:@ BYBOX 2 2 km COUNT 10 WITHCOORD",
    }, callers=8),
    "json": on(DOCUMENTS, {
        "json-get": "JSON.GET doc:@",
        "json-get-path": "JSON.GET doc:@ $.address.city",
        "json-filter": "JSON.GET doc:@ '$.orders[?(@.price>50)].sku",
        "json-numincrby": "JSON.NUMINCRBY doc:@ $.score 1",
        "json-arrappend": "JSON.ARRAPPEND doc:@ $.tags 1##; JSON.ARRPOP doc:@ $.tags",
        "json-set-path": 'JSON.SET doc:@ $.name "<5-20>"',
    }),
    "server": [
        *on(NOTHING, {
            "ping": "PING",
            "echo": "ECHO <8-100>",
            "time": "TIME",
            "dbsize": "DBSIZE",
            "client-setname": "CLIENT SETNAME <12>",
            "hello": "HELLO 2",
        }),
        *on(NOTHING, {
            "info": "INFO",
            "info-section": "INFO replication",
            "config-get": "CONFIG GET maxmemory",
            "client-list": "CLIENT LIST",
            "cluster-slots": "CLUSTER SLOTS",
            "cluster-nodes": "CLUSTER NODES",
            "cluster-info": "CLUSTER INFO",
            "command-info": "COMMAND INFO get set",
        }, **HEAVY),
        *on(NOTHING, {"command": "COMMAND"}, callers=1, pipeline=1, allows_nil=True),
    ],
}
