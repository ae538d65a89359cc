/* The epoll back end, for where io_uring is refused. Sends are tried at once; reads are level-triggered. */
#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>

#include "net/log.h"
#include "net/loop_backend.h"
#include "net/memory.h"

struct epoll_loop {
    struct loop base;
    int fd;
    struct epoll_event events[256];
    char buffer[64 * 1024];
};

/* A socket of no interest leaves the set, which would otherwise report its hang-up again and again. */
static void set_interest(struct wire *wire, bool receiving, bool sending)
{
    if (receiving == wire->is_receiving && sending == wire->is_sending) return;

    struct epoll_event event = {.events = (receiving ? EPOLLIN : 0) | (sending ? EPOLLOUT : 0), .data.ptr = wire};
    int change = !event.events ? EPOLL_CTL_DEL : wire->is_receiving || wire->is_sending ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(((struct epoll_loop *)wire->loop)->fd, change, wire->fd, &event) < 0) {
        wire->is_broken = true;
        wire_received(wire, NULL, -errno);
        return;
    }
    wire->is_receiving = receiving;
    wire->is_sending = sending;
}

static void update_receiving(struct wire *wire) { set_interest(wire, wire_wants_input(wire), wire->is_sending); }

static void send_some(struct wire *wire)
{
    ssize_t result = wire->sending.splice_count ? sendmsg(wire->fd, wire_gather(wire), MSG_NOSIGNAL)
                                                : send(wire->fd, wire->sending.buffer.data + wire->sent.offset,
                                                       wire->sending_left, MSG_NOSIGNAL);
    bool has_more = wire_sent(wire, result < 0 ? -errno : result);
    set_interest(wire, wire->is_receiving, has_more);
}

static void receive_some(struct epoll_loop *loop, struct wire *wire)
{
    struct iovec room = wire_has_room(wire) ? wire->room : (struct iovec){loop->buffer, sizeof loop->buffer};
    ssize_t result = recv(wire->fd, room.iov_base, room.iov_len, 0);

    if (result < 0 && (errno == EAGAIN || errno == EINTR)) return;
    wire_received(wire, room.iov_base, result < 0 ? -errno : result);
    update_receiving(wire);
}

static void close_wire(struct wire *wire)
{
    set_interest(wire, false, false);
    wire_release(wire);
}

static void wait_for_events(struct loop *base, int64_t timeout_ms)
{
    struct epoll_loop *loop = (struct epoll_loop *)base;
    int count = epoll_wait(loop->fd, loop->events, COUNT_OF(loop->events), (int)MIN(timeout_ms, INT_MAX));

    if (count < 0 && errno != EINTR) log_fatal("epoll_wait: %s", strerror(errno));
    for (int i = 0; i < count; i++) {
        struct wire *wire = loop->events[i].data.ptr;
        uint32_t events = loop->events[i].events;

        if (!wire) continue; /* A wake. */
        if (wire->is_receiving && events & (EPOLLIN | EPOLLHUP | EPOLLERR)) receive_some(loop, wire);
        if (wire->is_sending && events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) send_some(wire);
    }
}

struct loop *epoll_loop_create(int wake_fd)
{
    static const struct loop_operations operations = {wait_for_events, update_receiving, send_some, close_wire};
    int fd = epoll_create1(EPOLL_CLOEXEC);

    if (fd < 0 || epoll_ctl(fd, EPOLL_CTL_ADD, wake_fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0)
        return NULL;
    struct epoll_loop *loop = mem_zalloc_isolated(sizeof *loop);
    loop->base.operations = &operations;
    loop->fd = fd;
    return &loop->base;
}
