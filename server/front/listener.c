#include "server/front/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/log.h"
#include "net/memory.h"
#include "net/socket.h"
#include "server/access/login.h"
#include "server/front/connection.h"
#include "server/node.h"

enum { ACCEPTS_PER_POLL = 256, OWN_DESCRIPTORS = 32 + 2 * THREADS_MAX };

static void add_socket(struct listener *listener, int fd)
{
    listener->sockets[listener->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

/* An address that starts with '-' is left out if the machine does not have it. */
static void listen_at(struct listener *listener, const char *address, const struct settings *settings)
{
    bool is_optional = address[0] == '-';

    if (listener->count == BIND_ADDRESSES_MAX) log_fatal("bind takes at most %d addresses", BIND_ADDRESSES_MAX);
    int fd = socket_listen_tcp(address + is_optional, (int)settings->port, (int)settings->tcp_backlog);
    if (fd >= 0)
        add_socket(listener, fd);
    else if (!is_optional || (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT))
        log_fatal("Cannot listen on %s port %ld: %m", address + is_optional, settings->port);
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
    char *addresses = mem_duplicate(settings->bind, strlen(settings->bind) + 1), *rest = addresses;

    raise_descriptor_limit(settings);
    for (char *address; settings->port && (address = strtok_r(rest, " ", &rest));)
        listen_at(listener, address, settings);
    mem_free(addresses);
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

static void turn_away(struct node *node, int fd, const char *error)
{
    node->clients.rejected_count++;
    send(fd, error, strlen(error), MSG_NOSIGNAL);
    close(fd);
}

/* Returns false once no client is waiting. */
static bool accept_one(struct listener *listener, struct node *node, int listening_fd)
{
    struct endpoint peer, local;
    int fd = socket_accept(listening_fd, &peer, &local);

    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        close(listener->spare_fd);
        if ((fd = socket_accept(listening_fd, &peer, &local)) >= 0) turn_away(node, fd, crowding_error(node));
        listener->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } else if (fd >= 0) {
        const char *error =
            node->clients.count >= node->settings->maxclients ? crowding_error(node) : login_protection(node, &peer);
        if (error)
            turn_away(node, fd, error);
        else if (peer.host[0])
            socket_keep_alive(fd, node->settings->tcp_keepalive);
        connection_open(node->workers[listener->next_worker++ % node->worker_count], fd, &peer, &local);
    }
    return fd >= 0;
}

void listener_run(struct listener *listener, struct node *node, int stop_fd)
{
    struct pollfd *stop = &listener->sockets[listener->count];

    for (*stop = (struct pollfd){.fd = stop_fd, .events = POLLIN}; !stop->revents;) {
        mem_settle();
        if (poll(listener->sockets, listener->count + 1, -1) < 0) continue;
        for (const struct pollfd *socket = listener->sockets; socket < stop; socket++)
            for (int i = 0; socket->revents && i < ACCEPTS_PER_POLL && accept_one(listener, node, socket->fd);) i++;
    }
}

void listener_close(struct listener *listener, const struct settings *settings)
{
    while (listener->count) close(listener->sockets[--listener->count].fd);
    if (settings->unixsocket[0]) unlink(settings->unixsocket);
}
