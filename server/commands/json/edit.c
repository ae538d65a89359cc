/* edit.c: the commands that change numbers, booleans, strings and arrays where they lie.
 *
 * Every match is checked before any is changed, and a value that matches twice is changed once. */
#include <math.h>

#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/json/query.h"

struct edit;

struct editor {
    int types;
    const char *mismatch; /* Ends the error for a legacy path that matches none of these types. */
    /* May be NULL. A false result has sent the error. */
    bool (*check)(const struct edit *edit, const struct json_match *match);
    /* Returns what to answer for the value: null only if nothing changed. */
    struct json (*apply)(struct edit *edit, struct json *value);
    /* Sends the results, one for each match; or, for a legacy path, only one. */
    void (*reply)(const struct json_query *query, const struct json *results, size_t count);
};

struct edit {
    const struct editor *editor;
    struct json operand; /* A number, a string, or an array of the values to insert. */
    int64_t index, stop;
    bool multiplies, appends;
    struct json_query *query;
};

static bool suits(const struct edit *edit, const struct json_match *match)
{
    return json_is_among(*match->value, edit->editor->types);
}

/* Gives the rank of the last match that suits, which answers for a legacy path. */
static bool check_matches(const struct edit *edit, size_t *last_rank)
{
    const struct json_query *query = edit->query;
    const struct json_match *matches = query->matches.items;
    size_t suitable = 0;

    if (!query->entry) return reply_error(query->call, ERR_JSON_NO_KEY);
    for (size_t i = 0; i < query->matches.count; i++) suitable += suits(edit, &matches[i]);
    if (!suitable && query->path.is_legacy) return query_reply_no_path(query, edit->editor->mismatch);
    if (!query_allows_copies(query, suitable, edit->operand)) return false;

    for (size_t i = 0; i < query->matches.count; i++) {
        if (!suits(edit, &matches[i])) continue;
        if (edit->editor->check && !edit->editor->check(edit, &matches[i])) return false;
        *last_rank = i;
    }
    return true;
}

static bool apply_to_matches(struct edit *edit, struct json *results)
{
    struct json_matches *matches = &edit->query->matches;
    bool changed = false;

    json_matches_order_for_change(matches);
    for (size_t i = 0; i < matches->count; i++) {
        const struct json_match *match = &matches->items[i];

        if (i && match->value == match[-1].value)
            results[match->rank] = json_copy(results[match[-1].rank]);
        else
            results[match->rank] = suits(edit, match) ? edit->editor->apply(edit, match->value) : json_null();
        changed |= json_type(results[match->rank]) != JSON_NULL;
    }
    return changed;
}

static void edit_matches(struct edit *edit)
{
    struct json_query *query = edit->query;
    size_t count = query->matches.count, last_rank = 0;

    if (!check_matches(edit, &last_rank)) return;

    struct json only = json_null(), *results = count > 1 ? mem_alloc(count * sizeof *results) : &only;
    if (apply_to_matches(edit, results)) json_changed(query->call, query->call->argv[1]);
    if (query->path.is_legacy)
        edit->editor->reply(query, &results[last_rank], 1);
    else
        edit->editor->reply(query, results, count);

    for (size_t i = 0; i < count; i++) json_free(results[i]);
    if (results != &only) mem_free(results);
}

/* Frees the operand. */
static void run_edit(struct call *call, struct bytes path, struct edit edit)
{
    struct json_query query;

    edit.query = &query;
    if (query_open(&query, call, path) && query_run(&query, call->argv[1])) edit_matches(&edit);
    query_close(&query);
    json_free(edit.operand);
}

static void reply_results(const struct json_query *query, const struct json *results, size_t count)
{
    if (!query->path.is_legacy) reply_array(query->call, count);
    for (size_t i = 0; i < count; i++) reply_json_as_resp(query->call, results[i]);
}

static void reply_as_text(struct call *call, struct json value)
{
    struct json_reply reply = json_reply_open(call);

    json_writer_value(&reply.writer, value);
    json_reply_close(&reply);
}

/* Integers stay integers, and give null if they overflow, as doubles do. */
static struct json calculate(const struct edit *edit, struct json number)
{
    if (json_type(number) == JSON_INTEGER && json_type(edit->operand) == JSON_INTEGER) {
        json_int a = json_integer_value(number), b = json_integer_value(edit->operand), result = a + b;
        if (edit->multiplies && __builtin_mul_overflow(a, b, &result)) return json_null();
        return json_int_fits(result) ? json_integer(result) : json_null();
    }
    double a = json_double_value(number), b = json_double_value(edit->operand);
    double result = edit->multiplies ? a * b : a + b;
    return isfinite(result) ? json_double(result) : json_null();
}

static bool check_arithmetic(const struct edit *edit, const struct json_match *match)
{
    struct json result = calculate(edit, *match->value);
    bool is_number = json_is_number(result);
    bool of_integers = json_type(*match->value) == JSON_INTEGER && json_type(edit->operand) == JSON_INTEGER;

    json_free(result);
    return is_number ||
           reply_error(edit->query->call, of_integers ? "ERR numeric overflow" : "ERR result is not a number");
}

static struct json apply_arithmetic(struct edit *edit, struct json *number)
{
    json_replace(number, calculate(edit, *number), &edit->query->change);
    return json_copy(*number);
}

static void reply_numbers(const struct json_query *query, const struct json *results, size_t count)
{
    struct call *call = query->call;

    if (reply_is_resp3(call)) {
        reply_array(call, count);
        for (size_t i = 0; i < count; i++) reply_json_as_resp(call, results[i]);
    } else if (query->path.is_legacy) {
        reply_as_text(call, results[0]);
    } else {
        struct json_reply reply = json_reply_open(call);
        json_writer_open(&reply.writer, '[');
        for (size_t i = 0; i < count; i++) {
            json_writer_element(&reply.writer);
            json_writer_value(&reply.writer, results[i]);
        }
        json_writer_close(&reply.writer, ']');
        json_reply_close(&reply);
    }
}

/* The last argument, which must be of the editor's types. */
static bool arg_operand(struct call *call, struct edit *edit, const char *error)
{
    if (!arg_json(call, call->argc - 1, &edit->operand)) return false;
    if (json_is_among(edit->operand, edit->editor->types)) return true;
    reply_errorf(call, error, json_type_name(json_type(edit->operand)));
    json_free(edit->operand);
    return false;
}

static void run_arithmetic(struct call *call, bool multiplies)
{
    static const struct editor arithmetic = {JSON_NUMBERS, " or does not contains a number", check_arithmetic,
                                             apply_arithmetic, reply_numbers};
    struct edit edit = {.editor = &arithmetic, .multiplies = multiplies};

    if (arg_operand(call, &edit, "ERR bad input number")) run_edit(call, call->argv[2], edit);
}

static void cmd_json_numincrby(struct call *call) { run_arithmetic(call, false); }
static void cmd_json_nummultby(struct call *call) { run_arithmetic(call, true); }

static struct json apply_toggle(struct edit *edit, struct json *truth)
{
    json_replace(truth, json_boolean(!json_is_true(*truth)), &edit->query->change);
    return edit->query->path.is_legacy ? json_string(json_is_true(*truth) ? BYTES("true") : BYTES("false"))
                                       : json_integer(json_is_true(*truth));
}

static void cmd_json_toggle(struct call *call)
{
    static const struct editor toggle = {JSON_BOOLEANS, " or not a bool", NULL, apply_toggle, reply_results};

    if (call->argc > 3)
        reply_arity_error(call);
    else
        run_edit(call, arg_json_path(call, 2), (struct edit){.editor = &toggle});
}

static bool check_string_size(const struct edit *edit, const struct json_match *match)
{
    struct call *call = edit->query->call;
    size_t size = json_text(match->value).size + json_text(&edit->operand).size;
    bool fits = size <= (size_t)call->settings->proto_max_bulk_len || call->flags & CALL_REPLAYED;

    return (fits && size <= JSON_STRING_MAX) ||
           reply_error(call, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
}

static struct json apply_strappend(struct edit *edit, struct json *string)
{
    json_append_text(string, json_text(&edit->operand), &edit->query->change);
    return json_integer(json_text(string).size);
}

static void cmd_json_strappend(struct call *call)
{
    static const struct editor append = {JSON_STRINGS, " or not a string", check_string_size, apply_strappend,
                                         reply_results};
    struct edit edit = {.editor = &append};

    if (call->argc > 4)
        reply_arity_error(call);
    else if (arg_operand(call, &edit, "WRONGTYPE wrong type of path value - expected string but found %s"))
        run_edit(call, call->argc == 4 ? call->argv[2] : BYTES("."), edit);
}

#define NOT_ARRAY " or not an array"

static int64_t insertion_point(const struct edit *edit, struct json array)
{
    int64_t count = (int64_t)json_count(array);
    return edit->appends ? count : edit->index + (edit->index < 0 ? count : 0);
}

static bool check_insertion(const struct edit *edit, const struct json_match *match)
{
    size_t count = json_count(*match->value);

    if ((uint64_t)insertion_point(edit, *match->value) > count || count + json_count(edit->operand) > JSON_ELEMENTS_MAX)
        return reply_error(edit->query->call, "ERR index out of bounds");
    return query_allows_depth(edit->query, match->depth, edit->operand);
}

static struct json apply_insertion(struct edit *edit, struct json *array)
{
    size_t index = (size_t)insertion_point(edit, *array), count = json_count(edit->operand);

    json_splice(array, index, 0, json_element(edit->operand, 0), count, &edit->query->change);
    /* The array has taken these elements over, so the operand goes on with copies. */
    JSON_FOR_EACH(element, edit->operand) *element = edit->query->matches.count > 1 ? json_copy(*element) : json_null();
    return json_integer(json_count(*array));
}

static void insert(struct call *call, int first_value, struct edit edit)
{
    static const struct editor insertion = {JSON_ARRAYS, NOT_ARRAY, check_insertion, apply_insertion, reply_results};

    edit.editor = &insertion;
    edit.operand = json_array(NULL, 0);
    for (int i = first_value; i < call->argc; i++) {
        struct json value;

        if (!arg_json(call, i, &value)) {
            json_free(edit.operand);
            return;
        }
        json_push(&edit.operand, value);
    }
    run_edit(call, call->argv[2], edit);
}

static void cmd_json_arrappend(struct call *call) { insert(call, 3, (struct edit){.appends = true}); }

static void cmd_json_arrinsert(struct call *call)
{
    int64_t index;

    if (arg_i64(call, 3, &index)) insert(call, 4, (struct edit){.index = index});
}

/* The array must not be empty. */
static size_t pop_index(const struct edit *edit, struct json array)
{
    int64_t count = (int64_t)json_count(array);
    return (size_t)(edit->index < 0 ? MAX(edit->index + count, 0) : MIN(edit->index, count - 1));
}

/* The element's text has to fit in a string, and no word takes 64 bytes to write. */
static bool check_pop(const struct edit *edit, const struct json_match *match)
{
    const size_t heaviest = JSON_STRING_MAX / 64;
    struct json array = *match->value;

    return !json_count(array) || json_weight(*json_element(array, pop_index(edit, array)), heaviest) <= heaviest ||
           reply_error(edit->query->call, "ERR the element is too large to return");
}

static struct json apply_pop(struct edit *edit, struct json *array)
{
    struct buffer text = {0};

    if (!json_count(*array)) return json_null();
    size_t index = pop_index(edit, *array);
    json_write(&text, *json_element(*array, index));
    json_splice(array, index, 1, NULL, 0, &edit->query->change);

    struct json result = json_string(buffer_bytes(&text));
    buffer_free(&text);
    return result;
}

static void cmd_json_arrpop(struct call *call)
{
    static const struct editor pop = {JSON_ARRAYS, NOT_ARRAY, check_pop, apply_pop, reply_results};
    struct edit edit = {.editor = &pop, .index = -1};

    if (call->argc > 4)
        reply_arity_error(call);
    else if (call->argc < 4 || arg_i64(call, 3, &edit.index))
        run_edit(call, arg_json_path(call, 2), edit);
}

static struct json apply_trim(struct edit *edit, struct json *array)
{
    size_t first, kept;

    clamp_range(edit->index, edit->stop, json_count(*array), &first, &kept);
    if (!kept) first = 0;
    json_splice(array, first + kept, json_count(*array) - first - kept, NULL, 0, &edit->query->change);
    json_splice(array, 0, first, NULL, 0, &edit->query->change);
    return json_integer(kept);
}

static void cmd_json_arrtrim(struct call *call)
{
    static const struct editor trim = {JSON_ARRAYS, NOT_ARRAY, NULL, apply_trim, reply_results};
    struct edit edit = {.editor = &trim};

    if (arg_i64(call, 3, &edit.index) && arg_i64(call, 4, &edit.stop)) run_edit(call, call->argv[2], edit);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "json.numincrby", .run = cmd_json_numincrby, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each match", .syntax = "key path value",
                 .summary = "Adds to each matching number."},
    },
    {
        .name = "json.nummultby", .run = cmd_json_nummultby, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each match", .syntax = "key path value",
                 .summary = "Multiplies each matching number."},
    },
    {
        .name = "json.toggle", .run = cmd_json_toggle, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each match", .syntax = "key [path]",
                 .summary = "Turns each matching boolean into its opposite."},
    },
    {
        .name = "json.strappend", .run = cmd_json_strappend, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the bytes added", .syntax = "key [path] value",
                 .summary = "Adds a JSON string to the end of each matching string."},
    },
    {
        .name = "json.arrappend", .run = cmd_json_arrappend, .arity = -4,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the values added", .syntax = "key path value [value ...]",
                 .summary = "Adds values to the end of each matching array."},
    },
    {
        .name = "json.arrinsert", .run = cmd_json_arrinsert, .arity = -5,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the length of each matching array",
                 .syntax = "key path index value [value ...]",
                 .summary = "Puts values before a position in each matching array."},
    },
    {
        .name = "json.arrpop", .run = cmd_json_arrpop, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the distance from the nearer end",
                 .syntax = "key [path [index]]",
                 .summary = "Removes and returns one element of each matching array, by default the last."},
    },
    {
        .name = "json.arrtrim", .run = cmd_json_arrtrim, .arity = 5,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the elements removed", .syntax = "key path start stop",
                 .summary = "Keeps only an inclusive range of each matching array."},
    },
};
// clang-format on
COMMAND_FAMILY("json", commands);
