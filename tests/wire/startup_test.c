/* Settings, sockets and back ends at the start, and the ways to stop. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "tests/support/wire.h"

#define assert_contains(text, part) cr_assert_not_null(strstr(text, part), "No '%s' in: %s", part, text)

/* A file that a server finds as /dev/fd/N, and that vanishes with the test. Returns N. */
static int file_with(const char *text)
{
    int file = memfd_create("slotd.conf", 0);

    cr_assert_eq(write(file, text, strlen(text)), (ssize_t)strlen(text));
    return file;
}

WIRE_TEST(settings, flags_override_the_file_and_config_set_overrides_both)
{
    int file = file_with("\xef\xbb\xbf# A comment\r\n\r\n  MaxClients 50\r\nproto-max-bulk-len \"2mb\"\r\nthreads 1");
    struct client *client = client_connect(server_start("/dev/fd/%d --maxclients=60", file));

    expect(client, "CONFIG GET proto-max-bulk-len", "[\"proto-max-bulk-len\", \"2097152\"]");
    expect(client, "CONFIG GET maxclients", "[\"maxclients\", \"60\"]");
    expect(client, "CONFIG SET maxclients 70", "+OK");
    expect(client, "CONFIG SET maxclients 80 proto-max-bulk-len 1", "-ERR CONFIG SET failed ...");
    expect(client, "CONFIG SET threads 63", "-ERR CONFIG SET failed ...");
    expect(client, "CONFIG GET maxclients", "[\"maxclients\", \"70\"]");
}

WIRE_TEST(settings, a_bad_line_is_named_with_its_file_and_what_is_wrong)
{
    static const char *const lines[][2] = {
        {"\n# Limits\nmaxclinets 5\n", "line 3: unknown setting 'maxclinets'; the nearest is 'maxclients'"},
        {"\r\nmaxclients many\r\n", "line 2: maxclients 'many': argument couldn't be parsed into an integer"},
        {"threads 65", "line 1: threads '65': argument must be between 0 and 64 inclusive"},
        {"cluster-enabled on", "line 1: cluster-enabled 'on': argument(s) must be one of the following: auto, yes, no"},
        {"maxclients", "line 1: 'maxclients' needs a value"},
        {"maxclients 5 # few", "line 1: 'maxclients' takes one value, but '#' follows it; a comment needs a line"},
        {"dir \"open", "line 1: unbalanced quotes"},
        {"include absent.conf", "line 1: cannot read absent.conf: No such file"},
    };

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        int file = file_with(lines[i][0]);
        const char *said = server_refusal("/dev/fd/%d", file);
        char wanted[200];

        snprintf(wanted, sizeof wanted, "/dev/fd/%d, %s", file, lines[i][1]);
        assert_contains(said, wanted);
    }
    const char *said = server_refusal("--treads 2");
    assert_contains(said, "command line: unknown setting 'treads'; the nearest is 'threads'");
}

WIRE_TEST(settings, a_file_that_is_no_text_is_refused_without_reading_it_all)
{
    const char *of_settings = server_refusal("/dev/zero");
    assert_contains(of_settings, "/dev/zero, line 1: this is not UTF-8 text");
    const char *of_users = server_refusal("--aclfile /dev/zero");
    assert_contains(of_users, "/dev/zero:1: this is not UTF-8 text");
}

WIRE_TEST(settings, the_examples_start_a_server_in_the_mode_that_they_describe)
{
    struct client *cluster = client_connect(server_start("'%s/../../configs/slotd.conf'", CASES_DIRECTORY));
    struct client *standalone = client_connect(server_start("'%s/../../configs/standalone.conf'", CASES_DIRECTORY));

    expect(cluster, "MGET a b", "-CROSSSLOT ...");
    expect(standalone, "MGET a b", "[nil, nil]");
}

WIRE_TEST(sockets, a_client_on_ipv6_is_told_the_address_that_it_used)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (bind(probe, (struct sockaddr *)&address, sizeof address)) cr_skip_test("This machine has no IPv6");
    address.sin6_port = htons((uint16_t)server_start(NULL)->port);
    struct client *client = client_try_connect(&address, sizeof address);
    cr_assert_not_null(client);
    expect(client, "SET k v", "+OK");
    expect(client, "CLUSTER SLOTS", "[[:0, :16383, [\"::1\", ...");
}

WIRE_TEST(sockets, a_unix_socket_serves_has_its_permissions_and_goes_with_the_server)
{
    struct server *server = server_start("--unixsocket slotd.sock --unixsocketperm 640");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;

    snprintf(address.sun_path, sizeof address.sun_path, "%s/slotd.sock", server->directory);
    cr_assert(stat(address.sun_path, &status) == 0 && (status.st_mode & 0777) == 0640);
    const char *said = server_refusal("--unixsocket %s", address.sun_path);
    assert_contains(said, "Address already in use");

    struct client *client = client_try_connect(&address, sizeof address);
    cr_assert_not_null(client);
    expect(client, "INCR n", ":1");
    server_stop(server);
    cr_assert_neq(stat(address.sun_path, &status), 0);
}

/* Does to this test's process, and so to its servers, what Docker's default profile does. */
static void forbid_io_uring(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    cr_assert_eq(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), 0);
    cr_assert_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps}), 0);
}

WIRE_TEST(back_ends, epoll_takes_over_with_one_line_where_io_uring_is_refused_unless_that_was_demanded)
{
    forbid_io_uring();
    struct server *server = server_start("--io-backend auto");
    const char *line = strstr(server_output(server), "io_uring is refused");

    cr_assert(line && !strstr(line + 1, "io_uring is refused"), "%s", server_output(server));
    const char *said = ask(client_connect(server), "INFO server");
    assert_contains(said, "multiplexing_api:epoll");
    said = server_refusal("--io-backend io_uring");
    assert_contains(said, "Cannot set up io_uring: Operation not permitted");
}

WIRE_TEST(stopping, shutdown_answers_what_came_before_it_and_runs_nothing_after)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server);

    expect(client, "SHUTDOWN SOON", "-ERR syntax error");
    queue(client, "INCR n");
    queue(client, "SHUTDOWN NOSAVE");
    queue(client, "INCR n");
    expect_reply(client, ":1");
    expect_reply(client, "closed");
    server_await_exit(server);
}

WIRE_TEST(stopping, a_signal_stops_the_server_whatever_its_clients_are_doing)
{
    static const int signals[] = {SIGTERM, SIGINT};

    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct server *server = server_start(NULL);
        struct client *blocked = client_connect(server), *queueing = client_connect(server),
                      *busy = client_connect(server);

        tell(blocked, "BLPOP never 0");
        expect(queueing, "WATCH k", "+OK");
        expect(queueing, "MULTI", "+OK");
        WAIT_UNTIL(info_number(busy, "blocked_clients") == 1);
        for (int j = 0; j < 2000; j++) queue(busy, j % 10 ? "INCR key:%d" : "KEYS %d*", j);
        receive(busy);
        kill(server->pid, signals[i]);
        server_await_exit(server);
        expect_reply(blocked, "closed");
    }
}
