/* get.c: the commands that answer with JSON text. */
#include "server/commands/arguments.h"
#include "server/commands/json/query.h"

static void write_matches(struct json_writer *writer, const struct json_matches *matches, bool first_only)
{
    if (first_only) {
        json_writer_value(writer, *matches->items[0].value);
        return;
    }
    json_writer_open(writer, '[');
    for (size_t i = 0; i < matches->count && !json_writer_is_full(writer); i++) {
        json_writer_element(writer);
        json_writer_value(writer, *matches->items[i].value);
    }
    json_writer_close(writer, ']');
}

/* JSON.GET's arguments, in which options and paths may mingle. */
struct get {
    struct call *call;
    struct json_reply reply;
    int path_count;
    struct bytes last_path;
    bool all_legacy;
};

/* What an option sets; NULL for any other word. */
static struct bytes *option_named(struct get *get, struct bytes word)
{
    struct json_writer *writer = &get->reply.writer;

    if (bytes_is(word, "indent")) return &writer->indent;
    if (bytes_is(word, "newline")) return &writer->newline;
    return bytes_is(word, "space") ? &writer->space : NULL;
}

/* The position of the first path from `index` on; argc or beyond if there is none. Old clients send NOESCAPE. */
static int next_path(struct get *get, int index)
{
    const struct call *call = get->call;

    for (; index < call->argc; index++) {
        if (option_named(get, call->argv[index]))
            index++;
        else if (!arg_is(call, index, "noescape"))
            break;
    }
    return index;
}

static bool parse_get(struct get *get)
{
    struct call *call = get->call;

    for (int i = 2; i < call->argc; i++) {
        struct bytes *option = option_named(get, call->argv[i]);

        if (option) {
            if (++i == call->argc) return reply_arity_error(call);
            *option = call->argv[i];
        } else if (!arg_is(call, i, "noescape")) {
            get->path_count++;
            get->last_path = call->argv[i];
            get->all_legacy &= json_path_is_legacy(call->argv[i]);
        }
    }
    return true;
}

static bool write_path(struct get *get, struct json *root, struct bytes path)
{
    struct json_query query;
    bool found = query_open(&query, get->call, path) && query_select(&query, root) &&
                 (query.matches.count || !get->all_legacy || query_reply_no_path(&query, ""));

    if (found) write_matches(&get->reply.writer, &query.matches, get->all_legacy);
    query_close(&query);
    return found;
}

/* A later path may yet fail, so the object is put together apart from the reply. */
static bool write_paths(struct get *get, struct json *root)
{
    struct call *call = get->call;
    struct json_writer *writer = &get->reply.writer, direct = *writer;
    struct buffer text = {0};
    struct json seen = json_object(NULL, 0);
    bool found = true;

    writer->to = &text;
    writer->limit -= get->reply.start;
    json_writer_open(writer, '{');
    for (int i = next_path(get, 2); found && i < call->argc && !json_writer_is_full(writer);
         i = next_path(get, i + 1)) {
        if (json_member(seen, call->argv[i])) continue;
        json_add_member(&seen, call->argv[i], json_null(), NULL);
        json_writer_member(writer, call->argv[i]);
        found = write_path(get, root, call->argv[i]);
    }
    json_writer_close(writer, '}');
    *writer = direct;
    if (found) buffer_append(writer->to, buffer_bytes(&text));
    buffer_free(&text);
    json_free(seen);
    return found;
}

static void cmd_json_get(struct call *call)
{
    struct get get = {.call = call, .reply = json_reply_open(call), .last_path = BYTES("."), .all_legacy = true};
    const struct entry *entry;

    if (!parse_get(&get) || !key_read_as(call, call->argv[1], TYPE_JSON, &entry)) return;
    if (!entry) {
        reply_null(call);
        return;
    }
    struct json *root = entry_object(entry);
    if (get.path_count > 1 ? write_paths(&get, root) : write_path(&get, root, get.last_path))
        json_reply_close(&get.reply);
}

static void reply_for_key(struct json_query *query, struct bytes key)
{
    struct call *call = query->call;
    const struct entry *entry = key_read(call, key);
    bool is_document = entry && entry->type == TYPE_JSON;

    if (is_document && !query_select(query, entry_object(entry))) return;
    if (!is_document || (query->path.is_legacy && !query->matches.count)) {
        reply_null(call);
        return;
    }
    struct json_reply reply = json_reply_open(call);
    write_matches(&reply.writer, &query->matches, query->path.is_legacy);
    json_reply_close(&reply);
}

static void cmd_json_mget(struct call *call)
{
    struct json_query query;

    if (query_open(&query, call, call->argv[call->argc - 1])) {
        reply_array(call, (size_t)call->argc - 2);
        for (int i = 1; i < call->argc - 1; i++) reply_for_key(&query, call->argv[i]);
    }
    query_close(&query);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "json.get", .run = cmd_json_get, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the values visited and returned",
                 .syntax = "key [INDENT indent] [NEWLINE newline] [SPACE space] [path [path ...]]",
                 .summary = "Returns what one or more paths match in a document, as JSON text."},
    },
    {
        .name = "json.mget", .run = cmd_json_mget, .arity = -3,
        .keys = {.first = 1, .last = -2, .step = 1, .use = KEY_RO | KEY_ACCESS},
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the values visited and returned",
                 .syntax = "key [key ...] path",
                 .summary = "Returns what one path matches in each of several documents, as JSON text."},
    },
};
// clang-format on
COMMAND_FAMILY("json", commands);
