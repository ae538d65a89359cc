/* loop.h: an event loop over connected sockets, on io_uring or on epoll.
 *
 * Thread: the one that created the loop; only loop_wake may be called from others. */
#pragma once

#include "net/output.h"
#include "net/tls.h"

enum loop_backend { LOOP_IO_URING, LOOP_EPOLL };

struct loop;

/* A socket in a loop. Its owner appends to `output`, calls wire_flush, and may offer `room`; the other fields are the
 * loop's. */
struct wire {
    struct output output;
    /* Where the owner would put the next bytes, which may then be received right there. Only `received` may change it,
     * and it must last until then, or until `closed`. */
    struct iovec room;

    struct loop *loop;
    int fd;
    bool is_paused, has_ended, is_broken, is_closing;
    bool is_receiving, is_sending; /* What the kernel has been asked for. */
    struct output sending;         /* Stays put while the kernel may read it. */
    struct output_cursor sent;
    size_t sending_left, unsealed_size;
    struct gathered_send *gathered;
    struct sealing *sealing; /* NULL without TLS. */
};

/* Of the functions below, a handler may call only wire_pause. */
struct wire_handlers {
    /* The bytes are borrowed until the handler returns. */
    void (*received)(struct wire *wire, struct bytes bytes);
    /* The peer will send no more. If it also takes no more, output is dropped from now on. */
    void (*ended)(struct wire *wire);
    /* A send has ended, having taken `size` bytes. */
    void (*sent)(struct wire *wire, size_t size);
    /* Follows wire_close, perhaps at once. The loop is done with the wire. */
    void (*closed)(struct wire *wire);
};

/* Returns NULL, with errno set, if the kernel refuses the back end. */
struct loop *loop_create(enum loop_backend backend, const struct wire_handlers *handlers);

/* Hands queued work to the kernel, waits for an event, and runs the handlers. A negative timeout is none. */
void loop_wait(struct loop *loop, int64_t timeout_ms);

/* Ends the current or next wait. */
void loop_wake(struct loop *loop);

/* Takes over a non-blocking socket. The wire must be zeroed. */
void wire_open(struct wire *wire, struct loop *loop, int fd);

/* Directly after wire_open. The owner goes on seeing plain text only, and frees the session once the wire is closed. A
 * handshake that fails or is overdue ends the wire. */
void wire_use_tls(struct wire *wire, struct tls *tls);

/* Stops or resumes reading. What the kernel has already read still arrives. */
void wire_pause(struct wire *wire, bool paused);

void wire_flush(struct wire *wire);

/* Drops what is unsent. */
void wire_close(struct wire *wire);

static inline size_t wire_unsent(const struct wire *wire)
{
    return wire->sending_left + wire->unsealed_size + output_size(&wire->output);
}
