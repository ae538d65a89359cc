#include "server/scripts/editions.h"

#include "server/cluster/control.h"
#include "server/persist/notes.h"
#include "server/scripts/scripts.h"

#define NOTE_PREFIX "library:"

void editions_lock(struct node *node)
{
    pthread_mutex_lock(&node->scripts->functions.lock);
    pthread_mutex_lock(&node->cluster.notes->lock);
}

void editions_unlock(struct node *node)
{
    pthread_mutex_unlock(&node->cluster.notes->lock);
    pthread_mutex_unlock(&node->scripts->functions.lock);
}

static struct buffer note_name(struct bytes name)
{
    struct buffer text = {0};

    buffer_append(&text, BYTES(NOTE_PREFIX));
    buffer_append(&text, name);
    return text;
}

static struct edition noted_edition(const struct node *node, struct bytes name)
{
    struct buffer text = note_name(name);
    struct field_reader reader = {.rest = notes_find(node->cluster.notes, buffer_bytes(&text))};
    uint64_t version = field_take(&reader, 8);

    buffer_free(&text);
    return (struct edition){version, field_take(&reader, 8)};
}

struct publication editions_find(const struct node *node, struct bytes name, bool owns_slots)
{
    const struct library *library = functions_find_library(&node->scripts->functions, name);
    struct edition noted = noted_edition(node, name);

    if (!library) return (struct publication){name, noted.fingerprint ? (struct edition){0} : noted, BYTES("")};
    if (noted.fingerprint != library->fingerprint) noted = edition_inherited(library->fingerprint, owns_slots);
    return (struct publication){name, noted, library->source};
}

static void add(struct buffer *list, struct publication publication)
{
    if (edition_beats(publication.edition, (struct edition){0})) buffer_append(list, BYTES_OF_OBJECT(publication));
}

static bool names_library(const struct note *note, struct bytes *name)
{
    if (!bytes_start_with(note->name, BYTES(NOTE_PREFIX))) return false;
    *name = bytes_slice(note->name, strlen(NOTE_PREFIX), note->name.size);
    return true;
}

struct buffer editions_list(const struct node *node, bool owns_slots)
{
    const struct functions *functions = &node->scripts->functions;
    struct buffer list = {0};
    struct bytes name;

    CHAIN_FOR_EACH(link, &functions->catalog.in_order)
        add(&list, editions_find(node, CONTAINER_OF(link, struct library, link)->name, owns_slots));
    CHAIN_FOR_EACH(link, &node->cluster.notes->in_order)
        if (names_library(note_at(link), &name) && !functions_find_library(functions, name))
            add(&list, editions_find(node, name, owns_slots));
    return list;
}

bool editions_apply(const struct call *call)
{
    return call->node->cluster.peer_count && !(call->flags & CALL_REPLAYED);
}

void editions_write(struct call *call, struct bytes name, struct edition edition)
{
    struct buffer text = note_name(name), value = {0};

    if (edition_beats(edition, (struct edition){0})) {
        field_put(&value, edition.version, 8);
        field_put(&value, edition.fingerprint, 8);
    }
    note_write(call, buffer_bytes(&text), buffer_bytes(&value));
    buffer_free(&text);
    buffer_free(&value);
}

/* Takes the next name off a list in which a space ends each. */
static bool take_name(struct bytes *names, struct bytes *name)
{
    const char *end = memchr(names->data, ' ', names->size);

    if (!end) return false;
    *name = bytes_slice(*names, 0, (size_t)(end - names->data));
    *names = bytes_slice(*names, name->size + 1, names->size);
    return true;
}

void editions_advance(struct call *call)
{
    const struct functions *functions = &call->node->scripts->functions;

    for (struct bytes names = buffer_bytes(&functions->touched), name; take_name(&names, &name);) {
        const struct library *library = functions_find_library(functions, name);
        uint64_t fingerprint = library ? library->fingerprint : 0;

        editions_write(call, name, edition_after(noted_edition(call->node, name), fingerprint, call->now_unix_ms));
    }
    control_wake(call->node->cluster.control);
}

bool editions_delete_again(struct call *call, struct bytes name)
{
    struct edition noted = noted_edition(call->node, name);

    if (noted.version) editions_write(call, name, edition_after(noted, 0, call->now_unix_ms));
    return noted.version;
}

void editions_forget(struct call *call)
{
    struct bytes name;

    CHAIN_FOR_EACH(link, &call->node->cluster.notes->in_order)
        if (names_library(note_at(link), &name)) editions_write(call, name, (struct edition){0});
}
