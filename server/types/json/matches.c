/* matches.c: lists of matches, and the order in which it is safe to change them. */
#include <stdlib.h>

#include "net/memory.h"
#include "server/types/json/path.h"

void json_matches_init(struct json_matches *matches)
{
    matches->items = matches->first_items;
    matches->count = 0;
    matches->capacity = COUNT_OF(matches->first_items);
}

void json_matches_free(struct json_matches *matches)
{
    if (matches->items != matches->first_items) mem_free(matches->items);
}

void json_matches_add(struct json_matches *matches, struct json *value, struct json *parent, uint32_t depth)
{
    if (matches->count == matches->capacity) {
        size_t size = matches->count * sizeof *matches->items;

        if (matches->items == matches->first_items)
            matches->items = memcpy(mem_alloc(2 * size), matches->first_items, size);
        else
            matches->items = mem_realloc(matches->items, 2 * size);
        matches->capacity *= 2;
    }
    matches->items[matches->count] = (struct json_match){value, parent, depth, (uint32_t)matches->count};
    matches->count++;
}

static int deepest_first(const void *left, const void *right)
{
    const struct json_match *a = left, *b = right;

    if (a->depth != b->depth) return a->depth > b->depth ? -1 : 1;
    return ((uintptr_t)a->value > (uintptr_t)b->value) - ((uintptr_t)a->value < (uintptr_t)b->value);
}

void json_matches_order_for_change(struct json_matches *matches)
{
    if (matches->count > 1) qsort(matches->items, matches->count, sizeof *matches->items, deepest_first);
}

#define COVERED UINT32_MAX /* As a rank: lies within another match. */

static void cover_within(struct json_matches *matches, struct json value, uint32_t depth)
{
    if (!json_is_container(value) || depth >= matches->items[0].depth) return;
    JSON_FOR_EACH(child, value) {
        struct json_match wanted = {.value = child, .depth = depth + 1};
        struct json_match *found = bsearch(&wanted, matches->items, matches->count, sizeof wanted, deepest_first);

        if (found) found->rank = COVERED;
        cover_within(matches, *child, depth + 1);
    }
}

static void drop_repeats_and_covered(struct json_matches *matches)
{
    size_t kept = 0;

    for (size_t i = 0; i < matches->count; i++) {
        struct json_match match = matches->items[i];
        if (match.rank != COVERED && (!kept || match.value != matches->items[kept - 1].value))
            matches->items[kept++] = match;
    }
    matches->count = kept;
}

void json_matches_keep_outermost(struct json_matches *matches)
{
    if (matches->count < 2) return;
    json_matches_order_for_change(matches);
    drop_repeats_and_covered(matches);
    for (size_t i = matches->count; i-- > 0;) {
        const struct json_match *match = &matches->items[i];
        if (match->rank != COVERED) cover_within(matches, *match->value, match->depth);
    }
    drop_repeats_and_covered(matches);
}

size_t json_matches_remove(struct json_matches *matches, struct json_change *change)
{
    json_matches_keep_outermost(matches);

    struct json *only, **siblings = matches->count > 1 ? mem_alloc(matches->count * sizeof(struct json *)) : &only;
    for (size_t i = 0; i < matches->count;) {
        struct json *parent = matches->items[i].parent;
        size_t count = 0;

        while (i < matches->count && matches->items[i].parent == parent) siblings[count++] = matches->items[i++].value;
        json_remove(parent, siblings, count, change);
    }
    if (siblings != &only) mem_free(siblings);
    return matches->count;
}
