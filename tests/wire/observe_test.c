#include <stdio.h>
#include <stdlib.h>

#include "tests/support/wire.h"

/* Runs until the server's own clock has moved on by ARGV[1] microseconds. */
#define SPIN                                                                                 \
    "'local function now() local t = redis.call(\"TIME\") return t[1] * 1000000 + t[2] end " \
    "local from = now() while now() - from < tonumber(ARGV[1]) do end'"

#define assert_has(text, part)                                      \
    do {                                                            \
        const char *whole = (text);                                 \
        cr_assert(strstr(whole, part), "no %s in %s", part, whole); \
    } while (0)

static int64_t number_after(const char *text, const char *label)
{
    assert_has(text, label);
    return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

static void run_many(struct client *client, int count, const char *command)
{
    for (int i = 0; i < count; i++) queue(client, "%s", command);
    for (int i = 0; i < count; i++) receive(client);
}

WIRE_TEST(slowlog, catches_a_slow_call_of_a_command_that_is_mostly_skipped)
{
    enum { ROUNDS = 3 };
    struct client *client = client_connect(server_start("--threads 1 --slowlog-log-slower-than 25000"));

    for (int round = 0; round < ROUNDS; round++) {
        expect(client, "SLOWLOG RESET", "+OK");
        run_many(client, 500, "EVAL 'return 1' 1 k");
        expect(client, "EVAL " SPIN " 1 k 30000", "nil");
        assert_has(ask(client, "SLOWLOG GET -1"), "\"k\", \"30000\"]");
    }
    cr_assert_geq(number_after(ask(client, "INFO commandstats"), "cmdstat_eval:calls=1503,usec="), ROUNDS * 30000);
}

WIRE_TEST(slowlog, cuts_long_commands_and_hides_secrets)
{
    struct client *client = client_connect(server_start("--slowlog-log-slower-than 0"));

    expect(client, "CLIENT SETNAME teller", "+OK");
    ask(client, "SET k %0130d", 0);
    assert_has(ask(client, "SLOWLOG GET 1"), "00... (2 more bytes)\"], \"127.0.0.1:");
    ask(client, "SADD s 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33");
    assert_has(ask(client, "SLOWLOG GET 1"), "\"31\", \"... (2 more arguments)\"]");
    ask(client, "AUTH someone hunter2");
    ask(client, "CONFIG SET masterauth hunter2");
    assert_has(ask(client, "SLOWLOG GET 1"), "\"masterauth\", \"(redacted)\"]");
    cr_assert_null(strstr(ask(client, "SLOWLOG GET -1"), "hunter2"));
    assert_has(ask(client, "SLOWLOG GET 1"), "\"teller\"");
    expect(client, "CONFIG SET slowlog-max-len 2", "+OK");
    expect(client, "SLOWLOG LEN", ":2");
}

WIRE_TEST(latency, samples_stand_for_the_calls_that_were_skipped)
{
    enum { CALLS = 20000, SKIPPED_MAX = 255 };
    struct client *client = client_connect(server_start("--threads 1"));

    run_many(client, CALLS, "GET k");
    int64_t calls = number_after(ask(client, "LATENCY HISTOGRAM get"), "\"calls\", :");
    cr_assert(calls <= CALLS && calls >= CALLS - SKIPPED_MAX, "%ld", calls);
    assert_has(ask(client, "INFO latencystats"), "latency_percentiles_usec_get:p50=");
    WAIT_UNTIL(info_number(client, "instantaneous_ops_per_sec") > 0);

    expect(client, "CONFIG RESETSTAT", "+OK");
    expect(client, "LATENCY HISTOGRAM get", "[]");
    run_many(client, 2, "STRLEN k"); /* A rare command is timed at every call. */
    expect(client, "LATENCY HISTOGRAM strlen", "[\"strlen\", [\"calls\", :2, \"histogram_usec\", [...");
}

WIRE_TEST(latency, records_spikes_over_the_threshold)
{
    struct client *client = client_connect(server_start("--latency-monitor-threshold 5 --appendonly no"));

    expect(client, "LATENCY HISTORY no-such-event", "[]");
    expect(client, "EVAL " SPIN " 1 k 6000", "nil");
    assert_has(ask(client, "LATENCY LATEST"), "[\"command\", :");
    assert_has(ask(client, "LATENCY GRAPH command"), "command - high ");
    assert_has(ask(client, "LATENCY DOCTOR"), "SLOWLOG");
    expect(client, "CONFIG SET latency-monitor-threshold 0", "+OK");
    expect(client, "LATENCY RESET command", ":1");
    expect(client, "LATENCY GRAPH command", "-ERR No samples available for event 'command'");
}

static void expect_line(struct client *monitor, const char *end)
{
    const char *line = receive(monitor);
    cr_assert(strlen(line) > strlen(end) && !strcmp(line + strlen(line) - strlen(end), end), "%s is not %s", line, end);
}

WIRE_TEST(monitor, shows_pipelines_transactions_and_scripts_in_order)
{
    struct server *server = server_start(NULL);
    struct client *monitor = client_connect(server), *client = client_connect(server);
    const char *commands[] = {"GET a", "PING", "GET b", "CONFIG GET port", "MULTI", "INCR a", "EXEC"};

    expect(monitor, "MONITOR", "+OK");
    for (size_t i = 0; i < COUNT_OF(commands); i++) queue(client, "%s", commands[i]);
    tell(client, "EVAL 'redis.call([[DEL]], KEYS[1])' 1 a");
    expect_line(monitor, "] \"GET\" \"a\"");
    expect_line(monitor, "] \"PING\"");
    expect_line(monitor, "] \"GET\" \"b\"");
    expect_line(monitor, "] \"MULTI\"");
    expect_line(monitor, "] \"INCR\" \"a\"");
    expect_line(monitor, "] \"exec\"");
    expect_line(monitor, " \"1\" \"a\"");
    expect_line(monitor, " [0 lua] \"DEL\" \"a\"");
}

WIRE_TEST(monitor, shows_no_secret_and_no_forged_line)
{
    struct server *server = server_start(NULL);
    struct client *monitor = client_connect(server), *client = client_connect(server);

    expect(monitor, "MONITOR", "+OK");
    ask(client, "AUTH someone hunter2");
    expect_line(monitor, "] \"AUTH\" \"(redacted)\" \"(redacted)\"");
    send_bytes(client, BYTES("*2\r\n$4\r\nECHO\r\n$7\r\n\"\r\n+1\\\xff\r\n"));
    expect_line(monitor, "] \"ECHO\" \"\\\"\\r\\n+1\\\\\\xff\"");
    receive(client);
    expect(monitor, "RESET", "+RESET");
    expect(client, "PING", "+PONG");
    expect(monitor, "PING", "+PONG");
}

/* Keys tagged {a} are in slot 15495, and those tagged {b} in slot 3300. */
WIRE_TEST(slot_stats, find_the_fullest_and_the_busiest_slot)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "MSET {a}x 1 {a}y 2", "+OK");
    expect(client, "CLUSTER SLOT-STATS ORDERBY key-count LIMIT 2",
           "[[:15495, [\"key-count\", :2]], [:0, [\"key-count\", :0]]]");
    expect(client, "CLUSTER SLOT-STATS ORDERBY cpu-usec", "-ERR Unrecognized sort metric for ORDERBY.");
    expect(client, "CLUSTER SLOT-STATS SLOTSRANGE 5 1", "-ERR Start slot number 5 is greater than end slot number 1");

    expect(client, "CONFIG SET cluster-slot-stats-enabled yes", "+OK");
    run_many(client, 1000, "GET {b}");
    expect(client, "CLUSTER SLOT-STATS ORDERBY cpu-usec LIMIT 1", "[[:3300, [\"key-count\", :0, \"cpu-usec\", ...");
    assert_has(ask(client, "CLUSTER SLOT-STATS SLOTSRANGE 3300 3300"),
               "\"network-bytes-in\", :22000, \"network-bytes-out\", :5000]");
    expect(client, "CONFIG RESETSTAT", "+OK");
    assert_has(ask(client, "CLUSTER SLOT-STATS SLOTSRANGE 3300 3300"), "\"network-bytes-out\", :0]");
}

WIRE_TEST(info, follows_deadlines_of_keys_and_fields)
{
    const int64_t day_ms = 86400000;
    struct client *client = client_connect(server_start(NULL));

    ask(client, "SET a v PX %ld", 10 * day_ms);
    ask(client, "SET b v PX %ld", 99 * day_ms);
    ask(client, "HSET h f v");
    ask(client, "HPEXPIRE h %ld FIELDS 1 f", day_ms);
    ask(client, "PEXPIRE h %ld", 20 * day_ms);
    ask(client, "PERSIST b");
    cr_assert_eq((number_after(ask(client, "INFO keyspace"), "keys=3,expires=2,avg_ttl=") + day_ms / 2) / day_ms, 15);
    assert_has(ask(client, "INFO keyspace"), ",subexpiry=1");
    ask(client, "DEL a");
    ask(client, "DEL h");
    assert_has(ask(client, "INFO keyspace"), "db0:keys=1,expires=0,avg_ttl=0,subexpiry=0");
}

WIRE_TEST(idle, timeout_closes_only_clients_with_no_reason_to_be_silent)
{
    struct server *server = server_start("--threads 1");
    struct client *subscriber = client_connect(server), *waiter = client_connect(server);

    ask(subscriber, "HELLO 3");
    ask(subscriber, "SUBSCRIBE news");
    tell(waiter, "BLPOP jobs 0");
    struct client *idler = client_connect(server);
    WAIT_UNTIL(info_number(idler, "blocked_clients") == 1);
    expect(idler, "CONFIG SET timeout 1", "+OK");
    expect_reply(idler, "closed");
    expect(subscriber, "CONFIG SET timeout 0", "+OK");

    struct client *client = client_connect(server);
    expect(client, "PUBLISH news hello", ":1");
    expect(client, "RPUSH jobs first", ":1");
    expect_reply(waiter, "[\"jobs\", \"first\"]");
}

WIRE_TEST(idle, soft_output_limit_closes_a_client_that_gets_nothing_more)
{
    struct server *server = server_start("--appendonly no --client-output-buffer-limit 'normal 0 100000 1'");
    struct client *client = client_connect(server), *silent = client_connect(server);

    ask(client, "SETRANGE k 30000000 v");
    tell(silent, "GET k");
    WAIT_UNTIL(info_number(client, "client_output_buffer_limit_disconnections") == 1);
}

WIRE_TEST(client_pause, lets_a_script_run_that_declares_no_writes)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *writer = client_connect(server);

    expect(client, "CLIENT PAUSE 600000 WRITE", "+OK");
    tell(writer, "EVAL 'return 2' 1 k");
    expect(client, "EVAL '#!lua flags=no-writes\nreturn 1' 1 k", ":1");
    WAIT_UNTIL(info_number(client, "blocked_clients") == 1);
    expect(client, "CLIENT UNPAUSE", "+OK");
    expect_reply(writer, ":2");
}
