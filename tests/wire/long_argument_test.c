/* Arguments that are long enough to be received into an allocation of their own. */
#include "tests/support/wire.h"

enum { SIZE = 200000, PART = 50000 };

/* Sends a part, and waits until the server has read all that was sent. */
static void send_part(struct client *client, struct client *observer, struct bytes part)
{
    int64_t before = info_number(observer, "total_net_input_bytes");
    int64_t per_question = info_number(observer, "total_net_input_bytes") - before, questions = 1;

    send_bytes(client, part);
    WAIT_UNTIL(info_number(observer, "total_net_input_bytes") - before - ++questions * per_question ==
               (int64_t)part.size);
}

/* The value is SIZE digits, of which the last is `digit`. */
static void send_in_parts(struct client *client, struct client *observer, const char *head, int digit, const char *tail)
{
    struct buffer request = {0};

    buffer_printf(&request, "%s$%d\r\n%0*d\r\n%s", head, SIZE, SIZE, digit, tail);
    for (size_t sent = 0; sent < request.size; sent += PART)
        send_part(client, observer, bytes_slice(buffer_bytes(&request), sent, MIN(sent + PART, request.size)));
    buffer_free(&request);
}

WIRE_TEST(long_arguments, keep_their_place_among_other_arguments_and_requests)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *observer = client_connect(server);

    send_in_parts(client, observer, "PING\r\n*5\r\n$3\r\nSET\r\n$1\r\nk\r\n", 7,
                  "$2\r\nEX\r\n$4\r\n9000\r\nAPPEND k 8\r\nGETRANGE k -3 -1\r\nPERSIST k\r\n");
    expect_reply(client, "+PONG");
    expect_reply(client, "+OK");
    cr_assert_eq(receive_number(client), SIZE + 1);
    expect_reply(client, "\"078\"");
    expect_reply(client, ":1");

    send_in_parts(client, observer, "*3\r\n$3\r\nSET\r\n", 1, "$5\r\nshort\r\n");
    expect_reply(client, "+OK");
    cr_assert_str_eq(ask(client, "GET %0*d", SIZE, 1), "\"short\"");
}

WIRE_TEST(long_arguments, last_until_their_transaction_runs)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *observer = client_connect(server);

    expect(client, "MULTI", "+OK");
    send_in_parts(client, observer, "*3\r\n$3\r\nSET\r\n$4\r\n{t}a\r\n", 1, "");
    expect_reply(client, "+QUEUED");
    send_in_parts(client, observer, "*3\r\n$3\r\nSET\r\n$4\r\n{t}b\r\n", 2, "EXEC\r\n");
    expect_reply(client, "+QUEUED");
    expect_reply(client, "[+OK, +OK]");
    expect(client, "GETRANGE {t}a -2 -1", "\"01\"");
    expect(client, "GETRANGE {t}b -2 -1", "\"02\"");
}

WIRE_TEST(long_arguments, stay_as_they_were_when_a_copy_is_changed)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *observer = client_connect(server);

    send_in_parts(client, observer, "*5\r\n$4\r\nMSET\r\n$4\r\n{t}a\r\n", 1,
                  "$4\r\n{t}b\r\n$1\r\nb\r\nCOPY {t}a {t}c\r\nSETRANGE {t}c 0 x\r\n");
    expect_reply(client, "+OK");
    expect_reply(client, ":1");
    cr_assert_eq(receive_number(client), SIZE);
    expect(client, "GETRANGE {t}a 0 1", "\"00\"");
    expect(client, "GETRANGE {t}c 0 1", "\"x0\"");
    expect(client, "GET {t}b", "\"b\"");
}

WIRE_TEST(long_arguments, must_end_where_their_length_says)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *observer = client_connect(server);
    struct buffer request = {0};

    buffer_printf(&request, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%0*d", PART + 1, PART, 0);
    send_part(client, observer, buffer_bytes(&request));
    buffer_free(&request);
    send_bytes(client, BYTES("00\r\n"));
    expect_reply(client, "-ERR Protocol error: invalid CRLF in request");
    expect(observer, "EXISTS k", ":0");
}

WIRE_TEST(long_arguments, arrive_whole_in_a_pipeline_whatever_their_size)
{
    struct client *client = client_connect(server_start(NULL));
    static const int sizes[] = {3000000, 40000, 300000, 1000000, 280000, 5000000};
    struct buffer value = {0};

    for (int i = 0; value.size < 5000000; i++) buffer_printf(&value, "%d,", i);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        buffer_printf(&client->unsent, "*3\r\n$3\r\nSET\r\n$1\r\n%zu\r\n$%d\r\n%.*s\r\n", i, sizes[i], sizes[i],
                      value.data);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) expect_reply(client, "+OK");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *quoted = ask(client, "GET %zu", i);
        cr_assert(strlen(quoted) == (size_t)sizes[i] + 2 && !memcmp(quoted + 1, value.data, (size_t)sizes[i]));
    }
    buffer_free(&value);
}

WIRE_TEST(long_arguments, are_forgotten_with_a_client_that_is_killed_halfway)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *observer = client_connect(server);
    int64_t id = ask_number(client, "CLIENT ID");
    struct buffer request = {0};

    buffer_printf(&request, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%0*d", 10 * SIZE, SIZE, 0);
    send_part(client, observer, buffer_bytes(&request));
    buffer_free(&request);
    cr_assert_eq(ask_number(observer, "CLIENT KILL ID %ld", id), 1);
    expect_reply(client, "closed");
    expect(observer, "EXISTS k", ":0");
}
