#include "tests/support/client.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/memory.h"
#include "tests/support/notation.h"
#include "tests/support/wait.h"

enum { READ_SIZE_MIN = 4096 };

static struct client *clients;

struct sockaddr_in loopback_address(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

struct client *client_try_connect(const void *address, size_t size)
{
    const struct sockaddr *target = address;
    int link = socket(target->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (link < 0) cr_assert_fail("No socket: %s", strerror(errno));
    if (connect(link, target, (socklen_t)size) != 0) {
        close(link);
        return NULL;
    }
    setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    clients = mem_duplicate(&(struct client){.socket = link, .next = clients}, sizeof *clients);
    return clients;
}

struct client *client_connect(const struct server *server)
{
    struct sockaddr_in address = loopback_address(server->port);
    struct client *client = client_try_connect(&address, sizeof address);

    if (!client) cr_assert_fail("Nothing listens on port %d", server->port);
    return client;
}

void client_close(struct client *client)
{
    if (client->socket >= 0) close(client->socket);
    client->socket = -1;
    buffer_free(&client->unsent);
    buffer_free(&client->received);
    buffer_free(&client->reply);
}

void client_dismiss(struct client *client)
{
    ask(client, "QUIT");
    receive(client);
    client_close(client);
}

void clients_free_all(void)
{
    while (clients) {
        struct client *client = clients;

        clients = client->next;
        if (client->socket >= 0) client_close(client);
        mem_free(client);
    }
}

/* Returns the events that came. */
static int await(const struct client *client, short events, int timeout_ms)
{
    struct pollfd watched = {.fd = client->socket, .events = events};

    return poll(&watched, 1, timeout_ms) > 0 ? watched.revents : 0;
}

/* Reads as much again as it holds, so that a long reply is parsed only a few times before it is whole. */
static void read_more(struct client *client)
{
    struct buffer *received = &client->received;

    if (client->consumed == received->size) client->consumed = received->size = 0;
    size_t room = MAX(received->size, READ_SIZE_MIN);
    ssize_t size = recv(client->socket, buffer_reserve(received, room), room, 0);
    if (size > 0)
        received->size += (size_t)size;
    else
        client->hung_up = true;
}

static void flush(struct client *client)
{
    for (struct bytes rest = buffer_bytes(&client->unsent); rest.size && !client->hung_up;) {
        ssize_t size = send(client->socket, rest.data, rest.size, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (size >= 0) {
            rest = bytes_slice(rest, (size_t)size, rest.size);
            continue;
        }
        if (errno != EAGAIN) break; /* The server hung up, which the next read shows. */
        int events = await(client, POLLIN | POLLOUT, PATIENCE_MS);
        if (!events) cr_assert_fail("The server neither reads nor replies");
        if (!(events & POLLOUT)) read_more(client);
    }
    client->unsent.size = 0;
}

void send_bytes(struct client *client, struct bytes bytes)
{
    buffer_append(&client->unsent, bytes);
    flush(client);
}

const char *receive(struct client *client)
{
    flush(client);
    for (;;) {
        struct bytes rest = bytes_slice(buffer_bytes(&client->received), client->consumed, client->received.size);

        client->reply.size = 0;
        if (describe_reply(&rest, &client->reply)) {
            client->consumed = client->received.size - rest.size;
            buffer_append_char(&client->reply, '\0');
            return client->reply.data;
        }
        if (client->hung_up) return "closed";
        if (!await(client, POLLIN, PATIENCE_MS)) cr_assert_fail("No reply came");
        read_more(client);
    }
}

int64_t receive_number(struct client *client)
{
    const char *reply = receive(client);
    char *end;
    int64_t number = strtoll(reply + 1, &end, 10);

    if (!strchr(":\"", reply[0]) || end == reply + 1 || (*end && *end != '"')) cr_assert_fail("No number: %s", reply);
    return number;
}

bool has_reply(struct client *client)
{
    flush(client);
    return client->consumed < client->received.size || await(client, POLLIN, 0);
}

static void queue_formatted(struct client *client, const char *format, va_list arguments)
{
    struct buffer line = {0};

    buffer_vprintf(&line, format, arguments);
    buffer_append_char(&line, '\0');
    encode_command(line.data, &client->unsent);
    buffer_free(&line);
}

#define QUEUE_ARGUMENTS(client, format)             \
    do {                                            \
        va_list arguments;                          \
        va_start(arguments, format);                \
        queue_formatted(client, format, arguments); \
        va_end(arguments);                          \
    } while (0)

void queue(struct client *client, const char *format, ...) { QUEUE_ARGUMENTS(client, format); }

void tell(struct client *client, const char *format, ...)
{
    QUEUE_ARGUMENTS(client, format);
    flush(client);
}

const char *ask(struct client *client, const char *format, ...)
{
    QUEUE_ARGUMENTS(client, format);
    return receive(client);
}

int64_t ask_number(struct client *client, const char *format, ...)
{
    QUEUE_ARGUMENTS(client, format);
    return receive_number(client);
}

int64_t info_number(struct client *client, const char *field)
{
    char label[128];
    int size = snprintf(label, sizeof label, "\\n%s:", field);
    const char *found = strstr(ask(client, "INFO everything"), label);

    if (found) return strtoll(found + size, NULL, 10);
    cr_assert_fail("INFO has no field %s", field);
    return 0;
}
