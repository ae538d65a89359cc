/* What the server makes of inline commands, malformed frames and input past its limits. */
#include <sys/socket.h>

#include "tests/support/wire.h"

enum { KB = 1 << 10, MB = 1 << 20 };

static void send_filler(struct client *client, char character, size_t size)
{
    memset(buffer_reserve(&client->unsent, size), character, size);
    client->unsent.size += size;
    send_bytes(client, BYTES(""));
}

static void expect_dismissal(struct client *client, const char *error)
{
    expect_reply(client, error);
    expect_reply(client, "closed");
}

WIRE_TEST(protocol, inline_commands_take_quotes_and_either_line_end)
{
    struct client *client = client_connect(server_start(NULL));

    send_bytes(client, BYTES("set k \"two words\\x21\\n\"\r\n\r\n  \nGET\tk\n*0\r\n*-1\r\nECHO 'it\\'s'\r\n"));
    expect_reply(client, "+OK");
    expect_reply(client, "\"two words!\\n\"");
    expect_reply(client, "\"it's\"");
}

WIRE_TEST(protocol, a_malformed_frame_is_answered_after_what_came_before_and_ends_only_its_connection)
{
    static const char *const frames[][2] = {
        {"*x\r\n", "-ERR Protocol error: invalid multibulk length"},
        {"*2147483648\r\n", "-ERR Protocol error: invalid multibulk length"},
        {"*1\r\n:1\r\n", "-ERR Protocol error: expected '$', got ':'"},
        {"*1\r\n\r\n", "-ERR Protocol error: expected '$', got ' '"},
        {"*1\r\n$-1\r\n", "-ERR Protocol error: invalid bulk length"},
        {"*1\r\n$536870913\r\n", "-ERR Protocol error: invalid bulk length"},
        {"*1\r\n$2\r\nPING\r\n", "-ERR Protocol error: invalid CRLF in request"},
        {"ECHO \"open\r\n", "-ERR Protocol error: unbalanced quotes in request"},
    };
    struct server *server = server_start(NULL);
    struct client *bystander = client_connect(server);

    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        struct client *client = client_connect(server);

        queue(client, "INCR before");
        buffer_printf(&client->unsent, "%sINCR after\r\n", frames[i][0]);
        cr_assert_eq(receive_number(client), (int64_t)i + 1);
        expect_dismissal(client, frames[i][1]);
    }
    expect(bystander, "EXISTS after", ":0");
}

WIRE_TEST(protocol, a_line_without_an_end_is_refused_at_64_kb)
{
    static const char *const starts[][2] = {
        {"", "-ERR Protocol error: too big inline request"},
        {"*", "-ERR Protocol error: too big mbulk count string"},
        {"*1\r\n$", "-ERR Protocol error: too big bulk count string"},
    };
    struct server *server = server_start(NULL);

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct client *client = client_connect(server);

        send_bytes(client, bytes_of(starts[i][0]));
        send_filler(client, '1', 64 * KB + 1);
        expect_dismissal(client, starts[i][1]);
    }
}

WIRE_TEST(protocol, commands_in_the_body_of_an_http_request_do_not_run)
{
    struct server *server = server_start(NULL);
    struct client *browser = client_connect(server);

    send_bytes(browser, BYTES("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n"));
    expect_reply(browser, "closed");
    expect(client_connect(server), "EXISTS k", ":0");
}

WIRE_TEST(protocol, a_client_that_stops_sending_still_gets_every_reply)
{
    enum { COUNT = 3000 };
    struct client *client = client_connect(server_start(NULL));

    for (int i = 0; i < COUNT; i++) queue(client, "INCR n");
    send_bytes(client, BYTES("*2\r\n$4\r\nINCR"));
    shutdown(client->socket, SHUT_WR);
    for (int i = 1; i < COUNT; i++) receive(client);
    expect_dismissal(client, ":3000");
}

WIRE_TEST(limits, an_argument_or_string_may_reach_the_bulk_limit_and_not_pass_it)
{
    struct client *client = client_connect(server_start("--proto-max-bulk-len 1mb"));

    send_bytes(client, BYTES("*3\r\n$6\r\nAPPEND\r\n$1\r\nk\r\n$1048576\r\n"));
    send_filler(client, 'x', MB);
    send_bytes(client, BYTES("\r\n"));
    expect_reply(client, ":1048576");
    expect(client, "APPEND k x", "-ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    expect(client, "SETRANGE k 9223372036854775807 x", "-ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    send_bytes(client, BYTES("*3\r\n$6\r\nAPPEND\r\n$1\r\nk\r\n$1048577\r\n"));
    expect_dismissal(client, "-ERR Protocol error: invalid bulk length");
}

WIRE_TEST(limits, a_request_past_the_query_buffer_limit_ends_its_connection)
{
    struct server *server = server_start("--client-query-buffer-limit 1mb");
    struct client *unfinished = client_connect(server), *blocked = client_connect(server),
                  *other = client_connect(server);

    send_bytes(unfinished, BYTES("*2\r\n$4\r\nECHO\r\n$9000000\r\n"));
    send_filler(unfinished, 'x', MB);
    expect_dismissal(unfinished, "-ERR Protocol error: request exceeds client-query-buffer-limit");

    tell(blocked, "BLPOP never 0");
    WAIT_UNTIL(info_number(other, "blocked_clients") == 1);
    send_filler(blocked, '\n', MB + 1);
    expect_dismissal(blocked, "-ERR Protocol error: request exceeds client-query-buffer-limit");
    WAIT_UNTIL(info_number(other, "blocked_clients") == 0);
}

WIRE_TEST(limits, the_query_buffer_limit_holds_to_the_byte)
{
    static const char start[] = "*2\r\n$6\r\nEXISTS\r\n$1048548\r\n";
    int key_size = MB - (int)strlen(start) - 2;
    struct client *client = client_connect(server_start("--client-query-buffer-limit 1mb"));

    for (int size = key_size; size <= key_size + 1; size++)
        buffer_printf(&client->unsent, "*2\r\n$6\r\nEXISTS\r\n$%d\r\n%0*d\r\n", size, size, 0);
    expect_reply(client, ":0");
    expect_dismissal(client, "-ERR Protocol error: request exceeds client-query-buffer-limit");
}

WIRE_TEST(limits, a_pipeline_may_be_longer_than_the_query_buffer_limit)
{
    enum { COUNT = 600 };
    struct client *client = client_connect(server_start("--client-query-buffer-limit 1mb"));

    for (int i = 0; i < COUNT; i++) buffer_printf(&client->unsent, "*2\r\n$6\r\nEXISTS\r\n$9000\r\n%09000d\r\n", i);
    for (int i = 0; i < COUNT; i++) expect_reply(client, ":0");
}

WIRE_TEST(limits, a_transaction_past_the_limit_is_discarded_whole)
{
    struct client *client = client_connect(server_start("--client-query-buffer-limit 1mb"));

    expect(client, "MULTI", "+OK");
    for (int i = 0; i < 10; i++) cr_assert_str_eq(ask(client, "APPEND k %0100000d", i), "+QUEUED");
    cr_assert_str_eq(ask(client, "APPEND k %0100000d", 0), "-ERR transaction exceeds client-query-buffer-limit");
    expect(client, "EXEC", "-EXECABORT Transaction discarded because of previous errors.");
    expect(client, "EXISTS k", ":0");
}

WIRE_TEST(limits, a_client_past_maxclients_is_turned_away_until_one_leaves)
{
    struct server *server = server_start("--maxclients 2 --cluster-enabled no");
    struct client *first = client_connect(server), *second = client_connect(server);

    expect_dismissal(client_connect(server), "-ERR max number of clients reached");
    cr_assert_eq(info_number(first, "rejected_connections"), 1);
    client_close(second);
    WAIT_UNTIL(info_number(first, "connected_clients") == 1);
    expect(client_connect(server), "PING", "+PONG");
}

WIRE_TEST(limits, memory_follows_the_bytes_received_and_not_a_length_announced)
{
    struct server *server = server_start(NULL);
    struct client *observer = client_connect(server), *clients[] = {client_connect(server), client_connect(server)};
    int64_t before = info_number(observer, "used_memory");

    /* The reply to PING shows that what came with it has been parsed. */
    send_bytes(clients[0], BYTES("PING\r\n*2\r\n$4\r\nECHO\r\n$500000000\r\nabc"));
    send_bytes(clients[1], BYTES("PING\r\n*2000000000\r\n$4\r\nMGET\r\n"));
    expect_reply(clients[0], "+PONG");
    expect_reply(clients[1], "+PONG");
    cr_assert_lt(info_number(observer, "used_memory"), before + MB);

    send_filler(clients[0], 'x', 4 * MB);
    WAIT_UNTIL(info_number(observer, "used_memory") > before + 3 * MB);
    cr_assert_lt(info_number(observer, "used_memory"), before + 20 * MB);
    client_close(clients[0]);
    WAIT_UNTIL(info_number(observer, "used_memory") < before + MB);
}

WIRE_TEST(limits, an_idle_connection_costs_under_4_kb_whatever_it_did_before)
{
    enum { COUNT = 200 };
    struct server *server = server_start(NULL);
    struct client *observer = client_connect(server);
    int64_t before = info_number(observer, "used_memory");

    for (int i = 0; i < COUNT; i++) cr_assert_eq(ask_number(client_connect(server), "EXISTS %05000d", i), 0);
    WAIT_UNTIL(info_number(observer, "used_memory") < before + COUNT * 4 * KB);
}
