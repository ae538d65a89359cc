#include "net/line.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "net/clock.h"
#include "net/socket.h"

enum { READ_BYTES = 256 * 1024, INPUT_KEPT_MAX = 4 * READ_BYTES };

bool line_fail(struct line *line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!line->problem.size) buffer_vprintf(&line->problem, format, arguments);
    va_end(arguments);
    return false;
}

/* Returns an errno, or 0. */
static int connect_to(struct line *line, const struct addrinfo *address)
{
    int error = ETIMEDOUT;

    if ((line->transport.fd = socket_dial(address)) < 0) return errno;
    line->active_us = clock_steady_us();
    if (line->await(line, POLLOUT))
        getsockopt(line->transport.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error) line_close(line);
    return error;
}

bool line_connect(struct line *line, const char *host, int port)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    char service[16];

    snprintf(service, sizeof service, "%d", port);
    int error = getaddrinfo(host, service, &hints, &found);
    if (error) return line_fail(line, "%s", gai_strerror(error));
    for (const struct addrinfo *address = found; address; address = address->ai_next)
        if (!(error = connect_to(line, address))) break;
    freeaddrinfo(found);
    line->problem.size = 0;
    return line->transport.fd >= 0 || line_fail(line, "%s", strerror(error));
}

bool line_use_tls(struct line *line, struct tls *tls)
{
    struct transport *transport = &line->transport;

    transport->tls = tls;
    while (transport_is_in_handshake(*transport) || tls_has_records(tls))
        if (!line->await(line, transport_events(*transport, false)) || !line_receive(line)) return false;
    return true;
}

static bool fail_transfer(struct line *line)
{
    return line_fail(line, errno == EPROTO ? "TLS has failed: %s" : "%s", transport_problem(line->transport, errno));
}

bool line_send(struct line *line, struct bytes bytes)
{
    while (bytes.size) {
        ssize_t size = transport_send(line->transport, bytes);
        if (size < 0 && errno != EAGAIN) return fail_transfer(line);
        if (size < 0 && !line->await(line, POLLOUT)) return false;
        bytes = bytes_slice(bytes, (size_t)MAX(size, 0), bytes.size);
    }
    return true;
}

bool line_receive(struct line *line)
{
    ssize_t size = transport_receive(line->transport, &line->input, READ_BYTES);

    if (!size) return line_fail(line, "the connection has closed");
    if (size < 0) return errno == EAGAIN || fail_transfer(line);
    line->active_us = clock_steady_us();
    return true;
}

void line_consume(struct line *line, size_t size)
{
    struct buffer *input = &line->input;

    if (!size) return;
    buffer_drop_front(input, size);
    if (!input->size && input->capacity > INPUT_KEPT_MAX) buffer_free(input);
}

bool line_read(struct line *line, char text[LINE_SIZE])
{
    for (size_t size = 0; !size;) {
        struct bytes input = buffer_bytes(&line->input);
        const char *end = memchr(input.data, '\n', MIN(input.size, LINE_SIZE));

        if (!end && input.size >= LINE_SIZE) return line_fail(line, "it does not speak Redis's protocol");
        if (!end && !(line->await(line, POLLIN) && line_receive(line))) return false;
        if (!end) continue;
        size = (size_t)(end - input.data) - (end > input.data && end[-1] == '\r');
        *bytes_copy(text, bytes_slice(input, 0, size)) = '\0';
        line_consume(line, (size_t)(end + 1 - input.data));
    }
    return true;
}

void line_close(struct line *line)
{
    transport_close(&line->transport);
    buffer_free(&line->input);
}
