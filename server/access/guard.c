#include "server/access/guard.h"

#include <stdio.h>

#include "server/access/denials.h"
#include "server/access/users.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/shard/execute.h"
#include "server/worker.h"

static const char *const things[] = {[DENIED_KEY] = "key", [DENIED_CHANNEL] = "channel"};

static struct verdict judge(const struct call *call, const struct request *request, bool reads_any_key)
{
    const struct client *client = call->client;

    if (!client || !client->user) return (struct verdict){NOT_DENIED, 0};

    struct node *node = client->worker->node;
    bool is_on_scratch = call->node != node; /* The debugger's thread is no worker. */

    if (is_on_scratch) pthread_mutex_lock(&node->users->lock);
    struct verdict verdict = profile_judge(client->user->profile, request, reads_any_key);
    if (is_on_scratch) pthread_mutex_unlock(&node->users->lock);
    return verdict;
}

bool guard_allows(const struct call *call, const struct request *request)
{
    return judge(call, request, false).reason == NOT_DENIED;
}

bool guard_allows_any_key(const struct call *call) { return judge(call, REQUEST_OF(call), true).reason == NOT_DENIED; }

void guard_explain(struct verdict verdict, struct bytes user, const struct request *request, bool is_frank,
                   struct buffer *text)
{
    if (verdict.reason == DENIED_COMMAND)
        buffer_printf(text, "User %.*s has no permissions to run the '%s' command", BYTES_PRINTF(user),
                      request->command->name);
    else if (is_frank)
        buffer_printf(text, "User %.*s has no permissions to access the '%.*s' %s", BYTES_PRINTF(user),
                      BYTES_IN_FULL(request->argv[verdict.index]), things[verdict.reason]);
    else
        buffer_printf(text, "No permissions to access a %s", things[verdict.reason]);
}

static const char *word_refusal(enum checkpoint checkpoint, struct verdict verdict, struct bytes user,
                                const struct request *request)
{
    static const char *const late_reasons[] = {
        [DENIED_COMMAND] = "no permission to execute the command or subcommand",
        [DENIED_KEY] = "no permission to touch the specified keys",
        [DENIED_CHANNEL] = "no permission to access one of the channels used as arguments",
    };
    static _Thread_local char error[320];
    struct buffer text = {0};

    if (checkpoint == ON_EXEC)
        buffer_printf(&text,
                      "ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This "
                      "command is no longer allowed for the following reason: %s",
                      late_reasons[verdict.reason]);
    else
        guard_explain(verdict, user, request, false, &text);
    snprintf(error, sizeof error, "%s %.*s", checkpoint == ON_SCRIPT_CALL ? "ERR ACL failure in script:" : "NOPERM",
             (int)text.size, text.data);
    buffer_free(&text);
    return error;
}

const char *guard_refusal(const struct call *call, enum checkpoint checkpoint, const struct command *sent)
{
    static const char *const contexts[] = {[ON_ARRIVAL] = "toplevel",
                                           [ON_QUEUEING] = "multi",
                                           [ON_EXEC] = "multi",
                                           [ON_SCRIPT_CALL] = "lua",
                                           [AFTER_WAITING] = "toplevel"};
    struct request request = {call->command, call->argv, call->argc};
    bool has_just_come = checkpoint == ON_ARRIVAL || checkpoint == ON_QUEUEING;

    if (has_just_come && call->client->is_stranger && !(call->command->flags & CMD_NO_AUTH))
        return "NOAUTH Authentication required.";

    struct verdict verdict = judge(call, &request, false);
    if (verdict.reason == NOT_DENIED) return NULL;

    struct bytes user = call->client->user->name;
    struct bytes object = verdict.index ? call->argv[verdict.index] : bytes_of(call->command->name);
    if (has_just_come) client_show(call->client);
    denials_add(call, (struct denial){verdict.reason, contexts[checkpoint], object, user, sent});
    return word_refusal(checkpoint, verdict, user, &request);
}

void guard_run(struct call *call, enum checkpoint checkpoint, const struct command *sent)
{
    const char *error = guard_refusal(call, checkpoint, sent);

    if (!error) {
        call_run(call);
        return;
    }
    reply_error(call, error);
    call_count_rejected(call);
}
