#include "tests/support/wire.h"

WIRE_TEST(pipeline, replies_keep_request_order_across_shards)
{
    enum { KEY_COUNT = 20000 };
    struct client *client = client_connect(server_start(NULL));

    for (int i = 0; i < KEY_COUNT; i++) queue(client, "INCRBY key:%d %d", i, i);
    for (int i = 0; i < KEY_COUNT; i++)
        if (receive_number(client) != i) cr_assert_fail("Reply %d is out of order", i);
    expect(client, "DBSIZE", ":20000");
}

WIRE_TEST(pipeline, a_command_may_arrive_a_byte_at_a_time)
{
    struct server *server = server_start(NULL);
    struct client *slow = client_connect(server), *other = client_connect(server);
    struct bytes command = BYTES("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r\n\xff\r\n");

    for (size_t i = 0; i < command.size; i++) {
        expect(other, "EXISTS k", ":0");
        cr_assert_not(has_reply(slow));
        send_bytes(slow, bytes_slice(command, i, i + 1));
    }
    expect_reply(slow, "+OK");
    expect(other, "GET k", "\"a\\r\\n\\\\xff\"");
    client_close(slow);
    WAIT_UNTIL(info_number(other, "connected_clients") == 1);
}
