/* Clients cannot tell the node from a single thread. */
#include "tests/support/wire.h"

/* With 2 or 4 threads, the keys a and b are on different shards, and so are {a}:... and {b}:... */
enum { ROUNDS = 60, SHALLOW = 3, DEEP = 400 };

/* A few commands are run by the worker that read them and many by the shard's own, so both depths occur. */
static int depth_of(int round) { return round % 20 ? SHALLOW : DEEP; }

static void send_queued(struct client *client) { send_bytes(client, BYTES("")); }

static void skip_replies(struct client *client, int count)
{
    while (count--) receive(client);
}

WIRE_TEST(order, a_reader_never_finds_an_earlier_write_behind_a_later_one)
{
    enum { READERS = 3, RACES = 600 };
    struct server *server = server_start(NULL);
    struct client *writer = client_connect(server), *readers[READERS];

    for (int r = 0; r < READERS; r++) readers[r] = client_connect(server);
    cr_assert_neq(ask_number(writer, "CLUSTER KEYSLOT a") % 2, ask_number(writer, "CLUSTER KEYSLOT b") % 2);
    expect(writer, "SET a 0", "+OK");
    expect(writer, "SET b 0", "+OK");
    for (int round = 0, n = 0; round < RACES; round++) {
        for (int i = 0; i < depth_of(round); i++) {
            queue(writer, "SET a %d", ++n);
            queue(writer, "SET b %d", n);
        }
        for (int r = 0; r < READERS; r++) {
            for (int i = 0; i < depth_of(round + r); i++) {
                queue(readers[r], "GET b");
                queue(readers[r], "GET a");
            }
        }
        for (int r = 0; r < READERS; r++) {
            if (r == round % READERS) send_queued(writer);
            send_queued(readers[r]);
        }
        for (int r = 0; r < READERS; r++) {
            for (int i = 0; i < depth_of(round + r); i++) {
                int64_t b = receive_number(readers[r]), a = receive_number(readers[r]);
                if (a < b) cr_assert_fail("b was %ld while a was still %ld", b, a);
            }
        }
        skip_replies(writer, 2 * depth_of(round));
    }
}

WIRE_TEST(order, whoever_pops_a_job_finds_what_was_written_before_it)
{
    struct server *server = server_start(NULL);
    struct client *producer = client_connect(server), *consumer = client_connect(server);

    for (int round = 0; round < ROUNDS / 2; round++) {
        queue(consumer, "BLPOP {b}:queue 0");
        tell(consumer, "GET {a}:job");
        for (int i = 0; i < depth_of(round); i++) queue(producer, "INCR {a}:ballast");
        queue(producer, "SET {a}:job %d", round);
        tell(producer, "LPUSH {b}:queue job");
        expect_reply(consumer, "[\"{b}:queue\", \"job\"]");
        cr_assert_eq(receive_number(consumer), round);
        skip_replies(producer, depth_of(round) + 2);
    }
}

WIRE_TEST(order, replies_made_on_the_spot_keep_their_place_among_those_of_shards)
{
    struct client *client = client_connect(server_start(NULL));

    for (int i = 1; i <= DEEP; i++) {
        queue(client, "INCR a");
        queue(client, "ECHO %d", i);
        queue(client, "INCR b");
        queue(client, "MGET a b");
        queue(client, "MULTI");
        queue(client, "EXISTS a");
        queue(client, "EXEC");
    }
    for (int i = 1; i <= DEEP; i++) {
        for (int j = 0; j < 3; j++) cr_assert_eq(receive_number(client), i);
        expect_reply(client, "-CROSSSLOT ...");
        expect_reply(client, "+OK");
        expect_reply(client, "+QUEUED");
        expect_reply(client, "[:1]");
    }
}

WIRE_TEST(order, a_node_wide_command_sees_all_before_it_and_nothing_after_it)
{
    struct client *client = client_connect(server_start(NULL));

    for (int i = 1; i <= ROUNDS; i++) {
        queue(client, "SET key:%d value", i);
        queue(client, "DBSIZE");
    }
    queue(client, "FLUSHALL");
    queue(client, "SET last value");
    for (int i = 1; i <= ROUNDS; i++) {
        expect_reply(client, "+OK");
        cr_assert_eq(receive_number(client), i);
    }
    skip_replies(client, 2);
    expect(client, "KEYS *", "[\"last\"]");
}

/* The key b exists only while a does, so a job that saw the shards at different moments could find b alone. */
WIRE_TEST(order, jobs_from_every_thread_see_one_moment_of_a_loaded_node)
{
    enum { LISTERS = 4, JOBS = 5 };
    static const char *const cycle[] = {"SET a 1", "SET b 1", "DEL b", "DEL a"};
    struct server *server = server_start(NULL);
    struct client *writer = client_connect(server), *listers[LISTERS];

    for (int i = 0; i < LISTERS; i++) listers[i] = client_connect(server);
    for (int round = 0; round < ROUNDS / 2; round++) {
        for (int i = 0; i < DEEP + 1; i++) queue(writer, "%s", cycle[(round * (DEEP + 1) + i) % 4]);
        for (int i = 0; i < LISTERS * JOBS; i++) queue(listers[i % LISTERS], "KEYS *");
        send_queued(writer);
        for (int i = 0; i < LISTERS; i++) send_queued(listers[i]);
        for (int i = 0; i < LISTERS * JOBS; i++) {
            const char *keys = receive(listers[i % LISTERS]);
            cr_assert(keys[0] == '[' && strcmp(keys, "[\"b\"]") != 0, "KEYS gave %s", keys);
        }
        skip_replies(writer, DEEP + 1);
    }
}

WIRE_TEST(order, clients_that_leave_with_work_under_way_hold_up_nobody)
{
    static const char *const parting[] = {"DBSIZE", "BLPOP {a}:never 0", "MULTI", "INCR b"};
    struct server *server = server_start(NULL);
    struct client *stayer = client_connect(server);

    for (int round = 0; round < ROUNDS; round++) {
        struct client *leaver = client_connect(server);

        queue(leaver, "WATCH a");
        for (int i = 0; i < SHALLOW; i++) queue(leaver, "%s", parting[(round + i) % 4]);
        send_queued(leaver);
        client_close(leaver);
        cr_assert_eq(ask_number(stayer, "INCR a"), round + 1);
    }
    /* Clients are accepted in order, so after this one no leaver is still to come. */
    client_dismiss(client_connect(server));
    WAIT_UNTIL(info_number(stayer, "connected_clients") == 1);
    WAIT_UNTIL(info_number(stayer, "blocked_clients") == 0);
}
