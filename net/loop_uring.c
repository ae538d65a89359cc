/* The io_uring back end: one multishot receive per socket into shared buffers, and one system call per wait. */
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <sys/mman.h>

#include "net/log.h"
#include "net/loop_backend.h"
#include "net/memory.h"

enum {
    SUBMISSIONS = 512,
    COMPLETIONS = 2048,
    BUFFER_COUNT = 128,
    /* An odd number of cache lines, so that the starts of the buffers do not all compete for one cache set. */
    BUFFER_SIZE = 16 * 1024 + CACHE_LINE,
    BUFFER_GROUP = 0,
    TRANSFER_MAX = 1 << 30, /* A request's length has 32 bits. */
};

/* Kept in the low bits of a request's user data, under the wire's address. */
enum purpose { FOR_NOTHING, FOR_RECEIVE, FOR_SEND, FOR_WAKE, PURPOSE_MASK = 3 };

struct uring_loop {
    struct loop base;
    struct io_uring ring;
    struct io_uring_buf_ring *free_buffers;
    char *buffers;
};

static struct uring_loop *loop_of(const struct wire *wire) { return (struct uring_loop *)wire->loop; }

static uint64_t tag(const struct wire *wire, enum purpose purpose) { return (uintptr_t)wire | purpose; }

static void check_enter(int result)
{
    if (result < 0 && result != -EINTR && result != -ETIME && result != -EAGAIN && result != -EBUSY)
        log_fatal("io_uring_enter: %s", strerror(-result));
}

static struct io_uring_sqe *next_request(struct uring_loop *loop, uint64_t user_data)
{
    struct io_uring_sqe *request;
    while (!(request = io_uring_get_sqe(&loop->ring))) check_enter(io_uring_submit(&loop->ring));
    io_uring_sqe_set_data64(request, user_data);
    return request;
}

static void cancel(struct wire *wire, enum purpose purpose)
{
    io_uring_prep_cancel64(next_request(loop_of(wire), FOR_NOTHING), tag(wire, purpose), 0);
}

static char *buffer_at(const struct uring_loop *loop, unsigned id) { return loop->buffers + (size_t)id * BUFFER_SIZE; }

static void provide_buffer(struct uring_loop *loop, unsigned id)
{
    io_uring_buf_ring_add(loop->free_buffers, buffer_at(loop, id), BUFFER_SIZE, (unsigned short)id, BUFFER_COUNT - 1,
                          0);
    io_uring_buf_ring_advance(loop->free_buffers, 1);
}

static void watch_for_wakes(struct uring_loop *loop, int wake_fd)
{
    io_uring_prep_poll_multishot(next_request(loop, FOR_WAKE), wake_fd, POLLIN);
}

static void update_receiving(struct wire *wire)
{
    if (wire->is_receiving == wire_wants_input(wire)) return;
    if (wire->is_receiving) {
        cancel(wire, FOR_RECEIVE);
        return;
    }
    struct io_uring_sqe *request = next_request(loop_of(wire), tag(wire, FOR_RECEIVE));
    if (wire_has_room(wire)) {
        io_uring_prep_recv(request, wire->fd, wire->room.iov_base, MIN(wire->room.iov_len, TRANSFER_MAX), 0);
    } else {
        io_uring_prep_recv_multishot(request, wire->fd, NULL, 0, 0);
        request->flags |= IOSQE_BUFFER_SELECT;
        request->buf_group = BUFFER_GROUP;
    }
    wire->is_receiving = true;
}

static void send_some(struct wire *wire)
{
    struct io_uring_sqe *request = next_request(loop_of(wire), tag(wire, FOR_SEND));

    if (wire->sending.splice_count)
        io_uring_prep_sendmsg(request, wire->fd, wire_gather(wire), MSG_NOSIGNAL);
    else
        io_uring_prep_send(request, wire->fd, wire->sending.buffer.data + wire->sent.offset,
                           MIN(wire->sending_left, TRANSFER_MAX), MSG_NOSIGNAL);
    wire->is_sending = true;
}

static void release_if_done(struct wire *wire)
{
    if (wire->is_closing && !wire->is_receiving && !wire->is_sending) wire_release(wire);
}

static void close_wire(struct wire *wire)
{
    update_receiving(wire);
    if (wire->is_sending) cancel(wire, FOR_SEND);
    release_if_done(wire);
}

static void complete_receive(struct uring_loop *loop, struct wire *wire, const struct io_uring_cqe *completion)
{
    if (completion->flags & IORING_CQE_F_BUFFER) {
        unsigned id = completion->flags >> IORING_CQE_BUFFER_SHIFT;
        bool had_room = wire_has_room(wire);

        wire_received(wire, buffer_at(loop, id), completion->res);
        provide_buffer(loop, id);
        /* The receive that follows this one will use the room. */
        if (!had_room && wire_has_room(wire) && completion->flags & IORING_CQE_F_MORE) cancel(wire, FOR_RECEIVE);
    } else if (completion->res != -ENOBUFS && completion->res != -ECANCELED) {
        wire_received(wire, wire->room.iov_base, completion->res);
    }
    if (completion->flags & IORING_CQE_F_MORE) return;
    wire->is_receiving = false;
    update_receiving(wire);
    release_if_done(wire);
}

static void complete(struct uring_loop *loop, const struct io_uring_cqe *completion)
{
    struct wire *wire =
        (struct wire *)(uintptr_t)(completion->user_data & ~(uint64_t)PURPOSE_MASK); // NOLINT(*-int-to-ptr)

    switch (completion->user_data & PURPOSE_MASK) {
    case FOR_RECEIVE: complete_receive(loop, wire, completion); break;
    case FOR_SEND:
        wire->is_sending = false;
        if (wire_sent(wire, completion->res)) send_some(wire);
        release_if_done(wire);
        break;
    case FOR_WAKE:
        if (!(completion->flags & IORING_CQE_F_MORE)) watch_for_wakes(loop, loop->base.wake_fd);
        break;
    default: break;
    }
}

static void wait_for_events(struct loop *base, int64_t timeout_ms)
{
    struct uring_loop *loop = (struct uring_loop *)base;
    struct __kernel_timespec timeout = {.tv_sec = timeout_ms / 1000, .tv_nsec = timeout_ms % 1000 * 1000000};
    struct io_uring_cqe *completion;
    unsigned head, count = 0;

    if (timeout_ms == 0)
        check_enter(io_uring_submit_and_get_events(&loop->ring));
    else if (timeout_ms < 0)
        check_enter(io_uring_submit_and_wait(&loop->ring, 1));
    else
        check_enter(io_uring_submit_and_wait_timeout(&loop->ring, &completion, 1, &timeout, NULL));

    io_uring_for_each_cqe(&loop->ring, head, completion) {
        complete(loop, completion);
        count++;
    }
    io_uring_cq_advance(&loop->ring, count);
}

static int set_up_buffers(struct uring_loop *loop)
{
    size_t ring_size = BUFFER_COUNT * sizeof(struct io_uring_buf),
           size = ring_size + (size_t)BUFFER_COUNT * BUFFER_SIZE;
    /* The buffers are used in turn, so all their pages would soon be faulted in, one receive at a time. */
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED) return -errno;

    struct io_uring_buf_reg registration = {
        .ring_addr = (uintptr_t)memory, .ring_entries = BUFFER_COUNT, .bgid = BUFFER_GROUP};
    int result = io_uring_register_buf_ring(&loop->ring, &registration, 0);
    if (result < 0) {
        munmap(memory, size);
        return result;
    }
    loop->free_buffers = (struct io_uring_buf_ring *)(void *)memory;
    loop->buffers = memory + ring_size;
    for (unsigned id = 0; id < BUFFER_COUNT; id++) provide_buffer(loop, id);
    return 0;
}

struct loop *uring_loop_create(int wake_fd)
{
    static const struct loop_operations operations = {wait_for_events, update_receiving, send_some, close_wire};
    /* DEFER_TASKRUN came with Linux 6.1, after everything else used here; so an older kernel refuses at once. */
    struct io_uring_params parameters = {
        .flags =
            IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
        .cq_entries = COMPLETIONS,
    };
    struct uring_loop *loop = mem_zalloc_isolated(sizeof *loop);

    int result = io_uring_queue_init_params(SUBMISSIONS, &loop->ring, &parameters);
    if (result == 0 && (result = set_up_buffers(loop)) < 0) io_uring_queue_exit(&loop->ring);
    if (result < 0) {
        mem_free(loop);
        errno = -result;
        return NULL;
    }
    io_uring_register_ring_fd(&loop->ring);
    loop->base.operations = &operations;
    watch_for_wakes(loop, wake_fd);
    return &loop->base;
}
