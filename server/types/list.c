#include "server/types/list.h"

#include "net/memory.h"
#include "server/admin/settings.h"
#include "server/types/undo.h"
#include "server/types/value.h"

/* Where an element is: in which chunk of the spine, if there is one, and at which index of that chunk. */
struct place {
    size_t link, index;
};

static size_t chunk_count(const struct list *list)
{
    return list_has_spine(list) ? list->spine->count : list->packed != NULL;
}

static struct list_chunk **chunk_at(const struct list *list, size_t link)
{
    return list_has_spine(list) ? &list->spine->links[link].chunk : (struct list_chunk **)&list->packed;
}

static void release(struct list_chunk **chunk)
{
    mem_free(*chunk);
    *chunk = NULL;
}

/* The index may be the length, which lies at the end of the last chunk. */
static struct place locate(const struct list *list, size_t index)
{
    if (!list_has_spine(list)) return (struct place){0, index};

    const struct list_link *links = list->spine->links;
    int64_t position = links[0].position + (int64_t)index;
    size_t low = 0, high = list->spine->count - 1;

    /* Lists are mostly used at their ends. */
    if (position < links[1].position) high = low;
    if (position >= links[high].position) low = high;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (links[middle].position <= position)
            low = middle;
        else
            high = middle - 1;
    }
    return (struct place){low, (size_t)(position - links[low].position)};
}

struct list_walk list_walk(const struct list *list, enum list_end from, size_t skip)
{
    bool forward = from == LIST_HEAD;
    struct place place = locate(list, forward ? skip : list_length(list) - 1 - skip);
    const struct list_chunk *chunk = *chunk_at(list, place.link);

    return (struct list_walk){
        .cursor = chunk_seek(chunk, place.index + !forward),
        .stop = chunk_first(chunk) + (forward ? chunk->size : 0),
        .link = list_has_spine(list) ? &list->spine->links[place.link] : NULL,
        .from = from,
    };
}

size_t list_search(struct list_walk *walk, struct bytes wanted, size_t most)
{
    uint64_t room;
    struct stored stored = stored_form(wanted, &room);
    struct list_walk ahead = *walk; /* A copy can stay in registers. */
    size_t passed = 0;

    while (passed < most && !stored_equal(list_next_stored(&ahead), stored)) passed++;
    *walk = ahead;
    return passed;
}

/* A spine of `count` chunks, with as much room to spare on one side as on the other. */
static struct list_spine *spine_create(const struct list_link *links, size_t count)
{
    size_t room = count / 2 + 2, capacity = count + 1 + 2 * room;
    struct list_spine *spine = mem_alloc(sizeof *spine + capacity * sizeof *links);

    *spine = (struct list_spine){.is_spine = true, .count = count, .capacity = capacity};
    spine->links = memcpy(spine->storage + room, links, (count + 1) * sizeof *links);
    return spine;
}

static void spine_refit(struct list *list)
{
    struct list_spine *old = list->spine;
    list->spine = spine_create(old->links, old->count);
    mem_free(old);
}

/* Puts a chunk before link `at`, as if it had no elements: `renumber` must follow. */
static void add_link(struct list *list, size_t at, struct list_chunk *chunk)
{
    if (!list_has_spine(list))
        list->spine = spine_create((struct list_link[]){{list->packed, 0}, {NULL, list->packed->count}}, 1);

    struct list_spine *spine = list->spine;
    if (spine->links == spine->storage || spine->links + spine->count + 1 == spine->storage + spine->capacity) {
        spine_refit(list);
        spine = list->spine;
    }

    struct list_link link = {chunk, spine->links[at].position};
    if (at <= spine->count / 2) {
        spine->links--;
        memmove(spine->links, spine->links + 1, at * sizeof link);
    } else {
        memmove(spine->links + at + 1, spine->links + at, (spine->count + 1 - at) * sizeof link);
    }
    spine->links[at] = link;
    spine->count++;
}

/* Corrects the positions after the chunks in [from, to) changed, by shifting the shorter side of the spine. */
static void renumber(struct list *list, size_t from, size_t to)
{
    if (!list_has_spine(list)) return;

    struct list_link *links = list->spine->links;
    size_t count = list->spine->count;
    int64_t growth = links[from].position - links[to].position;

    for (size_t i = from; i < to; i++) growth += links[i].chunk->count;
    if (growth && from < count - to)
        for (size_t i = 0; i <= from; i++) links[i].position -= growth;
    else if (growth)
        for (size_t i = to; i <= count; i++) links[i].position += growth;
    for (size_t i = from + 1; i < to; i++) links[i].position = links[i - 1].position + links[i - 1].chunk->count;
}

/* Forgets the links in [from, to), whose chunks are gone, and takes the form that suits what is left. */
static void remove_links(struct list *list, size_t from, size_t to)
{
    if (!list_has_spine(list)) return;

    struct list_spine *spine = list->spine;
    if (from < spine->count - to) {
        memmove(spine->links + (to - from), spine->links, from * sizeof *spine->links);
        spine->links += to - from;
    } else {
        memmove(spine->links + from, spine->links + to, (spine->count + 1 - to) * sizeof *spine->links);
    }
    spine->count -= to - from;

    if (spine->count < 2) {
        list->packed = spine->count ? spine->links[0].chunk : NULL;
        mem_free(spine);
    } else if (spine->count < spine->capacity / 8) {
        spine_refit(list);
    }
}

/* Restores the invariants after the chunks in [from, to) changed, and joins them and their neighbours where they fit
 * together, so that chunks stay half full on average. */
static void settle(struct list *list, size_t from, size_t to, struct list_limit limit)
{
    renumber(list, from, to);
    from -= from > 0;
    to += to < chunk_count(list);

    size_t kept = from;
    for (size_t i = from; i < to; i++) {
        struct list_chunk **chunk = chunk_at(list, i);
        if (kept > from && chunk_has_room(*chunk_at(list, kept - 1), (*chunk)->count, (*chunk)->size, limit))
            chunk_absorb(chunk_at(list, kept - 1), chunk, limit);

        if (!(*chunk)->count)
            release(chunk);
        else if (kept++ < i)
            list->spine->links[kept - 1] = list->spine->links[i];
    }
    if (kept < to) remove_links(list, kept, to);
}

/* The notes of the steps that reverse a change (undo.h): one at an end, and one at an index. */

struct end_note {
    enum list_end end;
    size_t count;
    const struct bytes *elements; /* Those that were dropped, innermost first. */
    struct list_limit limit;
};

struct index_note {
    size_t index;
    struct bytes element;
    struct list_limit limit;
};

static void reverse_push(void *list, const void *note)
{
    const struct end_note *pushed = note;
    list_drop(list, pushed->end, pushed->count);
}

static void reverse_drop(void *list, const void *note)
{
    const struct end_note *dropped = note;
    list_push(list, dropped->end, dropped->elements, dropped->count, dropped->limit);
}

static void reverse_insertion(void *list, const void *note)
{
    const struct index_note *inserted = note;
    struct place place = locate(list, inserted->index);

    chunk_remove(chunk_at(list, place.link), place.index, 1);
    settle(list, place.link, place.link + 1, inserted->limit);
}

static void reverse_replacement(void *list, const void *note)
{
    const struct index_note *replaced = note;
    list_replace(list, replaced->index, replaced->element, replaced->limit);
}

static void reverse_removal(void *list, const void *note)
{
    const struct index_note *removed = note;
    list_insert(list, removed->index, removed->element, removed->limit);
}

static void remember_end(struct list *handle, const struct list *list, enum list_end end, size_t count)
{
    struct bytes *elements = undo_alloc(count * sizeof *elements);
    struct list_limit limit = list_limit_of(undo_under_way->settings->list_max_listpack_size);
    struct list_walk walk = list_walk(list, end, 0);

    for (size_t i = count; i--;) elements[i] = undo_keep(list_next(&walk));
    ON_ROLLBACK(reverse_drop, handle, (struct end_note){end, count, elements, limit});
}

static void remember_equal(struct list *handle, const struct list *list, enum list_end end, struct bytes element,
                           size_t most, struct list_limit limit)
{
    struct list_walk walk = list_walk(list, end, 0);
    size_t length = list_length(list), removed = 0;

    for (size_t passed = 0; passed < length && removed < most; passed++) {
        passed += list_search(&walk, element, length - passed);
        if (passed == length) return;
        if (!removed) element = undo_keep(element);
        size_t index = end == LIST_HEAD ? passed - removed : length - 1 - passed;
        ON_ROLLBACK(reverse_removal, handle, (struct index_note){index, element, limit});
        removed++;
    }
}

static void push_stored(struct list *list, enum list_end end, const struct stored *elements, size_t count,
                        struct list_limit limit)
{
    size_t link = end == LIST_TAIL && list_has_spine(list) ? list->spine->count - 1 : 0;

    for (size_t pushed = 0;;) {
        pushed += chunk_push(chunk_at(list, link), end, elements + pushed, count - pushed, limit);
        renumber(list, link, link + 1);
        if (LIKELY(pushed == count)) return;

        link += end == LIST_TAIL;
        add_link(list, link, NULL);
    }
}

void list_push(struct list *list, enum list_end end, const struct bytes *elements, size_t count,
               struct list_limit limit)
{
    enum { BATCH = 128 };
    struct stored batch[BATCH];
    uint64_t rooms[BATCH];
    struct list *handle = undo_handle(list);

    if (handle) ON_ROLLBACK(reverse_push, handle, (struct end_note){.end = end, .count = count});
    for (size_t first = 0; first < count; first += BATCH) {
        size_t size = MIN(count - first, BATCH);

        for (size_t i = 0; i < size; i++) batch[i] = stored_form(elements[first + i], &rooms[i]);
        push_stored(list, end, batch, size, limit);
    }
}

void list_drop(struct list *list, enum list_end end, size_t count)
{
    size_t chunks = chunk_count(list), whole = 0;
    struct list *handle = undo_handle(list);

    if (handle && count) remember_end(handle, list, end, count);
    for (size_t left = count; whole < chunks; whole++) {
        size_t link = end == LIST_HEAD ? whole : chunks - 1 - whole;
        struct list_chunk **chunk = chunk_at(list, link);

        if (left < (*chunk)->count) {
            chunk_remove(chunk, end == LIST_HEAD ? 0 : (*chunk)->count - left, left);
            if (chunks > 1 && end == LIST_HEAD) list->spine->links[link].position += (int64_t)left;
            if (chunks > 1 && end == LIST_TAIL) list->spine->links[chunks].position -= (int64_t)count;
            break;
        }
        left -= (*chunk)->count;
        release(chunk);
    }
    if (whole) remove_links(list, end == LIST_HEAD ? 0 : chunks - whole, end == LIST_HEAD ? whole : chunks);
}

/* Without room, the element gets a chunk of its own between the two parts of the full one. */
static void insert_at(struct list *list, struct place place, struct bytes text, struct list_limit limit)
{
    uint64_t room;
    struct stored element = stored_form(text, &room);
    struct list_chunk **chunk = chunk_at(list, place.link), *own = NULL;

    if (chunk_has_room(*chunk, 1, stored_size(element), limit)) {
        chunk_insert(chunk, place.index, element, limit);
        settle(list, place.link, place.link + 1, limit);
        return;
    }

    chunk_insert(&own, 0, element, limit);
    if (place.index == 0) {
        add_link(list, place.link, own);
        settle(list, place.link, place.link + 2, limit);
        return;
    }
    struct list_chunk *rest = chunk_split(chunk, place.index);
    add_link(list, place.link + 1, own);
    add_link(list, place.link + 2, rest);
    settle(list, place.link, place.link + 3, limit);
}

void list_insert(struct list *list, size_t index, struct bytes element, struct list_limit limit)
{
    struct list *handle = undo_handle(list);

    if (handle) ON_ROLLBACK(reverse_insertion, handle, (struct index_note){.index = index, .limit = limit});
    insert_at(list, locate(list, index), element, limit);
}

void list_replace(struct list *list, size_t index, struct bytes element, struct list_limit limit)
{
    struct place place = locate(list, index);
    struct list *handle = undo_handle(list);

    if (handle) {
        char digits[INTEGER_TEXT_MAX];
        struct index_note replaced = {index, undo_keep(list_get(list, LIST_HEAD, index, digits)), limit};
        ON_ROLLBACK(reverse_replacement, handle, replaced);
    }
    chunk_remove(chunk_at(list, place.link), place.index, 1);
    insert_at(list, place, element, limit);
}

size_t list_remove_equal(struct list *list, enum list_end end, struct bytes element, size_t most,
                         struct list_limit limit)
{
    size_t chunks = chunk_count(list), visited = 0, removed = 0;
    uint64_t room;
    struct stored stored = stored_form(element, &room);
    struct list *handle = undo_handle(list);

    if (handle && chunks) remember_equal(handle, list, end, element, most, limit);
    for (; visited < chunks && removed < most; visited++) {
        size_t link = end == LIST_HEAD ? visited : chunks - 1 - visited;
        removed += chunk_remove_equal(chunk_at(list, link), end, stored, most - removed);
    }
    if (removed) settle(list, end == LIST_HEAD ? 0 : chunks - visited, end == LIST_HEAD ? visited : chunks, limit);
    return removed;
}

static const char *list_encoding(const void *object) { return list_has_spine(object) ? "quicklist" : "listpack"; }
static size_t list_allocations(const void *object) { return chunk_count(object); }

static void list_free(void *object) { list_drop(object, LIST_HEAD, list_length(object)); }

static void list_copy(void *copy_object, const void *object)
{
    const struct list *list = object;
    struct list *copy = copy_object;

    if (list_has_spine(list)) copy->spine = spine_create(list->spine->links, list->spine->count);
    for (size_t i = 0; i < chunk_count(list); i++) {
        struct list_chunk *chunk = chunk_copy(*chunk_at(list, i));
        *chunk_at(copy, i) = chunk;
    }
}

/* Samples whole chunks, spread evenly, since those at the ends are only partly full. */
static size_t list_memory(const void *object, size_t samples)
{
    const struct list *list = object;
    if (!list_has_spine(list)) return mem_size(list->packed);

    size_t chunks = list->spine->count, sampled = samples ? MIN(samples, chunks) : chunks, total = 0;
    for (size_t i = 0; i < sampled; i++) total += mem_size(*chunk_at(list, (2 * i + 1) * chunks / (2 * sampled)));
    return mem_size(list->spine) + (size_t)((__uint128_t)total * chunks / sampled);
}

const struct value_class list_class = {
    .name = "list",
    .encoding = list_encoding,
    .free = list_free,
    .allocations = list_allocations,
    .copy = list_copy,
    .memory = list_memory,
};
