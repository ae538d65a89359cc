#include "server/persist/notes.h"

#include "net/memory.h"
#include "server/migration/transit.h"
#include "server/node.h"
#include "server/persist/rdb_write.h"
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

static void append_text(struct buffer *text, const struct note *note)
{
    buffer_append(text, BYTES(NOTE_TAG " "));
    buffer_append(text, note->name);
    buffer_append_char(text, ' ');
    buffer_append(text, note->value);
}

void notes_dump(const struct notes *notes, struct buffer *fields)
{
    struct table_iterator iterator = {0};
    struct buffer text = {0};

    for (const struct note *note; (note = table_next(&notes->table, &iterator)); text.size = 0) {
        append_text(&text, note);
        rdb_write_aux(fields, NOTE_TAG, buffer_bytes(&text));
    }
    buffer_free(&text);
}

static struct note *copy_of(struct note note)
{
    struct note *copy = mem_alloc(sizeof *copy + note.name.size + note.value.size);
    char *name = (char *)(copy + 1), *value = bytes_copy(name, note.name);

    bytes_copy(value, note.value);
    *copy = (struct note){{name, note.name.size}, {value, note.value.size}};
    return copy;
}

static void put(const struct call *call, struct note note)
{
    struct notes *notes = call->node->cluster.notes;
    uint64_t hash = table_hash(note.name);
    struct note *old = table_find(&notes->table, hash, note.name, name_of);

    pthread_mutex_lock(&notes->lock);
    if (old) table_remove(&notes->table, hash, old);
    if (note.value.size) table_insert(&notes->table, hash, copy_of(note), name_of);
    pthread_mutex_unlock(&notes->lock);
    if (bytes_equal(note.name, BYTES(TRANSIT_NOTE)))
        transit_follow_note(call);
    else
        call->node->scripts->functions.serial++;
    mem_free(old);
}

void note_write(struct call *call, struct note note)
{
    struct buffer text = {0};

    append_text(&text, &note);
    EFFECT(call, BYTES("PING"), buffer_bytes(&text));
    buffer_free(&text);
    put(call, note);
}

void note_load(const struct call *call, struct bytes text)
{
    struct bytes rest = bytes_slice(text, sizeof NOTE_TAG, text.size);
    const char *space = memchr(rest.data, ' ', rest.size);
    size_t name_size = space ? (size_t)(space - rest.data) : 0;

    if (space && call->node->cluster.notes)
        put(call, (struct note){bytes_slice(rest, 0, name_size), bytes_slice(rest, name_size + 1, rest.size)});
}

void notes_clear(const struct call *call)
{
    struct notes *notes = call->node->cluster.notes;

    if (!notes) return;
    pthread_mutex_lock(&notes->lock);
    table_clear(&notes->table, mem_free);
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
