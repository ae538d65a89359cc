/* A client that reads slowly makes its own requests wait, and costs the server little memory. */
#include <stdio.h>

#include "tests/support/wire.h"

enum { MB = 1 << 20 };

/* Sends the request many times and reads nothing. Returns once its replies have backed up into the server. */
static void back_up(struct client *slow, struct client *observer, const char *request, int count)
{
    int64_t before = info_number(observer, "used_memory");

    for (int i = 0; i < count; i++) queue(slow, "%s", request);
    tell(slow, "SET finished yes");
    WAIT_UNTIL(info_number(observer, "used_memory") > before + MB);
    /* Each of these lets the slow client's worker take at least one more turn. */
    for (int i = 0; i < 100; i++) expect(observer, "EXISTS finished", ":0");
    cr_assert_lt(info_number(observer, "used_memory"), before + 16 * MB);
}

WIRE_TEST(slow_reader, its_requests_wait_and_then_all_run)
{
    enum { COUNT = 2000, REPLY_SIZE = sizeof "$20000\r\n\r\n" - 1 + 20000 };
    struct server *server = server_start("--threads 1");
    struct client *slow = client_connect(server), *observer = client_connect(server);
    static char sink[REPLY_SIZE];

    expect(observer, "SETRANGE k 19999 x", ":20000");
    back_up(slow, observer, "GETRANGE k 0 -1", COUNT);
    for (int i = 0; i < COUNT; i++)
        if (recv(slow->socket, sink, REPLY_SIZE, MSG_WAITALL) != REPLY_SIZE || sink[REPLY_SIZE - 3] != 'x')
            cr_assert_fail("Reply %d is damaged", i);
    expect_reply(slow, "+OK");
}

WIRE_TEST(slow_reader, replies_that_need_no_shard_make_it_wait_too)
{
    struct server *server = server_start("--threads 1");
    struct client *slow = client_connect(server), *observer = client_connect(server);

    /* Many small replies lead the server to take many requests at once. */
    for (int i = 0; i < 3000; i++) queue(slow, "PING");
    back_up(slow, observer, "COMMAND DOCS", 1000);
}

WIRE_TEST(slow_reader, a_large_value_is_sent_as_it_was_when_it_was_read)
{
    enum { SIZE = 16 * MB };
    struct server *server = server_start("--threads 1");
    struct client *slow = client_connect(server), *writer = client_connect(server);
    static char reply[sizeof "$16777216\r\n\r\n" - 1 + SIZE];

    cr_assert_eq(ask_number(writer, "SETRANGE k %d old", SIZE - 3), SIZE);
    tell(slow, "GET k");
    WAIT_UNTIL(has_reply(slow));
    cr_assert_eq(ask_number(writer, "SETRANGE k %d new", SIZE - 3), SIZE);
    expect(writer, "DEL k", ":1");
    cr_assert_eq(recv(slow->socket, reply, sizeof reply, MSG_WAITALL), sizeof reply);
    cr_assert_arr_eq(reply + sizeof reply - 5, "old\r\n", 5);
}

WIRE_TEST(slow_reader, a_client_may_write_a_whole_pipeline_before_it_reads)
{
    enum { COUNT = 400, SIZE = 50000, REPLY_SIZE = sizeof "$50000\r\n\r\n" - 1 + SIZE };
    struct client *client = client_connect(server_start(NULL));
    static char text[SIZE + 64];
    int size = snprintf(text, sizeof text, "*2\r\n$4\r\nECHO\r\n$%d\r\n%0*d\r\n", SIZE, SIZE, 7);

    setsockopt(client->socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){PATIENCE_MS / 1000, 0},
               sizeof(struct timeval));
    for (int i = 0; i < COUNT; i++) cr_assert_eq(send(client->socket, text, (size_t)size, 0), size);
    for (int i = 0; i < COUNT; i++) cr_assert_eq(recv(client->socket, text, REPLY_SIZE, MSG_WAITALL), REPLY_SIZE);
    expect(client, "PING", "+PONG");
}

WIRE_TEST(slow_reader, its_memory_comes_back_when_it_is_killed)
{
    struct server *server = server_start("--threads 1");
    struct client *slow = client_connect(server), *observer = client_connect(server);
    int64_t id = ask_number(slow, "CLIENT ID");

    expect(observer, "SETRANGE k 19999 x", ":20000");
    int64_t before = info_number(observer, "used_memory");
    back_up(slow, observer, "GETRANGE k 0 -1", 2000);
    cr_assert_eq(ask_number(observer, "CLIENT KILL ID %ld", id), 1);
    WAIT_UNTIL(info_number(observer, "used_memory") < before + MB / 2);
    expect(observer, "EXISTS finished", ":0");
}
