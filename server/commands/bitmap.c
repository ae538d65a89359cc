/* The commands that treat a string as bits. */
#include "server/types/bitmap.h"

#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/shard/effects.h"
#include "server/shard/gate.h"

#define ERR_BIT_OFFSET "ERR bit offset is not an integer or out of range"
#define ERR_FIELD_TYPE \
    "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is."

static struct bytes bitmap_of(const struct entry *entry) { return entry ? entry_string(entry) : BYTES(""); }

/* The offset is `text` times `scale`, and must lie within the longest string allowed. */
static bool parse_offset(struct call *call, struct bytes text, unsigned scale, uint64_t *offset)
{
    int64_t number;

    if (!bytes_to_i64(text, &number) || __builtin_mul_overflow(number, scale, &number) || number < 0 ||
        (number / 8 >= call->settings->proto_max_bulk_len && !(call->flags & CALL_REPLAYED)))
        return reply_error(call, ERR_BIT_OFFSET);
    *offset = (uint64_t)number;
    return true;
}

/* These two return whether the string changed. */
static bool extend(struct call *call, struct entry **entry, size_t size)
{
    if (bitmap_of(*entry).size >= size) return false;
    key_patch_string(call, call->argv[1], entry, size - 1, 1);
    return true;
}

static bool write_field(struct call *call, struct entry **entry, struct bit_field field, int64_t old, int64_t value)
{
    size_t first = bit_field_first_byte(field), size = bit_field_size(field);

    if (value == old && first + size <= bitmap_of(*entry).size) return false;
    bit_field_set(key_patch_string(call, call->argv[1], entry, first, size), field, value);
    return true;
}

static void cmd_getbit(struct call *call)
{
    struct bit_field bit = {.width = 1};
    const struct entry *entry;

    if (parse_offset(call, call->argv[2], 1, &bit.offset) && key_read_as(call, call->argv[1], TYPE_STRING, &entry))
        reply_integer(call, bit_field_get(bitmap_of(entry), bit));
}

static void cmd_setbit(struct call *call)
{
    struct bit_field bit = {.width = 1};
    struct entry *entry;
    int64_t value;

    if (!parse_offset(call, call->argv[2], 1, &bit.offset) ||
        !arg_i64_between(call, 3, 0, 1, "ERR bit is not an integer or out of range", &value) ||
        !key_edit_as(call, call->argv[1], TYPE_STRING, &entry))
        return;

    int64_t old = bit_field_get(bitmap_of(entry), bit);
    if (write_field(call, &entry, bit, old, value)) call_changed(call, call->argv[1], NOTIFY_STRING, "setbit");
    reply_integer(call, old);
}

/* [start [end [BYTE | BIT]]], both included and negative from the end. */
struct span {
    int64_t start, end;
    int64_t unit; /* In bits. */
};

static bool arg_unit(struct call *call, int index, struct span *span)
{
    span->unit = arg_is(call, index, "bit") ? 1 : 8;
    return index >= call->argc || span->unit == 1 || arg_is(call, index, "byte") || reply_error(call, ERR_SYNTAX);
}

/* Returns false if the span is empty. Unlike with lists, an end before the string means its first unit. */
static bool resolve_span(struct span span, struct bytes bitmap, struct bit_range *range)
{
    int64_t length = (int64_t)bitmap.size * 8 / span.unit;
    int64_t start = span.start < 0 ? MAX(span.start + length, 0) : span.start;
    int64_t end = MIN(span.end < 0 ? MAX(span.end + length, 0) : span.end, length - 1);

    if (start > end) return false;
    *range = (struct bit_range){start * span.unit, (end + 1) * span.unit};
    return true;
}

static void cmd_bitcount(struct call *call)
{
    struct span span = {.end = -1};
    struct bit_range range;
    const struct entry *entry;

    if (call->argc == 3 || call->argc > 5) {
        reply_error(call, ERR_SYNTAX);
        return;
    }
    if (call->argc > 2 && (!arg_i64(call, 2, &span.start) || !arg_i64(call, 3, &span.end))) return;
    if (!arg_unit(call, 4, &span) || !key_read_as(call, call->argv[1], TYPE_STRING, &entry)) return;

    bool is_reversed = span.start < 0 && span.end < span.start;
    if (is_reversed || !resolve_span(span, bitmap_of(entry), &range))
        reply_integer(call, 0);
    else
        reply_integer(call, (int64_t)bitmap_count(bitmap_of(entry), range));
}

static bool parse_bitpos(struct call *call, int64_t *value, struct span *span)
{
    if (!arg_i64(call, 2, value)) return false;
    if (*value != 0 && *value != 1) return reply_error(call, "ERR The bit argument must be 1 or 0.");
    if (call->argc > 6) return reply_error(call, ERR_SYNTAX);

    return (call->argc <= 3 || arg_i64(call, 3, &span->start)) && arg_unit(call, 5, span) &&
           (call->argc <= 4 || arg_i64(call, 4, &span->end));
}

static void cmd_bitpos(struct call *call)
{
    struct span span = {.end = -1};
    struct bit_range range;
    const struct entry *entry;
    int64_t value;

    if (!parse_bitpos(call, &value, &span) || !key_read_as(call, call->argv[1], TYPE_STRING, &entry)) return;
    if (!resolve_span(span, bitmap_of(entry), &range)) {
        reply_integer(call, !entry && !value ? 0 : -1);
        return;
    }

    /* Without an end, the zeros after the string count too. */
    uint64_t position = bitmap_find(bitmap_of(entry), range, value);
    bool found = position < range.end || (!value && call->argc <= 4);
    reply_integer(call, found ? (int64_t)position : -1);
}

static bool parse_operation(struct call *call, enum bit_operation *operation)
{
    static const char *const names[] = {
        [BIT_AND] = "AND",   [BIT_OR] = "OR",       [BIT_XOR] = "XOR",     [BIT_NOT] = "NOT",
        [BIT_DIFF] = "DIFF", [BIT_DIFF1] = "DIFF1", [BIT_ANDOR] = "ANDOR", [BIT_ONE] = "ONE",
    };
    size_t named = 0;

    while (named < COUNT_OF(names) && !arg_is(call, 1, names[named])) named++;
    *operation = named;
    if (named == COUNT_OF(names)) return reply_error(call, ERR_SYNTAX);
    if (named == BIT_NOT && call->argc > 4)
        return reply_error(call, "ERR BITOP NOT must be called with a single source key.");
    if ((named == BIT_DIFF || named == BIT_DIFF1 || named == BIT_ANDOR) && call->argc == 4)
        return reply_errorf(call, "ERR BITOP %s must be called with at least two source keys.", names[named]);
    return true;
}

static void store_combination(struct call *call, enum bit_operation operation, struct bytes *sources, size_t count)
{
    struct bytes key = call->argv[2];
    struct entry *entry = key_edit(call, key);
    struct blob *old_value = NULL;
    size_t size = 0;

    /* The result is written in place, so a destination that is also a source must outlive its key. */
    for (size_t i = 0; i < count; i++) {
        size = MAX(size, sources[i].size);
        if (!entry || !bytes_equal(call->argv[3 + i], key)) continue;
        if (!old_value)
            old_value = entry_blob(entry) ? blob_retain(entry_blob(entry)) : blob_create(entry_string(entry));
        sources[i] = blob_bytes(old_value);
    }

    if (size) {
        if (entry) entry = key_put_string(call, key, entry, BYTES(""), NO_DEADLINE);
        bitmap_combine(key_patch_string(call, key, &entry, 0, size), size, operation, sources, count);
        if (operation > BIT_NOT) EFFECT(call, BYTES("SET"), key, entry_string(entry)); /* Only Redis 8 has these. */
        call_changed(call, key, NOTIFY_STRING, "set");
    } else if (entry) {
        key_delete(call, entry);
        EFFECT(call, BYTES("DEL"), key);
        call_changed(call, key, NOTIFY_GENERIC, "del");
    }
    if (old_value) blob_release(old_value);
    reply_integer(call, (int64_t)size);
}

static void cmd_bitop(struct call *call)
{
    enum bit_operation operation;
    if (!parse_operation(call, &operation)) return;

    size_t count = (size_t)call->argc - 3, read = 0;
    struct bytes *sources = mem_alloc(count * sizeof *sources);
    const struct entry *entry;

    while (read < count && key_read_as(call, call->argv[3 + read], TYPE_STRING, &entry))
        sources[read++] = bitmap_of(entry);
    if (read == count) store_combination(call, operation, sources, count);
    mem_free(sources);
}

enum field_action { FIELD_GET, FIELD_SET, FIELD_INCRBY, FIELD_OVERFLOW };
enum overflow_rule { OVERFLOW_WRAP, OVERFLOW_SAT, OVERFLOW_FAIL };

/* One of BITFIELD's subcommands. The rule carries over from step to step. */
struct field_step {
    int next_argument;
    enum field_action action;
    struct bit_field field;
    int64_t operand;
    enum overflow_rule rule;
};

static bool parse_rule(struct call *call, int index, enum overflow_rule *rule)
{
    *rule = arg_is(call, index, "sat") ? OVERFLOW_SAT : arg_is(call, index, "fail") ? OVERFLOW_FAIL : OVERFLOW_WRAP;
    return *rule != OVERFLOW_WRAP || arg_is(call, index, "wrap") ||
           reply_error(call, "ERR Invalid OVERFLOW type specified");
}

/* A type such as i16 or u8, then an offset in bits, or after '#' in fields. */
static bool parse_field(struct call *call, int index, struct bit_field *field)
{
    struct bytes type = call->argv[index], offset = call->argv[index + 1];
    int64_t width;

    field->is_signed = type.size && type.data[0] == 'i';
    if (!type.size || (!field->is_signed && type.data[0] != 'u') ||
        !bytes_to_i64(bytes_slice(type, 1, type.size), &width) || width < 1 || width > 63 + field->is_signed)
        return reply_error(call, ERR_FIELD_TYPE);
    field->width = (unsigned)width;

    bool in_fields = offset.size && offset.data[0] == '#';
    return parse_offset(call, bytes_slice(offset, in_fields, offset.size), in_fields ? field->width : 1,
                        &field->offset);
}

static bool parse_step(struct call *call, struct field_step *step)
{
    static const struct {
        const char *name;
        int arguments;
    } actions[] = {
        [FIELD_GET] = {"get", 2},
        [FIELD_SET] = {"set", 3},
        [FIELD_INCRBY] = {"incrby", 3},
        [FIELD_OVERFLOW] = {"overflow", 1},
    };
    int at = step->next_argument;
    size_t named = 0;

    while (named < COUNT_OF(actions) && !arg_is(call, at, actions[named].name)) named++;
    if (named == COUNT_OF(actions) || at + actions[named].arguments >= call->argc) return reply_error(call, ERR_SYNTAX);
    step->action = named;
    step->next_argument += 1 + actions[named].arguments;

    if (named == FIELD_OVERFLOW) return parse_rule(call, at + 1, &step->rule);
    return parse_field(call, at + 1, &step->field) && (named == FIELD_GET || arg_i64(call, at + 3, &step->operand));
}

/* What the step would store if the field had no bounds. */
static __int128_t unbounded_result(const struct field_step *step, int64_t old, int64_t most)
{
    if (step->action == FIELD_INCRBY) return (__int128_t)old + step->operand;

    /* Redis takes these negative numbers for very large ones, and its replicas must reach the same value. */
    int64_t distance;
    bool wraps =
        !step->field.is_signed || (step->field.width < 64 && __builtin_sub_overflow(most, step->operand, &distance));
    return wraps ? (__int128_t)(uint64_t)step->operand : step->operand;
}

/* Replies, and returns whether the string changed. */
static bool run_write_step(struct call *call, struct entry **entry, const struct field_step *step)
{
    struct bit_field field = step->field;
    int64_t most = (int64_t)((UINT64_C(1) << (field.width - field.is_signed)) - 1),
            least = field.is_signed ? -most - 1 : 0;
    int64_t old = bit_field_get(bitmap_of(*entry), field);
    __int128_t result = unbounded_result(step, old, most);

    if (step->rule == OVERFLOW_FAIL && (result < least || result > most)) {
        reply_null(call);
        return false;
    }
    if (step->rule == OVERFLOW_SAT) result = MAX(least, MIN(result, most));

    int64_t value = bit_field_wrap(field, (uint64_t)result);
    reply_integer(call, step->action == FIELD_SET ? old : value);
    return write_field(call, entry, field, old, value);
}

/* Reads the steps twice: to check them all before anything changes, and to run them. */
static void cmd_bitfield(struct call *call)
{
    size_t replies = 0, written_size = 0;
    const struct entry *read = NULL;
    struct entry *edited = NULL;

    for (struct field_step step = {.next_argument = 2}; step.next_argument < call->argc;) {
        if (!parse_step(call, &step)) return;
        replies += step.action != FIELD_OVERFLOW;
        if (step.action == FIELD_SET || step.action == FIELD_INCRBY)
            written_size = MAX(written_size, bit_field_first_byte(step.field) + bit_field_size(step.field));
    }
    if (written_size && call->command->flags & CMD_READONLY) {
        reply_error(call, "ERR BITFIELD_RO only supports the GET subcommand");
        return;
    }
    if (written_size ? !key_edit_as(call, call->argv[1], TYPE_STRING, &edited)
                     : !key_read_as(call, call->argv[1], TYPE_STRING, &read))
        return;

    bool changed = extend(call, &edited, written_size);
    reply_array(call, replies);
    for (struct field_step step = {.next_argument = 2}; step.next_argument < call->argc;) {
        parse_step(call, &step);
        if (step.action == FIELD_GET)
            reply_integer(call, bit_field_get(bitmap_of(edited ? edited : read), step.field));
        else if (step.action != FIELD_OVERFLOW)
            changed |= run_write_step(call, &edited, &step);
    }
    if (changed) call_changed(call, call->argv[1], NOTIFY_STRING, "setbit");
}

static unsigned use_without_writes(const struct request *bitfield)
{
    return request_has_word(bitfield, 2, "set") || request_has_word(bitfield, 2, "incrby") ? 0 : KEY_RO | KEY_ACCESS;
}

// clang-format off
static struct command commands[] = {
    {
        .name = "getbit", .run = cmd_getbit, .arity = 3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BITMAP,
        .docs = {.since = "2.2.0", .complexity = "O(1)", .syntax = "key offset",
                 .summary = "Returns one bit of a string, or 0 beyond its end."},
    },
    {
        .name = "setbit", .run = cmd_setbit, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BITMAP,
        .docs = {.since = "2.2.0", .complexity = "O(1)", .syntax = "key offset value",
                 .summary = "Sets or clears one bit, extending the string with zeros, and returns the old bit."},
    },
    {
        .name = "bitcount", .run = cmd_bitcount, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_BITMAP,
        .docs = {.since = "2.6.0", .complexity = "O(N)", .syntax = "key [start end [BYTE | BIT]]",
                 .summary = "Counts the one bits of a string or of a range in it."},
    },
    {
        .name = "bitpos", .run = cmd_bitpos, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_BITMAP,
        .docs = {.since = "2.8.7", .complexity = "O(N)", .syntax = "key bit [start [end [BYTE | BIT]]]",
                 .summary = "Finds the first one bit or zero bit of a string or of a range in it."},
    },
    {
        .name = "bitop", .run = cmd_bitop, .arity = -4,
        .keys = KEY_AT(2, KEY_OW | KEY_UPDATE),
        .more_keys = KEYS_FROM(3, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BITMAP,
        .docs = {.since = "2.6.0", .complexity = "O(N)",
                 .syntax = "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
                 .summary = "Combines strings bit by bit, stores the result and returns its size."},
    },
    {
        .name = "bitfield", .run = cmd_bitfield, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE | KEY_VARIABLE_FLAGS), .lesser_use = use_without_writes,
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BITMAP,
        .docs = {.since = "3.2.0", .complexity = "O(1) per subcommand",
                 .syntax = "key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] "
                           "<SET encoding offset value | INCRBY encoding offset increment> ...]",
                 .summary = "Reads, writes and adds to integers of any width at any bit offset of a string."},
    },
    {
        .name = "bitfield_ro", .run = cmd_bitfield, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BITMAP,
        .docs = {.since = "6.0.0", .complexity = "O(1) per subcommand",
                 .syntax = "key [GET encoding offset [GET encoding offset ...]]",
                 .summary = "Reads integers of any width at any bit offset of a string."},
    },
};
// clang-format on
COMMAND_FAMILY("bitmap", commands);
