/* client.h: a test's connections. Commands and replies are written as notation.h says.
 *
 * Lifetime: a returned reply is valid until the client's next one. */
#pragma once

#include <netinet/in.h>

#include "tests/support/server.h"

struct client {
    int socket; /* -1 once closed. */

    struct buffer unsent, received, reply;
    size_t consumed; /* Of what was received. */
    bool hung_up;
    struct client *next;
};

struct client *client_connect(const struct server *server);
void client_close(struct client *client);
/* Also waits for the server to hang up, which takes the client out of its counts. */
void client_dismiss(struct client *client);

/* For any kind of socket address. NULL if nothing listens there. */
struct client *client_try_connect(const void *address, size_t size);
struct sockaddr_in loopback_address(int port);

/* Sends a command and returns the next reply. */
PRINTF_LIKE(2) const char *ask(struct client *client, const char *format, ...);

/* The same for a reply that must be an integer, or a bulk that holds one. */
PRINTF_LIKE(2) int64_t ask_number(struct client *client, const char *format, ...);

/* Sends a command and reads nothing. */
PRINTF_LIKE(2) void tell(struct client *client, const char *format, ...);

/* Holds a command back, so that a pipeline leaves in one write with the next call that sends or receives. */
PRINTF_LIKE(2) void queue(struct client *client, const char *format, ...);

/* Sends raw bytes, after any queued commands. Takes replies off the socket only if it cannot write otherwise. */
void send_bytes(struct client *client, struct bytes bytes);

/* The next reply, or "closed" if the server hung up. */
const char *receive(struct client *client);
int64_t receive_number(struct client *client);

/* Whether any byte of a reply, or a hang-up, has arrived. Does not wait. */
bool has_reply(struct client *client);

/* A numeric field of INFO, such as "connected_clients". */
int64_t info_number(struct client *client, const char *field);

void clients_free_all(void);
