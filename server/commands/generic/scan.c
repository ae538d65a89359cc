/* The commands that find keys without knowing their names: SCAN, KEYS and RANDOMKEY. */
#include "net/random.h"
#include "server/commands/arguments.h"
#include "server/commands/generic/lone_shard.h"
#include "server/commands/reply.h"
#include "server/commands/scan_reply.h"
#include "server/node.h"
#include "server/shard/execute.h"
#include "server/shard/expiry.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"
#include "server/types/value.h"

/* A cursor is a slot above a table's cursor: 53 bits, which clients that read it as a double still hold exactly. */
static int cursor_slot(const struct node *node, uint64_t cursor)
{
    return node->is_clustered ? (int)((cursor >> TABLE_CURSOR_BITS) % SLOT_COUNT) : 0;
}

/* The only slot that the pattern can match in, or NO_SLOT. */
static int only_slot(const struct node *node, struct bytes pattern)
{
    if (!node->is_clustered) return 0;
    return pattern.data ? pattern_slot(pattern) : NO_SLOT;
}

static bool is_listed(const struct scan *scan, const struct entry *entry)
{
    return !call_is_past(scan->call, entry_deadline(entry)) && scan_matches(scan, entry_key(entry)) &&
           (!scan->type.data || bytes_is(scan->type, value_class_of(entry->type)->name));
}

enum { KEYS_AHEAD = 16, TABLES_AHEAD = 8 };

/* Keys lie all over memory, so each is asked for a while before it is read. */
struct walk {
    struct scan scan;
    const struct entry *waiting[KEYS_AHEAD];
    size_t visited, judged;
};

static inline void judge_next(struct walk *walk)
{
    const struct entry *entry = walk->waiting[walk->judged++ % KEYS_AHEAD];
    if (is_listed(&walk->scan, entry)) scan_add(&walk->scan, entry_key(entry));
}

static void judge_rest(struct walk *walk)
{
    while (walk->judged < walk->visited) judge_next(walk);
}

static void visit_key(void *entry, void *context)
{
    struct walk *walk = context;

    __builtin_prefetch(entry);
    if (walk->visited - walk->judged == KEYS_AHEAD) judge_next(walk);
    walk->waiting[walk->visited++ % KEYS_AHEAD] = entry;
}

static const struct table *table_of(struct call *call, int slot)
{
    static const struct table empty;

    call_move_to_slot(call, slot);
    return cluster_hides(&call->node->cluster, slot) ? &empty : keyspace_table(&call->database->keyspace, slot);
}

/* Returns the table's next cursor. A slot often has few keys, so a later slot's table is asked for meanwhile. */
static uint64_t walk_slot(struct walk *walk, int slot, uint64_t position)
{
    struct call *call = walk->scan.call;
    const struct table *table = table_of(call, slot);
    int later = slot + TABLES_AHEAD * (int)call->node->map.shard_count;

    if (call->node->is_clustered && later < SLOT_COUNT)
        table_prefetch(keyspace_table(&call->database->keyspace, later), 0);
    return table_scan(table, position, walk->scan.count - walk->visited, visit_key, walk);
}

/* Goes through the shards one by one, passing over those that are empty. NO_SLOT after the last. */
static int next_slot(const struct call *call, int slot)
{
    const struct shard_map *map = &call->node->map;
    unsigned shard = shard_map_owner(map, slot);

    if (slot + map->shard_count < SLOT_COUNT && shard_key_count(call, shard)) return slot + (int)map->shard_count;
    /* Another shard's count may lag behind commands that this one has to see, so only one in hand can be passed over.
     */
    do shard++;
    while (shard < map->shard_count && call_reaches_all_keys(call) && !shard_key_count(call, shard));
    return shard < map->shard_count ? (int)shard : NO_SLOT;
}

static bool can_reach(const struct call *call, int slot)
{
    return call_reaches_all_keys(call) || node_shard_of(call->node, slot) == call->shard;
}

static void route_scan(struct node *node, const struct bytes *argv, int argc, struct route *route)
{
    struct bytes pattern = {0};
    uint64_t cursor = 0;

    for (int i = 2; i + 1 < argc; i += 2)
        if (bytes_is(argv[i], "match")) pattern = argv[i + 1];
    scan_read_cursor(argv[1], &cursor);
    route->slot = only_slot(node, pattern);
    if (route->slot == NO_SLOT) route->slot = cursor_slot(node, cursor);
}

static void cmd_scan(struct call *call)
{
    const struct node *node = call->node;
    struct walk walk = {0};
    struct scan *scan = &walk.scan;

    if (!scan_parse_cursor(scan, call, 1) || !scan_parse_options(scan, 2, SCAN_ALLOWS_TYPE)) return;

    int only = only_slot(node, scan->pattern), slot = only == NO_SLOT ? cursor_slot(node, scan->cursor) : only;
    uint64_t position = scan->cursor % (1ULL << TABLE_CURSOR_BITS);
    while (slot != NO_SLOT && walk.visited < scan->count && can_reach(call, slot)) {
        position = walk_slot(&walk, slot, position);
        if (position) break;
        slot = only == NO_SLOT ? next_slot(call, slot) : NO_SLOT;
    }
    judge_rest(&walk);
    scan_finish(scan, slot == NO_SLOT ? 0 : (uint64_t)slot << TABLE_CURSOR_BITS | position);
}

static void route_keys(struct node *node, const struct bytes *argv, UNUSED int argc, struct route *route)
{
    int slot = only_slot(node, argv[1]);
    if (slot != NO_SLOT) *route = (struct route){.scope = SCOPE_SHARD, .slot = slot};
}

static void cmd_keys(struct call *call)
{
    struct walk walk = {.scan = {.call = call, .pattern = call->argv[1], .count = SIZE_MAX}};
    int only = only_slot(call->node, walk.scan.pattern);

    for (int slot = MAX(only, 0); slot != NO_SLOT; slot = only == NO_SLOT ? next_slot(call, slot) : NO_SLOT)
        walk_slot(&walk, slot, 0);
    judge_rest(&walk);
    scan_close_elements(&walk.scan);
}

/* Moves the call to the key's shard. `skip` is a random number below the count of keys. */
static struct entry *random_entry(struct call *call, int64_t skip)
{
    unsigned shard = 0;

    for (int slot = 0; UNLIKELY(call->node->cluster.hides_keys); slot++)
        if ((skip -= (int64_t)table_count(table_of(call, slot))) < 0) return table_random(table_of(call, slot));
    for (; skip >= shard_key_count(call, shard); shard++) skip -= shard_key_count(call, shard);
    call_move_to_slot(call, (int)shard);
    return keyspace_random(&call->database->keyspace);
}

static void cmd_randomkey(struct call *call)
{
    enum { PASSIVE_ROUNDS_MAX = 100 };

    /* Each round finds a key or deletes an expired one. A passive node cannot, so in the end it names such a key. */
    for (int64_t count, round = 0; (count = node_key_count(call)); round++) {
        struct entry *entry = random_entry(call, (int64_t)random_below((uint64_t)count));

        call->slot = keyspace_slot_of(&call->database->keyspace, entry_key(entry));
        bool takes_any = call->node->is_passive && round == PASSIVE_ROUNDS_MAX;
        if (entry->has_timer && !takes_any && !(entry = expiry_apply(call, entry, SIZE_MAX))) continue;
        reply_bulk(call, entry_key(entry));
        return;
    }
    reply_null(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "scan", .run = cmd_scan, .arity = -2, .scope = SCOPE_SHARD, .reroute = route_scan,
        .flags = CMD_READONLY, .acl = ACL_KEYSPACE, .tips = TIP_RANDOM_OUTPUT | TIP_ASK_SPECIALLY | TIP_JOIN_SPECIALLY,
        .docs = {.since = "2.8.0", .complexity = "O(N) in the count", .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
                 .summary = "Returns some keys and the cursor for more. A key that exists throughout is returned."},
    },
    {
        .name = "keys", .run = cmd_keys, .arity = 2, .scope = SCOPE_NODE, .reroute = route_keys,
        .flags = CMD_READONLY, .acl = ACL_KEYSPACE | ACL_DANGEROUS, .tips = TIP_RANDOM_ORDER | TIP_ASK_ALL_SHARDS,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the number of keys; with a hash tag, of those in its slot",
                 .syntax = "pattern", .summary = "Returns every key that matches."},
    },
    {
        .name = "randomkey", .run = cmd_randomkey, .arity = 1, .scope = SCOPE_NODE, .reroute = route_to_lone_shard,
        .flags = CMD_READONLY, .acl = ACL_KEYSPACE, .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_SHARDS | TIP_JOIN_SPECIALLY,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .summary = "Returns a key at random."},
    },
};
// clang-format on
COMMAND_FAMILY("generic", commands);
