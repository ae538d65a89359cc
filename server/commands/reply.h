/* reply.h: a handler's replies. Name the RESP3 type; a RESP2 client gets Redis's stand-in for it. */
#pragma once

#include "server/commands/call.h"
#include "server/types/entry.h"

#define ERR_SYNTAX "ERR syntax error"
#define ERR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERR_NOT_FLOAT "ERR value is not a valid float"
#define ERR_NOT_POSITIVE "ERR value is out of range, must be positive"
#define ERR_OVERFLOW "ERR increment or decrement would overflow"
#define ERR_NO_SUCH_KEY "ERR no such key"
#define ERR_INDEX_RANGE "ERR index out of range"
#define ERR_CROSSSLOT "CROSSSLOT Keys in request don't hash to the same slot"
#define ERR_EXEC_ABORT "EXECABORT Transaction discarded because of: "
#define ERR_REPLY_LIMIT "ERR reply exceeds reply-buffer-limit"
#define ERR_OOM "OOM command not allowed when used memory > 'maxmemory'."

/* Like BYTES_PRINTF, for the errors in which Redis quotes a long word in full. */
#define BYTES_IN_FULL(word) (int)MIN((word).size, UINT16_MAX), (word).data

/* The text starts with its code, such as ERR. These return false, so that a parser can end in `return reply_error`. */
bool reply_error(struct call *call, const char *text);
bool reply_error_bytes(struct call *call, struct bytes text);
PRINTF_LIKE(2) bool reply_errorf(struct call *call, const char *format, ...);
bool reply_arity_error(struct call *call);
/* For a request that command_accepts does not: an unknown command or subcommand, or a wrong arity. */
bool reply_unacceptable(struct call *call);
/* For a subcommand with arguments that it does not know. */
bool reply_subcommand_syntax_error(struct call *call);

/* The handler of every "command|help" row: lists the sibling rows. */
void cmd_help(struct call *call);

// clang-format off
#define HELP_ROW(parent, since_version, categories)                                                        \
    {                                                                                                      \
        .name = parent "|help", .run = cmd_help, .arity = 2, .scope = SCOPE_ANYWHERE,                      \
        .flags = CMD_LOADING | CMD_STALE, .acl = (categories),                                             \
        .docs = {.since = (since_version), .complexity = "O(1)", .summary = "Describes the subcommands."}, \
    }
// clang-format on

static inline void reply_ok(struct call *call) { resp_write_raw(&call->reply, BYTES("+OK\r\n")); }
static inline void reply_status(struct call *call, const char *text)
{
    resp_write_status(&call->reply, bytes_of(text));
}
static inline void reply_integer(struct call *call, int64_t value) { resp_write_integer(&call->reply, value); }
static inline void reply_double(struct call *call, double value) { resp_write_double(&call->reply, value); }
static inline void reply_bulk(struct call *call, struct bytes bytes) { resp_write_bulk(&call->reply, bytes); }
static inline void reply_text(struct call *call, const char *text) { resp_write_bulk(&call->reply, bytes_of(text)); }
static inline void reply_verbatim(struct call *call, struct bytes text)
{
    resp_write_verbatim(&call->reply, "txt", text);
}
static inline void reply_null(struct call *call) { resp_write_null(&call->reply); }
static inline void reply_null_array(struct call *call) { resp_write_null_array(&call->reply); }
static inline void reply_array(struct call *call, size_t count)
{
    resp_write_aggregate(&call->reply, RESP_ARRAY, count);
}
static inline void reply_set(struct call *call, size_t count) { resp_write_aggregate(&call->reply, RESP_SET, count); }
static inline void reply_map(struct call *call, size_t pairs) { resp_write_aggregate(&call->reply, RESP_MAP, pairs); }
static inline bool reply_is_resp3(const struct call *call) { return call->reply.version == RESP3; }

/* A pair of a map. */
void reply_integer_field(struct call *call, const char *name, int64_t value);
void reply_bulk_field(struct call *call, const char *name, struct bytes value);
void reply_text_field(struct call *call, const char *name, const char *value);

/* For an aggregate whose size is known only at its end: open, reply with the elements, close. */
static inline size_t reply_open(struct call *call) { return resp_open_aggregate(&call->reply); }

static inline void reply_close(struct call *call, size_t mark, enum resp_aggregate type, size_t count)
{
    resp_close_aggregate(&call->reply, mark, type, count);
}

/* A string key's value, without copying a long one; null for no entry. */
static inline void reply_string_value(struct call *call, const struct entry *entry)
{
    if (!entry)
        reply_null(call);
    else if (entry->has_word)
        resp_write_blob(&call->reply, entry_blob(entry));
    else
        reply_bulk(call, entry_string(entry));
}
