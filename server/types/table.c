#include "server/types/table.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "net/memory.h"
#include "net/random.h"

enum {
    CAPACITY_MIN = 8,
    SPLIT_COUNT = 768,
    MERGE_COUNT = SPLIT_COUNT / 3, /* Of two buddies together. */
    DEPTH_MAX = TABLE_CURSOR_BITS - TABLE_FRAGMENT_BITS,
    /* A segment is rebuilt at these loads, in percent of its homes, and has the middle one afterwards. */
    LOAD_MAX = 97,
    LOAD_FRESH = 82,
    LOAD_MIN = 25,
};

#define ADDRESS_MASK (UINT64_MAX >> TABLE_FRAGMENT_BITS)

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void) { arc4random_buf(&seed, sizeof seed); }

uint64_t table_hash(struct bytes key) { return XXH3_64bits_withSeed(key.data, key.size, seed); }

static uint64_t make_cell(uint64_t fragment, const void *item)
{
    uintptr_t address = (uintptr_t)item;
    ASSERT(address % 8 == 0 && address / 8 < ADDRESS_MASK);
    return fragment << TABLE_ADDRESS_BITS | address / 8;
}

static uint64_t cell_fragment(uint64_t cell) { return cell >> TABLE_ADDRESS_BITS; }

/* Segments: arrays of cells in ascending order of fragment, each at its home or as soon after it as there is room. */

static size_t overflow_cells(size_t capacity) { return MIN(2 + capacity / 16, 16); }

/* Lays out the cells in use among `cells`, which ascend. Fails if they would run into the last cell. */
static bool lay_out(struct table *segment, const uint64_t *cells, size_t size)
{
    uint64_t *next = segment->cells, *last = segment->cells + segment->capacity - 1;

    memset(segment->cells, 0xff, segment->capacity * sizeof *segment->cells);
    for (size_t i = 0; i < size; i++) {
        if (cells[i] == TABLE_FREE_CELL) continue;
        uint64_t *home = table_home(segment, cell_fragment(cells[i]));
        next = MAX(next, home);
        if (next == last) return false;
        *next++ = cells[i];
    }
    return true;
}

/* A segment whose cells are yet to be set, for `count` items, with at least `capacity` cells if it can use them.
 *
 * Hashes need not be spread evenly: whoever deletes or copies what a scan returns leaves them crowded in one range.
 * More homes would hardly part those, so past twice their number it is only the overflow that gets longer. */
static struct table allocate_segment(size_t count, unsigned depth, size_t capacity)
{
    size_t homes = count * 100 / LOAD_FRESH, homes_max = 2 * count + CAPACITY_MIN;

    capacity = MIN(capacity, homes_max + count + 2); /* Enough for one more, even if all have the last home. */
    capacity = MAX(capacity, homes + overflow_cells(homes));
    capacity = mem_good_size(MAX(capacity, CAPACITY_MIN) * sizeof(uint64_t)) / sizeof(uint64_t);
    ASSERT(capacity <= UINT16_MAX);
    return (struct table){
        .cells = mem_alloc(capacity * sizeof(uint64_t)),
        .homes = (uint16_t)MIN(capacity - overflow_cells(capacity), homes_max),
        .capacity = (uint16_t)capacity,
        .depth = (uint8_t)depth,
    };
}

/* Builds a segment of at least `capacity` cells from the `count` that are in use among `size`. */
static struct table build_segment(const uint64_t *cells, size_t size, size_t count, unsigned depth, size_t capacity)
{
    for (;;) {
        struct table segment = allocate_segment(count, depth, capacity);

        segment.count = (uint16_t)count;
        if (lay_out(&segment, cells, size)) return segment;
        capacity = segment.capacity + 1U;
        mem_free(segment.cells);
    }
}

/* Returns false, having changed nothing, if the segment is too full. */
static bool segment_insert(struct table *segment, uint64_t hash, const void *item)
{
    if (segment->count * 100 >= segment->homes * LOAD_MAX) return false;

    uint64_t fragment = table_fragment(segment, hash), *place = table_seek(segment, fragment), *gap = place;
    while (*gap != TABLE_FREE_CELL) gap++;
    if (gap == segment->cells + segment->capacity - 1) return false;
    if (gap > place) memmove(place + 1, place, (size_t)(gap - place) * sizeof *place);
    *place = make_cell(fragment, item);
    segment->count++;
    return true;
}

static uint64_t *cell_of_item(const struct table *segment, uint64_t hash, const void *item)
{
    uint64_t fragment = table_fragment(segment, hash), wanted = make_cell(fragment, item);
    uint64_t *cell = table_home(segment, fragment);

    for (; *cell != wanted; cell++) ASSERT(*cell != TABLE_FREE_CELL);
    return cell;
}

/* The directory: 2^depth places, indexed by the leading bits of a hash. A table of one segment is its own place. */

static size_t place_count(const struct table *table) { return table->is_directory ? (size_t)1 << table->depth : 1; }

static struct table *place_at(const struct table *table, size_t index)
{
    return table->is_directory ? &table->directory->segments[index] : (struct table *)table;
}

static size_t places_filled(const struct table *table, const struct table *segment)
{
    return table->is_directory ? (size_t)1 << (table->depth - segment->depth) : 1;
}

/* The first place of the segment that a hash belongs to. */
static size_t first_place(const struct table *table, uint64_t hash)
{
    if (!table->is_directory) return 0;
    size_t index = hash >> (64 - table->depth);
    return index & ~(places_filled(table, place_at(table, index)) - 1);
}

static void install(struct table *table, size_t first, struct table segment)
{
    size_t places = places_filled(table, &segment);
    for (size_t i = 0; i < places; i++) *place_at(table, first + i) = segment;
}

static void resize_segment(struct table *table, size_t first, size_t capacity)
{
    struct table old = *place_at(table, first);
    install(table, first, build_segment(old.cells, old.capacity, old.count, old.depth, capacity));
    mem_free(old.cells);
}

static void resize_directory(struct table *table, unsigned depth)
{
    struct table old = *table;
    size_t places = (size_t)1 << depth;

    if (depth == 0) {
        *table = *place_at(&old, 0);
    } else {
        struct table_directory *directory = mem_alloc(sizeof *directory + places * sizeof(struct table));
        directory->count = table_count(&old);
        for (size_t i = 0; i < places; i++) directory->segments[i] = *place_at(&old, i << old.depth >> depth);
        *table = (struct table){.directory = directory, .depth = (uint8_t)depth, .is_directory = true};
    }
    if (old.is_directory) mem_free(old.directory);
}

/* Splits the segment of `hash` by its next hash bit. The halves' fragments need one more bit, so keys are rehashed. */
static void split_segment(struct table *table, uint64_t hash, table_key_fn *key_of)
{
    struct table old = *place_at(table, first_place(table, hash));
    struct table half = {.depth = old.depth + 1};
    uint64_t *cells = old.cells;
    size_t count = 0, lower_count = 0;

    if (old.depth == table->depth) resize_directory(table, table->depth + 1U);
    size_t first = first_place(table, hash);

    for (size_t i = 0; i < old.capacity; i++)
        if (cells[i] != TABLE_FREE_CELL) __builtin_prefetch(table_cell_item(cells[count++] = cells[i]));
    while (lower_count < count && !(cells[lower_count] >> 63)) lower_count++;
    for (size_t i = 0; i < count; i++) {
        void *item = table_cell_item(cells[i]);
        uint64_t cell = make_cell(table_fragment(&half, table_hash(key_of(item))), item);
        size_t start = i < lower_count ? 0 : lower_count, at = i;
        /* The new bit can reorder items whose fragments were equal. */
        for (; at > start && cells[at - 1] > cell; at--) cells[at] = cells[at - 1];
        cells[at] = cell;
    }
    size_t upper_count = count - lower_count;
    install(table, first, build_segment(cells, lower_count, lower_count, half.depth, 0));
    install(table, first + places_filled(table, &half),
            build_segment(cells + lower_count, upper_count, upper_count, half.depth, 0));
    mem_free(cells);
}

static bool directory_can_halve(const struct table *table)
{
    if (!table->is_directory) return false;
    for (size_t i = 0; i < place_count(table); i += 2)
        if (place_at(table, i)->depth == table->depth) return false;
    return true;
}

/* Merges the segment at `first` with its buddy, if both are small. */
static bool merge_segments(struct table *table, size_t first)
{
    size_t places = places_filled(table, place_at(table, first)), count = 0;
    struct table halves[] = {*place_at(table, first & ~places), *place_at(table, first | places)};
    uint64_t cells[MERGE_COUNT];

    if (halves[0].depth != halves[1].depth || halves[0].count + halves[1].count > MERGE_COUNT) return false;
    for (uint64_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < halves[side].capacity; i++) {
            uint64_t cell = halves[side].cells[i];
            if (cell != TABLE_FREE_CELL)
                cells[count++] = side << 63 | (cell >> 1 & ~ADDRESS_MASK) | (cell & ADDRESS_MASK);
        }
        mem_free(halves[side].cells);
    }
    install(table, first & ~places, build_segment(cells, count, count, halves[0].depth - 1U, 0));
    /* Checking takes a pass over the directory, so wait until it is mostly spare. */
    if (table_count(table) <= place_count(table) * MERGE_COUNT / 2)
        while (directory_can_halve(table)) resize_directory(table, table->depth - 1U);
    return true;
}

void table_reserve(struct table *table, size_t count)
{
    unsigned depth = 0;

    ASSERT(!table->cells);
    if (!count) return;
    while (count >> depth > SPLIT_COUNT && depth < DEPTH_MAX) depth++;
    if (depth) resize_directory(table, depth);

    for (size_t i = 0; i < place_count(table); i++) {
        *place_at(table, i) = allocate_segment(count >> depth, depth, 0);
        lay_out(place_at(table, i), NULL, 0);
    }
}

void table_insert(struct table *table, uint64_t hash, void *item, table_key_fn *key_of)
{
    for (;;) {
        size_t first = first_place(table, hash);
        struct table *segment = place_at(table, first);

        if (LIKELY(segment_insert(segment, hash, item))) break;
        if (segment->count >= SPLIT_COUNT && segment->depth < DEPTH_MAX)
            split_segment(table, hash, key_of);
        else
            resize_segment(table, first, segment->capacity + 1U);
    }
    if (table->is_directory) table->directory->count++;
}

void table_remove(struct table *table, uint64_t hash, const void *item)
{
    size_t first = first_place(table, hash);
    struct table *segment = place_at(table, first);
    uint64_t *cell = cell_of_item(segment, hash, item);

    for (; cell[1] != TABLE_FREE_CELL && table_home(segment, cell_fragment(cell[1])) <= cell; cell++) cell[0] = cell[1];
    *cell = TABLE_FREE_CELL;
    segment->count--;

    if (table->is_directory) table->directory->count--;
    if (!table_count(table)) {
        table_clear(table, NULL);
        return;
    }
    if (table->is_directory && segment->count <= MERGE_COUNT && merge_segments(table, first)) return;
    if (segment->capacity > 2 * CAPACITY_MIN && segment->count * 100 < segment->homes * LOAD_MIN)
        resize_segment(table, first, 0);
}

void table_replace(struct table *table, uint64_t hash, const void *item, void *replacement)
{
    uint64_t *cell = cell_of_item(table_segment(table, hash), hash, item);
    *cell = make_cell(cell_fragment(*cell), replacement);
}

static ALWAYS_INLINE void prefetch_later_item(const uint64_t *cell, const uint64_t *end)
{
    enum { LOOKAHEAD = 8 };

    if (end - cell > LOOKAHEAD && cell[LOOKAHEAD] != TABLE_FREE_CELL)
        __builtin_prefetch(table_cell_item(cell[LOOKAHEAD]));
}

void *table_next(const struct table *table, struct table_iterator *iterator)
{
    while (iterator->segment < place_count(table)) {
        const struct table *segment = place_at(table, iterator->segment);
        while (iterator->cell < segment->capacity) {
            const uint64_t *cell = &segment->cells[iterator->cell++];
            prefetch_later_item(cell, segment->cells + segment->capacity);
            if (*cell != TABLE_FREE_CELL) return table_cell_item(*cell);
        }
        *iterator = (struct table_iterator){.segment = iterator->segment + places_filled(table, segment)};
    }
    return NULL;
}

void table_clear(struct table *table, void (*release)(void *item))
{
    struct table_iterator iterator = {0};

    for (void *item; release && (item = table_next(table, &iterator));) release(item);
    for (size_t i = 0; i < place_count(table); i += places_filled(table, place_at(table, i)))
        mem_free(place_at(table, i)->cells);
    if (table->is_directory) mem_free(table->directory);
    *table = (struct table){0};
}

/* The segment of a random item, found by counting through them. */
static const struct table *draw_segment(const struct table *table)
{
    size_t skip = random_below(table_count(table));

    for (size_t i = 0;; i += places_filled(table, place_at(table, i))) {
        if (skip < place_at(table, i)->count) return place_at(table, i);
        skip -= place_at(table, i)->count;
    }
}

/* Draws cells until one is in use, as if all segments had the same size and filled one place. Crowded hashes leave most
 * places empty, so it narrows the search to one segment once the draws have cost as much as finding that does. */
void *table_random(const struct table *table)
{
    enum { DRAWS_MIN = 32 };
    size_t wide_draws = DRAWS_MIN + table_count(table) / SPLIT_COUNT;

    if (!table_count(table)) return NULL;
    for (size_t draws = 0;; draws++) {
        if (draws == wide_draws) table = draw_segment(table);

        size_t index = random_below(place_count(table));
        const struct table *segment = place_at(table, index);
        size_t cell = random_below(table->is_directory ? MAX(segment->capacity, 2 * SPLIT_COUNT) : segment->capacity);

        if (index % places_filled(table, segment) == 0 && cell < segment->capacity &&
            segment->cells[cell] != TABLE_FREE_CELL)
            return table_cell_item(segment->cells[cell]);
    }
}

uint64_t table_scan(const struct table *table, uint64_t cursor, size_t count, table_visit_fn *visit, void *context)
{
    enum { CURSOR_SHIFT = 64 - TABLE_CURSOR_BITS };
    uint64_t hash = cursor << CURSOR_SHIFT;
    size_t visited = 0;

    if (!table_count(table)) return 0;
    do {
        const struct table *segment = table_segment(table, hash);
        uint64_t within = UINT64_MAX >> segment->depth, previous = UINT64_MAX;
        const uint64_t *end = segment->cells + segment->capacity;

        for (const uint64_t *cell = table_seek(segment, table_fragment(segment, hash)); cell < end; cell++) {
            if (*cell == TABLE_FREE_CELL) continue;
            /* A cursor cannot point between equal fragments. */
            if (visited >= MAX(count, 1) && cell_fragment(*cell) != previous)
                return ((hash & ~within) | (*cell & ~ADDRESS_MASK) >> segment->depth) >> CURSOR_SHIFT;
            previous = cell_fragment(*cell);
            prefetch_later_item(cell, end);
            visit(table_cell_item(*cell), context);
            visited++;
        }
        hash = (hash | within) + 1;
    } while (hash);
    return 0;
}

size_t table_memory(const struct table *table)
{
    size_t bytes = table->is_directory ? mem_size(table->directory) : 0;
    for (size_t i = 0; i < place_count(table); i += places_filled(table, place_at(table, i)))
        bytes += place_at(table, i)->capacity * sizeof(uint64_t);
    return bytes;
}
