#include "server/commands/zset/common.h"
#include "net/real.h"
#include "server/shard/effects.h"

void zset_key_shrunk(struct call *call, struct bytes key, struct entry *entry, const char *event)
{
    call_changed(call, key, NOTIFY_ZSET, event);
    if (!zset_count(entry_object(entry))) key_delete_emptied(call, key, entry);
}

void zset_key_store(struct call *call, struct bytes key, struct zset result, const char *event)
{
    struct entry *old = key_edit(call, key);
    size_t count = zset_count(&result);

    if (count) {
        *(struct zset *)entry_object(key_create(call, key, old, TYPE_ZSET)) = result;
        call_changed(call, key, NOTIFY_ZSET, event);
    } else if (old) {
        key_delete(call, old);
        call_changed(call, key, NOTIFY_GENERIC, "del");
    }
    reply_integer(call, (int64_t)count);
}

void zset_state_stored(struct call *call, struct bytes key, const struct zset *result)
{
    struct zset_element element;

    EFFECT(call, BYTES("DEL"), key);
    if (!zset_count(result) || !effects_wanted(call)) return;
    effect_begin(call, 2 + 2 * zset_count(result));
    effect_word(call, BYTES("ZADD"));
    effect_word(call, key);
    for (struct zset_iterator all = zset_iterate_all(result); zset_next(&all, &element);) {
        effect_word(call, DOUBLE_BYTES(element.score));
        effect_word(call, element.member);
    }
}

enum element_form reply_element_array(struct call *call, size_t count, bool with_scores)
{
    enum element_form form = !with_scores ? ELEMENT_MEMBER : reply_is_resp3(call) ? ELEMENT_PAIR : ELEMENT_FLAT;

    reply_array(call, form == ELEMENT_FLAT ? 2 * count : count);
    return form;
}

void reply_element(struct call *call, struct zset_element element, enum element_form form)
{
    if (form == ELEMENT_PAIR) reply_array(call, 2);
    reply_bulk(call, element.member);
    if (form != ELEMENT_MEMBER) reply_double(call, element.score);
}

void reply_elements(struct call *call, struct zset_iterator *iterator, enum element_form form)
{
    for (struct zset_element element; zset_next(iterator, &element);) reply_element(call, element, form);
}
