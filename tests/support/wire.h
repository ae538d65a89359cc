/* wire.h: tests of a real slotd process over real sockets.
 *
 *     WIRE_TEST(lists, a_push_wakes_a_blocked_client)
 *     {
 *         struct server *server = server_start("--maxmemory 10mb");
 *         struct client *waiter = client_connect(server), *pusher = client_connect(server);
 *
 *         tell(waiter, "BLPOP jobs 0");
 *         WAIT_UNTIL(info_number(pusher, "blocked_clients") == 1);
 *         expect(pusher, "RPUSH jobs 'first job'", ":1");
 *         expect_reply(waiter, "[\"jobs\", \"first job\"]");
 *     }
 *
 * Environment: SLOTD_SERVER      the binary; by default the one built beside the tests
 *              SLOTD_THREADS     its --threads; by default 4, and 1, 2 and 4 for transcripts
 *              SLOTD_IO_BACKEND  its --io-backend: io_uring, epoll or (the default) auto
 *              SLOTD_CASES       a pattern for the transcripts to run, such as "list*"
 * Thread:      the test's own. For concurrency, tell several clients before reading from any.
 * Lifetime:    servers and clients are cleaned up when the test ends. Whatever goes wrong fails the test. */
#pragma once

#include <criterion/criterion.h>

#include "tests/support/client.h"
#include "tests/support/notation.h"
#include "tests/support/server.h"
#include "tests/support/wait.h"

/* Releases every server and client, and shows the output of the servers that a failed test left running. */
void wire_clean_up(void);

/* A test that passes only if its servers then exit with 0 on SIGTERM, which they do not after a sanitizer report. */
#define WIRE_TEST(suite, name)               \
    static void suite##_##name##_body(void); \
    Test(suite, name, .fini = wire_clean_up) \
    {                                        \
        suite##_##name##_body();             \
        servers_stop_all();                  \
    }                                        \
    static void suite##_##name##_body(void)

/* Reads one reply and compares it; `wanted` may end in "...". */
#define expect_reply(client, wanted) check_reply(receive(client), wanted, "the next reply", __FILE__, __LINE__)

/* Sends one command and compares its reply. */
#define expect(client, command, wanted) check_reply(ask(client, "%s", command), wanted, command, __FILE__, __LINE__)

void check_reply(const char *got, const char *wanted, const char *subject, const char *file, int line);
