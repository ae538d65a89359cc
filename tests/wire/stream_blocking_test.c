#include <stdlib.h>

#include "tests/support/wire.h"

enum { PRODUCERS = 3, CONSUMERS = 6, FOLLOWERS = 3, ENTRIES = 3000, BURST = 5 };

static void await_blocked(struct client *observer, int64_t count)
{
    WAIT_UNTIL(info_number(observer, "blocked_clients") == count);
}

/* Every entry of these tests has one field, "n". Gives the next such number in a reply, and moves past it. */
static bool next_number(const char **reply, long *number)
{
    static const char name[] = "[\"n\", \"";
    const char *field = strstr(*reply, name);

    if (field) *number = strtol(field + strlen(name), (char **)reply, 10);
    return field;
}

/* The producers write at once, from their several threads. The entries' IDs are 1-0, 1-1 and so on. */
static void produce_burst(struct client *producers[PRODUCERS], int *produced)
{
    for (int i = 0; i < PRODUCERS * BURST; i++) tell(producers[i % PRODUCERS], "XADD feed 1-* n %d", (*produced)++);
}

static void finish_burst(struct client *producers[PRODUCERS])
{
    for (int i = 0; i < PRODUCERS * BURST; i++) expect_reply(producers[i % PRODUCERS], "\"1-...");
}

static void connect_all(struct server *server, struct client **clients, int count)
{
    for (int i = 0; i < count; i++) clients[i] = client_connect(server);
}

/* Half of the consumers wait for a millisecond at a time, so that their timeouts race with deliveries. */
static void ask_for_work(struct client *consumer, int index)
{
    tell(consumer, "XREADGROUP GROUP workers c%d COUNT 2 BLOCK %d STREAMS feed >", index, index % 2);
}

static int collect_work(struct client *consumers[CONSUMERS], bool delivered[ENTRIES], int *count)
{
    for (int i = 0; i < CONSUMERS; i++) {
        if (!has_reply(consumers[i])) continue;
        const char *reply = receive(consumers[i]);
        for (long number; next_number(&reply, &number); ++*count) {
            if (delivered[number]) cr_assert_fail("Entry %ld was delivered twice", number);
            delivered[number] = true;
        }
        ask_for_work(consumers[i], i);
    }
    return *count;
}

WIRE_TEST(stream_blocking, a_group_delivers_each_entry_once_while_timeouts_race_with_producers)
{
    struct server *server = server_start(NULL);
    struct client *producers[PRODUCERS], *consumers[CONSUMERS];
    static bool delivered[ENTRIES];
    int produced = 0, count = 0;

    connect_all(server, producers, PRODUCERS);
    connect_all(server, consumers, CONSUMERS);
    expect(producers[0], "XGROUP CREATE feed workers $ MKSTREAM", "+OK");
    for (int i = 0; i < CONSUMERS; i++) ask_for_work(consumers[i], i);
    while (produced < ENTRIES) {
        produce_burst(producers, &produced);
        WAIT_UNTIL(collect_work(consumers, delivered, &count) == produced);
        finish_burst(producers);
    }
    expect(producers[0], "XPENDING feed workers", "[:3000, \"1-0\", \"1-2999\", ...");
}

struct follower {
    struct client *client;
    int count;
    long numbers[ENTRIES];
};

static void follow(struct follower *follower)
{
    tell(follower->client, "XREAD BLOCK 0 STREAMS {feed}:quiet feed $ 1-%d", follower->count - 1);
}

WIRE_TEST(stream_blocking, every_follower_sees_every_entry_in_one_order)
{
    struct server *server = server_start(NULL);
    struct client *producers[PRODUCERS];
    static struct follower followers[FOLLOWERS];
    int produced = 0;

    connect_all(server, producers, PRODUCERS);
    for (int i = 0; i < FOLLOWERS; i++)
        tell(followers[i].client = client_connect(server), "XREAD BLOCK 0 STREAMS feed $");
    await_blocked(producers[0], FOLLOWERS);

    while (produced < ENTRIES) {
        produce_burst(producers, &produced);
        for (struct follower *follower = followers; follower < followers + FOLLOWERS; follower++) {
            for (; follower->count < produced; follow(follower)) {
                const char *reply = receive(follower->client);
                for (long number; next_number(&reply, &number);) {
                    if (follower->count == produced) cr_assert_fail("An entry came twice");
                    follower->numbers[follower->count++] = number;
                }
            }
        }
        finish_burst(producers);
    }
    for (int i = 1; i < FOLLOWERS; i++)
        cr_assert_arr_eq(followers[i].numbers, followers[0].numbers, sizeof followers[0].numbers);
    await_blocked(producers[0], FOLLOWERS);
}

WIRE_TEST(stream_blocking, consumers_are_served_in_turn_and_one_that_left_gets_nothing)
{
    struct server *server = server_start(NULL);
    struct client *producer = client_connect(server), *consumers[3];

    connect_all(server, consumers, 3);
    expect(producer, "XGROUP CREATE feed workers $ MKSTREAM", "+OK");
    for (int i = 0; i < 3; i++) {
        tell(consumers[i], "XREADGROUP GROUP workers c%d BLOCK 0 STREAMS feed >", i);
        await_blocked(producer, i + 1);
    }
    client_close(consumers[0]);
    await_blocked(producer, 2);

    expect(producer, "XADD feed 1 n 1", "\"1-0\"");
    expect(producer, "XADD feed 2 n 2", "\"2-0\"");
    expect_reply(consumers[1], "[[\"feed\", [[\"1-0\", [\"n\", \"1\"]]]]]");
    expect_reply(consumers[2], "[[\"feed\", [[\"2-0\", [\"n\", \"2\"]]]]]");
    expect(producer, "XPENDING feed workers", "[:2, \"1-0\", \"2-0\", [[\"c1\", \"1\"], [\"c2\", \"1\"]]]");
}

WIRE_TEST(stream_blocking, a_reader_from_now_keeps_its_place_when_a_change_brings_nothing_new)
{
    struct server *server = server_start(NULL);
    struct client *producer = client_connect(server), *reader = client_connect(server);

    expect(producer, "XADD feed 5 n 5", "\"5-0\"");
    tell(reader, "XREAD BLOCK 0 STREAMS feed $");
    await_blocked(producer, 1);
    expect(producer, "DEL feed", ":1");
    expect(producer, "XADD feed 4 n 4", "\"4-0\"");
    expect(producer, "XADD feed 6 n 6", "\"6-0\"");
    expect_reply(reader, "[[\"feed\", [[\"6-0\", [\"n\", \"6\"]]]]]");
}

WIRE_TEST(stream_blocking, destroying_a_group_fails_its_consumers_and_no_others)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server), *doomed = client_connect(server), *other = client_connect(server);

    expect(admin, "XGROUP CREATE feed old $ MKSTREAM", "+OK");
    expect(admin, "XGROUP CREATE feed new $", "+OK");
    tell(doomed, "XREADGROUP GROUP old c BLOCK 0 STREAMS feed >");
    tell(other, "XREADGROUP GROUP new c BLOCK 0 STREAMS feed >");
    await_blocked(admin, 2);

    expect(admin, "XGROUP DESTROY feed old", ":1");
    expect_reply(doomed, "-NOGROUP No such key 'feed' or consumer group 'old' in XREADGROUP with GROUP option");
    expect(admin, "XADD feed 1 n 1", "\"1-0\"");
    expect_reply(other, "[[\"feed\", [[\"1-0\", [\"n\", \"1\"]]]]]");
}

WIRE_TEST(stream_blocking, info_counts_awaited_keys_and_those_whose_loss_would_wake_someone)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server), *reader = client_connect(server), *consumer = client_connect(server);

    expect(admin, "XGROUP CREATE feed g $ MKSTREAM", "+OK");
    tell(reader, "XREAD BLOCK 0 STREAMS feed feed {feed}:other $ $ $");
    tell(consumer, "XREADGROUP GROUP g c BLOCK 0 STREAMS feed >");
    WAIT_UNTIL(info_number(admin, "total_blocking_keys") == 2);
    WAIT_UNTIL(info_number(admin, "total_blocking_keys_on_nokey") == 1);

    expect(admin, "DEL feed", ":1");
    expect_reply(consumer, "-NOGROUP ...");
    cr_assert_eq(info_number(admin, "total_blocking_keys_on_nokey"), 0);
    cr_assert_eq(info_number(admin, "total_blocking_keys"), 2);
    client_close(reader);
    WAIT_UNTIL(info_number(admin, "total_blocking_keys") == 0);
}
