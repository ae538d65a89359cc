/* The uplink's socket. */
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/memory.h"
#include "net/resp_writer.h"
#include "net/socket.h"
#include "server/node.h"
#include "server/replication/uplink.h"

enum { READ_BYTES = 256 * 1024, INPUT_KEPT_MAX = 4 * READ_BYTES, POLL_MS = 1000 };

bool uplink_fail(struct uplink *uplink, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!uplink->problem.size) buffer_vprintf(&uplink->problem, format, arguments);
    va_end(arguments);
    return false;
}

bool uplink_poll(struct uplink *uplink, short events, int timeout_ms)
{
    struct pollfd polled[] = {{.fd = uplink->fd, .events = events},
                              {.fd = uplink->replication->uplink_wake_fd, .events = POLLIN}};

    mem_settle();
    poll(polled, COUNT_OF(polled), timeout_ms);
    if (polled[1].revents) eventfd_read(polled[1].fd, &(eventfd_t){0});
    return polled[0].revents;
}

static bool is_worth_waiting(struct uplink *uplink)
{
    const struct replication *replication = uplink->replication;

    if (clock_steady_us() - replication->heard_us > replication->node->settings->repl_timeout * SECOND_US)
        return uplink_fail(uplink, "it has been silent for repl-timeout");
    return uplink_is_wanted(uplink);
}

static bool await_room(struct uplink *uplink)
{
    while (!uplink_poll(uplink, POLLOUT, POLL_MS))
        if (!is_worth_waiting(uplink)) return false;
    return true;
}

/* Returns an errno, or 0. */
static int connect_to(struct uplink *uplink, const struct addrinfo *address)
{
    int error = ETIMEDOUT;

    if ((uplink->fd = socket_dial(address)) < 0) return errno;
    uplink->replication->heard_us = clock_steady_us();
    if (await_room(uplink)) getsockopt(uplink->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (!error) return 0;
    close(uplink->fd);
    uplink->fd = -1;
    return error;
}

bool uplink_connect(struct uplink *uplink)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    char service[16];

    snprintf(service, sizeof service, "%d", uplink->primary.port);
    int error = getaddrinfo(uplink->primary.host, service, &hints, &found);
    if (error) return uplink_fail(uplink, "%s", gai_strerror(error));
    for (const struct addrinfo *address = found; address && uplink_is_wanted(uplink); address = address->ai_next)
        if (!(error = connect_to(uplink, address))) break;
    freeaddrinfo(found);
    uplink->problem.size = 0;
    return uplink->fd >= 0 || uplink_fail(uplink, "%s", strerror(error));
}

static bool send_all(struct uplink *uplink, struct bytes bytes)
{
    while (bytes.size) {
        ssize_t size = send(uplink->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (size < 0 && errno != EAGAIN) return uplink_fail(uplink, "%s", strerror(errno));
        if (size < 0 && !await_room(uplink)) return false;
        bytes = bytes_slice(bytes, (size_t)MAX(size, 0), bytes.size);
    }
    return true;
}

bool uplink_send(struct uplink *uplink, const struct bytes *argv, size_t argc)
{
    struct buffer request = {0};

    resp_append_header(&request, RESP_ARRAY, (int64_t)argc);
    for (size_t i = 0; i < argc; i++) resp_append_bulk(&request, argv[i]);
    bool is_sent = send_all(uplink, buffer_bytes(&request));
    buffer_free(&request);
    return is_sent;
}

bool uplink_receive(struct uplink *uplink, int timeout_ms)
{
    if (!uplink_is_wanted(uplink)) return false;
    if (!uplink_poll(uplink, POLLIN, timeout_ms)) return is_worth_waiting(uplink);

    ssize_t size = recv(uplink->fd, buffer_reserve(&uplink->input, READ_BYTES), READ_BYTES, 0);
    if (!size) return uplink_fail(uplink, "the connection has closed");
    if (size < 0) return errno == EAGAIN || uplink_fail(uplink, "%s", strerror(errno));
    uplink->input.size += (size_t)size;
    uplink->replication->heard_us = clock_steady_us();
    return true;
}

void uplink_consume(struct uplink *uplink, size_t size)
{
    struct buffer *input = &uplink->input;

    if (!size) return;
    memmove(input->data, input->data + size, input->size -= size);
    if (!input->size && input->capacity > INPUT_KEPT_MAX) buffer_free(input);
}

bool uplink_read_line(struct uplink *uplink, char line[LINE_SIZE])
{
    for (size_t size = 0; !size;) {
        struct bytes input = buffer_bytes(&uplink->input);
        const char *end = memchr(input.data, '\n', MIN(input.size, LINE_SIZE));

        if (!end && input.size >= LINE_SIZE) return uplink_fail(uplink, "it does not speak Redis's protocol");
        if (!end && !uplink_receive(uplink, POLL_MS)) return false;
        if (!end) continue;
        size = (size_t)(end - input.data) - (end > input.data && end[-1] == '\r');
        *bytes_copy(line, bytes_slice(input, 0, size)) = '\0';
        uplink_consume(uplink, (size_t)(end + 1 - input.data));
    }
    return true;
}
