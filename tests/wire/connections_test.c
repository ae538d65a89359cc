#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/wire.h"

WIRE_TEST(connections, client_unblock_ends_a_wait_for_replicas)
{
    static const char *const cases[][3] = {
        {"WAIT 1 0", "TIMEOUT", ":0"},
        {"WAIT 1 0", "ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK"},
        {"WAITAOF 0 1 0", "ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK"},
    };
    struct server *server = server_start(NULL);
    struct client *waiter = client_connect(server), *admin = client_connect(server);
    int64_t id = ask_number(waiter, "CLIENT ID");

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tell(waiter, "%s", cases[i][0]);
        WAIT_UNTIL(ask_number(admin, "CLIENT UNBLOCK %ld %s", id, cases[i][1]) == 1);
        expect_reply(waiter, cases[i][2]);
        cr_assert_eq(ask_number(admin, "CLIENT UNBLOCK %ld", id), 0);
    }
    expect(waiter, "PING", "+PONG");
}

/* The seconds until the kernel probes the server's end of the connection: 0 if it never will, -1 if that is unclear. */
static long seconds_to_probe(const struct server *server, const struct client *client)
{
    enum { NO_TIMER = 0, KEEPALIVE_TIMER = 2 };
    struct sockaddr_in own = {0};
    char ports[32], line[256];
    FILE *table = fopen("/proc/net/tcp", "re");
    long seconds = -1;

    cr_assert_not_null(table);
    cr_assert_eq(getsockname(client->socket, (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    snprintf(ports, sizeof ports, ":%04X 0100007F:%04X 01 ", (unsigned)server->port, ntohs(own.sin_port));
    while (fgets(line, sizeof line, table)) {
        char *at = strstr(line, ports);
        if (!at) continue;
        long timer = strtol(at + strlen(ports) + strlen("tx_queue:rx_queue"), &at, 16);
        if (timer == NO_TIMER || timer == KEEPALIVE_TIMER) seconds = strtol(at + 1, NULL, 16) / sysconf(_SC_CLK_TCK);
    }
    fclose(table);
    return seconds;
}

WIRE_TEST(connections, tcp_keepalive_sets_the_kernels_timer_for_new_connections)
{
    struct server *server = server_start("--tcp-keepalive 5000");
    struct client *probed = client_connect(server);

    expect(probed, "CONFIG SET tcp-keepalive 0", "+OK");
    struct client *spared = client_connect(server);
    expect(spared, "PING", "+PONG");
    WAIT_UNTIL(seconds_to_probe(server, probed) > 4000);
    WAIT_UNTIL(seconds_to_probe(server, spared) == 0);
}

WIRE_TEST(connections, lolwut_names_the_server_and_checks_its_version_argument)
{
    struct client *client = client_connect(server_start(NULL));

    cr_assert_not_null(strstr(ask(client, "LOLWUT"), "for clients of Redis ver. "));
    cr_assert_not_null(strstr(ask(client, "LOLWUT VERSION 5"), "slotd "));
    expect(client, "LOLWUT VERSION five", "-ERR value is not an integer or out of range");
}
