#include <stdio.h>

#include "tests/support/wire.h"

/* Keys tagged {a} are in slot 15495, and those tagged {b} in slot 3300. */
#define ENTRY(reason, command, keys, cause) \
    "[[\"reason\", \"" reason "\", \"command\", \"" command "\", \"keys\", [" keys "], \"cause\", \"" cause "\", ..."
#define IN_A(name) "[\"{a}" name "\", :15495]"
#define IN_B(name) "[\"{b}" name "\", :3300]"

static void commit(struct client *client, const char *command, const char *exec, const char *wanted)
{
    expect(client, "MULTI", "+OK");
    ask(client, "%s", command);
    expect(client, exec, wanted);
}

WIRE_TEST(txlog, names_the_watched_key_and_who_touched_it_first)
{
    struct server *server = server_start(NULL);
    struct client *watcher = client_connect(server), *writer = client_connect(server);
    char clients[128];

    snprintf(clients, sizeof clients, "\"cause-client-id\", :%ld, \"client-id\", :%ld, \"client-name\", \"teller\"",
             ask_number(writer, "CLIENT ID"), ask_number(watcher, "CLIENT ID"));
    expect(watcher, "CLIENT SETNAME teller", "+OK");
    expect(watcher, "WATCH {a}x {a}y", "+OK");
    expect(writer, "APPEND {a}y secret", ":6");
    expect(writer, "SET {a}x secret", "+OK");
    commit(watcher, "SET {a}x secret", "EXEC", "nil-array");

    expect(writer, "TXLOG GET", ENTRY("watch", "exec", IN_A("y"), "append"));
    cr_assert(strstr(ask(writer, "TXLOG GET"), clients));
    cr_assert_null(strstr(ask(writer, "TXLOG GET"), "secret"));
}

WIRE_TEST(txlog, tells_expiry_eviction_and_flushes_apart)
{
    struct client *client = client_connect(server_start("--maxmemory-policy allkeys-random"));

    queue(client, "SET {a}x v PX 200");
    expect(client, "WATCH {a}x", "+OK");
    expect_reply(client, "+OK");
    WAIT_UNTIL(ask_number(client, "EXISTS {a}x") == 0);
    commit(client, "PING", "EXEC", "nil-array");
    expect(client, "TXLOG GET 1", ENTRY("watch", "exec", IN_A("x"), "expiry"));

    expect(client, "SET {a}x v", "+OK");
    expect(client, "WATCH {a}x", "+OK");
    expect(client, "FLUSHALL", "+OK");
    commit(client, "PING", "EXEC", "nil-array");
    expect(client, "TXLOG GET 1", ENTRY("watch", "exec", IN_A("x"), "flushall"));

    expect(client, "SET {a}x v", "+OK");
    expect(client, "WATCH {a}x", "+OK");
    expect(client, "CONFIG SET maxmemory 1", "+OK");
    WAIT_UNTIL(ask_number(client, "EXISTS {a}x") == 0);
    expect(client, "CONFIG SET maxmemory 0", "+OK");
    commit(client, "PING", "EXEC", "nil-array");
    expect(client, "TXLOG GET 1", ENTRY("watch", "exec", IN_A("x"), "eviction"));
}

WIRE_TEST(txlog, gives_the_keys_and_slots_behind_crossslot)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "WATCH {a}x", "+OK");
    commit(client, "SET {b}y v", "EXEC NX {b}z", "-CROSSSLOT...");
    expect(client, "TXLOG GET 1", ENTRY("crossslot", "exec", IN_A("x") ", " IN_B("y") ", " IN_B("z"), "CROSSSLOT"));
    expect(client, "WATCH {b}x", "+OK");
    expect(client, "WATCH {a}y", "+OK");
    commit(client, "PING", "EXEC", "-CROSSSLOT...");
    expect(client, "TXLOG GET 1", ENTRY("crossslot", "exec", IN_B("x") ", " IN_A("y"), "CROSSSLOT"));
    commit(client, "MSET {a}x v {b}y v", "EXEC", "-EXECABORT...");
    expect(client, "TXLOG GET 1", ENTRY("crossslot", "mset", IN_A("x") ", " IN_B("y"), "CROSSSLOT"));
    expect(client, "EVAL 'return 1' 2 {b}x {a}y", "-CROSSSLOT...");
    expect(client, "TXLOG GET 1", ENTRY("crossslot", "eval", IN_B("x") ", " IN_A("y"), "CROSSSLOT"));
    expect(client, "EVAL 'return redis.call(\"GET\", \"{b}y\")' 1 {a}x", "-CROSSSLOT...");
    expect(client, "TXLOG GET 1", ENTRY("crossslot", "eval", IN_A("x") ", " IN_B("y"), "get"));
    expect(client, "MGET {a}x {b}y", "-CROSSSLOT...");
    expect(client, "TXLOG LEN", ":5");
}

WIRE_TEST(txlog, records_and_counts_each_failed_transaction_once)
{
    struct client *client = client_connect(server_start(NULL));

    commit(client, "SET {a}x v", "EXEC", "[+OK]");
    commit(client, "PING", "EXEC IFEQ {a}x secret", "nil-array");
    expect(client, "TXLOG GET 1", ENTRY("condition", "exec", IN_A("x"), "ifeq"));
    commit(client, "SET {a}x", "EXEC", "-EXECABORT...");
    expect(client, "TXLOG GET 1", ENTRY("refused", "set", "", "ERR"));
    commit(client, "PING", "EXEC NOW", "-EXECABORT...");
    expect(client, "TXLOG LEN", ":3");
    cr_assert_eq(info_number(client, "transaction_commits"), 1);
    cr_assert_eq(info_number(client, "transaction_aborts"), 3);
}

WIRE_TEST(txlog, keeps_only_the_code_of_the_error_behind_a_rollback)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "CLIENT ATOMIC ON", "+OK");
    expect(client, "SET {a}x secret", "+OK");
    commit(client, "LPOP {a}x", "EXEC XX {a}x", "-EXECABORT...");
    expect(client, "TXLOG GET 1", ENTRY("rollback", "lpop", IN_A("x"), "WRONGTYPE"));
    expect(client, "EVAL 'return error(redis.call(\"GET\", KEYS[1]))' 1 {a}x", "-...");
    expect(client, "TXLOG GET 1", ENTRY("rollback", "eval", IN_A("x"), "ERR"));
    cr_assert_eq(info_number(client, "transaction_rollbacks"), 2);
    cr_assert_eq(info_number(client, "transaction_commits"), 0);
}

WIRE_TEST(txlog, is_bounded_in_entries_keys_and_bytes)
{
    struct client *client = client_connect(server_start("--txlog-max-len 3"));
    struct buffer keys = {0};

    for (int i = 0; i < 100; i++) buffer_printf(&keys, "{a}%03d%0300d ", i, 0);
    for (int i = 0; i < 5; i++) ask(client, "WATCH %.*s {b}last", (int)keys.size, keys.data);
    buffer_free(&keys);
    expect(client, "TXLOG LEN", ":3");
    const char *newest = ask(client, "TXLOG GET 1");
    cr_assert(strlen(newest) < 3000 && strstr(newest, IN_B("last")) && strstr(newest, "\"id\", :4"), "%s", newest);

    expect(client, "CONFIG SET txlog-max-len 1", "+OK");
    expect(client, "TXLOG LEN", ":1");
    expect(client, "TXLOG GET -2", "-ERR count should be greater than or equal to -1");
    expect(client, "TXLOG RESET", "+OK");
    expect(client, "TXLOG GET -1", "[]");
}
