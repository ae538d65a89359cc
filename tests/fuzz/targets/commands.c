/* Clients' commands, from the connection to the log. The first byte has the rig's choices, and each line after it is:
 *
 *     SET key "a value"    an inline command, pipelined with its neighbours
 *     @b                   lets the node work, and goes on as the client a, b or c
 *     ~250                 lets the node work, and then so many milliseconds pass
 *     !                    the client hangs up */
#include "net/glob.h"
#include "net/words.h"
#include "server/front/connection.h"
#include "server/persist/journal.h"
#include "server/persist/replay.h"
#include "server/shard/errand.h"
#include "tests/fuzz/contents.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/grammar.h"
#include "tests/fuzz/stand_ins/rig.h"

enum { CLIENT_COUNT = 3, PAUSE_MS_MAX = 1 << 30, REPEATS_MAX = 1000 };

struct talk {
    struct caller caller;
    size_t request_count;
    bool is_uneven; /* A request may get no reply, or several. */
};

/* Millions of repeats are allowed, and would take minutes here. */
static bool takes_long(const struct command *command, const struct bytes *argv, int argc)
{
    int64_t count;
    return strstr(command->name, "rand") && argc > 2 && bytes_to_i64(argv[2], &count) && count < -REPEATS_MAX &&
           count >= -(1 << 24);
}

static void send_line(struct talk *talk, unsigned worker_index, struct bytes line)
{
    struct arena arena = {0};
    struct bytes *argv;
    int argc;

    if (split_words(line, &arena, &argv, &argc) && argc) {
        const struct command *command = command_find(argv, argc);

        if (command && takes_long(command, argv, argc)) argc = 2;
        if (!talk->caller.wire) talk->is_uneven |= talk->request_count > 0, caller_connect(&talk->caller, worker_index);
        caller_send(&talk->caller, argv, argc);
        talk->request_count++;
        talk->is_uneven |= command && (strstr(command->name, "subscribe") || strstr(command->name, "monitor") ||
                                       strstr(command->name, "client|reply"));
    }
    arena_free(&arena);
}

static void end_talk(struct talk *talk)
{
    const struct wire *wire = talk->caller.wire;
    bool is_answered = wire && !CONTAINER_OF(wire, struct connection, wire)->is_blocked;
    size_t reply_count = 0;

    for (struct bytes replies = buffer_bytes(&talk->caller.replies); replies.size;)
        reply_count += cut_reply(&replies).data[0] != RESP_PUSH;
    if (is_answered && !talk->is_uneven && !CONTAINER_OF(wire, struct connection, wire)->client.tracker)
        ASSERT(reply_count == talk->request_count);
    caller_hang_up(&talk->caller);
    buffer_free(&talk->caller.replies);
    *talk = (struct talk){0};
}

static void play(struct bytes lines)
{
    struct talk talks[CLIENT_COUNT] = {0};
    unsigned current = 0;

    while (lines.size) {
        struct bytes line = cut_line(&lines), rest = line;
        uint8_t mark = cut_byte(&rest);
        uint64_t pause_ms;

        if (mark != '@' && mark != '~' && mark != '!') {
            send_line(&talks[current], current, line);
            continue;
        }
        rig_settle();
        if (mark == '@') current = (cut_byte(&rest) + 2U) % CLIENT_COUNT;
        if (mark == '~' && bytes_to_u64(rest, &pause_ms)) machine_pass_ms((int64_t)MIN(pause_ms, PAUSE_MS_MAX));
        if (mark == '!') end_talk(&talks[current]);
    }
    rig_settle();
    for (size_t i = 0; i < CLIENT_COUNT; i++) end_talk(&talks[i]);
}

static void keep_commands(void *log, struct bytes commands) { buffer_append(log, commands); }

static void listen_to_log(struct call *call, void *log)
{
    ASSERT(journal_listen(call->node->journal, log ? keep_commands : NULL, log));
}

/* This also shows that a rollback, of which the log has nothing, has left nothing. */
static void check_log(struct node *node, struct bytes log, int first_database)
{
    struct buffer served = {0};
    struct replay replay;

    contents_describe(node, &served);
    rig_empty();
    replay_init(&replay, node, CALL_UNRECORDED);
    replay.database_index = first_database;
    size_t taken = replay_feed(&replay, log, SIZE_MAX);
    replay_finish(&replay);
    ASSERT_SAME(buffer_bytes(&replay.problem), BYTES(""));
    ASSERT(taken == log.size);
    contents_assert(node, &served);
    buffer_free(&served);
}

/* A script may keep its writes from the log, and a HyperLogLog's bytes depend on a setting. */
static bool log_may_differ(struct bytes input)
{
    return glob_matches_any_case(BYTES("*set_repl*"), input) || glob_matches_any_case(BYTES("*hll-sparse*"), input);
}

static void run(struct bytes input)
{
    struct node *node = rig_begin(cut_byte(&input));
    struct buffer log = {0};
    int first_database = MAX(node->journal->database, 0);

    errand_run_node_wide(node, listen_to_log, &log);
    play(input);
    node->is_passive = true;
    errand_run_node_wide(node, listen_to_log, NULL);
    if (!log_may_differ(input)) check_log(node, buffer_bytes(&log), first_database);
    node->is_passive = false;
    buffer_free(&log);
    rig_end();
}

FUZZ_TARGET(commands, .size_max = 4096, .set_up = rig_set_up, .run = run, .mutate = grammar_mutate);
