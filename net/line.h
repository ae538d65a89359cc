/* line.h: a connection to another server, for code that waits for each step. A step that fails has said why in
 * `problem`, unless it was `await` that gave up.
 *
 * Thread: one at a time. */
#pragma once

#include "net/transport.h"

enum { LINE_SIZE = 512 };

struct line {
    struct transport transport;
    struct buffer input; /* Received, and not yet used. */
    struct buffer problem;
    int64_t active_us; /* When it last began to connect, or received something. */
    /* Set by the owner. Returns true once the socket is ready for these events of poll(), or false to give up. */
    bool (*await)(struct line *line, short events);
};

/* Keeps the first problem. Returns false. */
PRINTF_LIKE(2) bool line_fail(struct line *line, const char *format, ...);

bool line_connect(struct line *line, const char *host, int port);

/* Directly after line_connect: takes over a session that dials, and makes the handshake. */
bool line_use_tls(struct line *line, struct tls *tls);

bool line_send(struct line *line, struct bytes bytes);

/* Adds to the input what has arrived, which may be nothing. */
bool line_receive(struct line *line);
void line_consume(struct line *line, size_t size);

/* Reads a status, an error or a length. Passes over empty lines, with which a server shows that it is alive. */
bool line_read(struct line *line, char text[LINE_SIZE]);

/* Leaves only the problem. */
void line_close(struct line *line);
