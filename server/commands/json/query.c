#include "server/commands/json/query.h"

bool arg_json(struct call *call, int index, struct json *value)
{
    struct json_error error;

    return json_parse(call->argv[index], value, &error) ||
           reply_errorf(call, "%s at line %zu column %zu", error.reason, error.line, error.column);
}

bool query_open(struct json_query *query, struct call *call, struct bytes path)
{
    query->call = call;
    query->entry = NULL;
    query->change = (struct json_change){0};
    json_matches_init(&query->matches);
    return json_path_parse(&query->path, path) ||
           reply_errorf(call, "ERR JSON Path error: expected %s at position %zu of '%.*s'", query->path.expected,
                        query->path.error_offset + 1, BYTES_PRINTF(path));
}

void query_close(struct json_query *query)
{
    json_change_end(&query->change);
    json_matches_free(&query->matches);
    json_path_free(&query->path);
}

bool query_find_key(struct json_query *query, struct bytes key)
{
    if (query->call->command->flags & CMD_WRITE) return key_edit_as(query->call, key, TYPE_JSON, &query->entry);
    return key_read_as(query->call, key, TYPE_JSON, (const struct entry **)&query->entry);
}

bool query_select(struct json_query *query, struct json *root)
{
    json_change_enter(&query->change, root);
    return json_path_select(&query->path, root, &query->matches) ||
           reply_error(query->call, "ERR JSON Path error: the path takes too much work on this document");
}

bool query_run(struct json_query *query, struct bytes key)
{
    return query_find_key(query, key) && (!query->entry || query_select(query, entry_object(query->entry)));
}

bool query_reply_no_path(const struct json_query *query, const char *alternative)
{
    struct bytes text = query->path.text;
    const char *prefix = "";

    /* RedisJSON shows a legacy path as the JSONPath that it stands for. */
    if (query->path.is_legacy) prefix = text.data[0] == '.' ? "$" : "$.";
    if (query->path.is_legacy && json_path_is_root(&query->path)) text.size = 0;
    return reply_errorf(query->call, "ERR Path '%s%.*s' does not exist%s", prefix, BYTES_PRINTF(text), alternative);
}

bool query_allows_depth(const struct json_query *query, size_t depth, struct json value)
{
    return depth + json_depth(value) <= JSON_DEPTH_MAX || reply_error(query->call, "ERR recursion limit exceeded");
}

bool query_allows_copies(const struct json_query *query, size_t count, struct json value)
{
    struct call *call = query->call;

    if (count < 2 || call->flags & CALL_REPLAYED) return true;
    size_t words_each = (size_t)call->settings->proto_max_bulk_len / sizeof value / count;
    size_t weight = json_weight(value, words_each);
    return weight == 1 || weight <= words_each ||
           reply_error(call, "ERR a copy for every match would exceed proto-max-bulk-len");
}

struct json_reply json_reply_open(struct call *call)
{
    struct buffer *buffer = &call->reply.output->buffer;
    size_t room = resp_is_overfull(&call->reply) ? 0 : (size_t)call->settings->proto_max_bulk_len;
    struct json_writer writer = {.to = buffer, .limit = buffer->size + room};

    return (struct json_reply){.call = call, .start = buffer->size, .writer = writer};
}

void json_reply_close(struct json_reply *reply)
{
    struct output *output = reply->call->reply.output;
    char header[RESP_HEADER_MAX];

    if (json_writer_is_full(&reply->writer)) {
        output_truncate(output, reply->start);
        reply_error(reply->call, "ERR the JSON text would exceed proto-max-bulk-len");
        return;
    }
    size_t size = (size_t)(resp_header(header, '$', (int64_t)(output->buffer.size - reply->start)) - header);
    memcpy(output_insert(output, reply->start, size), header, size);
    buffer_append(&output->buffer, BYTES("\r\n"));
}

static void reply_container(struct call *call, struct json container)
{
    bool is_object = json_is_object(container);

    reply_array(call, 1 + json_count(container) * (is_object ? 2 : 1));
    reply_status(call, is_object ? "{" : "[");
    JSON_FOR_EACH(child, container) {
        if (is_object) reply_bulk(call, json_member_name(child));
        reply_json_as_resp(call, *child);
    }
}

void reply_json_as_resp(struct call *call, struct json value)
{
    switch (json_type(value)) {
    case JSON_NULL: reply_null(call); break;
    case JSON_BOOLEAN: reply_status(call, json_is_true(value) ? "true" : "false"); break;
    case JSON_DOUBLE: reply_double(call, json_double_value(value)); break;
    case JSON_STRING: reply_bulk(call, json_text(&value)); break;
    case JSON_ARRAY:
    case JSON_OBJECT: reply_container(call, value); break;
    case JSON_INTEGER:
        if (json_integer_value(value) <= INT64_MAX)
            reply_integer(call, (int64_t)json_integer_value(value));
        else
            reply_double(call, json_double_value(value));
    }
}
