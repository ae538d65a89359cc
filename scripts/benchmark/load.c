/* load.c: the benchmark's load generator. Repeats one operation against a server on loopback, and prints its figures.
 *
 *     bench-load PORT CONNECTIONS PIPELINE KEYS MILLISECONDS REPLIES < operation
 *
 * The operation is REPLIES commands in RESP. In it, a run of @ becomes the digits of the operation's key number, and a
 * run of # random digits. Key numbers are random, except that with 0 milliseconds each is used once, in order.
 * Every connection sends PIPELINE operations and waits for all their replies. An error or a nil ends the run.
 * A transaction that WATCH aborted does not count as an operation. */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/buffer.h"
#include "net/clock.h"
#include "net/memory.h"
#include "net/number.h"
#include "net/random.h"

enum { READ_SIZE = 1 << 16, BLANKS_MAX = 64, EVENTS_MAX = 64, LATENCY_MAX_US = 1000000, PATIENCE_MS = 60000 };

struct blank {
    size_t offset, size;
    bool is_key;
};

struct caller {
    int socket;
    int64_t sent_at_us;
    uint64_t values_due;  /* An array that arrives adds its elements. */
    size_t bytes_to_skip; /* The rest of a bulk. */
    struct buffer unread; /* At most the start of a line, between reads. */
};

struct load {
    uint64_t pipeline, keys, replies;
    int64_t end_us; /* 0 if each key is used once. */
    struct buffer operation, request;
    struct blank blanks[BLANKS_MAX];
    size_t blank_count;

    uint64_t random_state, operations, aborted, round_trips;
    uint32_t *round_trips_by_us;
};

static uint64_t number_argument(const char *text)
{
    uint64_t number;

    if (!bytes_to_u64(bytes_of(text), &number)) errx(2, "not a number: %s", text);
    return number;
}

static void read_operation(struct load *load)
{
    struct buffer *operation = &load->operation;

    for (int character; (character = getchar()) != EOF;) {
        bool continues_run = operation->size && operation->data[operation->size - 1] == character;

        if (character == '@' || character == '#') {
            if (!continues_run && load->blank_count == BLANKS_MAX) errx(2, "too many blanks in the operation");
            if (!continues_run)
                load->blanks[load->blank_count++] = (struct blank){operation->size, 0, character == '@'};
            load->blanks[load->blank_count - 1].size++;
        }
        buffer_append_char(operation, (char)character);
    }
}

static void append_operation(struct load *load)
{
    uint64_t key = load->end_us ? random_next(&load->random_state) % load->keys : load->operations;
    size_t start = load->request.size;

    buffer_append(&load->request, buffer_bytes(&load->operation));
    for (const struct blank *blank = load->blanks; blank < load->blanks + load->blank_count; blank++) {
        char *digits = load->request.data + start + blank->offset;
        uint64_t number = blank->is_key ? key : random_next(&load->random_state);

        for (size_t i = blank->size; i--; number /= 10) digits[i] = (char)('0' + number % 10);
    }
    load->operations++;
}

/* Returns false if the run is over. */
static bool send_pipeline(struct load *load, struct caller *caller)
{
    uint64_t count = load->end_us ? load->pipeline : MIN(load->pipeline, load->keys - load->operations);

    load->request.size = 0;
    caller->sent_at_us = clock_steady_us();
    if (!count || (load->end_us && caller->sent_at_us >= load->end_us)) return false;
    for (uint64_t i = 0; i < count; i++) append_operation(load);
    caller->values_due = count * load->replies;
    if (send(caller->socket, load->request.data, load->request.size, MSG_NOSIGNAL) != (ssize_t)load->request.size)
        err(1, "send");
    return true;
}

static void take_line(struct load *load, struct caller *caller, struct bytes line)
{
    char type = line.data[0];
    uint64_t size = 0;
    bool is_abort = type == '*' && line.data[1] == '-', has_size = type == '$' || (type == '*' && !is_abort);

    if (type == '-' || (has_size && !bytes_to_u64(bytes_slice(line, 1, line.size), &size)))
        errx(1, "the server answered %.*s", BYTES_PRINTF(line));
    if (type == '$') caller->bytes_to_skip = size + 2;
    if (type == '*') caller->values_due += size;
    caller->values_due--;
    load->aborted += is_abort;
}

/* Returns whether every reply has now arrived. */
static bool receive_replies(struct load *load, struct caller *caller)
{
    struct buffer *unread = &caller->unread;
    ssize_t received = recv(caller->socket, buffer_reserve(unread, READ_SIZE), READ_SIZE, 0);
    if (received <= 0) errx(1, "the server hung up");

    const char *at = unread->data, *end = at + unread->size + received;
    for (;;) {
        size_t skipped = MIN(caller->bytes_to_skip, (size_t)(end - at));
        caller->bytes_to_skip -= skipped;
        at += skipped;

        const char *line_feed = memchr(at, '\n', (size_t)(end - at));
        if (!line_feed) break;
        take_line(load, caller, (struct bytes){at, (size_t)(line_feed - 1 - at)});
        at = line_feed + 1;
    }
    unread->size = (size_t)(end - at);
    memmove(unread->data, at, unread->size);
    return !caller->values_due && !caller->bytes_to_skip;
}

static void connect_caller(struct caller *caller, uint16_t port, int poller)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    caller->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(caller->socket, (struct sockaddr *)&address, sizeof address) != 0) err(1, "connect");
    setsockopt(caller->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    epoll_ctl(poller, EPOLL_CTL_ADD, caller->socket, &(struct epoll_event){.events = EPOLLIN, .data.ptr = caller});
}

static void run(struct load *load, struct caller *callers, size_t caller_count, int poller)
{
    struct epoll_event events[EVENTS_MAX];
    size_t waiting = 0;

    for (size_t i = 0; i < caller_count; i++) waiting += send_pipeline(load, &callers[i]);
    while (waiting) {
        int ready = epoll_wait(poller, events, EVENTS_MAX, PATIENCE_MS);

        if (!ready) errx(1, "the server does not answer");
        for (int i = 0; i < ready; i++) {
            struct caller *caller = events[i].data.ptr;

            if (!receive_replies(load, caller)) continue;
            int64_t latency_us = clock_steady_us() - caller->sent_at_us;
            load->round_trips_by_us[MIN(latency_us, LATENCY_MAX_US)]++;
            load->round_trips++;
            waiting -= !send_pipeline(load, caller);
        }
    }
}

static int p99_us(const struct load *load)
{
    int latency_us = 0;

    for (uint64_t seen = 0; (seen += load->round_trips_by_us[latency_us]) * 100 < load->round_trips * 99;) latency_us++;
    return latency_us;
}

int main(int argc, char **argv)
{
    if (argc != 7) errx(2, "usage: bench-load PORT CONNECTIONS PIPELINE KEYS MILLISECONDS REPLIES < operation");

    size_t caller_count = number_argument(argv[2]);
    int64_t duration_us = (int64_t)number_argument(argv[5]) * 1000;
    struct load load = {
        .pipeline = number_argument(argv[3]),
        .keys = number_argument(argv[4]),
        .replies = number_argument(argv[6]),
        .random_state = random_u64(),
        .round_trips_by_us = mem_zalloc((LATENCY_MAX_US + 1) * sizeof(uint32_t)),
    };
    if (!load.keys) errx(2, "needs at least one key");
    read_operation(&load);

    struct caller *callers = mem_zalloc(caller_count * sizeof *callers);
    int poller = epoll_create1(0);
    for (size_t i = 0; i < caller_count; i++) connect_caller(&callers[i], (uint16_t)number_argument(argv[1]), poller);

    int64_t start_us = clock_steady_us();
    load.end_us = duration_us ? start_us + duration_us : 0;
    run(&load, callers, caller_count, poller);
    printf("{\"operations\": %lu, \"seconds\": %.6f, \"p99_us\": %d}\n", load.operations - load.aborted,
           (double)(clock_steady_us() - start_us) / 1e6, p99_us(&load));
    return 0;
}
