#include "net/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "net/descriptor.h"
#include "net/number.h"
#include "net/words.h"

enum { SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC, KEEPALIVE_IDLE_SECONDS = 300 };

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
};

static void set_option(int fd, int level, int name, int value) { setsockopt(fd, level, name, &value, sizeof value); }

static int listen_tcp_at(const struct addrinfo *address, int backlog)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0) return -1;

    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->ai_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    /* Accepted sockets inherit these. */
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    return bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, backlog) ? close_with(fd, -1) : fd;
}

int socket_listen_tcp(const char *host, int port, int backlog)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    char service[16];

    if (strcmp(host, "*") == 0) host = "0.0.0.0";
    if (strcmp(host, "::*") == 0) host = "::";
    snprintf(service, sizeof service, "%d", port);
    if (getaddrinfo(host, service, &hints, &found)) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    int fd = listen_tcp_at(found, backlog);
    freeaddrinfo(found);
    return fd;
}

static bool add_listener(struct listeners *listeners, struct bytes host, int port, int backlog)
{
    int is_optional = host.data[0] == '-';

    snprintf(listeners->last_host, sizeof listeners->last_host, "%.*s", (int)host.size - is_optional,
             host.data + is_optional);
    int fd = socket_listen_tcp(listeners->last_host, port, backlog);
    if (fd < 0) return is_optional && (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT);
    listeners->fds[listeners->count++] = fd;
    return true;
}

bool socket_listen_all(struct listeners *listeners, const char *hosts, int port, int backlog)
{
    struct bytes rest = bytes_of(hosts), host;

    *listeners = (struct listeners){0};
    for (int tried = 0; (host = take_word(&rest)).size; tried++) {
        errno = E2BIG;
        if (tried == BIND_ADDRESSES_MAX || !add_listener(listeners, host, port, backlog)) {
            while (listeners->count) close_with(listeners->fds[--listeners->count], -1);
            return false;
        }
    }
    return true;
}

static int dial(const struct addrinfo *source, const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0) return -1;
    if (descriptors_left_after(fd) < 0) {
        errno = EMFILE;
        return close_with(fd, -1);
    }

    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (source) {
        set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
        if (bind(fd, source->ai_addr, source->ai_addrlen)) return close_with(fd, -1);
    }
    return connect(fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS ? close_with(fd, -1) : fd;
}

int socket_dial(const struct addrinfo *address) { return dial(NULL, address); }

int socket_dial_from(const char *source, const struct endpoint *peer)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV}, *to,
                    *from = NULL;
    char service[16];

    snprintf(service, sizeof service, "%d", peer->port);
    if (getaddrinfo(peer->host, service, &hints, &to)) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    hints.ai_family = to->ai_family;
    bool has_source = source && !getaddrinfo(source, NULL, &hints, &from);
    int fd = dial(has_source ? from : NULL, to);
    if (has_source) freeaddrinfo(from);
    freeaddrinfo(to);
    return fd;
}

static bool is_abandoned_socket(const union address *address)
{
    struct stat status;
    if (lstat(address->local.sun_path, &status) || !S_ISSOCK(status.st_mode)) return false;

    int probe = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    bool refused = connect(probe, &address->any, sizeof address->local) && errno == ECONNREFUSED;
    close(probe);
    return refused;
}

int socket_listen_unix(const char *path, mode_t mode, int backlog)
{
    union address address = {.local.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof address.local.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    bytes_copy(address.local.sun_path, bytes_of(path));
    if (is_abandoned_socket(&address)) unlink(path);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0) return -1;
    bool failed = bind(fd, &address.any, sizeof address.local) || (mode && chmod(path, mode)) || listen(fd, backlog);
    return failed ? close_with(fd, -1) : fd;
}

static void describe(const union address *address, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){0};
    if (address->any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &address->ipv4.sin_addr, endpoint->host, sizeof endpoint->host);
        endpoint->port = ntohs(address->ipv4.sin_port);
    } else if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->ipv6.sin6_addr, endpoint->host, sizeof endpoint->host);
        endpoint->port = ntohs(address->ipv6.sin6_port);
    }
}

void socket_describe(int fd, struct endpoint *peer, struct endpoint *local)
{
    union address theirs = {0}, ours = {0};

    getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs});
    getsockname(fd, &ours.any, &(socklen_t){sizeof ours});
    describe(&theirs, peer);
    describe(&ours, local);
}

int socket_accept(int listener, struct endpoint *peer, struct endpoint *local)
{
    union address address = {0};

    int fd = accept4(listener, &address.any, &(socklen_t){sizeof address}, SOCKET_FLAGS);
    if (fd < 0) return -1;
    describe(&address, peer);
    if (getsockname(fd, &address.any, &(socklen_t){sizeof address})) return close_with(fd, -1);
    describe(&address, local);
    return fd;
}

void socket_keep_alive(int fd, int64_t seconds)
{
    enum { PROBES = 3, KERNEL_SECONDS_MAX = 32767 };
    int idle_seconds = (int)MIN(seconds, KERNEL_SECONDS_MAX);

    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, seconds > 0);
    if (!seconds) return;
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, MAX(idle_seconds / PROBES, 1));
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
}

void endpoint_format(const struct endpoint *endpoint, struct buffer *text)
{
    bool is_ipv6 = strchr(endpoint->host, ':');

    if (is_ipv6) buffer_append_char(text, '[');
    buffer_append(text, bytes_of(endpoint->host));
    buffer_append(text, is_ipv6 ? BYTES("]:") : BYTES(":"));
    buffer_append(text, I64_BYTES(endpoint->port));
}
