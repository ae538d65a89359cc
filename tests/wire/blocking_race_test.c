/* Blocking commands while clients on several threads push, pop, time out and hang up at once. */
#include <stdio.h>
#include <stdlib.h>

#include "net/random.h"
#include "tests/support/wire.h"

enum { QUEUES = 6, PRODUCERS = 4, CONSUMERS = 18, QUITTERS = 6, JOBS = 6000 };

static uint64_t seed;
static unsigned char deliveries[JOBS];
static int delivered;

static int below(int limit) { return (int)(random_next(&seed) % (uint64_t)limit); }

static void record_jobs_in(const char *reply)
{
    if (*reply != '[' && strcmp(reply, "nil-array") != 0) cr_assert_fail("Unexpected reply %s", reply);

    for (const char *job = reply; (job = strstr(job, "job:")); job++, delivered++)
        if (deliveries[strtol(job + strlen("job:"), NULL, 10)]++) cr_assert_fail("A job came twice in %s", reply);
}

/* Each queue has a slot of its own, and two lists. */
static void ask_for_work(struct client *consumer)
{
    int slot = below(QUEUES);
    const char *timeout = below(2) ? "0.001" : "0.003";

    switch (below(3)) {
    case 0: tell(consumer, "BLPOP {%d}urgent {%d}normal %s", slot, slot, timeout); break;
    case 1: tell(consumer, "BRPOP {%d}normal {%d}normal {%d}urgent %s", slot, slot, slot, timeout); break;
    default: tell(consumer, "BLMPOP %s 2 {%d}normal {%d}urgent LEFT COUNT 3", timeout, slot, slot); break;
    }
}

/* Sends one or two jobs, and returns how many. */
static int produce(struct client *producer, int job)
{
    int slot = below(QUEUES);

    if (job + 1 == JOBS || below(3)) {
        if (ask_number(producer, "RPUSH {%d}%s job:%d", slot, below(2) ? "urgent" : "normal", job) < 1)
            cr_assert_fail("A push left no element");
        return 1;
    }
    queue(producer, "MULTI");
    queue(producer, "LPUSH {%d}normal job:%d", slot, job);
    queue(producer, "LPUSH {%d}urgent job:%d", slot, job + 1);
    queue(producer, "EXEC");
    for (int i = 0; i < 3; i++) receive(producer);
    expect_reply(producer, "[:...");
    return 2;
}

/* A quitter never reads its reply, so it moves its job to a list where the test can find it. */
static struct client *replace_quitter(const struct server *server, struct client *old)
{
    struct client *quitter = client_connect(server);
    int slot = below(QUEUES);

    if (old) client_close(old);
    tell(quitter, "BLMOVE {%d}normal {%d}abandoned LEFT RIGHT %s", slot, slot, below(2) ? "0" : "0.002");
    return quitter;
}

WIRE_TEST(blocking_races, no_job_is_lost_or_repeated_amid_timeouts_and_disconnects)
{
    struct server *server = server_start(NULL);
    struct client *producers[PRODUCERS], *consumers[CONSUMERS], *quitters[QUITTERS] = {0};

    for (int i = 0; i < PRODUCERS; i++) producers[i] = client_connect(server);
    for (int i = 0; i < CONSUMERS; i++) ask_for_work(consumers[i] = client_connect(server));

    for (int job = 0; job < JOBS;) {
        job += produce(producers[below(PRODUCERS)], job);
        if (!below(20)) {
            struct client **quitter = &quitters[below(QUITTERS)];
            *quitter = replace_quitter(server, *quitter);
        }
        for (int i = 0; i < CONSUMERS; i++) {
            if (!has_reply(consumers[i])) continue;
            record_jobs_in(receive(consumers[i]));
            ask_for_work(consumers[i]);
        }
    }

    for (int i = 0; i < CONSUMERS; i++) record_jobs_in(receive(consumers[i]));
    for (int i = 0; i < QUITTERS; i++) client_close(quitters[i]);
    WAIT_UNTIL(info_number(producers[0], "connected_clients") == PRODUCERS + CONSUMERS);
    WAIT_UNTIL(info_number(producers[0], "blocked_clients") == 0);
    cr_assert_gt(delivered, 0);

    /* In the order that jobs move, so that a quitter's last command cannot hide one. */
    static const char *const lists[] = {"urgent", "normal", "abandoned"};
    for (int slot = 0; slot < QUEUES; slot++)
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            record_jobs_in(ask(producers[0], "LPOP {%d}%s %d", slot, lists[i], JOBS));
    cr_assert_eq(delivered, JOBS);
}

/* Every wait is without limit, so a single missed wake-up stops the ring. */
WIRE_TEST(blocking_races, tokens_circle_a_ring_of_waiters_without_stalling)
{
    enum { MEMBERS = 12, TOKENS = 5, PASSES = 300 };
    struct server *server = server_start(NULL);
    struct client *members[MEMBERS], *starter = client_connect(server);

    for (int i = 0; i < MEMBERS; i++) {
        members[i] = client_connect(server);
        for (int pass = 0; pass < PASSES; pass++) {
            queue(members[i], "BLPOP inbox:%d 0", i);
            queue(members[i], "RPUSH inbox:%d token", (i + 1) % MEMBERS);
        }
        tell(members[i], "PING");
    }
    for (int i = 0; i < TOKENS; i++) cr_assert_gt(ask_number(starter, "RPUSH inbox:%d token", 2 * i), 0);

    int64_t tokens = 0;
    for (int i = 0; i < MEMBERS; i++) {
        for (int pass = 0; pass < PASSES; pass++) {
            expect_reply(members[i], "[\"inbox:...");
            expect_reply(members[i], ":...");
        }
        expect_reply(members[i], "+PONG");
    }
    for (int i = 0; i < MEMBERS; i++) tokens += ask_number(starter, "LLEN inbox:%d", i);
    cr_assert_eq(tokens, TOKENS);
}

WIRE_TEST(blocking_races, waiters_are_served_in_arrival_order_whoever_leaves_the_line)
{
    enum { WAITERS = 30, STAYS = 0, HANGS_UP = 1, TIMES_OUT = 2 };
    struct server *server = server_start(NULL);
    struct client *waiters[WAITERS], *pusher = client_connect(server);
    int waiting = 0;

    for (int i = 0; i < WAITERS; i++) {
        waiters[i] = client_connect(server);
        tell(waiters[i], "BLPOP {q}own:%d {q}shared %s", i, i % 3 == TIMES_OUT ? "0.001" : "0");
        if (i % 3 == TIMES_OUT)
            expect_reply(waiters[i], "nil-array");
        else
            waiting++;
        WAIT_UNTIL(info_number(pusher, "blocked_clients") == waiting);
    }
    for (int i = HANGS_UP; i < WAITERS; i += 3) client_close(waiters[i]);
    WAIT_UNTIL(info_number(pusher, "blocked_clients") == WAITERS / 3);

    for (int i = STAYS; i < WAITERS; i += 6) queue(pusher, "RPUSH {q}shared %d %d", i, i + 3);
    tell(pusher, "EXISTS {q}shared");
    for (int i = STAYS; i < WAITERS; i += 6) expect_reply(pusher, ":2");
    expect_reply(pusher, ":0");

    for (int i = STAYS; i < WAITERS; i += 3) {
        char wanted[64];
        snprintf(wanted, sizeof wanted, "[\"{q}shared\", \"%d\"]", i);
        expect_reply(waiters[i], wanted);
    }
}

/* The hang-up races with the command: it may find it unread, on its way to the shard, or blocked. */
WIRE_TEST(blocking_races, a_client_that_is_known_to_be_gone_takes_nothing)
{
    enum { ROUNDS = 40, LEAVERS = 8 };
    struct server *server = server_start(NULL);
    struct client *pusher = client_connect(server);

    for (int round = 0; round < ROUNDS; round++) {
        struct client *leavers[LEAVERS];

        for (int i = 0; i < LEAVERS; i++) expect(leavers[i] = client_connect(server), "PING", "+PONG");
        for (int i = 0; i < LEAVERS; i++) {
            if (i % 2) queue(leavers[i], "BLPOP jobs:%d 0", round);
            tell(leavers[i], "BRPOP jobs:%d 0", round);
            if (round % 2) client_close(leavers[i]);
        }
        if (round % 2 == 0) {
            WAIT_UNTIL(info_number(pusher, "blocked_clients") == LEAVERS);
            for (int i = 0; i < LEAVERS; i++) client_close(leavers[i]);
        }
        WAIT_UNTIL(info_number(pusher, "connected_clients") == 1);

        cr_assert_eq(ask_number(pusher, "RPUSH jobs:%d only", round), 1);
        cr_assert_eq(ask_number(pusher, "LLEN jobs:%d", round), 1);
    }
    WAIT_UNTIL(info_number(pusher, "blocked_clients") == 0);
}
