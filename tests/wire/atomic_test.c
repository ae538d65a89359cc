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
