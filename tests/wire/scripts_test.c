#include <stdio.h>

#include "scripting/digest.h"
#include "tests/support/wire.h"

/* With two shards, key a is on one and key b on the other. */
#define TWO_SHARDS "--threads 2 --busy-reply-threshold "
#define SPIN "while true do end"
#define SPINNING_LIBRARY "\"#!lua name=l<NL>redis.register_function('spin', function() " SPIN " end)\""

static bool is_busy(struct client *client, const char *key)
{
    return reply_matches(ask(client, "GET %s", key), "-BUSY ...");
}

WIRE_TEST(scripts, other_shards_answer_every_connection_long_before_the_threshold)
{
    struct server *server = server_start(TWO_SHARDS "100000000");
    struct client *spinner = client_connect(server), *waiter = client_connect(server), *other = client_connect(server);

    expect(other, "FUNCTION LOAD " SPINNING_LIBRARY, "\"l\"");
    tell(spinner, "FCALL spin 1 a");
    WAIT_UNTIL(strstr(ask(other, "FUNCTION STATS"), "[\"FCALL\", \"spin\", \"1\", \"a\"]"));
    tell(waiter, "INCR a");

    /* Some of these land on the thread that is inside the script. */
    for (int i = 1; i <= 8; i++) {
        struct client *newcomer = client_connect(server);

        expect(newcomer, "PING", "+PONG");
        cr_assert_eq(ask_number(newcomer, "INCR b"), i);
        cr_assert_eq(ask_number(newcomer, "EVAL 'return %d' 1 b", i), i);
    }
    expect(other, "EVALSHA 7f923f79fe76194c868d7e1d0820de36700eb649 1 b", ":2");
    expect(other, "EVALSHA b534286061d4b9e4026607613b95c06c06015ae8 1 b", "-NOSCRIPT ...");
    expect(other, "SCRIPT LOAD \"return 'loaded'\"", "\"b534286061d4b9e4026607613b95c06c06015ae8\"");
    cr_assert_not(has_reply(waiter));

    expect(other, "SCRIPT KILL", "-BUSY Redis is busy running a script. You can only call FUNCTION KILL ...");
    expect(other, "FUNCTION KILL", "+OK");
    expect_reply(spinner, "-ERR Script killed by user ...");
    expect_reply(waiter, ":1");
}

WIRE_TEST(scripts, past_the_threshold_only_the_scripts_shard_is_busy)
{
    struct server *server = server_start(TWO_SHARDS "10");
    struct client *spinner = client_connect(server), *other = client_connect(server);

    tell(spinner, "EVAL '" SPIN "' 1 a");
    WAIT_UNTIL(is_busy(other, "a"));
    expect(other, "GET b", "nil");
    expect(other, "PING", "+PONG");
    expect(other, "SCRIPT FLUSH", "-BUSY ...");
    expect(other, "SCRIPT KILL", "+OK");
    expect_reply(spinner, "-ERR Script killed by user ...");
    expect(other, "GET a", "nil");
    expect(other, "SCRIPT KILL", "-NOTBUSY ...");
}

WIRE_TEST(scripts, a_script_without_keys_makes_the_whole_node_busy)
{
    struct server *server = server_start(TWO_SHARDS "10");
    struct client *spinner = client_connect(server), *other = client_connect(server);

    tell(spinner, "EVAL '" SPIN "' 0");
    WAIT_UNTIL(is_busy(other, "a"));
    cr_assert(is_busy(other, "b"));
    expect(other, "PING", "-BUSY ...");
    expect(other, "SCRIPT KILL", "+OK");
    expect_reply(spinner, "-ERR Script killed by user ...");
    expect(other, "PING", "+PONG");
}

WIRE_TEST(scripts, only_shutdown_ends_a_script_that_has_written)
{
    struct server *server = server_start(TWO_SHARDS "10");
    struct client *spinner = client_connect(server), *other = client_connect(server);

    tell(spinner, "EVAL \"redis.call('SET', KEYS[1], 1) " SPIN "\" 1 a");
    WAIT_UNTIL(is_busy(other, "a"));
    expect(other, "SCRIPT KILL", "-UNKILLABLE ...");
    tell(other, "SHUTDOWN NOSAVE");
    server_await_exit(server);
}

WIRE_TEST(scripts, a_pipeline_can_use_a_script_on_another_shard_at_once)
{
    struct client *client = client_connect(server_start(NULL));

    for (int i = 0; i < 300; i++) {
        char source[32];

        snprintf(source, sizeof source, "return %d", i / 3);
        struct digest digest = digest_of(bytes_of(source));
        if (i % 3 == 2) queue(client, "SCRIPT FLUSH");
        queue(client, i % 3 == 1 ? "SCRIPT LOAD '%s'" : "EVAL '%s' 1 first%d", source, i);
        queue(client, "EVALSHA %.40s 1 second%d", digest.text, i);
    }
    for (int i = 0; i < 300; i++) {
        if (i % 3 == 2) expect_reply(client, "+OK");
        receive(client);
        cr_assert_eq(receive_number(client), i / 3);
    }
}

WIRE_TEST(scripts, the_cache_keeps_loaded_scripts_and_the_latest_of_the_others)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "SCRIPT LOAD 'return 1'", "\"e0e1f9fabfc9d4800c877a703b823ac0578ff8db\"");
    for (int i = 2; i <= 3000; i++) {
        cr_assert_eq(ask_number(client, "EVAL 'return %d' 1 key%d", i, i), i);
        if (i % 100 == 0) expect(client, "EVALSHA 7f923f79fe76194c868d7e1d0820de36700eb649 1 b", ":2");
    }
    expect(client, "EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 1 a", ":1");
    expect(client, "EVALSHA 09d3822de862f46d784e6a36848b4f0736dda47a 1 key3", "-NOSCRIPT ...");
    cr_assert_eq(info_number(client, "number_of_cached_scripts"), 501);
    cr_assert_eq(info_number(client, "evicted_scripts"), 2499);
}

WIRE_TEST(scripts, a_script_past_its_memory_limit_fails_alone)
{
    struct client *client = client_connect(server_start("--script-memory-limit 4mb"));

    expect(client, "EVAL \"return #string.rep('x', 8e6)\" 1 a", "-ERR not enough memory...");
    expect(client, "EVAL \"return #string.rep('x', 1e6)\" 1 a", ":1000000");
}

WIRE_TEST(scripts, standalone_scripts_reach_every_key_and_keep_their_select_to_themselves)
{
    struct client *client = client_connect(server_start("--cluster-enabled no"));

    expect(client,
           "EVAL \"redis.call('SELECT', 1) redis.call('MSET', 'b', 1, 'c', 2) return redis.call('DBSIZE')\" 1 a", ":2");
    expect(client, "DBSIZE", ":0");
    expect(client, "SELECT 1", "+OK");
    expect(client, "EVAL \"#!lua flags=no-cluster<NL>return redis.call('GET', 'c')\" 0", "\"2\"");
}

WIRE_TEST(scripts, run_on_a_stale_replica_only_with_allow_stale)
{
    struct server *primary = server_start("--cluster-enabled no");
    struct client *client = client_connect(
        server_start("--cluster-enabled no --replica-serve-stale-data no --replicaof 127.0.0.1 %d", primary->port));

    WAIT_UNTIL(reply_matches(ask(client, "GET k"), "nil"));
    server_stop(primary);
    WAIT_UNTIL(reply_matches(ask(client, "GET k"), "-MASTERDOWN..."));
    expect(client, "EVAL 'return 1' 0", "-MASTERDOWN...");
    expect(client, "EVAL \"#!lua flags=no-writes<NL>return 1\" 0", "-MASTERDOWN...");
    expect(client, "EVAL \"#!lua flags=no-writes,allow-stale<NL>return 1\" 0", ":1");
    expect(client, "EVAL \"#!lua flags=no-writes,allow-stale<NL>return redis.call('GET', 'k')\" 0",
           "-ERR Can not execute the command on a stale replica...");
}
