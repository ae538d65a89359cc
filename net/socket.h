/* socket.h: listening and accepted sockets, all non-blocking. A failure returns -1 and sets errno. */
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <sys/types.h>

#include "net/buffer.h"

/* One end of a connection. A Unix socket has neither host nor port. */
struct endpoint {
    char host[INET6_ADDRSTRLEN];
    int port;
};

/* `host` is an address or a name; "*" and "::*" are every IPv4 and every IPv6 address. */
int socket_listen_tcp(const char *host, int port, int backlog);

enum { BIND_ADDRESSES_MAX = 16 };

struct listeners {
    int fds[BIND_ADDRESSES_MAX];
    size_t count;
    char last_host[256]; /* After a failure, the one to blame. */
};

/* Listens on each of `hosts`, which has spaces between them. One that starts with '-' is left out if the machine does
 * not have it. After a failure none is open, and the result is false, with E2BIG if there are too many. */
bool socket_listen_all(struct listeners *listeners, const char *hosts, int port, int backlog);

/* Replaces a socket file that nobody listens on, and no other file. Without `mode`, the umask decides. */
int socket_listen_unix(const char *path, mode_t mode, int backlog);

/* Begins to connect. The socket turns writable when that is over, and SO_ERROR then has the outcome. */
int socket_dial(const struct addrinfo *address);

/* The same for a numeric address, and from the address `source` if that is not NULL and is of the same family. */
int socket_dial_from(const char *source, const struct endpoint *peer);

void socket_describe(int fd, struct endpoint *peer, struct endpoint *local);

int socket_accept(int listener, struct endpoint *peer, struct endpoint *local);

/* Has the kernel probe a peer that is silent for this long, and give up after as long again. 0 turns that off. */
void socket_keep_alive(int fd, int64_t seconds);

/* Appends "host:port", with brackets around an IPv6 address. */
void endpoint_format(const struct endpoint *endpoint, struct buffer *text);
