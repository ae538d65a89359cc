/* SAVE, BGSAVE, BGREWRITEAOF, LASTSAVE and SHUTDOWN. The saver does the work, and only the client that asked waits. */
#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/node.h"
#include "server/persist/saver.h"
#include "server/persist/shutdown.h"

#define ERR_SAVING "ERR Background save already in progress"

struct dump_task {
    struct saver_task task;
    struct client *client; /* NULL once it has its answer. */
    bool answers_at_cut;
};

static void answer(struct dump_task *dump, struct bytes reply)
{
    if (!dump->client) return;
    client_resume(dump->client, reply);
    client_release(dump->client);
    dump->client = NULL;
}

/* What a client writes after BGSAVE has answered is not in the snapshot. */
static void answer_started(void *dump) { answer(dump, BYTES("+Background saving started\r\n")); }

static void run_dump(struct saver_task *task, struct saver *saver)
{
    struct dump_task *dump = CONTAINER_OF(task, struct dump_task, task);
    int error = saver_dump(saver, dump->answers_at_cut ? answer_started : NULL, dump);
    struct buffer reply = {0};

    saver->dumps.waiting--;
    buffer_printf(&reply, error ? "-ERR Cannot save: %s\r\n" : "+OK\r\n", strerror(error));
    answer(dump, buffer_bytes(&reply));
    buffer_free(&reply);
    mem_free(dump);
}

static void ask_for_dump(struct call *call, bool waits, bool answers_at_cut)
{
    struct dump_task *dump = mem_alloc(sizeof *dump);

    *dump = (struct dump_task){{.run = run_dump}, waits ? client_retain(call->client) : NULL, answers_at_cut};
    if (waits) client_suspend(call->client);
    call->node->saver->dumps.waiting++;
    saver_add_task(call->node->saver, &dump->task);
}

static void cmd_save(struct call *call)
{
    if (chore_is_busy(&call->node->saver->dumps))
        reply_error(call, ERR_SAVING);
    else
        ask_for_dump(call, true, false);
}

static void cmd_bgsave(struct call *call)
{
    const struct saver *saver = call->node->saver;
    bool may_schedule = call->argc == 2 && arg_is(call, 1, "schedule");

    if (call->argc > 1 && !may_schedule) {
        reply_error(call, ERR_SYNTAX);
    } else if (chore_is_busy(&saver->dumps)) {
        reply_error(call, ERR_SAVING);
    } else if (call->flags & CALL_IN_TRANSACTION || (may_schedule && chore_is_busy(&saver->rewrites))) {
        ask_for_dump(call, false, false);
        reply_status(call, "Background saving scheduled");
    } else {
        ask_for_dump(call, true, true);
    }
}

static void run_rewrite(struct saver_task *task, struct saver *saver)
{
    saver_rewrite(saver);
    saver->rewrites.waiting--;
    mem_free(task);
}

static void cmd_bgrewriteaof(struct call *call)
{
    struct saver *saver = call->node->saver;

    if (chore_is_busy(&saver->rewrites)) {
        reply_error(call, "ERR Background append only file rewriting already in progress");
        return;
    }
    reply_status(call, call->flags & CALL_IN_TRANSACTION || chore_is_busy(&saver->dumps)
                           ? "Background append only file rewriting scheduled"
                           : "Background append only file rewriting started");
    saver->rewrites.waiting++;
    saver_add_task(saver, mem_duplicate(&(struct saver_task){.run = run_rewrite}, sizeof(struct saver_task)));
}

static void cmd_lastsave(struct call *call) { reply_integer(call, call->node->saver->saved_unix_s); }

static void cmd_shutdown(struct call *call)
{
    bool saves = false, spares = false, is_forced = false, aborts = false;

    for (int i = 1; i < call->argc; i++) {
        bool *flag = arg_is(call, i, "save")     ? &saves
                     : arg_is(call, i, "nosave") ? &spares
                     : arg_is(call, i, "force")  ? &is_forced
                     : arg_is(call, i, "abort")  ? &aborts
                                                 : NULL;
        if (flag) *flag = true;
        if ((!flag && !arg_is(call, i, "now")) || (saves && spares) || (aborts && call->argc > 2)) {
            reply_error(call, ERR_SYNTAX);
            return;
        }
    }
    if (aborts) {
        reply_error(call, "ERR No shutdown in progress.");
    } else if (!spares && call->node->busy_shards) {
        reply_error(call, call->node->busy_error);
    } else {
        client_suspend(call->client);
        shutdown_begin(call->node, saves ? SAVE_ALWAYS : spares ? SAVE_NEVER : SAVE_BY_RULES, is_forced, call->client);
    }
}

enum { FLAGS = CMD_ADMIN | CMD_NOSCRIPT };

// clang-format off
static struct command commands[] = {
    {
        .name = "save", .run = cmd_save, .arity = 1, .scope = SCOPE_CONNECTION, .flags = FLAGS | CMD_NO_MULTI,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the number of keys",
                 .summary = "Writes a snapshot, and answers when it is on disk. Other clients go on meanwhile."},
    },
    {
        .name = "bgsave", .run = cmd_bgsave, .arity = -1, .scope = SCOPE_CONNECTION, .flags = FLAGS,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "[SCHEDULE]",
                 .summary = "Starts writing a snapshot of this moment."},
    },
    {
        .name = "bgrewriteaof", .run = cmd_bgrewriteaof, .arity = 1, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .summary = "Starts replacing the log by a snapshot."},
    },
    {
        .name = "lastsave", .run = cmd_lastsave, .arity = 1, .scope = SCOPE_ANYWHERE,
        .flags = CMD_LOADING | CMD_STALE | CMD_FAST, .acl = ACL_ADMIN | ACL_DANGEROUS, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .summary = "Returns the Unix time of the last snapshot."},
    },
    {
        .name = "shutdown", .run = cmd_shutdown, .arity = -1, .scope = SCOPE_CONNECTION,
        .flags = FLAGS | CMD_LOADING | CMD_STALE | CMD_NO_MULTI | CMD_ALLOW_BUSY,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the number of keys, if it saves",
                 .syntax = "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
                 .summary = "Syncs the log, saves a snapshot if there are rules for that, and stops the server."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
