#include "scripts/benchmark/link.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include "net/number.h"

enum { READ_SIZE = 1 << 18 };

static int connect_socket(const char *address)
{
    bool is_unix = address[0] == '/';
    int fd = socket(is_unix ? AF_UNIX : AF_INET, SOCK_STREAM, 0), status;
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};

    if (fd < 0) err(1, "socket");
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (is_unix) {
        struct sockaddr_un path = {.sun_family = AF_UNIX};

        snprintf(path.sun_path, sizeof path.sun_path, "%s", address);
        status = connect(fd, (struct sockaddr *)&path, sizeof path);
    } else {
        struct sockaddr_in loopback = {.sin_family = AF_INET,
                                       .sin_port = htons((uint16_t)strtoul(address, NULL, 10)),
                                       .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* Closing resets, or churn would leave every port in TIME_WAIT. */
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        status = connect(fd, (struct sockaddr *)&loopback, sizeof loopback);
    }
    if (status != 0) err(1, "connect");
    return fd;
}

void link_open(struct link *link, const struct target *target)
{
    *link = (struct link){.target = target, .socket = connect_socket(target->address)};
    link->stream = BIO_new_socket(link->socket, BIO_CLOSE);
    if (target->tls) link->stream = BIO_push(BIO_new_ssl(target->tls, true), link->stream);
}

void link_close(struct link *link)
{
    BIO_free_all(link->stream);
    buffer_free(&link->unread);
}

void link_send(struct link *link, struct bytes request)
{
    for (size_t sent = 0, more; sent < request.size; sent += more)
        if (!BIO_write_ex(link->stream, request.data + sent, request.size - sent, &more)) err(1, "send");
}

static void take_line(struct link *link, struct bytes line, struct arrivals *arrivals)
{
    char type = line.data[0];
    bool is_bulk = type == '$' || type == '=', is_aggregate = type == '*' || type == '%' || type == '~' || type == '>';
    uint64_t size = 0;
    bool is_nil = type == '_' || ((is_bulk || is_aggregate) && !bytes_to_u64(bytes_slice(line, 1, line.size), &size));

    if (type == '-' || (is_nil && !is_aggregate && !link->target->allows_nil))
        errx(1, "the server answered %.*s", BYTES_PRINTF(line));
    if (link->values_due) {
        link->values_due--;
    } else {
        link->is_push = type == '>';
        arrivals->aborts += is_nil && is_aggregate;
    }
    if (is_bulk && !is_nil) link->bytes_to_skip = size + 2;
    if (is_aggregate) link->values_due += type == '%' ? 2 * size : size;
}

/* Returns the start of the line that is incomplete. */
static const char *take_input(struct link *link, const char *at, const char *end, struct arrivals *arrivals)
{
    while (at < end) {
        if (!link->bytes_to_skip) {
            const char *line_feed = memchr(at, '\n', (size_t)(end - at));

            if (!line_feed) break;
            take_line(link, (struct bytes){at, (size_t)(line_feed - 1 - at)}, arrivals);
            at = line_feed + 1;
        }
        size_t skipped = MIN(link->bytes_to_skip, (size_t)(end - at));
        link->bytes_to_skip -= skipped;
        at += skipped;
        if (link->bytes_to_skip || link->values_due) continue;
        arrivals->pushes += link->is_push;
        arrivals->replies += !link->is_push;
    }
    return at;
}

struct arrivals link_receive(struct link *link)
{
    static struct buffer input; /* One for all links stays in the cache. */
    struct arrivals arrivals = {0};
    size_t received;

    input.size = 0;
    buffer_append(&input, buffer_bytes(&link->unread));
    if (!BIO_read_ex(link->stream, buffer_reserve(&input, READ_SIZE), READ_SIZE, &received))
        errx(1, "the server hung up, or does not answer");

    const char *end = input.data + input.size + received, *rest = take_input(link, input.data, end, &arrivals);
    link->unread.size = 0;
    buffer_append(&link->unread, (struct bytes){rest, (size_t)(end - rest)});
    return arrivals;
}
