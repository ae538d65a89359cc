#include "server/commands/hash/field_clause.h"

#include "server/commands/reply.h"
#include "server/shard/gate.h"

/* The latest that Redis can store, so that a Redis replica can follow every deadline. */
#define FIELD_DEADLINE_MAX (((int64_t)1 << 46) - 1)

#define ERR_FIELDS_TWICE "ERR FIELDS keyword specified multiple times"

/* Where HGETEX and HSETEX differ. */
struct grammar {
    int words_per_field;
    bool has_conditions;
    const char *timeless_word; /* The option that stands in place of a time. */
    int64_t timeless_deadline, default_deadline;
};

bool parse_plain_clause(struct call *call, struct field_clause *clause)
{
    int64_t count;

    if (!arg_is(call, 2, "fields"))
        return reply_error(call, "ERR Mandatory argument FIELDS is missing or not at the right position");
    if (!arg_i64_between(call, 3, 1, INT64_MAX, "ERR Number of fields must be a positive integer", &count))
        return false;
    if (count != call->argc - 4)
        return reply_error(call, "ERR The `numfields` parameter must match the number of arguments");

    *clause = (struct field_clause){.words = call->argv + 4, .word_count = (size_t)count};
    return true;
}

static bool parse_deadline(struct call *call, int index, enum time_form form, struct field_clause *clause)
{
    int64_t number;

    if (!arg_i64(call, index, &number)) return false;
    if (number < 0) return reply_error(call, "ERR invalid expire time, must be >= 0");
    if (call->flags & CALL_REPLAYED) number = MIN(number, FIELD_DEADLINE_MAX); /* Valkey allows later ones. */
    if (!deadline_from(call, number, form, &clause->deadline_unix_ms) || clause->deadline_unix_ms > FIELD_DEADLINE_MAX)
        return reply_errorf(call, "ERR invalid expire time in '%s' command", call->command->name);
    return true;
}

/* Reads the count that follows the word FIELDS at `*index`, and moves the index to the clause's last word. */
static bool parse_fields(struct call *call, int *index, int words_per_field, const char *bad_count_error,
                         struct field_clause *clause)
{
    int first = *index + 2;
    int64_t count;

    if (!arg_i64_between(call, first - 1, 1, INT32_MAX, bad_count_error, &count)) return false;
    count *= words_per_field;
    if (count > call->argc - first) return reply_error(call, "ERR wrong number of arguments");

    clause->words = call->argv + first;
    clause->word_count = (size_t)count;
    *index = first + (int)count - 1;
    return true;
}

static bool reply_unknown_argument(struct call *call, int index)
{
    return reply_errorf(call, "ERR unknown argument: %.*s", BYTES_IN_FULL(call->argv[index]));
}

static unsigned deadline_condition_named(struct bytes word)
{
    if (bytes_is(word, "nx")) return IF_NO_DEADLINE;
    if (bytes_is(word, "xx")) return IF_DEADLINE;
    if (bytes_is(word, "gt")) return IF_LATER;
    return bytes_is(word, "lt") ? IF_EARLIER : 0;
}

static unsigned existence_condition_named(struct bytes word)
{
    if (bytes_is(word, "fnx")) return IF_NONE_EXISTS;
    return bytes_is(word, "fxx") ? IF_ALL_EXIST : 0;
}

bool parse_hexpire(struct call *call, enum time_form form, struct field_clause *clause)
{
    *clause = (struct field_clause){0};
    if (!parse_deadline(call, 2, form, clause)) return false;

    for (int i = 3; i < call->argc; i++) {
        unsigned condition = deadline_condition_named(call->argv[i]);

        if (condition) {
            clause->condition |= condition;
            clause->condition_word = call->argv[i];
            continue;
        }
        if (!arg_is(call, i, "fields")) return reply_unknown_argument(call, i);
        if (clause->words) return reply_error(call, ERR_FIELDS_TWICE);
        if (i + 2 >= call->argc)
            return reply_error(call, "ERR FIELDS requires at least numfields and one field argument");
        if (!parse_fields(call, &i, 1, "ERR Parameter `numFields` should be greater than 0", clause)) return false;
    }
    if (!clause->words) return reply_error(call, "ERR missing FIELDS argument");
    return __builtin_popcount(clause->condition) <= 1 || call->flags & CALL_REPLAYED ||
           reply_error(call, "ERR Multiple condition flags specified");
}

/* The arities leave no way to get past the other options without meeting FIELDS. */
static bool parse_options(struct call *call, const struct grammar *grammar, struct field_clause *clause)
{
    bool has_time_option = false;

    *clause = (struct field_clause){.deadline_unix_ms = grammar->default_deadline};
    for (int i = 2; i < call->argc; i++) {
        if (arg_is(call, i, "fields")) {
            if (clause->words) return reply_error(call, ERR_FIELDS_TWICE);
            if (i + 1 == call->argc) return reply_arity_error(call);
            if (!parse_fields(call, &i, grammar->words_per_field, "ERR invalid number of fields", clause)) return false;
            continue;
        }

        unsigned condition = grammar->has_conditions ? existence_condition_named(call->argv[i]) : 0;
        if (condition) {
            if (clause->condition) return reply_error(call, "ERR Only one of FXX or FNX arguments can be specified");
            clause->condition = condition;
            continue;
        }

        enum time_form form = time_form_named(call->argv[i]);
        if (!form && !arg_is(call, i, grammar->timeless_word)) return reply_unknown_argument(call, i);
        if (has_time_option && !(call->flags & CALL_REPLAYED)) /* Valkey passes on several, and the last counts. */
            return reply_errorf(call, "ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified",
                                grammar->timeless_word);
        has_time_option = true;
        clause->deadline_unix_ms = grammar->timeless_deadline;
        if (form && ++i == call->argc) return reply_error(call, "ERR missing expire time");
        if (form && !parse_deadline(call, i, form, clause)) return false;
    }
    return true;
}

bool parse_hgetex(struct call *call, struct field_clause *clause)
{
    static const struct grammar grammar = {
        .words_per_field = 1,
        .timeless_word = "PERSIST",
        .timeless_deadline = NO_DEADLINE,
        .default_deadline = KEEP_DEADLINE,
    };
    return parse_options(call, &grammar, clause);
}

bool parse_hsetex(struct call *call, struct field_clause *clause)
{
    static const struct grammar grammar = {
        .words_per_field = 2,
        .has_conditions = true,
        .timeless_word = "KEEPTTL",
        .timeless_deadline = KEEP_DEADLINE,
        .default_deadline = NO_DEADLINE,
    };
    return parse_options(call, &grammar, clause);
}
