#include "tests/support/wire.h"

#define OOM "-OOM command not allowed when used memory > 'maxmemory'."

/* With two shards, tag a is on one and tag b on the other. */
#define TWO_SHARDS "--threads 2 --maxmemory-policy "

enum { KB = 1024, MB = 1024 * KB, VALUE_SIZE = 4000, PIPELINE = 20, NEAR = 512 * KB };

/* Writes keys of about 4 KB, which must all be accepted. `ttl` is in seconds, or 0 for none. */
static void fill(struct client *client, const char *prefix, int count, int ttl)
{
    for (int first = 0; first < count; first += PIPELINE) {
        int end = MIN(first + PIPELINE, count);

        for (int i = first; i < end; i++) {
            queue(client, "SETRANGE %s%d %d x", prefix, i, VALUE_SIZE - 1);
            if (ttl) queue(client, "EXPIRE %s%d %d", prefix, i, ttl);
        }
        for (int i = first; i < end; i++) {
            cr_assert_eq(receive_number(client), VALUE_SIZE);
            if (ttl) receive_number(client);
        }
    }
}

static int64_t survivors(struct client *client, const char *prefix, int count)
{
    int64_t found = 0;

    for (int i = 0; i < count; i++) queue(client, "EXISTS %s%d", prefix, i);
    for (int i = 0; i < count; i++) found += receive_number(client);
    return found;
}

/* Sets the limit this far from what is in use, and returns it. */
static int64_t limit_at(struct client *client, int64_t room)
{
    int64_t limit = info_number(client, "used_memory") + room;

    cr_assert_str_eq(ask(client, "CONFIG SET maxmemory %ld", limit), "+OK");
    return limit;
}

static void expect_to_settle_near(struct client *client, int64_t limit)
{
    WAIT_UNTIL(info_number(client, "used_memory") < limit + NEAR);
    cr_assert_gt(info_number(client, "used_memory"), limit - NEAR);
}

WIRE_TEST(maxmemory, every_policy_makes_room_and_the_volatile_ones_spare_keys_without_a_deadline)
{
    static const char *const policies[] = {"allkeys-lru",  "allkeys-lfu",     "allkeys-random", "volatile-lru",
                                           "volatile-lfu", "volatile-random", "volatile-ttl"};
    struct client *client = client_connect(server_start(NULL));

    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        expect(client, "FLUSHALL SYNC", "+OK");
        expect(client, "CONFIG RESETSTAT", "+OK");
        cr_assert_str_eq(ask(client, "CONFIG SET maxmemory-policy %s", policies[i]), "+OK");
        int64_t limit = limit_at(client, 2 * MB);

        fill(client, "lasting", 100, 0);
        fill(client, "passing", 800, 1000);
        expect_to_settle_near(client, limit);
        expect(client, "CONFIG SET maxmemory 0", "+OK");
        cr_assert_eq(ask_number(client, "DBSIZE") + info_number(client, "evicted_keys"), 900, "%s", policies[i]);
        cr_assert_eq(survivors(client, "lasting", 100) == 100, policies[i][0] == 'v', "%s", policies[i]);
    }
}

WIRE_TEST(maxmemory, a_shard_with_a_few_hot_keys_keeps_them_while_another_holds_all_the_data)
{
    static const char *const policies[] = {"allkeys-lru", "allkeys-lfu", "volatile-ttl"};

    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        struct client *client = client_connect(server_start(TWO_SHARDS "%s --lfu-log-factor 0", policies[i]));

        fill(client, "{a}", 2000, 1000);
        int64_t limit = limit_at(client, 0);
        for (int round = 1; round <= 20; round++) {
            for (int key = 0; key < 8; key++) {
                cr_assert_eq(ask_number(client, "SETRANGE {b}%d %d x", key, round * 16 * KB), round * 16 * KB + 1);
                cr_assert_eq(ask_number(client, "EXPIRE {b}%d 100000", key), 1);
            }
        }
        expect_to_settle_near(client, limit);
        expect(client, "CONFIG SET maxmemory 0", "+OK");
        cr_assert_eq(info_number(client, "evicted_keys"), 2000 - survivors(client, "{a}", 2000), "%s", policies[i]);
    }
}

WIRE_TEST(maxmemory, a_shard_with_nothing_to_evict_accepts_writes_until_the_whole_node_has_nothing)
{
    struct client *client = client_connect(server_start(TWO_SHARDS "volatile-lru"));

    fill(client, "{a}", 500, 1000);
    limit_at(client, 0);
    fill(client, "{b}", 350, 0);
    expect(client, "SETRANGE {b}large 2000000 x", ":2000001");
    WAIT_UNTIL(info_number(client, "evicted_keys") == 500);
    expect(client, "SET {b}more x", OOM);
    cr_assert_eq(survivors(client, "{b}", 350), 350);
}

WIRE_TEST(maxmemory, lfu_keeps_the_keys_that_are_used_most)
{
    struct client *client = client_connect(server_start("--maxmemory-policy allkeys-lfu --lfu-log-factor 0"));

    for (int use = 0; use < 10; use++) fill(client, "hot", 40, 0);
    limit_at(client, 2 * MB);
    fill(client, "cold", 1500, 0);
    cr_assert_geq(survivors(client, "hot", 40), 38);
}

WIRE_TEST(maxmemory, lru_evicts_the_keys_of_the_shard_that_lies_idle)
{
    struct client *client = client_connect(server_start(TWO_SHARDS "allkeys-lru"));

    fill(client, "{a}", 300, 0);
    WAIT_UNTIL(ask_number(client, "OBJECT IDLETIME {a}299") >= 1);
    fill(client, "{b}", 300, 0);
    limit_at(client, -400 * KB);
    WAIT_UNTIL(info_number(client, "evicted_keys") >= 50);
    if (ask_number(client, "OBJECT IDLETIME {b}0") == 0) cr_assert_eq(survivors(client, "{b}", 300), 300);
}

WIRE_TEST(maxmemory, a_lower_limit_evicts_in_every_database_without_traffic)
{
    struct server *server = server_start("--cluster-enabled no --maxmemory-policy allkeys-random");
    struct client *client = client_connect(server);

    fill(client, "first", 500, 0);
    expect(client, "SELECT 9", "+OK");
    fill(client, "second", 500, 0);
    expect_to_settle_near(client, limit_at(client, -3 * MB));
    cr_assert_lt(survivors(client, "second", 500), 400);
}

WIRE_TEST(maxmemory, a_large_value_on_its_way_out_takes_no_other_key_with_it)
{
    struct client *client = client_connect(server_start("--maxmemory-policy volatile-ttl"));

    fill(client, "small", 200, 100000);
    expect(client, "EVAL \"for i = 1, 20000 do redis.call('HSET', KEYS[1], i, ARGV[1]:rep(200)) end\" 1 {a}large x",
           "nil");
    expect(client, "EXPIRE {a}large 100", ":1");
    limit_at(client, -MB);
    WAIT_UNTIL(info_number(client, "evicted_keys") && !info_number(client, "lazyfree_pending_objects"));
    cr_assert_eq(survivors(client, "small", 200), 200);
}

WIRE_TEST(maxmemory, a_flush_makes_room_before_its_keys_are_freed)
{
    struct client *client = client_connect(server_start("--threads 1"));

    fill(client, "key", 3000, 0);
    limit_at(client, -8 * MB);
    expect(client, "SET a 1", OOM);
    queue(client, "FLUSHALL");
    queue(client, "SET a 1");
    expect_reply(client, "+OK");
    expect_reply(client, "+OK");
}

WIRE_TEST(maxmemory, an_evicted_key_aborts_its_watchers)
{
    struct server *server = server_start("--maxmemory-policy allkeys-lru");
    struct client *watcher = client_connect(server), *other = client_connect(server);

    expect(watcher, "SET a 1", "+OK");
    expect(watcher, "WATCH a", "+OK");
    expect(other, "CONFIG SET maxmemory 1", "+OK");
    WAIT_UNTIL(info_number(other, "evicted_keys") == 1);
    expect(watcher, "MULTI", "+OK");
    expect(watcher, "EXEC", "nil-array");
}

WIRE_TEST(maxmemory, nothing_is_evicted_or_refused_once_a_transaction_has_begun)
{
    struct client *client = client_connect(server_start("--maxmemory-policy volatile-lru"));

    limit_at(client, MB);
    expect(client, "MULTI", "+OK");
    expect(client, "SETRANGE {a}large 4000000 x", "+QUEUED");
    expect(client, "EVAL \"return redis.call('SETEX', KEYS[1], 100, 1)\" 1 {a}small", "+QUEUED");
    expect(client, "GET {a}small", "+QUEUED");
    expect(client, "EXEC", "[:4000001, +OK, \"1\"]");
    expect(client, "GET {a}small", "nil");
}

WIRE_TEST(maxmemory, a_full_node_refuses_only_what_may_take_more_memory)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *other = client_connect(server);

    expect(client, "SET a 1", "+OK");
    expect(client, "MULTI", "+OK");
    expect(client, "SET a 2", "+QUEUED");
    expect(other, "CONFIG SET maxmemory 1", "+OK");
    expect(client, "EXEC", "-EXECABORT Transaction discarded because of: OOM command not allowed ...");

    expect(client, "MULTI", "+OK");
    expect(client, "SET a 2", OOM);
    expect(client, "EXEC", "-EXECABORT Transaction discarded because of previous errors.");

    expect(client, "SET a 2", OOM);
    expect(client, "MULTI", "+OK");
    expect(client, "GETDEL a", "+QUEUED");
    expect(client, "EXEC", "[\"1\"]");
}

WIRE_TEST(maxmemory, a_script_that_declares_writes_discards_its_transaction_like_a_write)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *other = client_connect(server);

    expect(client, "FUNCTION LOAD \"#!lua name=l<NL>redis.register_function('f', function() end)\"", "\"l\"");
    expect(client, "MULTI", "+OK");
    expect(client, "FCALL f 1 a", "+QUEUED");
    expect(other, "CONFIG SET maxmemory 1", "+OK");
    expect(client, "EXEC", "-EXECABORT Transaction discarded because of: OOM command not allowed ...");

    expect(client, "MULTI", "+OK");
    expect(client, "EVAL 'return 1' 1 a", "+QUEUED");
    expect(client, "EVAL \"#!lua flags=allow-oom<NL>return 1\" 1 a", "+QUEUED");
    expect(client, "EVAL \"#!lua<NL>return 1\" 1 a", OOM);
    expect(client, "EXEC", "-EXECABORT Transaction discarded because of previous errors.");
}

WIRE_TEST(maxmemory, a_queued_write_is_judged_after_the_commands_pipelined_before_it)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "SETRANGE large 1500000 x", ":1500001");
    limit_at(client, -700 * KB);
    queue(client, "DEL large");
    queue(client, "MULTI");
    queue(client, "SET a 1");
    expect_reply(client, ":1");
    expect_reply(client, "+OK");
    expect_reply(client, "+QUEUED");
}

WIRE_TEST(maxmemory, what_a_script_allocates_evicts_no_key)
{
    struct client *client = client_connect(server_start("--maxmemory-policy allkeys-lru"));

    expect(client, "SET a 1", "+OK");
    limit_at(client, MB);
    expect(client, "EVAL \"return #string.rep('x', 8000000)\" 1 a", ":8000000");
    expect(client, "GET a", "\"1\"");
}

WIRE_TEST(memory, usage_follows_the_size_of_a_value_and_the_peak_outlasts_it)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "SETRANGE large 1000000 x", ":1000001");
    int64_t usage = ask_number(client, "MEMORY USAGE large SAMPLES 0");
    cr_assert(usage > 1000000 && usage < 1300000);
    expect(client, "DEL large", ":1");
    cr_assert_gt(info_number(client, "used_memory_peak"), info_number(client, "used_memory_startup") + 900000);
    cr_assert(strstr(ask(client, "MEMORY STATS"), "\"keys.count\", :0"));
    expect(client, "MEMORY PURGE", "+OK");
    expect(client, "CONFIG SET maxmemory 1", "+OK");
    cr_assert(strstr(ask(client, "MEMORY DOCTOR"), "noeviction refuses writes"));
    cr_assert_eq(ask(client, "MEMORY MALLOC-STATS")[0], '"');
}
