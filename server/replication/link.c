/* The uplink's socket. */
#include <poll.h>
#include <sys/eventfd.h>

#include "net/clock.h"
#include "net/memory.h"
#include "net/resp_writer.h"
#include "server/access/certificates.h"
#include "server/node.h"
#include "server/replication/uplink.h"

enum { POLL_MS = 1000 };

bool uplink_poll(struct uplink *uplink, short events, int timeout_ms)
{
    struct pollfd polled[] = {{.fd = uplink->line.transport.fd, .events = events},
                              {.fd = uplink->replication->uplink_wake_fd, .events = POLLIN}};

    mem_settle();
    poll(polled, COUNT_OF(polled), timeout_ms);
    if (polled[1].revents) eventfd_read(polled[1].fd, &(eventfd_t){0});
    return polled[0].revents;
}

static bool is_worth_waiting(struct uplink *uplink)
{
    const struct replication *replication = uplink->replication;

    if (clock_steady_us() - uplink->line.active_us > replication->node->settings->repl_timeout * SECOND_US)
        return line_fail(&uplink->line, "it has been silent for repl-timeout");
    return uplink_is_wanted(uplink);
}

static bool await(struct line *line, short events)
{
    struct uplink *uplink = CONTAINER_OF(line, struct uplink, line);

    while (uplink_is_wanted(uplink) && !uplink_poll(uplink, events, POLL_MS))
        if (!is_worth_waiting(uplink)) return false;
    return uplink_is_wanted(uplink);
}

bool uplink_connect(struct uplink *uplink)
{
    uplink->line.await = await;
    if (!line_connect(&uplink->line, uplink->primary.host, uplink->primary.port)) return false;
    return !uplink->replication->node->settings->tls_replication ||
           line_use_tls(&uplink->line, certificates_open_session(TLS_DIALS));
}

bool uplink_send(struct uplink *uplink, const struct bytes *argv, size_t argc)
{
    struct buffer request = {0};

    resp_append_array(&request, argv, argc);
    bool is_sent = line_send(&uplink->line, buffer_bytes(&request));
    buffer_free(&request);
    return is_sent;
}

bool uplink_receive(struct uplink *uplink, int timeout_ms)
{
    if (!uplink_is_wanted(uplink)) return false;
    if (!uplink_poll(uplink, POLLIN, timeout_ms)) return is_worth_waiting(uplink);

    bool is_open = line_receive(&uplink->line);
    uplink->replication->heard_us = uplink->line.active_us;
    return is_open;
}
