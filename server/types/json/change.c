#include "server/types/json/change.h"

#include "net/memory.h"
#include "server/shard/janitor.h"
#include "server/types/undo.h"
#include "server/types/value.h"

enum { SMALL_WEIGHT_MAX = 1024 }; /* Up to here, freeing a value costs less than handing it over. */

static bool has_allocation(struct json value) { return json_tag(value) >= JSON_TAG_NUMBER_BOX; }

void json_change_enter(struct json_change *change, struct json *root)
{
    change->root = root;
    change->undo_root = undo_handle(root);
}

static void free_array_at(void *address) { json_free((struct json){(uintptr_t)address | JSON_TAG_ARRAY}); }

void json_change_end(struct json_change *change)
{
    if (json_is_array(change->trash))
        janitor_dispose(free_array_at, json_address(change->trash), json_class.memory(&change->trash, 1));
}

static void dispose(UNUSED void *target, const void *value)
{
    struct json_change change = {0};

    json_discard(*(const struct json *)value, &change);
    json_change_end(&change);
}

void json_discard(struct json value, struct json_change *change)
{
    if (!has_allocation(value)) return;
    if (change_is_followed(change)) {
        undo_count(json_class.memory(&value, 1));
        undo_on_commit(dispose, NULL, &value, sizeof value);
    } else if (!json_is_container(value) || json_weight(value, SMALL_WEIGHT_MAX) <= SMALL_WEIGHT_MAX) {
        json_free(value);
    } else {
        json_push(&change->trash, value);
    }
}

void change_save(const struct json_change *change, void *address, size_t size)
{
    if (!change_is_followed(change) || !size) return;
    if (address != change->root) {
        undo_save(address, size);
        return;
    }
    /* The root moves with its entry. */
    *change->undo_root = *change->root;
    undo_save(change->undo_root, size);
}

void change_adopt(const struct json_change *change, struct json value)
{
    if (change_is_followed(change) && has_allocation(value)) ON_ROLLBACK(dispose, NULL, value);
}

struct move {
    const struct json *to;
    size_t count;
};

static void move_back(void *from, const void *note)
{
    const struct move *move = note;
    memmove(from, move->to, move->count * sizeof *move->to);
}

void change_move_words(const struct json_change *change, struct json *to, struct json *from, size_t count)
{
    if (change_is_followed(change) && count) {
        size_t lost = MIN((size_t)(to < from ? from - to : to - from), count);

        change_save(change, to < from ? to : to + count - lost, lost * sizeof *to);
        ON_ROLLBACK(move_back, from, (struct move){to, count});
    }
    memmove(to, from, count * sizeof *to);
}

void change_storage(const struct json_change *change, struct json *container, struct json rebuilt)
{
    if (change_is_followed(change)) {
        undo_free_on_commit(json_container(*container));
        undo_on_rollback(undo_free, json_container(rebuilt), NULL, 0);
        change_save(change, container, sizeof *container);
    } else {
        mem_free(json_container(*container));
    }
    *container = rebuilt;
}

void json_replace(struct json *place, struct json value, struct json_change *change)
{
    struct json old = *place;

    change_save(change, place, sizeof *place);
    change_adopt(change, value);
    *place = value;
    json_discard(old, change);
}

struct json json_take(struct json *place, struct json_change *change)
{
    struct json taken = *place;

    if (change_is_followed(change)) {
        taken = json_copy(taken);
        json_replace(place, json_null(), change);
    } else {
        *place = json_null();
    }
    return taken;
}
