/* loop_backend.h: what io_uring and epoll each provide to loop.c, and what they get from it. */
#pragma once

#include <sys/socket.h>

#include "net/chain.h"
#include "net/loop.h"

struct loop_operations {
    void (*wait)(struct loop *loop, int64_t timeout_ms);
    /* Makes the kernel's reading agree with wire_wants_input. */
    void (*update_receiving)(struct wire *wire);
    /* Starts on `sending`, and goes on for as long as wire_sent returns true. */
    void (*send)(struct wire *wire);
    /* Calls wire_release once the kernel is done with the wire. */
    void (*close)(struct wire *wire);
};

/* The first member of each back end's own state. */
struct loop {
    const struct loop_operations *operations;
    const struct wire_handlers *handlers;
    int wake_fd;             /* An eventfd that is watched for edges and never read. */
    struct chain handshakes; /* Of sealings, the oldest first. */
    struct buffer unsealed;  /* What the latest receive over TLS has said. */
};

/* What a wire needs for TLS. Its `sending` then holds records. */
struct sealing {
    struct wire *wire;
    struct tls *tls;
    struct output plain; /* Encrypted a step at a time, so that a large reply is not copied whole. */
    struct output_cursor sealed;
    struct link in_handshake;
    bool is_in_handshake, is_cut_short;
};

struct loop *uring_loop_create(int wake_fd);
struct loop *epoll_loop_create(int wake_fd);

static inline bool wire_wants_input(const struct wire *wire)
{
    return !wire->is_paused && !wire->has_ended && !wire->is_closing;
}

/* Less is not worth leaving the shared buffers for. */
static inline bool wire_has_room(const struct wire *wire) { return wire->room.iov_len >= 256 * 1024 && !wire->sealing; }

/* Describes the next bytes to send when blobs are among them. Valid until wire_sent. */
struct msghdr *wire_gather(struct wire *wire);

/* Both take the kernel's result: a size, or minus an error number. wire_sent returns whether more is to be sent. */
void wire_received(struct wire *wire, const char *data, ssize_t result);
bool wire_sent(struct wire *wire, ssize_t result);

void wire_release(struct wire *wire);

/* loop_tls.c, for loop.c. The first returns whether the peer may send more; the second follows when it will not. */
bool sealing_receive(struct wire *wire, struct bytes received);
void sealing_end(struct wire *wire);
/* Fills `sending`, which is empty. */
void sealing_load(struct wire *wire);
void sealing_free(struct wire *wire);
/* Ends a handshake that is overdue. Returns the timeout, shortened so that the next is ended in time. */
int64_t handshakes_review(struct loop *loop, int64_t timeout_ms);
