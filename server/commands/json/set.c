/* set.c: the commands that store, merge and remove whole values. */
#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/json/query.h"

enum mode { REPLACE, ONLY_IF_ABSENT, ONLY_IF_PRESENT, MERGE };

enum placement {
    PLACE_FAILED, /* The error was sent. */
    PLACE_NOWHERE,
    PLACE_AT_MATCHES,
    PLACE_NEW_MEMBER, /* The one match is the object that gains it. */
    PLACE_NEW_KEY,
};

static enum placement refuse(struct call *call, const char *error)
{
    reply_error(call, error);
    return PLACE_FAILED;
}

static enum placement place_new_member(struct json_query *query, struct json *root, struct json value)
{
    struct json_matches *matches = &query->matches;
    struct bytes name;

    if (!query->path.is_static) return refuse(query->call, "Err wrong static path");
    if (!json_path_last_name(&query->path, &name)) return refuse(query->call, "ERR array index out of range");
    json_path_select_parent(&query->path, root, matches);
    if (!matches->count || !json_is_object(*matches->items[0].value)) return PLACE_NOWHERE;
    return query_allows_depth(query, matches->items[0].depth + 1, value) ? PLACE_NEW_MEMBER : PLACE_FAILED;
}

/* Finds where a value would go, and checks that it may. Changes nothing. `root` is NULL if the key is absent. */
static enum placement place(struct json_query *query, struct json *root, struct json value, enum mode mode)
{
    struct json_matches *matches = &query->matches;

    if (!root && mode == ONLY_IF_PRESENT) return PLACE_NOWHERE;
    if (!root && json_path_is_root(&query->path)) return PLACE_NEW_KEY;
    if (!root) return refuse(query->call, "ERR new objects must be created at the root");

    if (!query_select(query, root)) return PLACE_FAILED;
    if (!matches->count) return mode == ONLY_IF_PRESENT ? PLACE_NOWHERE : place_new_member(query, root, value);
    if (mode == ONLY_IF_ABSENT) return PLACE_NOWHERE;

    (mode == MERGE ? json_matches_order_for_change : json_matches_keep_outermost)(matches);
    if (json_path_is_root(&query->path)) return PLACE_AT_MATCHES; /* The parser has checked the depth. */
    bool allowed =
        query_allows_depth(query, matches->items[0].depth, value) && query_allows_copies(query, matches->count, value);
    return allowed ? PLACE_AT_MATCHES : PLACE_FAILED;
}

static struct json *document_of(const struct json_query *query)
{
    return query->entry ? entry_object(query->entry) : NULL;
}

/* Makes the member that PLACE_NEW_MEMBER calls for, as null, and the one match. */
static void add_member(struct json_query *query)
{
    struct json_match *match = &query->matches.items[0];
    struct bytes name;

    json_path_last_name(&query->path, &name);
    match->parent = match->value;
    match->value = json_add_member(match->parent, name, json_null(), &query->change);
}

/* Takes the value, and leaves null. */
static void replace_matches(struct json_query *query, struct json *value)
{
    const struct json_match *matches = query->matches.items;

    for (size_t i = 1; i < query->matches.count; i++) json_replace(matches[i].value, json_copy(*value), &query->change);
    json_replace(matches[0].value, *value, &query->change);
    *value = json_null();
}

static void merge_into_matches(struct json_query *query, struct json patch)
{
    for (size_t i = 0; i < query->matches.count; i++) json_merge(query->matches.items[i].value, patch, &query->change);
}

static void store_at_key(struct json_query *query, struct json *value, enum mode mode)
{
    struct call *call = query->call;
    struct bytes key = call->argv[1];

    switch (place(query, document_of(query), *value, mode)) {
    case PLACE_FAILED: return;
    case PLACE_NOWHERE: reply_null(call); return;
    case PLACE_AT_MATCHES: break;
    case PLACE_NEW_MEMBER: add_member(query); break;
    case PLACE_NEW_KEY:
        json_matches_add(&query->matches, entry_object(key_create(call, key, NULL, TYPE_JSON)), NULL, 0);
    }
    if (mode == MERGE)
        merge_into_matches(query, *value);
    else
        replace_matches(query, value);
    json_changed(call, key);
    reply_ok(call);
}

static void run_store(struct call *call, enum mode mode)
{
    struct json_query query;
    struct json value;

    if (!arg_json(call, 3, &value)) return;
    if (query_open(&query, call, call->argv[2]) && query_find_key(&query, call->argv[1]))
        store_at_key(&query, &value, mode);
    query_close(&query);
    json_free(value);
}

static void cmd_json_set(struct call *call)
{
    enum mode mode = arg_is(call, 4, "nx") ? ONLY_IF_ABSENT : arg_is(call, 4, "xx") ? ONLY_IF_PRESENT : REPLACE;

    if (call->argc > (mode == REPLACE ? 4 : 5))
        reply_error(call, ERR_SYNTAX);
    else
        run_store(call, mode);
}

static void cmd_json_merge(struct call *call) { run_store(call, MERGE); }

/* One triple of JSON.MSET. Each sees what the earlier ones did, so they run in turn, and are undone if one fails. */
struct assignment {
    struct json *root; /* In the entry or, for a new key, in the first assignment to it. */
    struct json new_root;

    enum { UNDO_NOTHING, UNDO_BY_REMOVING, UNDO_BY_RESTORING_MATCH, UNDO_BY_RESTORING_ROOT } undo;
    struct json saved;
};

struct mset {
    struct call *call;
    struct assignment *assignments;
    size_t count;
    /* The keys that were created or saved whole, so that later assignments to them need no undo. An object that gives
     * the number of the assignment that did so, or null. */
    struct json covered_keys;
};

static int key_position(size_t assignment) { return 1 + 3 * (int)assignment; }

static void cover_key(struct mset *mset, size_t number)
{
    if (!json_is_object(mset->covered_keys)) mset->covered_keys = json_object(NULL, 0);
    json_add_member(&mset->covered_keys, mset->call->argv[key_position(number)], json_integer(number), NULL);
}

/* A static path will find its match again. Any other may not, so then the whole document is saved. */
static void save_for_undo(struct mset *mset, size_t number, struct json_query *query)
{
    struct assignment *assignment = &mset->assignments[number];

    if (query->path.is_static) {
        assignment->undo = UNDO_BY_RESTORING_MATCH;
        assignment->saved = json_take(query->matches.items[0].value, &query->change);
    } else {
        assignment->undo = UNDO_BY_RESTORING_ROOT;
        assignment->saved = json_copy(*assignment->root);
        cover_key(mset, number);
    }
}

static bool assign(struct mset *mset, size_t number, struct json_query *query, struct json *value)
{
    struct assignment *assignment = &mset->assignments[number];
    struct bytes key = mset->call->argv[key_position(number)];
    const struct json *cover = json_is_object(mset->covered_keys) ? json_member(mset->covered_keys, key) : NULL;

    assignment->root = cover ? mset->assignments[json_integer_value(*cover)].root : document_of(query);
    switch (place(query, assignment->root, *value, REPLACE)) {
    case PLACE_FAILED: return false;
    case PLACE_NOWHERE: return query_reply_no_path(query, "");
    case PLACE_AT_MATCHES:
        if (!cover && number + 1 < mset->count) save_for_undo(mset, number, query);
        break;
    case PLACE_NEW_MEMBER:
        if (!cover) assignment->undo = UNDO_BY_REMOVING;
        add_member(query);
        break;
    case PLACE_NEW_KEY:
        assignment->root = &assignment->new_root;
        json_matches_add(&query->matches, assignment->root, NULL, 0);
        cover_key(mset, number);
    }
    replace_matches(query, value);
    return true;
}

static bool run_assignment(struct mset *mset, size_t number)
{
    struct call *call = mset->call;
    int at = key_position(number);
    struct json_query query;
    struct json value = json_null();
    bool assigned = query_open(&query, call, call->argv[at + 1]) && query_find_key(&query, call->argv[at]) &&
                    arg_json(call, at + 2, &value) && assign(mset, number, &query, &value);

    query_close(&query);
    json_free(value);
    return assigned;
}

static void undo_assignment(struct mset *mset, size_t number)
{
    struct assignment *assignment = &mset->assignments[number];
    struct bytes path = mset->call->argv[key_position(number) + 1];
    struct json_query query;

    if (assignment->undo == UNDO_NOTHING) return;
    query_open(&query, mset->call, assignment->undo == UNDO_BY_RESTORING_ROOT ? BYTES("$") : path);
    query_select(&query, assignment->root);
    ASSERT(query.matches.count == 1);
    if (assignment->undo == UNDO_BY_REMOVING)
        json_matches_remove(&query.matches, &query.change);
    else
        replace_matches(&query, &assignment->saved);
    query_close(&query);
}

static void commit_assignment(struct mset *mset, size_t number)
{
    struct assignment *assignment = &mset->assignments[number];
    struct bytes key = mset->call->argv[key_position(number)];

    if (assignment->root == &assignment->new_root) {
        struct json *root = entry_object(key_create(mset->call, key, NULL, TYPE_JSON));
        *root = json_take(&assignment->new_root, NULL);
    }
    json_changed(mset->call, key);
}

static void cmd_json_mset(struct call *call)
{
    struct mset mset = {.call = call, .count = (size_t)call->argc / 3};
    struct json_change leftovers = {0};
    size_t done = 0;

    if (call->argc % 3 != 1) {
        reply_arity_error(call);
        return;
    }
    mset.assignments = mem_zalloc(mset.count * sizeof *mset.assignments);
    while (done < mset.count && run_assignment(&mset, done)) done++;
    if (done == mset.count) {
        for (size_t i = 0; i < done; i++) commit_assignment(&mset, i);
        reply_ok(call);
    } else {
        for (size_t i = done; i-- > 0;) undo_assignment(&mset, i);
    }
    for (size_t i = 0; i < done; i++) {
        json_discard(mset.assignments[i].saved, &leftovers);
        json_discard(mset.assignments[i].new_root, &leftovers);
    }
    json_change_end(&leftovers);
    json_free(mset.covered_keys);
    mem_free(mset.assignments);
}

/* `remove` returns how many values it changed. */
static void run_removal(struct call *call, size_t (*remove)(struct json_query *), const char *event, bool needs_key)
{
    struct json_query query;

    if (call->argc > 3) {
        reply_arity_error(call);
        return;
    }
    if (query_open(&query, call, arg_json_path(call, 2)) && query_run(&query, call->argv[1]) &&
        (query.entry || !needs_key || reply_error(call, ERR_JSON_NO_KEY))) {
        size_t count = query.entry ? remove(&query) : 0;

        if (count) call_changed(call, call->argv[1], NOTIFY_MODULE, event);
        reply_integer(call, (int64_t)count);
    }
    query_close(&query);
}

static size_t delete_matches(struct json_query *query)
{
    if (!json_path_is_root(&query->path)) return json_matches_remove(&query->matches, &query->change);
    key_delete(query->call, query->entry);
    return 1;
}

static void cmd_json_del(struct call *call) { run_removal(call, delete_matches, "json.del", false); }

static size_t clear_matches(struct json_query *query)
{
    size_t cleared = 0;

    json_matches_keep_outermost(&query->matches);
    for (size_t i = 0; i < query->matches.count; i++) {
        struct json *value = query->matches.items[i].value;

        if (json_is_number(*value) && json_double_value(*value) != 0)
            json_replace(value, json_integer(0), &query->change);
        else if (json_is_container(*value) && json_count(*value))
            json_replace(value, (json_is_array(*value) ? json_array : json_object)(NULL, 0), &query->change);
        else
            continue;
        cleared++;
    }
    return cleared;
}

static void cmd_json_clear(struct call *call) { run_removal(call, clear_matches, "json.clear", true); }

// clang-format off
static struct command commands[] = {
    {
        .name = "json.set", .run = cmd_json_set, .arity = -4,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the values stored", .syntax = "key path value [NX | XX]",
                 .summary = "Stores a document, replaces the matching values in one, or adds a member to an object."},
    },
    {
        .name = "json.mset", .run = cmd_json_mset, .arity = -4,
        .keys = {.first = 1, .last = -1, .step = 3, .use = KEY_RW | KEY_UPDATE},
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_JSON,
        .docs = {.since = "2.6.0", .complexity = "O(N) in the values stored",
                 .syntax = "key path value [key path value ...]",
                 .summary = "Stores several values as JSON.SET does: all of them or none."},
    },
    {
        .name = "json.merge", .run = cmd_json_merge, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_JSON,
        .docs = {.since = "2.6.0", .complexity = "O(N) in the size of the patch, for each match",
                 .syntax = "key path value", .summary = "Applies an RFC 7396 merge patch to each matching value."},
    },
    {
        .name = "json.del", .run = cmd_json_del, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each member, O(N) for each array that loses elements",
                 .syntax = "key [path]", .summary = "Removes the matching values, or the key if the path is the root."},
    },
    {
        .name = "json.forget", .run = cmd_json_del, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "That of JSON.DEL", .syntax = "key [path]",
                 .summary = "Another name for JSON.DEL."},
    },
    {
        .name = "json.clear", .run = cmd_json_clear, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_JSON,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each match", .syntax = "key [path]",
                 .summary = "Empties the matching arrays and objects, and sets the matching numbers to zero."},
    },
};
// clang-format on
COMMAND_FAMILY("json", commands);
