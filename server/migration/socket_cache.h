/* socket_cache.h: the connections that MIGRATE has used lately. One that lies idle for ten seconds is closed.
 *
 * Thread: any. A socket belongs to one caller between taking and keeping. */
#pragma once

#include "net/transport.h"

struct cached_socket {
    struct transport transport;
    int64_t database_index; /* That the other side has selected. */
};

struct cached_socket socket_cache_take(const char *host, int port);
void socket_cache_keep(const char *host, int port, struct cached_socket socket);

int64_t socket_cache_count(void);
