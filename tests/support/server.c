#include "tests/support/server.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "net/memory.h"
#include "net/random.h"
#include "tests/support/client.h"
#include "tests/support/notation.h"
#include "tests/support/wait.h"

/* A node's cluster bus listens 10000 above its port. Both stay below the ports that the kernel hands out. */
enum { FIRST_PORT = 12000, BUS_PORT_OFFSET = 10000 };
enum { WORDS_MAX = 128, SHOWN_OUTPUT_MAX = 16000 };

static struct server *servers;

/* Returns a socket that keeps other tests off the port while letting the server listen on it, or -1 if it is taken. */
static int claim_port(int port)
{
    struct sockaddr_in address = loopback_address(port);
    int claim = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (bind(claim, (struct sockaddr *)&address, sizeof address) == 0) {
        setsockopt(claim, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        return claim;
    }
    close(claim);
    return -1;
}

static void release_ports(struct server *server)
{
    for (size_t i = 0; i < COUNT_OF(server->port_claims); i++)
        if (server->port_claims[i] >= 0) close(server->port_claims[i]);
}

static bool claim_ports(struct server *server)
{
    server->port = FIRST_PORT + (int)random_below(BUS_PORT_OFFSET);
    server->port_claims[0] = claim_port(server->port);
    server->port_claims[1] = claim_port(server->port + BUS_PORT_OFFSET);
    if (server->port_claims[0] >= 0 && server->port_claims[1] >= 0) return true;
    release_ports(server);
    return false;
}

static const char *environment_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

static void add_default_flag(struct buffer *flags, const char *name, const char *value)
{
    if (!memmem(flags->data, flags->size, name, strlen(name))) buffer_printf(flags, " %s %s", name, value);
}

static _Noreturn void execute(const struct server *server, const struct buffer *words)
{
    char binary[PATH_MAX], *argv[WORDS_MAX + 2] = {binary}, **next = argv + 1;
    const char *chosen = environment_or("SLOTD_SERVER", DEFAULT_SERVER);

    for (size_t at = 0; at < words->size; at += strlen(words->data + at) + 1) *next++ = words->data + at;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (realpath(chosen, binary) && chdir(server->directory) == 0) {
        dup2(open("output.txt", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDOUT_FILENO);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        execv(binary, argv);
    }
    perror(chosen);
    _exit(127);
}

static struct server *spawn(const char *format, va_list arguments)
{
    struct server *server = mem_zalloc(sizeof *server);
    struct buffer flags = {0}, words = {0};

    snprintf(server->directory, sizeof server->directory, "/tmp/slotd-test-XXXXXX");
    cr_assert_not_null(mkdtemp(server->directory));
    WAIT_UNTIL(claim_ports(server));
    server->next = servers;
    servers = server;

    if (format) buffer_vprintf(&flags, format, arguments);
    buffer_printf(&flags, " --port %d", server->port);
    add_default_flag(&flags, "--threads", environment_or("SLOTD_THREADS", "4"));
    add_default_flag(&flags, "--io-backend", environment_or("SLOTD_IO_BACKEND", "auto"));
    buffer_append_char(&flags, '\0');
    cr_assert_leq(split_shell_words(flags.data, &words), WORDS_MAX);

    server->pid = fork();
    if (server->pid == 0) execute(server, &words);
    cr_assert_gt(server->pid, 0);
    buffer_free(&flags);
    buffer_free(&words);
    return server;
}

const char *server_output(struct server *server)
{
    char path[PATH_MAX], block[4096];

    snprintf(path, sizeof path, "%s/output.txt", server->directory);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    server->output.size = 0;
    if (file >= 0) {
        for (ssize_t size; (size = read(file, block, sizeof block)) > 0;)
            buffer_append(&server->output, (struct bytes){block, (size_t)size});
        close(file);
    }
    buffer_append_char(&server->output, '\0');
    return server->output.data;
}

/* Criterion's messages are too small for a sanitizer's report. */
static void show_output(struct server *server)
{
    const char *output = server_output(server);
    size_t size = strlen(output);

    fprintf(stderr, "Output of the server in %s/%s:\n%s\n", criterion_current_suite->name, criterion_current_test->name,
            output + size - MIN(size, SHOWN_OUTPUT_MAX));
}

/* Gives the status as a shell would. */
static bool has_exited(struct server *server, int *status)
{
    if (waitpid(server->pid, status, WNOHANG) != server->pid) return false;
    server->pid = 0;
    *status = WIFEXITED(*status) ? WEXITSTATUS(*status) : 128 + WTERMSIG(*status);
    return true;
}

static _Noreturn void fail_on_exit(struct server *server, int status)
{
    show_output(server);
    cr_assert_fail("The server exited with status %d", status);
    abort();
}

static bool is_serving(struct server *server)
{
    struct sockaddr_in address = loopback_address(server->port);
    int status;

    if (has_exited(server, &status)) fail_on_exit(server, status);
    struct client *probe = client_try_connect(&address, sizeof address);
    if (!probe) return false;
    client_dismiss(probe);
    return true;
}

struct server *server_start(const char *flags, ...)
{
    va_list arguments;

    va_start(arguments, flags);
    struct server *server = spawn(flags, arguments);
    va_end(arguments);
    WAIT_UNTIL(is_serving(server));
    return server;
}

const char *server_refusal(const char *flags, ...)
{
    va_list arguments;
    int status;

    va_start(arguments, flags);
    struct server *server = spawn(flags, arguments);
    va_end(arguments);
    WAIT_UNTIL(has_exited(server, &status));
    if (status == 0 || status >= 127) fail_on_exit(server, status);
    return server_output(server);
}

void server_await_exit(struct server *server)
{
    int status;

    WAIT_UNTIL(has_exited(server, &status));
    if (status != 0) fail_on_exit(server, status);
}

void server_stop(struct server *server)
{
    if (!server->pid) return;
    kill(server->pid, SIGTERM);
    server_await_exit(server);
}

void servers_stop_all(void)
{
    for (struct server *server = servers; server; server = server->next) server_stop(server);
}

static int remove_path(const char *path, UNUSED const struct stat *status, UNUSED int type, UNUSED struct FTW *walk)
{
    return remove(path);
}

void servers_free_all(void)
{
    while (servers) {
        struct server *server = servers;

        servers = server->next;
        if (server->pid > 0) {
            kill(server->pid, SIGKILL);
            waitpid(server->pid, NULL, 0);
            show_output(server);
        }
        nftw(server->directory, remove_path, 8, FTW_DEPTH | FTW_PHYS);
        release_ports(server);
        buffer_free(&server->output);
        mem_free(server);
    }
}
