/* server.h: slotd processes for a test, each in a scratch directory and on a free port. They die with the test. */
#pragma once

#include <sys/types.h>

#include "net/buffer.h"

struct server {
    int port;
    pid_t pid;          /* 0 once it has stopped. */
    char directory[64]; /* Its working directory, so relative paths in flags end up here. */

    int port_claims[2];
    struct buffer output;
    struct server *next;
};

/* Returns once the server accepts connections. The flags are a format for words in the shell's quoting, and win over
 * the environment's choices; a first word without dashes names a configuration file. NULL means no flags. */
PRINTF_LIKE(1) struct server *server_start(const char *flags, ...);

/* For flags that slotd must refuse: requires it to exit with an error, and returns what it said. */
PRINTF_LIKE(1) const char *server_refusal(const char *flags, ...);

/* All that it has printed so far, valid until the next call. */
const char *server_output(struct server *server);

/* Both require exit status 0. The first sends SIGTERM; the second is for a server that was told to shut down. */
void server_stop(struct server *server);
void server_await_exit(struct server *server);

void servers_stop_all(void);
void servers_free_all(void);
