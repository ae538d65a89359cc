/* link.h: a blocking connection to a server on this machine, which counts the replies and keeps none.
 * Any failure ends the process, and so does an error reply. */
#pragma once

#include <openssl/ssl.h>

#include "net/buffer.h"

enum { PATIENCE_SECONDS = 20 };

struct target {
    const char *address; /* A port on loopback, or the absolute path of a Unix socket. */
    SSL_CTX *tls;        /* NULL for none. */
    bool allows_nil;     /* Otherwise a nil is a failure: the workload has missed its data. */
};

struct link {
    const struct target *target;
    int socket;
    BIO *stream;

    size_t values_due;    /* Of the reply that is arriving. An aggregate adds its elements. */
    size_t bytes_to_skip; /* The rest of a bulk. */
    bool is_push;
    struct buffer unread; /* The start of a line. */
};

struct arrivals {
    size_t replies, pushes;
    size_t aborts; /* Replies that are the nil array. */
};

void link_open(struct link *link, const struct target *target);
void link_close(struct link *link);
void link_send(struct link *link, struct bytes request);
/* Reads once, and counts what that completes. */
struct arrivals link_receive(struct link *link);
