/* path.h: JSONPath (RFC 9535) with RedisJSON's additions, and legacy paths, which lack the leading $.
 *
 * Thread:   one at a time.
 * Lifetime: a path borrows its text. Neither a path nor a list of matches may be moved, since each holds the storage
 *           that spares a simple path any allocation. */
#pragma once

#include "net/arena.h"
#include "server/types/json/json.h"

struct json_path {
    struct bytes text;
    struct path_step *steps; /* NULL for the root. */
    bool is_legacy;
    bool is_static; /* Only single names and indexes, so it matches at most one value. */

    const char *expected; /* After a failure to parse: what should have stood at `error_offset`. */
    size_t error_offset;

    size_t memo_count;
    struct json literals;
    struct arena arena;
    uint64_t first_block[64];
};

bool json_path_is_legacy(struct bytes text);

/* The path must be freed even if this fails. */
bool json_path_parse(struct json_path *path, struct bytes text);
void json_path_free(struct json_path *path);

static inline bool json_path_is_root(const struct json_path *path) { return !path->steps; }

/* For a static path other than the root. Gives the name in its last step, unless that is an index. */
bool json_path_last_name(const struct json_path *path, struct bytes *name);

struct json_match {
    struct json *value, *parent; /* The root has no parent. */
    uint32_t depth;              /* How many containers hold the value. */
    uint32_t rank;               /* Its position among the matches, in the path's order. */
};

struct json_matches {
    struct json_match *items;
    size_t count, capacity;
    struct json_match first_items[8];
};

void json_matches_init(struct json_matches *matches);
void json_matches_add(struct json_matches *matches, struct json *value, struct json *parent, uint32_t depth);
void json_matches_free(struct json_matches *matches);

/* Replaces the matches with the path's, in RFC 9535's order and with its repeats. A path can ask for exponentially
 * many, so the work is metered: this gives up and returns false after a fixed multiple of the document's weight. */
bool json_path_select(const struct json_path *path, struct json *root, struct json_matches *matches);

/* For a static path other than the root. Matches what all but its last step do. */
void json_path_select_parent(const struct json_path *path, struct json *root, struct json_matches *matches);

/* A change to a value moves only what lies within it. So this puts the deepest matches first, and changing them in turn
 * leaves the later ones valid. Repeats, and the children of one container, end up side by side. */
void json_matches_order_for_change(struct json_matches *matches);

/* The same, but also drops repeats and the matches that lie within others. */
void json_matches_keep_outermost(struct json_matches *matches);

/* Removes the matched values, none of which may be the root. Returns how many outermost ones there were. */
size_t json_matches_remove(struct json_matches *matches, struct json_change *change);
