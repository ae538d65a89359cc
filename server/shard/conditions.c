#include "server/shard/conditions.h"

#include "server/admin/txlog.h"
#include "server/commands/reply.h"
#include "server/shard/gate.h"

static const struct condition {
    const char *word;
    int width;
    bool compares_value, is_negated;
} conditions[] = {
    {"ifeq", 3, .compares_value = true},
    {"ifne", 3, .compares_value = true, .is_negated = true},
    {"xx", 2, .is_negated = false},
    {"nx", 2, .is_negated = true},
};

/* NULL unless a whole condition starts at `at`. */
static const struct condition *condition_at(const struct bytes *argv, int argc, int at)
{
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (conditions[i].width <= argc - at && bytes_is(argv[at], conditions[i].word)) return &conditions[i];
    return NULL;
}

bool conditions_are_well_formed(const struct bytes *argv, int argc)
{
    int at = 1;

    for (const struct condition *condition; (condition = condition_at(argv, argc, at));) at += condition->width;
    return at == argc;
}

int conditions_next_key(const struct bytes *argv, int argc, int previous)
{
    int at = previous ? previous - 1 + condition_at(argv, argc, previous - 1)->width : 1;
    return condition_at(argv, argc, at) ? at + 1 : 0;
}

static bool fail(const struct call *exec, struct bytes key, const char *cause)
{
    struct txlog_draft draft = {.facts.reason = TXLOG_CONDITION};

    txlog_set_cause(&draft, bytes_of(cause));
    txlog_add_key(&draft, key);
    txlog_record(exec, &draft);
    return false;
}

bool conditions_hold(struct call *exec)
{
    for (int at = 0; (at = conditions_next_key(exec->argv, exec->argc, at));) {
        const struct condition *condition = condition_at(exec->argv, exec->argc, at - 1);
        const struct entry *entry = key_read(exec, exec->argv[at]);

        if (entry && condition->compares_value && entry->type != TYPE_STRING) {
            reply_error(exec, ERR_EXEC_ABORT ERR_WRONG_TYPE);
            return fail(exec, exec->argv[at], "WRONGTYPE");
        }
        bool matches = entry && (!condition->compares_value || bytes_equal(entry_string(entry), exec->argv[at + 1]));
        if (matches == condition->is_negated) {
            reply_null_array(exec);
            return fail(exec, exec->argv[at], condition->word);
        }
    }
    return true;
}
