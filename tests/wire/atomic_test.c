#include "tests/support/wire.h"

#define ATOMIC "#!lua flags=atomic<NL>"

static void await_busy(struct client *client) { WAIT_UNTIL(reply_matches(ask(client, "GET k"), "-BUSY ...")); }

WIRE_TEST(atomic, a_script_that_has_written_can_be_killed)
{
    struct server *server = server_start("--busy-reply-threshold 1");
    struct client *spinner = client_connect(server), *killer = client_connect(server);

    expect(killer, "RPUSH k old", ":1");
    tell(spinner, "EVAL \"" ATOMIC "redis.call('LSET', 'k', 0, 'new') while true do end\" 1 k");
    await_busy(killer);
    expect(killer, "SCRIPT KILL", "+OK");
    expect_reply(spinner, "-ERR Script killed...");
    expect(spinner, "LRANGE k 0 -1", "[\"old\"]");
}

WIRE_TEST(atomic, killing_a_script_rolls_back_the_transaction_around_it)
{
    struct server *server = server_start("--busy-reply-threshold 1");
    struct client *spinner = client_connect(server), *killer = client_connect(server);

    expect(spinner, "MULTI ATOMIC", "+OK");
    expect(spinner, "SET k 1", "+QUEUED");
    expect(spinner, "EVAL \"redis.call('INCR', 'k') while true do end\" 1 k", "+QUEUED");
    tell(spinner, "EXEC");
    await_busy(killer);
    expect(killer, "SCRIPT KILL", "+OK");
    expect_reply(spinner, "-EXECABORT Transaction rolled back: command 2 (eval) failed: ERR Script killed...");
    expect(spinner, "EXISTS k", ":0");
}

/* The first script holds the shard past the deadlines, so the second is the one to come across them. */
WIRE_TEST(atomic, what_expires_amid_a_rollback_still_expires_once)
{
    struct server *server = server_start("--notify-keyspace-events Ex --hash-max-listpack-entries 1");
    struct client *client = client_connect(server), *subscriber = client_connect(server);

    expect(subscriber, "SUBSCRIBE __keyevent@0__:expired", "[\"subscribe\", ...");
    expect(client, "HSET {k}hash short 1 long 2", ":2");
    tell(client, "EVAL \"redis.call('SET', '{k}string', 1, 'PX', 1) redis.call('HPEXPIRE', '{k}hash', 1, 'FIELDS', 1, "
                 "'short') for i = 1, 300000 do end return 1\" 1 k");
    tell(client, "EVAL \"" ATOMIC "redis.call('APPEND', '{k}string', 2) redis.call('HSET', '{k}hash', 'short', 3) "
                 "return redis.error_reply('NO more')\" 1 k");
    expect_reply(client, ":1");
    expect_reply(client, "-NO more");

    expect_reply(subscriber, "[\"message\", \"__keyevent@0__:expired\", \"{k}string\"]");
    WAIT_UNTIL(reply_matches(ask(client, "HGETALL {k}hash"), "[\"long\", \"2\"]"));
    cr_assert_eq(info_number(client, "expired_keys"), 1);
    expect(subscriber, "PING", "[\"pong\", \"\"]");
}

WIRE_TEST(atomic, a_rollback_gives_back_the_memory_of_a_grown_string)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "SETRANGE k 20000 x", ":20001");
    expect(client, "EVAL \"" ATOMIC "redis.call('SETRANGE', 'k', 5000000, 'y') error('no')\" 1 k", "-...");
    expect(client, "STRLEN k", ":20001");
    cr_assert_lt(strtol(ask(client, "MEMORY USAGE k") + 1, NULL, 10), 50000);
}

WIRE_TEST(atomic, a_script_cannot_keep_more_than_the_limit_for_its_rollback)
{
    static const char *const endless[] = {
        "'HSET', '{k}hash', 'f', big",
        "'LSET', '{k}list', 0, big",
        "'XADD', '{k}stream', 'MAXLEN', 1, '*', 'f', big",
        "'JSON.SET', '{k}json', '$[0]', cjson.encode(big)",
        "'PUBLISH', 'news', big",
    };
    struct client *client =
        client_connect(server_start("--client-query-buffer-limit 1mb --hash-max-listpack-entries 0 --appendonly no"));

    expect(client, "HSET {k}hash f old", ":1");
    expect(client, "RPUSH {k}list old", ":1");
    expect(client, "XADD {k}stream 1-1 f old", "\"1-1\"");
    expect(client, "JSON.SET {k}json $ [1]", "+OK");
    for (size_t i = 0; i < COUNT_OF(endless); i++) {
        const char *reply =
            ask(client, "EVAL \"" ATOMIC "local big = string.rep('x', 1e5) for i = 1, 20 do redis.call(%s) end\" 1 k",
                endless[i]);
        cr_assert(reply_matches(reply, "-ERR What is kept for a rollback exceeds..."), "%s: %s", endless[i], reply);
    }
    expect(client, "HGET {k}hash f", "\"old\"");
    expect(client, "LINDEX {k}list 0", "\"old\"");
    expect(client, "XRANGE {k}stream - +", "[[\"1-1\", [\"f\", \"old\"]]]");
    expect(client, "JSON.GET {k}json", "\"[1]\"");
}

WIRE_TEST(atomic, a_replica_gets_only_what_is_committed)
{
    struct server *primary = server_start("--cluster-enabled no");
    struct client *client = client_connect(primary);
    struct client *reader =
        client_connect(server_start("--cluster-enabled no --replicaof '127.0.0.1 %d'", primary->port));

    expect(client, "RPUSH k 1", ":1");
    WAIT_UNTIL(reply_matches(ask(reader, "LLEN k"), ":1"));
    expect(reader, "SUBSCRIBE news", "[\"subscribe\", ...");
    expect(client, "MULTI", "+OK");
    expect(client, "RPUSH k 2", "+QUEUED");
    expect(client,
           "EVAL \"" ATOMIC "redis.call('DEL', 'k') redis.call('PUBLISH', 'news', 'doomed') redis.call('SELECT', 1) "
           "redis.call('SET', 'k', 1) error('no')\" 1 k",
           "+QUEUED");
    expect(client, "EVAL \"" ATOMIC "redis.call('PUBLISH', 'news', 'done') return redis.call('RPUSH', 'k', 3)\" 1 k",
           "+QUEUED");
    expect(client, "EXEC", "[:2, -ERR...");

    expect_reply(reader, "[\"message\", \"news\", \"done\"]");
    expect(reader, "RESET", "+RESET");
    WAIT_UNTIL(reply_matches(ask(reader, "LRANGE k 0 -1"), "[\"1\", \"2\", \"3\"]"));
    expect(reader, "SELECT 1", "+OK");
    expect(reader, "DBSIZE", ":0");
}
