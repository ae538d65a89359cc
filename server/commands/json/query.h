/* query.h: what the JSON commands share: a path, the document at a key, and the path's matches in it.
 *
 * A JSONPath is answered with one result for each match. A legacy path is answered with a single result, or an error
 * if nothing suitable matches. Each function that returns false has sent the error.
 *
 * Thread: whoever holds call->shard. */
#pragma once

#include "server/commands/reply.h"
#include "server/shard/gate.h"
#include "server/types/json/path.h"

#define ERR_JSON_NO_KEY "ERR could not perform this operation on a key that doesn't exist"

/* Sets of types. */
enum {
    JSON_BOOLEANS = 1 << JSON_BOOLEAN,
    JSON_NUMBERS = 1 << JSON_INTEGER | 1 << JSON_DOUBLE,
    JSON_STRINGS = 1 << JSON_STRING,
    JSON_ARRAYS = 1 << JSON_ARRAY,
    JSON_ALL_TYPES = -1,
};

static inline bool json_is_among(struct json value, int types) { return types & 1 << json_type(value); }

struct json_query {
    struct call *call;
    struct json_path path;
    struct entry *entry; /* NULL if the key is absent. */
    struct json_matches matches;
    struct json_change change;
};

/* The path at that argument, or the legacy root if the arguments end before it. */
static inline struct bytes arg_json_path(const struct call *call, int index)
{
    return index < call->argc ? call->argv[index] : BYTES(".");
}

bool arg_json(struct call *call, int index, struct json *value);

/* Parses the path. The query must be closed even if this fails. */
bool query_open(struct json_query *query, struct call *call, struct bytes path);
void query_close(struct json_query *query);

/* Looks the key up, for a change if the command writes. */
bool query_find_key(struct json_query *query, struct bytes key);
bool query_select(struct json_query *query, struct json *root);
/* Both: selects in the key's document, if there is one. */
bool query_run(struct json_query *query, struct bytes key);

/* Sends "Path ... does not exist", followed by `alternative`. */
bool query_reply_no_path(const struct json_query *query, const char *alternative);

/* Whether the document may take `value` in that many containers, and that many copies of it. */
bool query_allows_depth(const struct json_query *query, size_t depth, struct json value);
bool query_allows_copies(const struct json_query *query, size_t count, struct json value);

/* Announces a change, with the command's name as the event. */
static inline void json_changed(struct call *call, struct bytes key)
{
    call_changed(call, key, NOTIFY_MODULE, call->command->name);
}

/* A bulk string of JSON text, written straight into the reply: open, write through `writer`, close. */
struct json_reply {
    struct call *call;
    size_t start;
    struct json_writer writer;
};

struct json_reply json_reply_open(struct call *call);
/* Sends an error instead if the text is too long. */
void json_reply_close(struct json_reply *reply);

/* A value as JSON.RESP gives it. */
void reply_json_as_resp(struct call *call, struct json value);
