/* maxmemory-clients closes the largest connections, whatever makes them large. */
#include <stdio.h>

#include "tests/support/wire.h"

enum { NAME_SIZE = 1000 };

static void await_evictions(struct client *observer, int64_t count)
{
    WAIT_UNTIL(info_number(observer, "evicted_clients") == count && info_number(observer, "connected_clients") == 1);
}

/* Ignores the replies, and the end of the connection. */
static void send_names(struct client *client, const char *command, int count)
{
    char line[NAME_SIZE + 32];

    for (int i = 0; i < count; i++)
        send(client->socket, line, (size_t)snprintf(line, sizeof line, "%s {k}%0*d\r\n", command, NAME_SIZE, i),
             MSG_NOSIGNAL);
}

WIRE_TEST(client_budget, watches_subscriptions_queues_and_waiting_input_all_count)
{
    static const char *const ways[][2] = {
        {"PING", "WATCH"}, {"PING", "SUBSCRIBE"}, {"MULTI", "GET"}, {"BLPOP nothing 0", "GET"}};
    struct server *server = server_start("--maxmemory-clients 200kb");
    struct client *observer = client_connect(server);

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct client *client = client_connect(server);
        tell(client, "%s", ways[i][0]);
        send_names(client, ways[i][1], 250);
        await_evictions(observer, (int64_t)i + 1);
    }
}

WIRE_TEST(client_budget, a_client_that_does_not_read_goes_and_the_keys_stay)
{
    struct server *server = server_start("--maxmemory 50mb --maxmemory-policy allkeys-lru --maxmemory-clients 1%%");
    struct client *observer = client_connect(server), *deaf = client_connect(server);

    expect(observer, "CONFIG GET maxmemory-clients", "[\"maxmemory-clients\", \"1%\"]");
    expect(observer, "SETRANGE k 999999 x", ":1000000");
    tell(deaf, "GETRANGE k 0 -1");
    await_evictions(observer, 1);
    expect(observer, "EXISTS k", ":1");
}

static struct client *watcher_of(struct server *server, int name_count)
{
    struct client *client = client_connect(server);

    for (int i = 0; i < name_count; i++) queue(client, "WATCH {k}%0*d", NAME_SIZE, i);
    tell(client, "PING");
    for (int i = 0; i < name_count; i++) expect_reply(client, "+OK");
    expect_reply(client, "+PONG");
    return client;
}

WIRE_TEST(client_budget, a_lower_limit_closes_the_largest_silent_client_that_is_not_exempt)
{
    struct server *server = server_start(NULL);
    struct client *small = watcher_of(server, 100), *exempt = watcher_of(server, 600);

    watcher_of(server, 300);
    expect(exempt, "CLIENT NO-EVICT ON", "+OK");
    expect(small, "CONFIG SET maxmemory-clients 400kb", "+OK");
    WAIT_UNTIL(info_number(small, "connected_clients") == 2);
    cr_assert_eq(info_number(exempt, "evicted_clients"), 1);
}

WIRE_TEST(client_budget, the_setting_is_a_size_or_a_percentage)
{
    struct client *client = client_connect(server_start("--maxmemory-clients 1mb"));

    expect(client, "CONFIG SET maxmemory-clients 101%", "-ERR CONFIG SET failed ...");
    expect(client, "CONFIG SET maxmemory-clients -5%", "-ERR CONFIG SET failed ...");
    expect(client, "CONFIG SET maxmemory-clients -5", "-ERR CONFIG SET failed ...");
    expect(client, "CONFIG GET maxmemory-clients", "[\"maxmemory-clients\", \"1048576\"]");
}
