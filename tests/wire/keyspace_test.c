/* SCAN's guarantee, and expiry. */
#include <stdlib.h>

#include "tests/support/wire.h"

enum { STAYERS = 300, PASSERS_PER_STEP = 400, PASSERS_MAX = 4000 };

/* Sends the command for each number from `first` up to `end`. */
static void for_each_number(struct client *client, const char *format, const char *tag, int first, int end)
{
    for (int i = first; i < end; i++) queue(client, format, tag, i);
    for (int i = first; i < end; i++)
        if (receive(client)[0] == '-') cr_assert_fail("%s failed", format);
}

/* Other keys come during the first steps of the scan, and go during the next. */
static void scan_while_keys_come_and_go(struct client *client, const char *tag)
{
    bool was_seen[STAYERS] = {0};
    uint64_t cursor = 0;
    int added = 0, removed = 0;

    for_each_number(client, "SET %sstays:%d v", tag, 0, STAYERS);
    do {
        const char *reply = ask(client, "SCAN %lu COUNT 15", cursor);

        cursor = strtoull(reply + strlen("[\""), NULL, 10);
        while ((reply = strstr(reply, "stays:"))) was_seen[strtol(reply += strlen("stays:"), NULL, 10)] = true;
        if (added < PASSERS_MAX) {
            for_each_number(client, "SET %spasses:%d v", tag, added, added + PASSERS_PER_STEP);
            added += PASSERS_PER_STEP;
        } else if (removed < added) {
            for_each_number(client, "DEL %spasses:%d", tag, removed, removed + PASSERS_PER_STEP);
            removed += PASSERS_PER_STEP;
        }
    } while (cursor);
    cr_assert_eq(removed, PASSERS_MAX, "The scan ended before the keyspace had shrunk");
    for (int i = 0; i < STAYERS; i++) cr_assert(was_seen[i], "Key %d was missed", i);
}

WIRE_TEST(scan, returns_every_key_that_stays_while_all_slots_grow_and_shrink)
{
    scan_while_keys_come_and_go(client_connect(server_start(NULL)), "");
}

WIRE_TEST(scan, returns_every_key_that_stays_while_one_slot_grows_and_shrinks)
{
    scan_while_keys_come_and_go(client_connect(server_start(NULL)), "{tag}");
}

WIRE_TEST(expiry, keys_that_nobody_asks_for_go_by_themselves)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "SET far v PXAT 9223372036854775806", "+OK");
    for_each_number(client, "SET %s:%d v PX 20", "brief", 0, 3000);
    /* INFO only reads counters, so it does not prompt any shard. */
    WAIT_UNTIL(info_number(client, "expired_keys") == 3000);
    expect(client, "KEYS *", "[\"far\"]");
}

WIRE_TEST(expiry, reaches_every_database_even_after_a_swap)
{
    struct client *client = client_connect(server_start("--cluster-enabled no"));

    expect(client, "SELECT 9", "+OK");
    queue(client, "SET k v PX 30");
    queue(client, "SWAPDB 9 15");
    expect_reply(client, "+OK");
    expect_reply(client, "+OK");
    WAIT_UNTIL(info_number(client, "expired_keys") == 1);
}

WIRE_TEST(expiry, a_deadline_that_was_put_off_or_removed_no_longer_applies)
{
    static const char *const commands[] = {
        "SET {k}later v PX 20",    "PEXPIRE {k}later 1000000", "SET {k}never v PX 20",    "PERSIST {k}never",
        "SET {k}replaced v PX 20", "SET {k}replaced w",        "SET {k}sooner v EX 9999", "PEXPIRE {k}sooner 30",
    };
    struct client *client = client_connect(server_start(NULL));

    expect(client, "MULTI", "+OK");
    for (size_t i = 0; i < COUNT_OF(commands); i++) expect(client, commands[i], "+QUEUED");
    expect(client, "EXEC", "[+OK, :1, +OK, :1, +OK, +OK, +OK, :1]");
    WAIT_UNTIL(info_number(client, "expired_keys") == 1);
    expect(client, "MGET {k}later {k}never {k}replaced {k}sooner", "[\"v\", \"v\", \"w\", nil]");
}

WIRE_TEST(expiry, a_key_is_gone_for_a_reader_before_the_shard_has_had_time_to_remove_it)
{
    struct client *client = client_connect(server_start(NULL));

    /* These travel as one batch, in the middle of which a shard does no chores. */
    queue(client, "SET k v PX 1");
    queue(client, "EVAL \"local function ms() local t = redis.call('TIME') return t[1] * 1e3 + t[2] / 1e3 end "
                  "local from = ms() while ms() < from + 25 do end\" 1 k");
    queue(client, "GET k");
    queue(client, "INCR k");
    expect_reply(client, "+OK");
    expect_reply(client, "nil");
    expect_reply(client, "nil");
    expect_reply(client, ":1");
    expect(client, "TTL k", ":-1");
    cr_assert_eq(info_number(client, "expired_keys"), 1);
}
