#include "server/persist/notes.h"

#include "net/memory.h"
#include "server/migration/transit.h"
#include "server/node.h"
#include "server/rdb/write.h"
#include "server/scripts/scripts.h"
#include "server/shard/effects.h"

struct notes *notes_create(void)
{
    struct notes *notes = mem_zalloc(sizeof *notes);

    pthread_mutex_init(&notes->lock, NULL);
    return notes;
}

static struct bytes name_of(const void *note) { return ((const struct note *)note)->name; }

struct bytes notes_find(const struct notes *notes, struct bytes name)
{
    const struct note *note = table_find(&notes->table, table_hash(name), name, name_of);
    return note ? note->value : BYTES("");
}

static void set_text(struct buffer *text, struct bytes name, struct bytes value)
{
    text->size = 0;
    buffer_append(text, BYTES(NOTE_TAG " "));
    buffer_append(text, name);
    buffer_append_char(text, ' ');
    buffer_append(text, value);
}

void notes_dump(const struct notes *notes, struct buffer *fields)
{
    struct buffer text = {0};

    CHAIN_FOR_EACH(link, &notes->in_order) {
        set_text(&text, note_at(link)->name, note_at(link)->value);
        rdb_write_aux(fields, NOTE_TAG, buffer_bytes(&text));
    }
    buffer_free(&text);
}

static void add(struct notes *notes, struct bytes name, struct bytes value)
{
    struct note *note = mem_alloc(sizeof *note + name.size + value.size);
    char *name_copy = (char *)(note + 1), *value_copy = bytes_copy(name_copy, name);

    bytes_copy(value_copy, value);
    *note = (struct note){.name = {name_copy, name.size}, .value = {value_copy, value.size}};
    table_insert(&notes->table, table_hash(name), note, name_of);
    chain_append(&notes->in_order, &note->link);
}

static void put(const struct call *call, struct bytes name, struct bytes value)
{
    struct notes *notes = call->node->cluster.notes;
    struct note *old = table_find(&notes->table, table_hash(name), name, name_of);

    pthread_mutex_lock(&notes->lock);
    if (old) {
        table_remove(&notes->table, table_hash(name), old);
        chain_remove(&notes->in_order, &old->link);
    }
    if (value.size) add(notes, name, value);
    pthread_mutex_unlock(&notes->lock);
    if (bytes_equal(name, BYTES(TRANSIT_NOTE)))
        transit_follow_note(call);
    else
        call->node->scripts->functions.serial++;
    mem_free(old);
}

void note_write(struct call *call, struct bytes name, struct bytes value)
{
    struct buffer text = {0};

    set_text(&text, name, value);
    EFFECT(call, BYTES("PING"), buffer_bytes(&text));
    buffer_free(&text);
    put(call, name, value);
}

void note_load(const struct call *call, struct bytes text)
{
    struct bytes rest = bytes_slice(text, sizeof NOTE_TAG, text.size);
    const char *space = memchr(rest.data, ' ', rest.size);
    size_t name_size = space ? (size_t)(space - rest.data) : 0;

    if (space && call->node->cluster.notes)
        put(call, bytes_slice(rest, 0, name_size), bytes_slice(rest, name_size + 1, rest.size));
}

void notes_clear(const struct call *call)
{
    struct notes *notes = call->node->cluster.notes;

    if (!notes) return;
    pthread_mutex_lock(&notes->lock);
    table_clear(&notes->table, mem_free);
    notes->in_order = (struct chain){0};
    pthread_mutex_unlock(&notes->lock);
    transit_follow_note(call);
}

static void replay_note(struct call *call)
{
    note_load(call, call->argv[1]);
    call->changed = true;
}

static struct command replayed_row;

static void make_row(void)
{
    replayed_row = *command_named(BYTES("ping"));
    replayed_row.run = replay_note;
    replayed_row.scope = SCOPE_NODE;
}

const struct command *note_command(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_row);
    return &replayed_row;
}
