#include "net/transport.h"

#include <errno.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BLOCK_BYTES = 64 * 1024 };

ssize_t transport_send_vectors(struct transport transport, struct iovec *vectors, size_t count)
{
    if (transport.tls) return tls_send(transport.tls, transport.fd, vectors, count);
    return sendmsg(transport.fd, &(struct msghdr){.msg_iov = vectors, .msg_iovlen = count}, MSG_NOSIGNAL);
}

ssize_t transport_send(struct transport transport, struct bytes bytes)
{
    return transport_send_vectors(transport, &(struct iovec){(void *)bytes.data, bytes.size}, 1);
}

ssize_t transport_send_file(struct transport transport, int file_fd, off_t *offset, size_t limit)
{
    if (!transport.tls) return sendfile(transport.fd, file_fd, offset, limit);

    char block[BLOCK_BYTES];
    ssize_t size = pread(file_fd, block, MIN(limit, sizeof block), *offset);
    if (size > 0) size = transport_send(transport, (struct bytes){block, (size_t)size});
    if (size > 0) *offset += size;
    return size;
}

static ssize_t receive_records(struct transport transport, struct buffer *input, size_t limit)
{
    char block[BLOCK_BYTES];
    size_t size_before = input->size;
    ssize_t size = recv(transport.fd, block, MIN(limit, sizeof block), 0);
    int error = size < 0 ? errno : EAGAIN;

    if (size > 0) tls_unseal(transport.tls, (struct bytes){block, (size_t)size}, input);
    tls_flush(transport.tls, transport.fd);

    enum tls_state state = tls_state(transport.tls);
    if (input->size > size_before) {
        if (state > TLS_OPEN) shutdown(transport.fd, SHUT_RD); /* So that poll() brings the caller back for the end. */
        return (ssize_t)(input->size - size_before);
    }
    errno = state == TLS_FAILED ? EPROTO : error;
    return state != TLS_FAILED && (!size || state == TLS_ENDED) ? 0 : -1;
}

ssize_t transport_receive(struct transport transport, struct buffer *input, size_t limit)
{
    if (transport.tls) return receive_records(transport, input, limit);

    ssize_t size = recv(transport.fd, buffer_reserve(input, limit), limit, 0);
    if (size > 0) input->size += (size_t)size;
    return size;
}

short transport_events(struct transport transport, bool has_output)
{
    bool can_send = has_output && !transport_is_in_handshake(transport);
    return can_send || (transport.tls && tls_has_records(transport.tls)) ? POLLIN | POLLOUT : POLLIN;
}

const char *transport_problem(struct transport transport, int error)
{
    return transport.tls && tls_problem(transport.tls) ? tls_problem(transport.tls) : strerror(error);
}

void transport_close(struct transport *transport)
{
    if (transport->tls && transport->fd >= 0) tls_finish(transport->tls, transport->fd);
    tls_free(transport->tls);
    if (transport->fd >= 0) close(transport->fd);
    *transport = (struct transport){.fd = -1};
}
