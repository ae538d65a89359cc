/* A machine with one thread, no network, and time and chance that repeat. */
#include <errno.h>
#include <sys/types.h>

#include "net/clock.h"
#include "net/random.h"
#include "scripting/dialect/wrap.h"
#include "tests/fuzz/fuzz.h"

#define START_UNIX_US INT64_C(1800000000000000)

static int64_t unix_us = START_UNIX_US, steady_us = 1000000;
static uint64_t random_state;

void machine_restart(uint64_t seed)
{
    unix_us = START_UNIX_US;
    random_state = seed;
}

void machine_pass_ms(int64_t duration_ms)
{
    unix_us += duration_ms * 1000;
    steady_us += duration_ms * 1000;
}

/* Reading the steady clock takes time, so that work which is done in slices of time has an end to each. */
WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
    int64_t now_us = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? unix_us : ++steady_us;

    *now = (struct timespec){now_us / 1000000, now_us % 1000000 * 1000};
    return 0;
}

WRAP(uint64_t, random_u64, void) { return random_next(&random_state); }

WRAP(uint32_t, arc4random_uniform, uint32_t limit) { return (uint32_t)(random_next(&random_state) % limit); }

WRAP(void, arc4random_buf, char *to, size_t size)
{
    while (size--) *to++ = (char)random_next(&random_state);
}

WRAP(void, janitor_dispose, void (*dispose)(void *garbage), void *garbage, UNUSED size_t bytes) { dispose(garbage); }

/* There is no thread to wake. */
WRAP(int, eventfd_write, UNUSED int fd, UNUSED uint64_t value) { return 0; }

/* Only the current directory exists. */
WRAP(int, open, const char *path, int flags, mode_t mode)
{
    const char *name = path;

    while (strncmp(name, "./", 2) == 0) name += 2;
    if (!strchr(name, '/') && strcmp(name, "..") != 0) return __real_open(path, flags, mode);
    errno = ENOENT;
    return -1;
}

WRAP(int, fsync, UNUSED int fd) { return 0; }

#define FORBIDDEN(name) \
    WRAP(void, name, void) { assertion_failed("no target to call " #name, __FILE__, __LINE__); }

FORBIDDEN(socket)
FORBIDDEN(getaddrinfo)
FORBIDDEN(thread_start)
