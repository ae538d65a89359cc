/* container.c: the storage of arrays and objects, and the changes to it. */
#include "net/memory.h"
#include "server/types/json/change.h"
#include "server/types/table.h"

enum { UNINDEXED_WORDS_MAX = 64 }; /* Up to here, comparing every name is as fast as hashing one. */
enum { MOVED_WITHOUT_LEAD = 64 };  /* Moving so few elements costs less than making room before the first. */

/* A large object's index follows its words. It is an open-addressed table, at most half full, of the positions of
 * values; 0 marks a free cell. The cell of a gap stays in use until the next rebuild. */
static size_t index_cells(enum json_tag tag, size_t capacity)
{
    if (tag != JSON_TAG_OBJECT || capacity <= UNINDEXED_WORDS_MAX) return 0;
    return (size_t)1 << (64 - __builtin_clzll(capacity - 1));
}

static uint32_t *index_of(struct json_container *body) { return (uint32_t *)(body->words + body->capacity); }

static size_t container_size(enum json_tag tag, size_t capacity)
{
    ASSERT(capacity <= UINT32_MAX);
    return sizeof(struct json_container) + capacity * sizeof(struct json) +
           index_cells(tag, capacity) * sizeof(uint32_t);
}

static bool has_long_text(const struct json *word, struct bytes text)
{
    return json_tag(*word) == JSON_TAG_STRING && bytes_equal(json_text(word), text);
}

/* The cell that has the name, or the free one where it belongs. */
static uint32_t *index_seek(struct json_container *body, struct bytes name)
{
    size_t mask = index_cells(JSON_TAG_OBJECT, body->capacity) - 1;

    for (size_t at = table_hash(name);; at++) {
        uint32_t *cell = &index_of(body)[at & mask];
        if (!*cell) return cell;
        const struct json *member = &body->words[*cell];
        if (member->word != JSON_WORD_GAP && bytes_equal(json_member_name(member), name)) return cell;
    }
}

static struct json *find_short_name(struct json_container *body, struct json name)
{
    for (size_t at = 0; at < body->end; at += 2)
        if (body->words[at].word == name.word) return &body->words[at + 1];
    return NULL;
}

struct json *json_member(struct json object, struct bytes name)
{
    struct json_container *body = json_container(object);

    if (body->capacity > UNINDEXED_WORDS_MAX) {
        uint32_t position = *index_seek(body, name);
        return position ? &body->words[position] : NULL;
    }
    if (name.size <= JSON_SHORT_MAX) return find_short_name(body, json_string(name));
    for (size_t at = 0; at < body->end; at += 2)
        if (has_long_text(&body->words[at], name)) return &body->words[at + 1];
    return NULL;
}

static struct json allocate(enum json_tag tag, size_t capacity)
{
    struct json_container *body = mem_alloc(container_size(tag, capacity));

    *body = (struct json_container){.capacity = (uint32_t)capacity};
    if (index_cells(tag, capacity)) memset(index_of(body), 0, index_cells(tag, capacity) * sizeof(uint32_t));
    return (struct json){(uintptr_t)body | tag};
}

/* There must be room. */
static struct json *push_member(struct json_container *body, struct json name, struct json value)
{
    if (body->capacity > UNINDEXED_WORDS_MAX) *index_seek(body, json_text(&name)) = body->end + 1;
    body->words[body->end++] = name;
    body->words[body->end++] = value;
    body->count++;
    return &body->words[body->end - 1];
}

struct json json_array(const struct json *elements, size_t count)
{
    struct json array = allocate(JSON_TAG_ARRAY, count);
    struct json_container *body = json_container(array);

    bytes_copy(body->words, (struct bytes){(const char *)elements, count * sizeof *elements});
    body->count = body->end = (uint32_t)count;
    return array;
}

struct json json_object(const struct json *pairs, size_t count)
{
    struct json object = allocate(JSON_TAG_OBJECT, 2 * count);
    struct json_container *body = json_container(object);

    for (size_t i = 0; i < count; i++) {
        struct json name = pairs[2 * i], value = pairs[2 * i + 1];
        bool is_word = body->capacity <= UNINDEXED_WORDS_MAX && json_tag(name) == JSON_TAG_SHORT_STRING;
        struct json *earlier = is_word ? find_short_name(body, name) : json_member(object, json_text(&name));

        if (earlier) {
            json_free(name);
            json_free(*earlier);
            *earlier = value;
        } else {
            push_member(body, name, value);
        }
    }
    return object;
}

/* Moves the children to storage without gaps, with room for half as many again as `count`. An array's first `lead`
 * places stay free. */
static struct json_container *rebuild(struct json *container, size_t count, size_t lead,
                                      const struct json_change *change)
{
    struct json old = *container, rebuilt;
    size_t room = count + count / 2;

    if (json_is_array(old)) {
        rebuilt = allocate(JSON_TAG_ARRAY, room);
        struct json_container *body = json_container(rebuilt);
        body->count = (uint32_t)json_count(old);
        body->begin = (uint32_t)lead;
        body->end = body->begin + body->count;
        memcpy(body->words + lead, json_element(old, 0), body->count * sizeof(struct json));
    } else {
        rebuilt = allocate(JSON_TAG_OBJECT, 2 * room);
        JSON_FOR_EACH(member, old) push_member(json_container(rebuilt), member[-1], *member);
    }
    change_storage(change, container, rebuilt);
    return json_container(rebuilt);
}

static void shrink_if_sparse(struct json *container, const struct json_change *change)
{
    const struct json_container *body = json_container(*container);
    size_t used = (size_t)body->count * (json_is_object(*container) ? 2 : 1);

    if (body->capacity > 8 && used < body->capacity / 4) rebuild(container, body->count, 0, change);
}

struct json *json_add_member(struct json *object, struct bytes name, struct json value, struct json_change *change)
{
    struct json_container *body = json_container(*object);
    struct json stored_name = json_string(name);

    if (body->end == body->capacity) body = rebuild(object, body->count + 1, 0, change);
    if (change_is_followed(change)) {
        change_save(change, body, sizeof *body);
        if (body->capacity > UNINDEXED_WORDS_MAX) change_save(change, index_seek(body, name), sizeof(uint32_t));
        change_adopt(change, stored_name);
        change_adopt(change, value);
    }
    return push_member(body, stored_name, value);
}

void json_splice(struct json *array, size_t index, size_t removed, const struct json *elements, size_t count,
                 struct json_change *change)
{
    struct json_container *body = json_container(*array);
    size_t after = body->count - index - removed;

    change_save(change, body, sizeof *body);
    for (size_t i = 0; i < removed; i++) json_discard(*json_element(*array, index + i), change);

    /* The shorter side moves, so that an array serves as a queue in either direction. */
    if (index + MOVED_WITHOUT_LEAD < after && body->begin + removed < count)
        body = rebuild(array, body->count + count, count + body->count / 4, change);
    if (index < after && body->begin + removed >= count) {
        struct json *head = json_element(*array, 0);
        body->begin = (uint32_t)(body->begin + removed - count);
        change_move_words(change, json_element(*array, 0), head, index);
    } else {
        if (body->end - removed + count > body->capacity) body = rebuild(array, body->count + count, 0, change);
        change_move_words(change, json_element(*array, index + count), json_element(*array, index + removed), after);
        body->end = (uint32_t)(body->end - removed + count);
    }
    change_save(change, json_element(*array, index), count * sizeof *elements);
    for (size_t i = 0; i < count; i++) {
        change_adopt(change, elements[i]);
        *json_element(*array, index + i) = elements[i];
    }
    body->count = body->end - body->begin;
    if (removed) shrink_if_sparse(array, change);
}

static void close_gaps(struct json_container *body, const struct json_change *change)
{
    uint32_t kept = body->begin;

    change_save(change, body->words + body->begin, (body->end - body->begin) * sizeof *body->words);
    for (uint32_t at = body->begin; at < body->end; at++)
        if (body->words[at].word != JSON_WORD_GAP) body->words[kept++] = body->words[at];
    body->end = kept;
}

void json_remove(struct json *container, struct json *const *children, size_t count, struct json_change *change)
{
    if (json_is_array(*container) && count == 1) {
        json_splice(container, (size_t)(children[0] - json_element(*container, 0)), 1, NULL, 0, change);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        json_replace(children[i], (struct json){JSON_WORD_GAP}, change);
        if (json_is_object(*container)) json_replace(children[i] - 1, (struct json){JSON_WORD_GAP}, change);
    }
    change_save(change, json_container(*container), sizeof(struct json_container));
    json_container(*container)->count -= (uint32_t)count;
    if (json_is_array(*container)) close_gaps(json_container(*container), change);
    shrink_if_sparse(container, change);
}

void json_push(struct json *array, struct json element)
{
    if (json_is_array(*array))
        json_splice(array, json_count(*array), 0, &element, 1, NULL);
    else
        *array = json_array(&element, 1);
}

void json_free(struct json value)
{
    if (json_tag(value) < JSON_TAG_NUMBER_BOX) return;
    if (json_is_container(value)) {
        const struct json_container *body = json_container(value);
        for (size_t at = body->begin; at < body->end; at++) json_free(body->words[at]);
    }
    mem_free(json_address(value));
}

struct json json_copy(struct json value)
{
    if (json_tag(value) < JSON_TAG_NUMBER_BOX) return value;
    if (json_tag(value) == JSON_TAG_STRING) return json_string(json_text(&value));
    if (json_tag(value) == JSON_TAG_NUMBER_BOX)
        return (struct json){(uintptr_t)mem_duplicate(json_address(value), sizeof(struct json_number_box)) |
                             JSON_TAG_NUMBER_BOX};

    struct json_container *body = json_container(value);
    body = mem_duplicate(body, container_size(json_tag(value), body->capacity));
    for (size_t at = body->begin; at < body->end; at++) body->words[at] = json_copy(body->words[at]);
    return (struct json){(uintptr_t)body | json_tag(value)};
}
