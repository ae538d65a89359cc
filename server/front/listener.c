#include "server/front/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/log.h"
#include "net/memory.h"
#include "net/socket.h"
#include "server/access/certificates.h"
#include "server/access/login.h"
#include "server/front/connection.h"
#include "server/node.h"

enum { ACCEPTS_PER_POLL = 256, OWN_DESCRIPTORS = 32 + 2 * THREADS_MAX };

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

/* Returns false once no client is waiting. */
static bool accept_one(struct listener *listener, struct node *node, const struct pollfd *socket)
{
    struct endpoint peer, local;
    bool uses_tls = socket < listener->sockets + listener->tls_count;
    int fd = socket_accept(socket->fd, &peer, &local);

    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        close(listener->spare_fd);
        if ((fd = socket_accept(socket->fd, &peer, &local)) >= 0) turn_away(node, fd, uses_tls, crowding_error(node));
        listener->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        return fd >= 0;
    }
    if (fd < 0) return false;

    bool is_crowded = node->clients.count >= node->settings->maxclients;
    const char *error = is_crowded ? crowding_error(node) : login_protection(node, &peer);
    if (is_crowded || (error && !uses_tls)) {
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
