/* The commands that take elements from an end of a list, at once or after waiting for one. */
#include "server/commands/list/shared.h"

#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/multi_pop.h"
#include "server/shard/blocking.h"
#include "server/shard/effects.h"

static bool is_blocking(const struct call *call) { return call->command->flags & CMD_BLOCKING; }
static struct bytes pop_command(enum list_end end) { return end == LIST_HEAD ? BYTES("LPOP") : BYTES("RPOP"); }

/* Removes elements that have been sent, and announces it. */
static void drop(struct call *call, struct bytes key, struct entry *entry, enum list_end end, size_t count)
{
    bool empties = count == length_of(entry);

    if (!empties) list_drop(entry_object(entry), end, count);
    call_changed(call, key, NOTIFY_LIST, end == LIST_HEAD ? "lpop" : "rpop");
    if (empties) key_delete_emptied(call, key, entry);
}

static void pop_one(struct call *call, struct bytes key, struct entry *entry, enum list_end end)
{
    char digits[INTEGER_TEXT_MAX];

    reply_bulk(call, list_get(entry_object(entry), end, 0, digits));
    drop(call, key, entry, end, 1);
}

static void pop_several(struct call *call, struct bytes key, struct entry *entry, enum list_end end, size_t count)
{
    reply_elements(call, entry, end, 0, count);
    if (count) drop(call, key, entry, end, count);
}

static void pop(struct call *call, enum list_end end)
{
    bool has_count = call->argc == 3;
    struct entry *entry;
    int64_t count = 1;

    if (call->argc > 3) {
        reply_arity_error(call);
        return;
    }
    if (has_count && !arg_i64_between(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &count)) return;
    if (!key_edit_as(call, call->argv[1], TYPE_LIST, &entry)) return;

    if (entry && has_count)
        pop_several(call, call->argv[1], entry, end, MIN((size_t)count, length_of(entry)));
    else if (entry)
        pop_one(call, call->argv[1], entry, end);
    else if (has_count)
        reply_null_array(call);
    else
        reply_null(call);
}

static void cmd_lpop(struct call *call) { pop(call, LIST_HEAD); }
static void cmd_rpop(struct call *call) { pop(call, LIST_TAIL); }

/* Blocks if the command and its context allow it. */
static bool wait_for_list(struct call *call, struct key_range keys, int64_t timeout_ms)
{
    if (!is_blocking(call) || !call_may_block(call)) return false;
    call_block(call, (struct block){.keys = keys, .type = TYPE_LIST, .timeout_ms = timeout_ms});
    return true;
}

/* Finds the first key that holds a list, and starts the reply, a pair, with its name. If there is none, this blocks
 * or sends the whole reply, and returns NULL. */
static struct entry *open_first_list(struct call *call, struct key_range keys, int64_t timeout_ms, struct bytes *key)
{
    for (int i = keys.first; i <= keys.last; i++) {
        struct entry *entry;
        if (!key_edit_as(call, call->argv[i], TYPE_LIST, &entry)) return NULL;
        if (!entry) continue;

        *key = call->argv[i];
        reply_array(call, 2);
        reply_bulk(call, *key);
        return entry;
    }
    if (!wait_for_list(call, keys, timeout_ms)) reply_null_array(call);
    return NULL;
}

static void blocking_pop(struct call *call, enum list_end end)
{
    struct bytes key;
    int64_t timeout_ms;

    if (!arg_timeout(call, call->argc - 1, &timeout_ms)) return;
    struct entry *entry = open_first_list(call, (struct key_range){1, call->argc - 2, 1}, timeout_ms, &key);
    if (!entry) return;

    EFFECT(call, pop_command(end), key);
    pop_one(call, key, entry, end);
}

static void cmd_blpop(struct call *call) { blocking_pop(call, LIST_HEAD); }
static void cmd_brpop(struct call *call) { blocking_pop(call, LIST_TAIL); }

static void cmd_lmpop(struct call *call)
{
    struct multi_pop request;
    struct bytes key;

    if (!multi_pop_parse(call, "left", "right", &request)) return;
    struct entry *entry = open_first_list(call, request.keys, request.timeout_ms, &key);
    if (!entry) return;

    enum list_end end = request.from_last_end ? LIST_TAIL : LIST_HEAD;
    size_t count = MIN(request.count, length_of(entry));
    EFFECT(call, pop_command(end), key, I64_BYTES((int64_t)count));
    pop_several(call, key, entry, end, count);
}

/* Serves the four commands that move an element from argument 1 to argument 2. Those that block end in a timeout,
 * and are logged as `plain_command` without it. */
static void move(struct call *call, enum list_end from, enum list_end to, struct bytes plain_command)
{
    struct entry *source, *destination;
    int64_t timeout_ms = 0;

    if (is_blocking(call) && !arg_timeout(call, call->argc - 1, &timeout_ms)) return;
    if (!key_edit_as(call, call->argv[1], TYPE_LIST, &source)) return;
    if (!source) {
        if (!wait_for_list(call, (struct key_range){1, 1, 1}, timeout_ms)) reply_null(call);
        return;
    }
    if (!key_edit_as(call, call->argv[2], TYPE_LIST, &destination)) return;

    if (is_blocking(call)) {
        effect_begin(call, (size_t)call->argc - 1);
        effect_word(call, plain_command);
        for (int i = 1; i < call->argc - 1; i++) effect_word(call, call->argv[i]);
    }

    /* A push may move the list that the element lies in. */
    char digits[INTEGER_TEXT_MAX], small[256], *large = NULL;
    struct bytes element = list_get(entry_object(source), from, 0, digits);
    if (source == destination && element.size <= sizeof small)
        element.data = memcpy(small, element.data, element.size);
    else if (source == destination)
        element.data = large = mem_duplicate(element.data, element.size);

    reply_bulk(call, element);
    push_to_key(call, call->argv[2], destination, to, &element, 1);
    drop(call, call->argv[1], source, from, 1);
    mem_free(large);
}

static bool arg_end(struct call *call, int index, enum list_end *end)
{
    *end = arg_is(call, index, "left") ? LIST_HEAD : LIST_TAIL;
    return *end == LIST_HEAD || arg_is(call, index, "right") || reply_error(call, ERR_SYNTAX);
}

static void cmd_lmove(struct call *call)
{
    enum list_end from, to;
    if (arg_end(call, 3, &from) && arg_end(call, 4, &to)) move(call, from, to, BYTES("LMOVE"));
}

static void cmd_rpoplpush(struct call *call) { move(call, LIST_TAIL, LIST_HEAD, BYTES("RPOPLPUSH")); }

#define KEY_POPPED (KEY_RW | KEY_ACCESS | KEY_DELETE)

// clang-format off
static struct command commands[] = {
    {
        .name = "lpop", .run = cmd_lpop, .arity = -2,
        .keys = KEY_AT(1, KEY_POPPED),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(1) per element", .syntax = "key [count]",
                 .summary = "Removes and returns elements from the head of a list."},
    },
    {
        .name = "rpop", .run = cmd_rpop, .arity = -2,
        .keys = KEY_AT(1, KEY_POPPED),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(1) per element", .syntax = "key [count]",
                 .summary = "Removes and returns elements from the tail of a list."},
    },
    {
        .name = "blpop", .run = cmd_blpop, .arity = -3,
        .keys = {.first = 1, .last = -2, .step = 1, .use = KEY_POPPED},
        .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_LIST,
        .docs = {.since = "2.0.0", .complexity = "O(K) for K keys", .syntax = "key [key ...] timeout",
                 .summary = "Pops the head of the first list that exists, waiting for one if need be."},
    },
    {
        .name = "brpop", .run = cmd_brpop, .arity = -3,
        .keys = {.first = 1, .last = -2, .step = 1, .use = KEY_POPPED},
        .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_LIST,
        .docs = {.since = "2.0.0", .complexity = "O(K) for K keys", .syntax = "key [key ...] timeout",
                 .summary = "Pops the tail of the first list that exists, waiting for one if need be."},
    },
    {
        .name = "lmpop", .run = cmd_lmpop, .arity = -4,
        .keys = KEYS_COUNTED_AT(1, KEY_POPPED),
        .flags = CMD_WRITE, .acl = ACL_LIST,
        .docs = {.since = "7.0.0", .complexity = "O(K + M) for K keys and M elements returned",
                 .syntax = "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
                 .summary = "Pops elements from one end of the first list that exists."},
    },
    {
        .name = "blmpop", .run = cmd_lmpop, .arity = -5,
        .keys = KEYS_COUNTED_AT(2, KEY_POPPED),
        .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_LIST,
        .docs = {.since = "7.0.0", .complexity = "O(K + M) for K keys and M elements returned",
                 .syntax = "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
                 .summary = "Pops elements from one end of the first list that exists, waiting for one if need be."},
    },
    {
        .name = "lmove", .run = cmd_lmove, .arity = 5,
        .keys = KEY_AT(1, KEY_POPPED),
        .more_keys = KEY_AT(2, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_LIST,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT>",
                 .summary = "Moves an element from an end of one list to an end of another, and returns it."},
    },
    {
        .name = "blmove", .run = cmd_lmove, .arity = 6,
        .keys = KEY_AT(1, KEY_POPPED),
        .more_keys = KEY_AT(2, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_BLOCKING, .acl = ACL_LIST,
        .docs = {.since = "6.2.0", .complexity = "O(1)",
                 .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout",
                 .summary = "Moves an element from an end of one list to an end of another, waiting for one if need be."},
    },
    {
        .name = "rpoplpush", .run = cmd_rpoplpush, .arity = 3,
        .keys = KEY_AT(1, KEY_POPPED),
        .more_keys = KEY_AT(2, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_LIST,
        .docs = {.since = "1.2.0", .complexity = "O(1)", .syntax = "source destination",
                 .summary = "Moves the tail of one list to the head of another, and returns it."},
    },
    {
        .name = "brpoplpush", .run = cmd_rpoplpush, .arity = 4,
        .keys = KEY_AT(1, KEY_POPPED),
        .more_keys = KEY_AT(2, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_BLOCKING, .acl = ACL_LIST,
        .docs = {.since = "2.2.0", .complexity = "O(1)", .syntax = "source destination timeout",
                 .summary = "Moves the tail of one list to the head of another, waiting for one if need be."},
    },
};
// clang-format on
COMMAND_FAMILY("list", commands);
