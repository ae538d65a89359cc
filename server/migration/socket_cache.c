#include "server/migration/socket_cache.h"

#include <poll.h>

#include "net/bytes.h"
#include "net/chain.h"
#include "net/clock.h"
#include "net/memory.h"
#include "net/thread.h"

enum { IDLE_MAX_US = 10 * 1000 * 1000, SOCKETS_MAX = 64 };

struct kept {
    struct link link;
    struct cached_socket socket;
    int64_t until_us;
    int port;
    char host[];
};

static struct {
    pthread_mutex_t lock;
    struct chain sockets; /* The oldest first. */
    _Atomic int64_t count;
    bool has_closer;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct kept *kept_at(struct link *link) { return CONTAINER_OF(link, struct kept, link); }

static struct cached_socket take(struct kept *kept)
{
    struct cached_socket socket = kept->socket;

    chain_remove(&cache.sockets, &kept->link);
    cache.count--;
    mem_free(kept);
    return socket;
}

static void discard(struct cached_socket socket) { transport_close(&socket.transport); }

/* A thread that lasts as long as there are sockets. */
static void *close_when_idle(UNUSED void *argument)
{
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;

    pthread_mutex_lock(&cache.lock);
    while (cache.sockets.first) {
        struct kept *oldest = kept_at(cache.sockets.first);

        if (oldest->until_us <= clock_steady_us())
            discard(take(oldest));
        else
            condition_wait_until(&never, &cache.lock, oldest->until_us);
    }
    cache.has_closer = false;
    mem_settle();
    pthread_mutex_unlock(&cache.lock);
    return NULL;
}

struct cached_socket socket_cache_take(const char *host, int port)
{
    struct cached_socket found = {.transport.fd = -1};

    pthread_mutex_lock(&cache.lock);
    CHAIN_FOR_EACH(link, &cache.sockets) {
        if (kept_at(link)->port != port || strcmp(kept_at(link)->host, host) != 0) continue;

        struct cached_socket socket = take(kept_at(link));
        /* Nothing has been asked on it, so all that can have arrived is its end. */
        if (!poll(&(struct pollfd){.fd = socket.transport.fd, .events = POLLIN}, 1, 0)) {
            found = socket;
            break;
        }
        discard(socket);
    }
    pthread_mutex_unlock(&cache.lock);
    return found;
}

void socket_cache_keep(const char *host, int port, struct cached_socket socket)
{
    size_t host_size = strlen(host) + 1;
    struct kept *kept = mem_alloc(sizeof *kept + host_size);

    *kept = (struct kept){.socket = socket, .until_us = clock_steady_us() + IDLE_MAX_US, .port = port};
    memcpy(kept->host, host, host_size);
    pthread_mutex_lock(&cache.lock);
    if (cache.count == SOCKETS_MAX) discard(take(kept_at(cache.sockets.first)));
    chain_append(&cache.sockets, &kept->link);
    cache.count++;
    if (!cache.has_closer) thread_start("closer", close_when_idle, NULL);
    cache.has_closer = true;
    pthread_mutex_unlock(&cache.lock);
}

int64_t socket_cache_count(void) { return cache.count; }
