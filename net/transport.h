/* transport.h: a non-blocking socket, with TLS or without, for code that waits by poll(). The functions return what
 * the system calls do, with one more rule: after EAGAIN, the next send must begin with the same bytes.
 *
 * Thread: one that sends and one that receives, at a time. */
#pragma once

#include "net/tls.h"

struct transport {
    int fd;          /* -1 if there is none. */
    struct tls *tls; /* NULL for plain text. */
};

ssize_t transport_send_vectors(struct transport transport, struct iovec *vectors, size_t count);
ssize_t transport_send(struct transport transport, struct bytes bytes);
ssize_t transport_send_file(struct transport transport, int file_fd, off_t *offset, size_t limit);

/* Reads up to `limit` bytes from the socket, and appends what they say. */
ssize_t transport_receive(struct transport transport, struct buffer *input, size_t limit);

static inline bool transport_is_in_handshake(struct transport transport)
{
    return transport.tls && tls_state(transport.tls) == TLS_IN_HANDSHAKE;
}

/* What to poll for. A handshake goes on by transport_receive, whichever event has come. */
short transport_events(struct transport transport, bool has_output);

/* Explains the errno of a failed call. */
const char *transport_problem(struct transport transport, int error);

void transport_close(struct transport *transport);
