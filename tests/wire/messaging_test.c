/* Messages under real concurrency: their order, their limits, and what departing clients leave behind. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/wire.h"

enum { ROUNDS = 200, CROWD = 4 };

PRINTF_LIKE(1) static const char *text(const char *format, ...)
{
    static char result[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result, sizeof result, format, arguments);
    va_end(arguments);
    return result;
}

static struct client *subscriber_of(const struct server *server, const char *channel)
{
    struct client *client = client_connect(server);

    check_reply(ask(client, "SUBSCRIBE %s", channel), "[\"subscribe\"...", channel, __FILE__, __LINE__);
    return client;
}

static struct client *tracker_with(const struct server *server, const char *options)
{
    struct client *client = client_connect(server);

    ask(client, "HELLO 3");
    expect(client, text("CLIENT TRACKING ON %s", options), "+OK");
    return client;
}

static void flush(struct client *client) { send_bytes(client, BYTES("")); }

static void skip_replies(struct client *client, int count)
{
    while (count--) cr_assert_neq(receive(client)[0], '-');
}

/* The number that ends a message's payload. */
static long last_number(const char *message) { return strtol(strrchr(message, ':') + 1, NULL, 10); }

WIRE_TEST(messaging, all_subscribers_hear_one_order_that_keeps_each_publishers)
{
    struct server *server = server_start(NULL);
    struct client *subscribers[CROWD], *publishers[CROWD];
    int heard[CROWD] = {0};

    for (int i = 0; i < CROWD; i++) subscribers[i] = subscriber_of(server, "news");
    for (int i = 0; i < CROWD; i++) publishers[i] = client_connect(server);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CROWD; i++) {
            queue(publishers[i], "INCR key%d", round); /* Takes the next PUBLISH to another shard. */
            queue(publishers[i], "PUBLISH news n:%d", round * CROWD + i);
            if (round % 20 == 19) flush(publishers[i]);
        }
    }
    for (int count = 0; count < ROUNDS * CROWD; count++) {
        long number = last_number(receive(subscribers[0]));
        cr_assert_eq(number / CROWD, heard[number % CROWD]++);
        for (int i = 1; i < CROWD; i++) cr_assert_eq(last_number(receive(subscribers[i])), number);
    }
}

WIRE_TEST(messaging, whoever_hears_a_message_finds_what_was_written_before_it)
{
    struct server *server = server_start(NULL);
    struct client *subscriber = subscriber_of(server, "jobs"), *writer = client_connect(server);
    struct client *reader = client_connect(server);

    for (int i = 0; i < ROUNDS; i++) {
        queue(writer, "SET job%d ready", i);
        queue(writer, "SET other%d x", i);
        queue(writer, "PUBLISH jobs n:%d", i);
    }
    flush(writer);
    for (int i = 0; i < ROUNDS; i++)
        cr_assert_str_eq(ask(reader, "GET job%ld", last_number(receive(subscriber))), "\"ready\"");
}

WIRE_TEST(messaging, pipelined_writes_to_different_shards_give_their_events_in_order)
{
    struct server *server = server_start("--notify-keyspace-events E$");
    struct client *subscriber = subscriber_of(server, "__keyevent@0__:set"), *writer = client_connect(server);

    for (int i = 0; i < 3 * ROUNDS; i += 3) {
        queue(writer, "SET key:%d x", i);
        queue(writer, "WATCH key:%d", i + 1);
        queue(writer, "MULTI");
        queue(writer, "SET key:%d x", i + 1);
        queue(writer, "EXEC");
        queue(writer, "EVAL \"return redis.call('set', KEYS[1], 'x')\" 1 key:%d", i + 2);
    }
    flush(writer);
    for (int i = 0; i < 3 * ROUNDS; i++) cr_assert_eq(last_number(receive(subscriber)), i);
}

WIRE_TEST(messaging, a_message_is_ahead_of_whatever_follows_the_publishers_reply)
{
    struct server *server = server_start(NULL);
    struct client *subscriber = subscriber_of(server, "news"), *publisher = client_connect(server);

    for (int i = 0; i < ROUNDS; i++) {
        expect(publisher, "PUBLISH news x", ":1");
        expect(subscriber, "PING", "[\"message\", \"news\", \"x\"]");
        expect_reply(subscriber, "[\"pong\", \"\"]");
    }
}

WIRE_TEST(messaging, subscribers_that_hang_up_under_load_cost_the_others_nothing)
{
    struct server *server = server_start(NULL);
    struct client *steady = subscriber_of(server, "news"), *publisher = client_connect(server);

    for (int round = 0; round < 40; round++) {
        struct client *leaver = subscriber_of(server, "news");
        tell(leaver, "PSUBSCRIBE n*");
        for (int i = 0; i < 50; i++) queue(publisher, "PUBLISH news %0*d:%d", i == 7 ? 5000 : 1, 0, round * 50 + i);
        flush(publisher);
        client_close(leaver);
    }
    for (int i = 0; i < 40 * 50; i++) cr_assert_eq(last_number(receive(steady)), i);
    skip_replies(publisher, 40 * 50);
    WAIT_UNTIL(info_number(publisher, "pubsub_clients") == 1);
    expect(publisher, "PUBSUB NUMPAT", ":0");
    expect(publisher, "PUBLISH news last", ":1");
}

WIRE_TEST(messaging, giving_up_a_slot_ends_the_subscriptions_to_its_shard_channels)
{
    struct server *server = server_start(NULL);
    struct client *subscriber = client_connect(server), *admin = client_connect(server);

    ask(subscriber, "SSUBSCRIBE kept");
    ask(subscriber, "SSUBSCRIBE lost");
    cr_assert_str_eq(ask(admin, "CLUSTER DELSLOTS %ld", ask_number(admin, "CLUSTER KEYSLOT lost")), "+OK");
    expect_reply(subscriber, "[\"sunsubscribe\", \"lost\", :1]");
    expect(admin, "PUBSUB SHARDCHANNELS", "[\"kept\"]");
}

static void flood_until_closed(const char *limits, const char *logged)
{
    struct server *server = server_start("--client-output-buffer-limit pubsub %s", limits);
    struct client *publisher = client_connect(server);

    subscriber_of(server, "flood");
    WAIT_UNTIL(ask_number(publisher, "EVAL \"return redis.call('publish', 'flood', ('x'):rep(500000))\" 0") == 0);
    cr_assert_eq(info_number(publisher, "client_output_buffer_limit_disconnections"), 1);
    cr_assert(strstr(server_output(server), logged));
    WAIT_UNTIL(info_number(publisher, "connected_clients") == 1);
}

WIRE_TEST(messaging, a_subscriber_that_never_reads_is_closed_at_the_hard_limit)
{
    flood_until_closed("1mb 0 0", "hard client-output-buffer-limit");
}

WIRE_TEST(messaging, a_subscriber_that_stays_above_the_soft_limit_is_closed)
{
    flood_until_closed("0 1mb 0", "soft client-output-buffer-limit");
}

WIRE_TEST(messaging, a_normal_client_is_closed_for_a_reply_past_its_limit)
{
    struct server *server = server_start("--client-output-buffer-limit normal 100kb 0 0");
    struct client *client = client_connect(server);

    expect(client, "SETRANGE large 200000 x", ":200001");
    expect(client, "GET large", "closed");
}

WIRE_TEST(messaging, client_list_shows_subscriptions_and_tracking)
{
    struct server *server = server_start(NULL);
    struct client *client = tracker_with(server, "BCAST");

    ask(client, "SUBSCRIBE one");
    ask(client, "SSUBSCRIBE one");
    const char *row = ask(client_connect(server), "CLIENT LIST TYPE pubsub");
    cr_assert(strstr(row, "flags=PtB db=0 sub=1 psub=0 ssub=1 ") && strstr(row, " redir=0 "), "%s", row);
}

WIRE_TEST(messaging, a_cache_never_keeps_a_stale_value)
{
    struct server *server = server_start(NULL);
    struct client *cache = tracker_with(server, ""), *writer = client_connect(server);

    /* An invalidation that overtook its reply would leave the cache waiting for ever with an old value. */
    for (int round = 1; round <= ROUNDS; round++) {
        long wanted = 3L * round;
        for (int i = 0; i < 3; i++) tell(writer, "INCR counter");
        for (;;) {
            const char *reply = ask(cache, "GET counter");
            while (reply[0] == '>') reply = receive(cache);
            if (strtol(reply + 1, NULL, 10) == wanted) break;
            expect_reply(cache, ">[\"invalidate\", [\"counter\"]]");
        }
        skip_replies(writer, 3);
    }
}

WIRE_TEST(messaging, a_woken_read_replies_before_it_is_invalidated)
{
    struct server *server = server_start(NULL);
    struct client *cache = tracker_with(server, ""), *writer = client_connect(server);

    tell(cache, "XREAD BLOCK 0 STREAMS log $");
    WAIT_UNTIL(info_number(writer, "blocked_clients") == 1);
    queue(writer, "XADD log 1 f v");
    tell(writer, "XADD log 2 f v");
    expect_reply(cache, "{\"log\": [[\"1-0\", [\"f\", \"v\"]]]}");
    expect_reply(cache, ">[\"invalidate\", [\"log\"]]");
}

WIRE_TEST(messaging, invalidations_follow_a_redirect_until_it_breaks)
{
    struct server *server = server_start(NULL);
    struct client *listener = client_connect(server), *writer = client_connect(server);
    int64_t id = ask_number(listener, "CLIENT ID");
    char options[32];

    snprintf(options, sizeof options, "REDIRECT %ld", id);
    struct client *cache = tracker_with(server, options);
    ask(listener, "SUBSCRIBE __redis__:invalidate");
    ask(cache, "MGET {t}a {t}b");
    ask(writer, "SET {t}a 1");
    expect_reply(listener, "[\"message\", \"__redis__:invalidate\", [\"{t}a\"]]");
    expect(listener, "QUIT", "+OK");
    ask(writer, "SET {t}b 1");
    expect_reply(cache, text(">[\"tracking-redir-broken\", :%ld]", id));
    expect(cache, "CLIENT TRACKINGINFO", "{\"flags\": ~[\"on\", \"broken_redirect\"]...");
}

static void read_keys(struct client *client, int count)
{
    for (int i = 0; i < count; i++) queue(client, "GET key:%d", i);
    skip_replies(client, count);
}

WIRE_TEST(messaging, trackers_that_hang_up_leave_nothing_behind)
{
    struct server *server = server_start(NULL);
    struct client *writer = client_connect(server), *caches[] = {tracker_with(server, ""), tracker_with(server, "")};
    struct client *broadcast = tracker_with(server, "BCAST PREFIX key:");

    for (size_t i = 0; i < COUNT_OF(caches); i++) read_keys(caches[i], 6000);
    cr_assert_eq(info_number(writer, "tracking_total_keys"), 6000);
    cr_assert_eq(info_number(writer, "tracking_total_items"), 12000);
    for (int i = 0; i < ROUNDS; i++) tell(writer, "SET key:%d x", i);
    client_close(broadcast);
    for (size_t i = 0; i < COUNT_OF(caches); i++) client_close(caches[i]);
    skip_replies(writer, ROUNDS);
    WAIT_UNTIL(!info_number(writer, "tracking_clients") && !info_number(writer, "tracking_total_items"));
    cr_assert_eq(info_number(writer, "tracking_total_keys") + info_number(writer, "tracking_total_prefixes"), 0);
}

WIRE_TEST(messaging, keys_past_the_tracking_limit_are_invalidated)
{
    struct server *server = server_start(NULL);
    struct client *cache = tracker_with(server, ""), *admin = client_connect(server);

    read_keys(cache, ROUNDS);
    expect(admin, "CONFIG SET tracking-table-max-keys 10", "+OK");
    for (int i = 0; i < ROUNDS - 10; i++) expect_reply(cache, ">[\"invalidate\", [\"key:...");
    cr_assert_leq(info_number(admin, "tracking_total_keys"), 10);
    read_keys(cache, ROUNDS);
    WAIT_UNTIL(info_number(admin, "tracking_total_keys") <= 10);
}

WIRE_TEST(messaging, an_evicted_key_is_announced_and_invalidated)
{
    struct server *server = server_start("--notify-keyspace-events Ee --maxmemory-policy allkeys-random");
    struct client *subscriber = subscriber_of(server, "__keyevent@0__:evicted"), *cache = tracker_with(server, "");

    ask(cache, "SET doomed x");
    ask(cache, "GET doomed");
    expect(client_connect(server), "CONFIG SET maxmemory 1", "+OK");
    expect_reply(cache, ">[\"invalidate\", [\"doomed\"]]");
    expect_reply(subscriber, "[\"message\", \"__keyevent@0__:evicted\", \"doomed\"]");
}
