#include "tests/support/wire.h"

static void expect_exec(struct client *client, const char *exec, const char *wanted)
{
    expect(client, "MULTI", "+OK");
    expect(client, exec, wanted);
}

WIRE_TEST(conditions, take_an_expired_key_for_absent)
{
    struct client *client = client_connect(server_start(NULL));

    /* The script holds the shard past the deadline, so the condition is what comes across the key. */
    queue(client, "EVAL \"redis.call('SET', KEYS[1], 1, 'PX', 1) "
                  "local from = os.clock() repeat until os.clock() > from + 0.025 return 1\" 1 k");
    queue(client, "MULTI");
    tell(client, "EXEC NX k IFNE k 1");
    expect_reply(client, ":1");
    expect_reply(client, "+OK");
    expect_reply(client, "[]");
}

WIRE_TEST(conditions, are_refused_by_a_replica_that_serves_no_stale_data)
{
    struct server *primary = server_start("--cluster-enabled no");
    struct client *client = client_connect(
        server_start("--cluster-enabled no --replica-serve-stale-data no --replicaof 127.0.0.1 %d", primary->port));

    WAIT_UNTIL(reply_matches(ask(client, "GET k"), "nil"));
    expect_exec(client, "EXEC NX k", "[]");
    server_stop(primary);
    WAIT_UNTIL(reply_matches(ask(client, "GET k"), "-MASTERDOWN..."));
    expect_exec(client, "EXEC NX k", "-EXECABORT Transaction discarded because of: MASTERDOWN...");
    expect_exec(client, "EXEC", "[]");
}
