#include "server/admin/footprint.h"

#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/memory.h"
#include "server/shard/janitor.h"

#pragma weak mallctl
#pragma weak malloc_stats_print

static int64_t resident_bytes(void)
{
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    bool was_read = read(fd, text, sizeof text - 1) > 0;

    close(fd);
    return was_read ? strtol(strchrnul(text, ' '), NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static int64_t allocator_figure(const char *name)
{
    size_t value = 0;

    mallctl(name, &value, &(size_t){sizeof value}, NULL, 0);
    return (int64_t)value;
}

/* This takes the locks of every arena, and some clients send INFO on each new connection. */
static void refresh_allocator_figures(void)
{
    enum { AGE_MAX_US = 100 * 1000 };
    static _Atomic int64_t due_us;
    int64_t now_us = clock_steady_us();

    if (now_us < due_us) return;
    mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t));
    due_us = now_us + AGE_MAX_US;
}

struct footprint footprint_measure(void)
{
    struct footprint footprint = {.used = (int64_t)mem_used(), .resident = resident_bytes(), .allocator = "libc"};

    footprint.peak = MAX(footprint.used, (int64_t)mem_peak());
    if (!mallctl) return footprint;
    refresh_allocator_figures();
    footprint.allocator = "jemalloc";
    footprint.allocator_allocated = allocator_figure("stats.allocated");
    footprint.allocator_active = allocator_figure("stats.active");
    footprint.allocator_resident = allocator_figure("stats.resident");
    return footprint;
}

static void append_text(void *buffer, const char *text) { buffer_append(buffer, bytes_of(text)); }

void footprint_describe_allocator(struct buffer *text)
{
    if (malloc_stats_print)
        malloc_stats_print(append_text, text, "a"); /* All arenas as one. */
    else
        append_text(text, "Stats not supported for the current allocator");
}

static void purge(UNUSED void *nothing)
{
    char name[32];

    snprintf(name, sizeof name, "arena.%d.purge", MALLCTL_ARENAS_ALL);
    mallctl(name, NULL, NULL, NULL, 0);
}

void footprint_purge(void)
{
    if (mallctl) janitor_dispose(purge, NULL, 0);
}

void footprint_resume_after_fork(void)
{
    if (mallctl) mallctl("background_thread", NULL, NULL, &(bool){true}, sizeof(bool));
}
