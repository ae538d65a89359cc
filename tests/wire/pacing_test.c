#include <sys/socket.h>

#include "tests/support/wire.h"

/* No turn runs out during a test, so a WATCH that is answered was released by what the test did. */
#define ENDLESS_TURNS "--watch-pacing always --watch-pacing-turn-ms 3600000 "

struct scene {
    struct server *server;
    struct client *current, *observer;
    int64_t waits;
};

static struct scene scene_with(const char *flags)
{
    struct server *server = server_start("%s", flags);
    struct scene scene = {server, client_connect(server), client_connect(server), 0};

    expect(scene.current, "WATCH {a}x", "+OK");
    return scene;
}

static void hold(struct scene *scene, struct client *client)
{
    tell(client, "WATCH {a}y");
    scene->waits++;
    WAIT_UNTIL(info_number(scene->observer, "watch_paced_waits") == scene->waits);
}

static struct client *add_held(struct scene *scene)
{
    struct client *client = client_connect(scene->server);

    hold(scene, client);
    return client;
}

static void write_y(struct client *client, const char *wanted)
{
    expect(client, "MULTI", "+OK");
    expect(client, "SET {a}y v", "+QUEUED");
    expect(client, "EXEC", wanted);
}

WIRE_TEST(pacing, turns_pass_in_order_however_they_end)
{
    struct scene scene = scene_with(ENDLESS_TURNS);
    struct client *held[6];

    for (size_t i = 0; i < COUNT_OF(held); i++) held[i] = add_held(&scene);
    write_y(scene.current, "[+OK]");
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        expect_reply(held[i], "+OK");
        expect(held[i], "GET {a}y", "\"v\"");
        for (size_t later = i + 1; later < COUNT_OF(held); later++) cr_assert_not(has_reply(held[later]));
        if (i == 0) write_y(held[i], "[+OK]"); /* Its watch began after the write before it. */
        if (i == 1) expect(held[i], "UNWATCH", "+OK");
        if (i == 2) expect(held[i], "MULTI", "+OK");
        if (i == 2) expect(held[i], "DISCARD", "+OK");
        if (i == 3) expect(held[i], "RESET", "+RESET");
        if (i == 4) client_close(held[i]);
    }
}

WIRE_TEST(pacing, is_no_lock)
{
    struct scene scene = scene_with(ENDLESS_TURNS);
    struct client *held = add_held(&scene);

    write_y(scene.observer, "[+OK]");
    expect(scene.observer, "SET {a}x v", "+OK");
    expect(scene.observer, "WATCH {b}x", "+OK");
    expect(scene.current, "WATCH {a}z", "+OK");
    write_y(scene.current, "nil-array");
    expect_reply(held, "+OK");
    expect(scene.observer, "DEL {a}y", ":1");
    write_y(held, "nil-array");
}

WIRE_TEST(pacing, further_input_releases_a_watch)
{
    struct scene scene = scene_with(ENDLESS_TURNS);
    struct client *talker = add_held(&scene), *leaver = add_held(&scene);

    expect(talker, "PING", "+OK");
    expect_reply(talker, "+PONG");
    write_y(talker, "[+OK]");

    queue(talker, "WATCH {a}y");
    expect(talker, "GET {a}y", "+OK");
    expect_reply(talker, "\"v\"");

    shutdown(leaver->socket, SHUT_WR);
    expect_reply(leaver, "+OK");
    expect_reply(leaver, "closed");
}

WIRE_TEST(pacing, clients_that_go_leave_the_queue)
{
    struct scene scene = scene_with(ENDLESS_TURNS);
    struct client *closed = add_held(&scene), *killed = client_connect(scene.server);
    int64_t id = ask_number(killed, "CLIENT ID");

    hold(&scene, killed);
    struct client *last = add_held(&scene);
    client_close(closed);
    cr_assert_eq(ask_number(scene.observer, "CLIENT KILL ID %ld", id), 1);
    WAIT_UNTIL(info_number(scene.observer, "connected_clients") == 3);
    expect(scene.current, "UNWATCH", "+OK");
    expect_reply(last, "+OK");
}

WIRE_TEST(pacing, the_turn_of_an_idle_or_blocked_watcher_runs_out)
{
    struct scene scene = scene_with("--watch-pacing always");
    struct client *third = client_connect(scene.server);

    expect(scene.observer, "WATCH {a}y", "+OK");
    tell(scene.observer, "BLPOP {a}jobs 0");
    expect(third, "WATCH {a}y", "+OK");
    expect(third, "RPUSH {a}jobs job", ":1");
    expect_reply(scene.observer, "[\"{a}jobs\", \"job\"]");
}

WIRE_TEST(pacing, a_busy_shard_answers_the_watches_that_it_held)
{
    struct scene scene = scene_with(ENDLESS_TURNS "--busy-reply-threshold 10");
    struct client *held = add_held(&scene);

    tell(scene.current, "EVAL 'while true do end' 1 {a}x");
    expect_reply(held, "+OK");
    expect(scene.observer, "SCRIPT KILL", "+OK");
    expect_reply(scene.current, "-ERR Script killed...");
    write_y(held, "[+OK]");
}

WIRE_TEST(pacing, a_slot_that_goes_strands_nobody)
{
    struct scene scene = scene_with(ENDLESS_TURNS);
    struct client *held = add_held(&scene);

    expect(scene.observer, "CLUSTER DELSLOTS 15495", "+OK");
    expect(scene.current, "UNWATCH", "+OK");
    expect_reply(held, "+OK");
    expect(held, "GET {a}y", "-CLUSTERDOWN...");
}

WIRE_TEST(pacing, turned_off_it_holds_nobody)
{
    struct scene scene = scene_with(ENDLESS_TURNS);
    struct client *first = add_held(&scene), *second = add_held(&scene);

    expect(scene.observer, "CONFIG SET watch-pacing no", "+OK");
    expect(scene.observer, "WATCH {a}y", "+OK");
    expect(scene.observer, "UNWATCH", "+OK");
    expect_reply(first, "+OK");
    expect_reply(second, "+OK");
}

WIRE_TEST(pacing, begins_by_itself_when_transactions_abort_one_another)
{
    struct server *server = server_start("--cluster-enabled no");
    struct client *clients[4], *observer = client_connect(server);

    for (size_t i = 0; i < COUNT_OF(clients); i++) clients[i] = client_connect(server);
    while (!info_number(observer, "watch_paced_waits")) {
        for (size_t i = 0; i < COUNT_OF(clients); i++) expect(clients[i], "WATCH {a}y", "+OK");
        for (size_t i = 0; i < COUNT_OF(clients); i++) write_y(clients[i], i ? "nil-array" : "[+OK]");
    }
}
