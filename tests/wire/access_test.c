/* What access control does beyond a reply: closing clients, files, limits, and keeping secrets. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/support/wire.h"

#define assert_contains(text, part) cr_assert_not_null(strstr(text, part), "No '%s' in: %s", part, text)
#define assert_keeps_secret(text) cr_assert_null(strstr(text, "hunter2"), "A password is in: %s", text)

static struct client *log_in(const struct server *server, const char *login)
{
    struct client *client = client_connect(server);

    cr_assert_str_eq(ask(client, "AUTH %s", login), "+OK");
    return client;
}

/* Makes the text all of a file that a server finds as /dev/fd/N. Returns N. */
static int rewrite(int file, const char *text)
{
    cr_assert_eq(ftruncate(file, 0), 0);
    cr_assert_eq(pwrite(file, text, strlen(text), 0), (ssize_t)strlen(text));
    return file;
}

static int new_file(const char *text) { return rewrite(memfd_create("users", 0), text); }

WIRE_TEST(access, a_change_binds_clients_on_every_thread_once_it_is_answered)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server), *clients[4];

    expect(admin, "ACL SETUSER app on nopass +@all ~* &*", "+OK");
    for (size_t i = 0; i < COUNT_OF(clients); i++) clients[i] = log_in(server, "app any");
    for (int round = 0; round < 20; round++) {
        for (size_t i = 0; i < COUNT_OF(clients); i++) tell(clients[i], "GET k%zu", i);
        expect(admin, round % 2 ? "ACL SETUSER app +@all" : "ACL SETUSER app -get", "+OK");
        for (size_t i = 0; i < COUNT_OF(clients); i++) {
            receive(clients[i]);
            expect(clients[i], "GET k", round % 2 ? "nil" : "-NOPERM ...");
        }
    }
}

WIRE_TEST(access, a_request_under_way_runs_before_a_change_or_is_bound_by_it)
{
    static const char *const requests[] = {"DEL k", "EVAL \"redis.call('DEL', KEYS[1])\" 1 k", "FLUSHALL"};
    struct server *server = server_start("--enable-debug-command yes --user app on nopass +@all '~*' '&*'");
    struct client *admin = client_connect(server), *clients[COUNT_OF(requests)];

    for (size_t i = 0; i < COUNT_OF(requests); i++) clients[i] = log_in(server, "app any");
    expect(admin, "MULTI", "+OK");
    expect(admin, "DEBUG SLEEP 0.05", "+QUEUED"); /* Gives the others time to arrive. */
    expect(admin, "ACL SETUSER app -@write", "+QUEUED");
    expect(admin, "SET k v", "+QUEUED");
    tell(admin, "EXEC");
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        expect(clients[i], "PING", "+PONG");
        tell(clients[i], "%s", requests[i]);
    }
    for (size_t i = 0; i < COUNT_OF(requests); i++) receive(clients[i]);
    expect_reply(admin, "[+OK, +OK, +OK]");
    expect(admin, "GET k", "\"v\"");
}

WIRE_TEST(access, a_condition_under_way_reads_nothing_that_is_written_after_a_change)
{
    struct server *server = server_start("--enable-debug-command yes --user app on nopass +@all '~*' '&*'");
    struct client *admin = client_connect(server), *client = log_in(server, "app any");

    expect(client, "MULTI", "+OK");
    expect(admin, "MULTI", "+OK");
    expect(admin, "DEBUG SLEEP 0.05", "+QUEUED"); /* Gives the other time to arrive. */
    expect(admin, "ACL SETUSER app resetkeys", "+QUEUED");
    expect(admin, "SET k secret", "+QUEUED");
    tell(admin, "EXEC");
    ask(client_connect(server), "PING");
    cr_assert_str_neq(ask(client, "EXEC IFEQ k secret"), "[]");
    expect_reply(admin, "[+OK, +OK, +OK]");
}

WIRE_TEST(access, deleting_a_user_closes_its_clients_and_answers_the_caller_first)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server);

    expect(admin, "ACL SETUSER app on nopass +@all ~*", "+OK");
    struct client *idle = log_in(server, "app any"), *blocked = log_in(server, "app any");
    struct client *caller = log_in(server, "app any");
    tell(blocked, "BLPOP jobs 0");
    WAIT_UNTIL(info_number(admin, "blocked_clients") == 1);

    queue(caller, "ACL DELUSER app");
    expect(caller, "PING", ":1");
    expect_reply(caller, "closed");
    expect_reply(idle, "closed");
    expect_reply(blocked, "closed");
    expect(admin, "RPUSH jobs first", ":1");
    expect(admin, "LLEN jobs", ":1");
}

WIRE_TEST(access, only_subscribers_that_lose_a_channel_are_closed)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server);

    expect(admin, "ACL SETUSER app on nopass +@all &news &gossip &g*", "+OK");
    struct client *kept = log_in(server, "app any"), *by_name = log_in(server, "app any");
    struct client *by_pattern = log_in(server, "app any");
    expect(kept, "SUBSCRIBE news", "[\"subscribe\", ...");
    expect(by_name, "SUBSCRIBE gossip", "[\"subscribe\", ...");
    expect(by_pattern, "PSUBSCRIBE g*", "[\"psubscribe\", ...");

    queue(admin, "MULTI");
    queue(admin, "ACL SETUSER app resetchannels (&n*)");
    queue(admin, "PUBLISH gossip secret");
    tell(admin, "EXEC");
    for (int i = 0; i < 4; i++) receive(admin);
    expect_reply(by_name, "closed");
    expect_reply(by_pattern, "closed");
    expect(admin, "PUBLISH news hello", ":1");
    expect_reply(kept, "[\"message\", \"news\", \"hello\"]");
}

WIRE_TEST(access, a_blocked_command_is_judged_again_when_it_wakes)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server);

    expect(admin, "ACL SETUSER app on nopass +@all ~* &*", "+OK");
    struct client *waiter = log_in(server, "app any");
    tell(waiter, "BLPOP jobs 0");
    WAIT_UNTIL(info_number(admin, "blocked_clients") == 1);
    expect(admin, "ACL SETUSER app resetkeys", "+OK");
    expect(admin, "RPUSH jobs first", ":1");
    expect_reply(waiter, "-NOPERM No permissions to access a key");
    expect(admin, "LLEN jobs", ":1");
}

WIRE_TEST(access, the_debugger_has_the_rights_of_its_client)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server);

    expect(admin, "SET {k}hidden hunter2", "+OK");
    for (int is_sync = 0; is_sync < 2; is_sync++) {
        expect(admin, "ACL SETUSER app reset on nopass +@all ~{k}open", "+OK");
        struct client *client = log_in(server, "app any");
        expect(client, is_sync ? "SCRIPT DEBUG SYNC" : "SCRIPT DEBUG YES", "+OK");
        expect(client, "EVAL 'return 1' 1 {k}hidden", "-NOPERM ...");
        ask(client, "EVAL \"return redis.pcall('GET', '{k}hidden')\" 1 {k}open");
        const char *lines = ask(client, "redis get {k}hidden");
        assert_contains(lines, "ACL failure in script");
        ask(client, "continue");
        expect_reply(client, "-ERR ACL failure in script: No permissions to access a key");
    }
}

WIRE_TEST(access, an_atomic_transaction_rolls_back_when_a_command_is_no_longer_allowed)
{
    struct server *server = server_start(NULL);
    struct client *admin = client_connect(server);

    expect(admin, "ACL SETUSER app on nopass +@all ~* &*", "+OK");
    struct client *client = log_in(server, "app any");
    expect(client, "MULTI ATOMIC", "+OK");
    expect(client, "SET k 1", "+QUEUED");
    expect(client, "INCR k", "+QUEUED");
    expect(admin, "ACL SETUSER app -incr", "+OK");
    expect(client, "EXEC", "-EXECABORT Transaction rolled back: command 2 (incr) failed: NOPERM ...");
    expect(admin, "EXISTS k", ":0");
}

WIRE_TEST(access, denials_are_logged_grouped_and_counted)
{
    struct server *server = server_start("--acllog-max-len 2");
    struct client *admin = client_connect(server);

    expect(admin, "ACL SETUSER app on nopass +eval +get", "+OK");
    struct client *client = log_in(server, "app any");
    expect(client, "AUTH nobody hunter2", "-WRONGPASS ...");
    const char *entries = ask(admin, "ACL LOG");
    assert_keeps_secret(entries);
    expect(client, "GET k", "-NOPERM ...");
    expect(client, "EVAL \"redis.call('PING')\" 0", "-ERR ACL failure ...");
    expect(client, "GET k", "-NOPERM ...");

    entries = ask(admin, "ACL LOG");
    assert_contains(entries, "[[\"count\", :2, \"reason\", \"key\", \"context\", \"toplevel\", \"object\", \"k\", ");
    assert_contains(entries,
                    "\"reason\", \"command\", \"context\", \"lua\", \"object\", \"ping\", \"username\", \"app\"");
    assert_contains(entries, " cmd=eval user=app ");
    cr_assert_null(strstr(entries, "nobody"));
    cr_assert_eq(info_number(admin, "acl_access_denied_key"), 2);
    cr_assert_eq(info_number(admin, "acl_access_denied_auth"), 1);
}

WIRE_TEST(access, clients_are_listed_and_killed_by_user)
{
    struct server *server = server_start("--user app on '>pw' +@all");
    struct client *admin = client_connect(server), *client = log_in(server, "app pw");

    const char *rows = ask(admin, "CLIENT LIST");
    assert_contains(rows, " user=app ");
    assert_contains(rows, " user=default ");
    expect(admin, "CLIENT KILL USER app", ":1");
    expect_reply(client, "closed");
}

WIRE_TEST(access, a_stranger_may_send_only_small_requests)
{
    struct server *server = server_start("--requirepass pw");
    struct client *many = client_connect(server), *long_one = client_connect(server);

    send_bytes(many, BYTES("PING\r\n*11\r\n"));
    expect_reply(many, "-NOAUTH Authentication required.");
    expect_reply(many, "-ERR Protocol error: unauthenticated multibulk length");
    expect_reply(many, "closed");
    send_bytes(long_one, BYTES("*2\r\n$4\r\nAUTH\r\n$16385\r\n"));
    expect_reply(long_one, "-ERR Protocol error: unauthenticated bulk length");
    expect_reply(long_one, "closed");
}

WIRE_TEST(access, a_stranger_that_reads_no_replies_is_closed)
{
    struct server *server = server_start("--requirepass pw");
    struct client *admin = log_in(server, "pw"), *stranger = client_connect(server);
    char requests[4096];

    /* Each of these lines gets an error that is as long as itself. */
    memset(requests, 'x', sizeof requests);
    for (size_t i = 127; i < sizeof requests; i += 128) requests[i] = '\n';
    setsockopt(stranger->socket, SOL_SOCKET, SO_RCVBUF, &(int){1}, sizeof(int));
    while (send(stranger->socket, requests, sizeof requests, MSG_NOSIGNAL) > 0 || errno == EAGAIN) continue;
    WAIT_UNTIL(info_number(admin, "connected_clients") == 1);
    cr_assert_eq(info_number(admin, "client_output_buffer_limit_disconnections"), 1);
}

WIRE_TEST(access, an_http_request_gets_no_reply_and_runs_nothing)
{
    static const char *const starts[] = {"GET / HTTP/1.1\r\nHost:localhost", "PUT /k HTTP/1.0", "Host: localhost"};
    struct server *server = server_start(NULL);

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct client *browser = client_connect(server);
        char request[100];
        snprintf(request, sizeof request, "%s\r\n\r\nSET k v\r\n", starts[i]);
        send_bytes(browser, bytes_of(request));
        expect_reply(browser, "closed");
    }
    expect(client_connect(server), "EXISTS k", ":0");
}

WIRE_TEST(acl_file, reads_alike_however_an_editor_saved_it)
{
    int file = new_file("user ann on >pw ~a:* +get (+set ~b:*)\nuser bob off\n");
    struct server *server = server_start("--aclfile /dev/fd/%d", file);
    struct client *admin = client_connect(server);
    char clean[1024];

    snprintf(clean, sizeof clean, "%s", ask(admin, "ACL LIST"));
    assert_contains(clean, "~a:* resetchannels -@all +get (~b:* resetchannels -@all +set)");
    rewrite(file, "\xef\xbb\xbfuser\tann  ON\t>pw ~a:* +GET ( +set\t~b:* ) \r\n\r\n # Gone\rUSER bob off");
    expect(admin, "ACL LOAD", "+OK");
    expect(admin, "ACL LIST", clean);
    expect(admin, "AUTH ann pw", "+OK");
}

WIRE_TEST(acl_file, loads_whole_or_not_at_all)
{
    int file = new_file("user ann on nopass +ping\nuser bob on nopass +ping\n");
    struct server *server = server_start("--aclfile /dev/fd/%d --requirepass pw", file);
    struct client *admin = log_in(server, "pw"), *ann = log_in(server, "ann any"), *bob = log_in(server, "bob any");

    rewrite(file, "user ann off\r\nuser ann on\r\n");
    const char *error = ask(admin, "ACL LOAD");
    assert_contains(error, ":2: Duplicate user 'ann' found");
    expect(ann, "PING", "+PONG");

    rewrite(file, "user ann on nopass +echo\n");
    expect(admin, "ACL LOAD", "+OK");
    expect(ann, "PING", "-NOPERM ...");
    expect_reply(bob, "closed");
    expect(client_connect(server), "PING", "-NOAUTH ...");
}

WIRE_TEST(acl_file, what_is_saved_loads_as_it_was_and_holds_no_password)
{
    char path[] = "/tmp/slotd-users-XXXXXX", before[1024], saved[1024] = "";
    close(mkstemp(path));
    struct client *admin = client_connect(server_start("--aclfile %s", path));

    expect(admin, "ACL SETUSER ann on >hunter2 ~a %R~* %W~* '&\"' +@list -lpop +select|0 '(%W~(x +set)' ()", "+OK");
    expect(admin, "ACL SETUSER ann '(~x) +get)'", "-ERR Error in ACL SETUSER modifier ...");
    expect(admin, "ACL SETUSER ann '+select|0 +@all'", "-ERR Error in ACL SETUSER modifier ...");
    expect(admin, "ACL SETUSER ''", "-ERR Usernames can't be empty");
    snprintf(before, sizeof before, "%s", ask(admin, "ACL LIST"));
    expect(admin, "ACL SAVE", "+OK");
    expect(admin, "ACL DELUSER ann", ":1");
    expect(admin, "ACL LOAD", "+OK");

    FILE *file = fopen(path, "r");
    unlink(path);
    cr_assert_gt(fread(saved, 1, sizeof saved - 1, file), 0);
    fclose(file);
    assert_keeps_secret(saved);
    expect(admin, "ACL LIST", before);
}

WIRE_TEST(acl_file, config_rewrite_keeps_the_users_for_the_next_start)
{
    static const char declared[] = "user ann on nopass\r\nuser bob on nopass\r\nuser eve off";
    char path[] = "/tmp/slotd-conf-XXXXXX", before[1024];
    close(rewrite(mkstemp(path), declared));
    struct client *admin = client_connect(server_start("%s --user ann off", path));

    expect(admin, "ACL SETUSER bob >pw \"~it's\" '(+get ~\"a\")'", "+OK");
    expect(admin, "ACL DELUSER eve", ":1");
    expect(admin, "CONFIG SET requirepass pw", "+OK");
    expect(admin, "CONFIG REWRITE", "+OK");
    snprintf(before, sizeof before, "%s", ask(admin, "ACL LIST"));

    struct server *successor = server_start("%s --user ann off", path);
    unlink(path);
    expect(log_in(successor, "pw"), "ACL LIST", before);
}

WIRE_TEST(access, slowlog_and_monitor_show_no_password)
{
    static const char *const requests[] = {
        "AUTH default hunter2", "HELLO 2 AUTH default hunter2", "ACL SETUSER ann >hunter2",
        "CONFIG SET masterauth hunter2",
        /* Mistyped. */
        "HELLO 2 AUTH default my hunter2", "HELLO 2 default hunter2", "HELLO hunter2", "HELLO AUTH default hunter2",
        "CONFIG SET masterauth my hunter2", "CONFIG SET masterauth=hunter2 x", "CONFIG SET timeout masterauth hunter2",
        "MIGRATE 127.0.0.1 0 k 0 1 AUTH ann hunter2", "MIGRATE 127.0.0.1 0 k 0 1 AUTH3 hunter2"};
    struct server *server = server_start("--slowlog-log-slower-than 0");
    struct client *client = client_connect(server), *monitor = client_connect(server);

    expect(monitor, "MONITOR", "+OK");
    for (size_t i = 0; i < COUNT_OF(requests); i++) ask(client, "%s", requests[i]);
    expect(client, "ECHO done", "\"done\"");
    for (const char *line = ""; !strstr(line, "done"); line = receive(monitor)) assert_keeps_secret(line);

    const char *entries = ask(client, "SLOWLOG GET -1");
    assert_contains(entries, "(redacted)");
    assert_keeps_secret(entries);
}

WIRE_TEST(acl_file, a_fault_stops_the_start_without_showing_a_password)
{
    static const char *const faults[][2] = {
        {"\nuser ann on >my hunter2\n", ":2: Error in applying operation '(redacted)': Syntax error"},
        {"user ann <hunter2\n", "The password you are trying to remove"},
        {"user ann #hunter2\n", "The password hash must be"},
        {"user ann +fly >hunter2\n", "'+fly': Unknown command"},
        {"user ann\nuser ann >hunter2\n", "Duplicate user 'ann'"},
        {"requirepass my hunter2\n", "'requirepass' takes one value"},
        {"masterauth=hunter2\n", "unknown setting 'masterauth='"},
        {"user ann >hunter2\naclfile users.acl\n", "both by aclfile and by user lines"},
    };

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const char *output = server_refusal("/dev/fd/%d", new_file(faults[i][0]));
        assert_contains(output, faults[i][1]);
        assert_keeps_secret(output);
    }
    const char *output = server_refusal("--aclfile missing.acl");
    assert_contains(output, "missing.acl': No such file");
}

WIRE_TEST(access, a_wrong_rule_does_not_echo_a_password)
{
    static const char *const rules[] = {"<hunter2", "#hunter2", "!hunter2", "'(+get >hunter2)'", "'(>hunter2'"};
    struct client *admin = client_connect(server_start(NULL));

    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const char *error = ask(admin, "ACL SETUSER ann %s", rules[i]);
        assert_contains(error, "'(redacted)'");
    }
}

WIRE_TEST(access, a_replica_logs_in_as_its_masteruser)
{
    struct server *primary =
        server_start("--cluster-enabled no --requirepass pw --user copier on '>hunter2' +psync +replconf");
    struct client *admin = log_in(primary, "pw");
    struct server *server = server_start(
        "--cluster-enabled no --replicaof 127.0.0.1 %d --masteruser copier --masterauth hunter22", primary->port);
    struct client *replica = client_connect(server);

    expect(admin, "SET k v", "+OK");
    WAIT_UNTIL(strstr(server_output(server), "WRONGPASS"));
    assert_keeps_secret(server_output(server));
    expect(replica, "CONFIG SET masterauth hunter2", "+OK");
    WAIT_UNTIL(strcmp(ask(replica, "GET k"), "\"v\"") == 0);

    expect(admin, "ACL DELUSER copier", ":1");
    WAIT_UNTIL(info_number(admin, "connected_slaves") == 0);
}

WIRE_TEST(access, only_the_snapshot_s_name_can_change_once_protected_settings_are_open)
{
    struct server *server = server_start("--enable-protected-configs local");
    struct client *client = client_connect(server);
    char path[100];

    WAIT_UNTIL(info_number(client, "loading") == 0);
    const char *error = ask(client, "CONFIG SET dir /");
    assert_contains(error, "can't change while the server runs");
    expect(client, "CONFIG SET dbfilename ../other.rdb", "-ERR CONFIG SET failed ...");
    expect(client, "CONFIG SET dbfilename other.rdb", "+OK");
    expect(client, "SAVE", "+OK");
    snprintf(path, sizeof path, "%s/other.rdb", server->directory);
    cr_assert_eq(stat(path, &(struct stat){0}), 0);
}

WIRE_TEST(debug, equal_data_has_an_equal_digest_in_any_form)
{
    static const char *const writes[][2] = {
        {"SET s v EX 1000", "SET s v EX 2000"},
        {"RPUSH l a b", "LPUSH l b a"},
        {"SADD set 1 2 x", "SADD set x 2 1"},
        {"HSET h a 1 b 2", "HSET h b 2 a 1"},
        {"ZADD z 1 a 2 b", "ZADD z 2 b 1 a"},
        {"XADD x 1-1 a 1", "XADD x 1-1 a 1"},
        {"JSON.SET j $ [1,2]", "JSON.SET j $ '[1, 2]'"},
    };
    struct client *one = client_connect(server_start("--enable-debug-command yes"));
    struct client *other = client_connect(server_start("--enable-debug-command local --cluster-enabled no "
                                                       "--set-max-listpack-entries 0 --hash-max-listpack-entries 0"));

    expect(one, "DEBUG DIGEST", "+0000000000000000000000000000000000000000");
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        ask(one, "%s", writes[i][0]);
        cr_assert_str_neq(ask(one, "DEBUG DIGEST"), ask(other, "DEBUG DIGEST"));
        ask(other, "%s", writes[i][1]);
        cr_assert_str_eq(ask(one, "DEBUG DIGEST"), ask(other, "DEBUG DIGEST"));
    }
    cr_assert_str_eq(ask(one, "DEBUG DIGEST-VALUE h z none"), ask(other, "DEBUG DIGEST-VALUE h z none"));
    expect(one, "HSET h a 2", ":0");
    cr_assert_str_neq(ask(one, "DEBUG DIGEST-VALUE h"), ask(other, "DEBUG DIGEST-VALUE h"));
    expect(one, "DEBUG OBJECT s", "+Value at:0x0 refcount:1 encoding:embstr serializedlength:2 ...");
    expect(one, "DEBUG SLEEP 0", "+OK");
    expect(one, "DEBUG RELOAD", "-ERR unknown subcommand ...");
}
