#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/loop_backend.h"
#include "net/memory.h"

struct gathered_send {
    struct msghdr message;
    struct iovec vectors[128];
};

struct loop *loop_create(enum loop_backend backend, const struct wire_handlers *handlers)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) return NULL;

    struct loop *loop = backend == LOOP_IO_URING ? uring_loop_create(wake_fd) : epoll_loop_create(wake_fd);
    if (!loop) {
        int cause = errno;
        close(wake_fd);
        errno = cause;
        return NULL;
    }
    loop->handlers = handlers;
    loop->wake_fd = wake_fd;
    return loop;
}

void loop_wait(struct loop *loop, int64_t timeout_ms)
{
    if (UNLIKELY(loop->handshakes.first)) timeout_ms = handshakes_review(loop, timeout_ms);
    loop->operations->wait(loop, timeout_ms);
}

void loop_wake(struct loop *loop) { eventfd_write(loop->wake_fd, 1); }

void wire_open(struct wire *wire, struct loop *loop, int fd)
{
    wire->loop = loop;
    wire->fd = fd;
    loop->operations->update_receiving(wire);
}

void wire_pause(struct wire *wire, bool paused)
{
    if (wire->is_paused == paused) return;
    wire->is_paused = paused;
    wire->loop->operations->update_receiving(wire);
}

void wire_received(struct wire *wire, const char *data, ssize_t result)
{
    if (wire->is_closing || wire->has_ended) return;
    if (result > 0 && !wire->sealing) {
        wire->loop->handlers->received(wire, (struct bytes){data, (size_t)result});
    } else if (result <= 0 || !sealing_receive(wire, (struct bytes){data, (size_t)result})) {
        if (wire->sealing) sealing_end(wire);
        wire->has_ended = true;
        wire->loop->handlers->ended(wire);
    }
}

/* Moves the output to where it stays put. Returns whether there is any. */
static bool load_next_send(struct wire *wire)
{
    output_free(&wire->sending);
    if (wire->is_broken || wire->is_closing) output_free(&wire->output);
    if (wire->sealing)
        sealing_load(wire);
    else
        output_take(&wire->sending, &wire->output);
    wire->sent = (struct output_cursor){0};
    wire->sending_left = output_size(&wire->sending);
    return wire->sending_left;
}

void wire_flush(struct wire *wire)
{
    if (!wire->sending_left && load_next_send(wire)) wire->loop->operations->send(wire);
}

struct msghdr *wire_gather(struct wire *wire)
{
    struct gathered_send *gathered = wire->gathered = mem_alloc(sizeof *gathered);
    size_t count = output_gather(&wire->sending, wire->sent, gathered->vectors, COUNT_OF(gathered->vectors));

    gathered->message = (struct msghdr){.msg_iov = gathered->vectors, .msg_iovlen = count};
    return &gathered->message;
}

bool wire_sent(struct wire *wire, ssize_t result)
{
    mem_free(wire->gathered);
    wire->gathered = NULL;
    if (result == -EAGAIN || result == -EINTR) result = 0;
    wire->is_broken |= result < 0;

    if (!wire->is_broken && !wire->is_closing && (size_t)result < wire->sending_left) {
        wire->sending_left -= (size_t)result;
        output_advance(&wire->sending, &wire->sent, (size_t)result);
    } else {
        load_next_send(wire);
    }
    if (!wire->is_closing) wire->loop->handlers->sent(wire, (size_t)MAX(result, 0));
    return wire->sending_left;
}

void wire_close(struct wire *wire)
{
    if (wire->sealing) wire->sealing->is_cut_short = wire_unsent(wire);
    wire->is_closing = true;
    wire->loop->operations->close(wire);
}

void wire_release(struct wire *wire)
{
    if (wire->sealing) sealing_free(wire);
    close(wire->fd);
    output_free(&wire->output);
    output_free(&wire->sending);
    wire->loop->handlers->closed(wire);
}
