#include "server/cluster/bus.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/descriptor.h"
#include "net/memory.h"
#include "server/access/certificates.h"
#include "server/cluster/networks.h"

enum { BACKLOG = 1024, READ_SIZE = 64 * 1024, KEPT_MAX = 256 * 1024, REFUSAL_LOG_MS = 10000, ACCEPT_RETRY_MS = 100 };

void bus_init(struct bus *bus)
{
    bus->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bus->wake_fd < 0) log_fatal("eventfd: %m");
}

bool bus_listen(struct bus *bus, const char *addresses, int port)
{
    if (!socket_listen_all(&bus->listeners, addresses, port, BACKLOG)) return false;
    if (bus->listeners.count) socket_describe(bus->listeners.fds[0], &(struct endpoint){0}, &bus->source);
    errno = EADDRNOTAVAIL;
    return bus->listeners.count;
}

static struct bus_link *add_link(struct bus *bus, uint64_t number, int fd, enum tls_role role)
{
    struct bus_link *link = mem_alloc(sizeof *link);
    struct transport transport = {fd, bus->has_tls ? certificates_open_session(role) : NULL};

    *link = (struct bus_link){.number = number, .transport = transport, .created_unix_ms = clock_unix_ms()};
    chain_append(&bus->links, &link->chained);
    return link;
}

static void remove_link(struct bus *bus, struct bus_link *link)
{
    chain_remove(&bus->links, &link->chained);
    transport_close(&link->transport);
    buffer_free(&link->input);
    buffer_free(&link->output);
    mem_free(link);
}

static void report_loss(struct bus *bus, uint64_t number, int error)
{
    struct event event = {error == ECONNREFUSED ? EVENT_LINK_REFUSED : EVENT_LINK_LOST, .link = number};
    bus->handle(bus, &event, BYTES(""));
}

static void lose_link(struct bus *bus, struct bus_link *link, int error)
{
    certificates_log_failure(link->transport.tls, "bus peer", &link->peer);
    report_loss(bus, link->number, error);
    remove_link(bus, link);
}

static bool is_allowed(struct bus *bus, const char *ip)
{
    int64_t now_ms = clock_unix_ms();

    if (bus->has_tls || networks_allow(buffer_bytes(&bus->allowed), ip)) return true;
    if (now_ms - bus->refusal_logged_ms >= REFUSAL_LOG_MS) {
        bus->refusal_logged_ms = now_ms;
        log_line(LOG_WARNING,
                 "Refusing the bus peer %s. If it is a node of this cluster, add its address to cluster-bus-allow, or "
                 "turn tls-cluster on",
                 ip);
    }
    return false;
}

static void watch(struct bus *bus, int fd, short events)
{
    struct pollfd polled = {.fd = fd, .events = events};
    buffer_append(&bus->polled, BYTES_OF_OBJECT(polled));
}

static struct pollfd *polled_of(const struct bus *bus) { return (struct pollfd *)(void *)bus->polled.data; }

/* Returns the timeout, shortened so that a handshake is ended in time. */
static int64_t watch_link(struct bus *bus, const struct bus_link *link, int64_t timeout_ms)
{
    watch(bus, link->transport.fd, transport_events(link->transport, link->output.size));
    if (!transport_is_in_handshake(link->transport)) return timeout_ms;

    int64_t left_ms = howmany(MAX(tls_handshake_due_us(link->transport.tls) - clock_steady_us(), 0), 1000);
    return timeout_ms < 0 ? left_ms : MIN(timeout_ms, left_ms);
}

void bus_wait(struct bus *bus, int64_t timeout_ms)
{
    bus->polled.size = 0;
    watch(bus, bus->wake_fd, POLLIN);
    for (size_t i = 0; i < bus->listeners.count; i++)
        watch(bus, bus->listeners.fds[i], bus->lacks_descriptors ? 0 : POLLIN);
    CHAIN_FOR_EACH(each, &bus->links) timeout_ms = watch_link(bus, bus_link_of(each), timeout_ms);
    if (bus->lacks_descriptors && (timeout_ms < 0 || timeout_ms > ACCEPT_RETRY_MS)) timeout_ms = ACCEPT_RETRY_MS;
    bus->lacks_descriptors = false;
    mem_settle();
    poll(polled_of(bus), bus->polled.size / sizeof(struct pollfd), (int)timeout_ms);
    if (polled_of(bus)->revents) eventfd_read(bus->wake_fd, &(eventfd_t){0});
}

void bus_wake(struct bus *bus) { eventfd_write(bus->wake_fd, 1); }

static void take_packet(struct bus *bus, struct bus_link *link, struct bytes bytes)
{
    struct packet packet;

    if (!packet_decode(bytes, &packet)) {
        log_line(LOG_VERBOSE, "Dropping a malformed bus packet from %s", link->peer.host);
        return;
    }
    link->peer_id = packet.header.sender;
    bus->received_counts[packet.header.type]++;
    bus->handle(bus, &(struct event){EVENT_PACKET, link->number, &packet, link->peer.host, link->local.host}, bytes);
}

static void drop_front(struct buffer *buffer, size_t size)
{
    buffer_drop_front(buffer, size);
    if (!buffer->size && buffer->capacity > KEPT_MAX) buffer_free(buffer);
}

/* Returns false if the input is not a run of packets. */
static bool take_packets(struct bus *bus, struct bus_link *link)
{
    struct bytes rest = buffer_bytes(&link->input);

    while (rest.size >= PACKET_PREFIX_SIZE) {
        size_t size = packet_size(rest.data);

        if (!size) return false;
        if (size > rest.size) break;
        take_packet(bus, link, bytes_slice(rest, 0, size));
        rest = bytes_slice(rest, size, rest.size);
    }
    drop_front(&link->input, link->input.size - rest.size);
    return true;
}

static void read_link(struct bus *bus, struct bus_link *link)
{
    bus->received.size = 0;

    ssize_t size = transport_receive(link->transport, &bus->received, READ_SIZE);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size <= 0) {
        lose_link(bus, link, size ? errno : 0);
        return;
    }
    buffer_append(&link->input, buffer_bytes(&bus->received));
    if (take_packets(bus, link)) return;
    log_line(LOG_VERBOSE, "Closing a bus link with %s, which sent something other than packets", link->peer.host);
    lose_link(bus, link, 0);
}

static void accept_link(struct bus *bus, int listener)
{
    struct endpoint peer, local;
    int fd = socket_accept(listener, &peer, &local);

    if (fd < 0) {
        bus->lacks_descriptors = errno == EMFILE || errno == ENFILE;
    } else if (descriptors_left_after(fd) < 0) {
        bus->lacks_descriptors = true;
        close(fd);
    } else if (!is_allowed(bus, peer.host)) {
        close(fd);
    } else {
        struct bus_link *link = add_link(bus, 2 * bus->accepted_count++ + 1, fd, TLS_SERVES_PEERS);
        link->peer = peer;
        link->local = local;
    }
}

void bus_receive(struct bus *bus)
{
    const struct pollfd *listeners = polled_of(bus) + 1, *polled = listeners + bus->listeners.count;

    CHAIN_FOR_EACH(each, &bus->links) {
        short events = polled++->revents;
        struct bus_link *link = bus_link_of(each);

        if (events) link->is_connecting = false;
        if (link->transport.tls && tls_is_overdue(link->transport.tls, clock_steady_us()))
            lose_link(bus, link, 0);
        else if (link->transport.tls ? events : events & ~POLLOUT)
            read_link(bus, link);
    }
    for (size_t i = 0; i < bus->listeners.count; i++)
        if (listeners[i].revents) accept_link(bus, listeners[i].fd);
}

static void dial(struct bus *bus, uint64_t number, struct bytes to)
{
    struct node_address address;
    struct endpoint peer = {0};

    bytes_copy(&address, to);
    bytes_copy(peer.host, bytes_of(address.ip));
    peer.port = address.bus_port;

    /* A loopback address cannot reach any other. */
    bool fits_source = networks_allow(BYTES(""), peer.host) == networks_allow(BYTES(""), bus->source.host);
    if (!is_allowed(bus, peer.host)) {
        report_loss(bus, number, 0);
        return;
    }
    int fd = socket_dial_from(fits_source ? bus->source.host : NULL, &peer);
    if (fd < 0) {
        report_loss(bus, number, errno);
        return;
    }
    struct bus_link *link = add_link(bus, number, fd, TLS_DIALS);
    link->is_connecting = true;
    link->peer = peer;
    socket_describe(fd, &(struct endpoint){0}, &link->local);
}

static struct bus_link *find_link(const struct bus *bus, uint64_t number)
{
    CHAIN_FOR_EACH(each, &bus->links)
        if (bus_link_of(each)->number == number) return bus_link_of(each);
    return NULL;
}

static void queue_packet(struct bus *bus, struct bus_link *link, struct bytes packet)
{
    if (bus->output_limit && link->output.size - link->sent > bus->output_limit) {
        log_line(LOG_WARNING, "Closing a bus link with %s, which is past cluster-link-sendbuf-limit", link->peer.host);
        bus->overflow_count++;
        lose_link(bus, link, 0);
        return;
    }
    bus->sent_counts[packet_type_of(packet.data)]++;
    buffer_append(&link->output, packet);
}

static void write_link(struct bus *bus, struct bus_link *link)
{
    if (link->is_connecting || !link->output.size) return;

    ssize_t size =
        transport_send(link->transport, bytes_slice(buffer_bytes(&link->output), link->sent, link->output.size));
    if (size < 0) {
        if (errno != EAGAIN && errno != EINTR) lose_link(bus, link, errno);
        return;
    }
    link->sent += (size_t)size;
    if (link->sent < link->output.size / 2) return;
    drop_front(&link->output, link->sent);
    link->sent = 0;
}

void bus_act(struct bus *bus, const struct agenda *agenda)
{
    for (size_t i = 0; i < agenda_count(agenda); i++) {
        const struct action *action = agenda_action(agenda, i);
        struct bytes bytes = agenda_bytes(agenda, action);
        struct bus_link *link = find_link(bus, action->link);

        if (action->kind == ACTION_LOG) log_line(action->level, "%.*s", (int)bytes.size, bytes.data);
        if (action->kind == ACTION_DIAL) dial(bus, action->link, bytes);
        if (action->kind == ACTION_SEND && link) queue_packet(bus, link, bytes);
        if (action->kind == ACTION_CLOSE && link) remove_link(bus, link);
    }
    CHAIN_FOR_EACH(each, &bus->links) write_link(bus, bus_link_of(each));
}
