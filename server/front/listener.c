#include "server/front/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/descriptor.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/socket.h"
#include "server/access/certificates.h"
#include "server/access/login.h"
#include "server/front/connection.h"
#include "server/node.h"

enum {
    ACCEPTS_PER_POLL = 256,
    ACCEPT_RETRY_MS = 100,
    SHORTAGE_LOG_MS = 60 * 1000,
    DESCRIPTORS_FOR_LINKS = 16, /* To a primary, to new peers and for migrations. */
    TLS_REFUSALS_MAX = 8,       /* Handshakes that are under way only to tell a client that there is no room. */
    OWN_DESCRIPTORS = 32 + 2 * THREADS_MAX + DESCRIPTORS_FOR_FILES + DESCRIPTORS_FOR_LINKS + TLS_REFUSALS_MAX,
};

static void add_socket(struct listener *listener, int fd)
{
    listener->sockets[listener->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

static void listen_on(struct listener *listener, int port, const struct settings *settings)
{
    struct listeners opened;

    if (!port) return;
    if (!socket_listen_all(&opened, settings->bind, port, (int)settings->tcp_backlog)) {
        if (errno == E2BIG) log_fatal("bind takes at most %d addresses", BIND_ADDRESSES_MAX);
        log_fatal("Cannot listen on %s port %d: %m", opened.last_host, port);
    }
    for (size_t i = 0; i < opened.count; i++) add_socket(listener, opened.fds[i]);
}

static void raise_descriptor_limit(const struct settings *settings)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < (rlim_t)settings->maxclients + OWN_DESCRIPTORS)
        log_line(LOG_WARNING, "Only %lu files may be open, too few for maxclients %ld; raise 'ulimit -n'",
                 limit.rlim_max, settings->maxclients);
}

void listener_open(struct listener *listener, const struct settings *settings)
{
    if (settings->port && settings->port == settings->tls_port)
        log_fatal("port and tls-port are both %ld. Set port to another, or to 0 for TLS alone", settings->port);
    raise_descriptor_limit(settings);
    listen_on(listener, (int)settings->tls_port, settings);
    listener->tls_count = listener->count;
    listen_on(listener, (int)settings->port, settings);
    if (settings->unixsocket[0]) {
        int fd = socket_listen_unix(settings->unixsocket, (mode_t)settings->unixsocketperm, (int)settings->tcp_backlog);
        if (fd < 0) log_fatal("Cannot listen on %s: %m", settings->unixsocket);
        add_socket(listener, fd);
    }
    if (!listener->count) log_fatal("There is nothing to listen on: set port and bind, or unixsocket");
    listener->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static const char *crowding_error(const struct node *node)
{
    return node->is_clustered ? "-ERR max number of clients + cluster connections reached\r\n"
                              : "-ERR max number of clients reached\r\n";
}

/* A client that expects TLS could not read the error. */
static void turn_away(struct node *node, int fd, bool uses_tls, const char *error)
{
    node->clients.rejected_count++;
    if (!uses_tls) send(fd, error, strlen(error), MSG_NOSIGNAL);
    close(fd);
}

static void log_shortage(struct listener *listener)
{
    int64_t now_ms = clock_steady_us() / 1000;

    if (now_ms < listener->quiet_until_ms) return;
    listener->quiet_until_ms = now_ms + SHORTAGE_LOG_MS;
    log_line(LOG_WARNING, "Refusing clients for lack of file descriptors; raise 'ulimit -n'");
}

/* How many clients may come after this one; negative if it is one too many. Each peer needs a bus link either way. */
static int64_t room_after(struct listener *listener, const struct node *node, int fd)
{
    int64_t kept = DESCRIPTORS_FOR_LINKS + TLS_REFUSALS_MAX + 2 * (int64_t)node->cluster.peer_count;
    int64_t descriptors = descriptors_left_after(fd) - kept;

    if (descriptors < 0) log_shortage(listener);
    return MIN(descriptors, node->settings->maxclients - node->clients.count - 1);
}

/* For when the whole system has run out, or the limit was lowered under the running server. */
static bool turn_away_by_spare(struct listener *listener, struct node *node, int socket, bool uses_tls)
{
    log_shortage(listener);
    if (listener->spare_fd >= 0) close(listener->spare_fd);

    int fd = socket_accept(socket, &(struct endpoint){0}, &(struct endpoint){0});
    listener->is_stuck = fd < 0 && errno != EAGAIN;
    if (fd >= 0) turn_away(node, fd, uses_tls, crowding_error(node));
    listener->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return fd >= 0;
}

/* Returns false once no client is waiting, or none can be taken. */
static bool accept_one(struct listener *listener, struct node *node, const struct pollfd *socket)
{
    struct endpoint peer, local;
    bool uses_tls = socket < listener->sockets + listener->tls_count;
    int fd = socket_accept(socket->fd, &peer, &local);

    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) return turn_away_by_spare(listener, node, socket->fd, uses_tls);
    if (fd < 0) {
        listener->is_stuck = errno == ENOMEM || errno == ENOBUFS;
        return false;
    }
    int64_t room = room_after(listener, node, fd);
    const char *error = room < 0 ? crowding_error(node) : login_protection(node, &peer);
    if (error && (!uses_tls || room < -TLS_REFUSALS_MAX)) {
        turn_away(node, fd, uses_tls, error);
        return true;
    }
    struct transport transport = {fd, uses_tls ? certificates_open_session(TLS_SERVES_CLIENTS) : NULL};
    if (error) node->clients.rejected_count++;
    if (peer.host[0]) socket_keep_alive(fd, node->settings->tcp_keepalive);
    connection_open(node->workers[listener->next_worker++ % node->worker_count], transport, &peer, &local, error);
    return true;
}

void listener_run(struct listener *listener, struct node *node, int stop_fd)
{
    struct pollfd *stop = &listener->sockets[listener->count];

    for (*stop = (struct pollfd){.fd = stop_fd, .events = POLLIN}; !stop->revents;) {
        mem_settle();
        /* A client that cannot be accepted keeps its socket readable. */
        if (listener->is_stuck) poll(stop, 1, ACCEPT_RETRY_MS);
        listener->is_stuck = false;
        if (poll(listener->sockets, listener->count + 1, -1) < 0) continue;
        for (const struct pollfd *socket = listener->sockets; socket < stop; socket++)
            for (int i = 0; socket->revents && i < ACCEPTS_PER_POLL && accept_one(listener, node, socket);) i++;
    }
}

void listener_close(struct listener *listener, const struct settings *settings)
{
    while (listener->count) close(listener->sockets[--listener->count].fd);
    if (settings->unixsocket[0]) unlink(settings->unixsocket);
}
