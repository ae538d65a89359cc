#include "server/types/undo.h"

#include "net/memory.h"

_Thread_local struct undo *undo_under_way;

struct undo_step {
    struct undo_step *next;
    undo_fn *run;
    void *target;
    char note[];
};

struct followed {
    const void *object;
    void *word;
};

void undo_begin(struct undo *undo, const struct settings *settings)
{
    ASSERT(!undo_under_way);
    undo->arena = (struct arena){.next = undo->first_block, .room = sizeof undo->first_block};
    undo->rollback_steps = undo->commit_steps = NULL;
    undo->commit_steps_end = &undo->commit_steps;
    undo->followed = (struct table){0};
    undo->settings = settings;
    undo->size = 0;
    undo_under_way = undo;
}

static void finish(struct undo *undo, const struct undo_step *step)
{
    undo_under_way = NULL;
    for (; step; step = step->next) step->run(step->target, step->note);
    if (undo->followed.cells) table_clear(&undo->followed, NULL);
    arena_free(&undo->arena);
}

void undo_commit(struct undo *undo) { finish(undo, undo->commit_steps); }

void undo_roll_back(struct undo *undo)
{
    ASSERT(!table_count(&undo->followed));
    finish(undo, undo->rollback_steps);
}

void *undo_alloc(size_t size)
{
    undo_count(size);
    return arena_alloc(&undo_under_way->arena, size);
}

struct bytes undo_keep(struct bytes bytes)
{
    undo_count(bytes.size);
    return arena_copy(&undo_under_way->arena, bytes);
}

static struct bytes address_bytes(const void *const *address)
{
    return (struct bytes){(const char *)address, sizeof *address};
}

static struct bytes key_of(const void *followed) { return address_bytes(&((const struct followed *)followed)->object); }

static struct followed *find(const void *object)
{
    struct bytes key = address_bytes(&object);
    return undo_under_way->followed.cells ? table_find(&undo_under_way->followed, table_hash(key), key, key_of) : NULL;
}

static void enlist(struct followed *followed, const void *object)
{
    followed->object = object;
    table_insert(&undo_under_way->followed, table_hash(key_of(followed)), followed, key_of);
}

static struct followed *delist(const void *object)
{
    struct followed *followed = find(object);

    if (followed) table_remove(&undo_under_way->followed, table_hash(key_of(followed)), followed);
    return followed;
}

void *undo_follow(const void *object)
{
    struct followed *followed = undo_alloc(sizeof *followed);

    enlist(followed, object);
    return &followed->word;
}

void undo_relocate(const void *object, const void *new_object)
{
    struct followed *followed = delist(object);
    if (followed) enlist(followed, new_object);
}

bool undo_let_go(const void *object)
{
    struct followed *followed = delist(object);

    if (followed) memcpy(&followed->word, object, sizeof followed->word);
    return followed;
}

void *undo_find_handle(const void *object)
{
    struct followed *followed = find(object);
    return followed ? &followed->word : NULL;
}

static struct undo_step *create_step(undo_fn *run, void *target, const void *note, size_t note_size)
{
    struct undo_step *step = undo_alloc(sizeof *step + note_size);

    *step = (struct undo_step){.run = run, .target = target};
    if (note_size) memcpy(step->note, note, note_size);
    return step;
}

void undo_on_rollback(undo_fn *step, void *target, const void *note, size_t note_size)
{
    struct undo_step *added = create_step(step, target, note, note_size);

    added->next = undo_under_way->rollback_steps;
    undo_under_way->rollback_steps = added;
}

void undo_on_commit(undo_fn *step, void *target, const void *note, size_t note_size)
{
    struct undo_step *added = create_step(step, target, note, note_size);

    *undo_under_way->commit_steps_end = added;
    undo_under_way->commit_steps_end = &added->next;
}

static void put_back(void *address, const void *bytes) { bytes_copy(address, *(const struct bytes *)bytes); }

void undo_save(void *address, size_t size)
{
    struct bytes saved = undo_keep((struct bytes){address, size});
    ON_ROLLBACK(put_back, address, saved);
}

void undo_free(void *target, UNUSED const void *note) { mem_free(target); }

void undo_free_on_commit(void *part)
{
    undo_count(mem_size(part));
    undo_on_commit(undo_free, part, NULL, 0);
}
