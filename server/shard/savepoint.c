#include "server/shard/savepoint.h"

#include "net/memory.h"
#include "server/shard/expiry.h"
#include "server/shard/shard.h"
#include "server/types/value.h"
#include "server/worker.h"

/* A key as it was. If it is deleted and made again, it is noted once more, as absent. */
struct former_key {
    struct former_key *next;
    struct shard *shard;
    struct keyspace *keyspace;
    int slot;
    struct bytes name;

    /* The rest is unused if it was absent. */
    enum value_type type;
    uint32_t usage;
    int64_t deadline_unix_ms;
    struct bytes short_string;
    void *object; /* NULL for a short string; else `copy`, or the handle of a value that is followed. */
    void *copy;
};

/* The statistics that count changes. */
static const enum stat_id counted[SAVEPOINT_COUNTS] = {STAT_CHANGES, STAT_EXPIRED_KEYS, STAT_EXPIRED_FIELDS};

static struct savepoint *current(void) { return CONTAINER_OF(undo_under_way, struct savepoint, undo); }

bool savepoint_admits(const struct command *command)
{
    if (command->scope == SCOPE_CONNECTION)
        return !strcmp(command->name, "select") || !strcmp(command->name, "unwatch");
    if (command->flags & (CMD_ADMIN | CMD_MIGRATES)) return false;
    if (command->scope == SCOPE_NODE) return command->flags & CMD_READONLY;
    return command->keys.use || !(command->flags & CMD_WRITE);
}

const char *savepoint_refusal(const struct call *call)
{
    if (!savepoint_admits(call->command)) return ERR_IRREVERSIBLE;
    if (undo_under_way->size <= (size_t)call->settings->client_query_buffer_limit) return NULL;
    return "ERR What is kept for a rollback exceeds client-query-buffer-limit";
}

void savepoint_set(struct savepoint *savepoint, struct call *call)
{
    const struct effects *effects = &call->worker->effects;

    undo_begin(&savepoint->undo, call->settings);
    savepoint->keys = NULL;
    savepoint->call = call;
    savepoint->reply_size = call->reply.output->buffer.size;
    /* A long script publishes the units before its own, so only offsets within this one last. */
    savepoint->effects_size = effects->commands.size - effects->unit_start;
    savepoint->effects_length = effects->unit_length;
    savepoint->effects_database = effects->database;
    for (size_t i = 0; i < SAVEPOINT_COUNTS; i++)
        savepoint->counts[i] = counter_get(&call->worker->stats.counts[counted[i]]);
}

static struct former_key *add_key(const struct call *call, struct entry *entry)
{
    struct savepoint *savepoint = current();
    struct former_key *key = undo_alloc(sizeof *key);

    key->next = savepoint->keys;
    key->shard = call->shard;
    key->keyspace = &call->database->keyspace;
    key->slot = call->slot;
    key->name = undo_keep(entry_key(entry));
    key->copy = NULL;
    entry->has_undo = true;
    return savepoint->keys = key;
}

void savepoint_note_new_key(const struct call *call, struct entry *entry) { add_key(call, entry); }

/* The step comes before those of the key's value, so it runs once they have restored that. */
static void restore_key(void *target, UNUSED const void *note)
{
    const struct former_key *key = target;
    struct entry_shape shape = {.inline_size = (uint16_t)key->short_string.size, .has_word = key->object};
    struct entry *entry = entry_create(key->name, key->type, shape);

    if (key->object)
        memcpy(entry_object(entry), key->object, sizeof(void *));
    else
        bytes_copy(entry_after_key(entry), key->short_string);
    entry->usage = key->usage;
    keyspace_insert(key->keyspace, key->slot, entry);
    keyspace_set_deadline(key->keyspace, key->slot, entry, key->deadline_unix_ms);
    expiry_expect(key->shard, key->keyspace);
}

void savepoint_note_key(const struct call *call, struct entry *entry)
{
    if (entry->has_undo) return;

    struct former_key *key = add_key(call, entry);
    key->type = entry->type;
    key->usage = entry->usage;
    key->deadline_unix_ms = entry_deadline(entry);
    key->short_string = entry->has_word ? (struct bytes){0} : undo_keep(entry_string(entry));
    key->object = NULL;
    undo_on_rollback(restore_key, key, NULL, 0);
    if (!entry->has_word) return;

    const struct value_class *class = value_class_of(entry->type);
    if (class->is_small && class->is_small(entry_object(entry)))
        class->copy(key->object = &key->copy, entry_object(entry));
    else
        key->object = undo_follow(entry_object(entry));
}

struct patch {
    size_t string_size, offset;
    struct bytes overwritten;
};

static void reverse_patch(void *handle, const void *note)
{
    const struct patch *patch = note;
    struct blob **string = handle, *blob = *string = blob_make_writable(*string, 0);

    if (patch->overwritten.size) bytes_copy(blob->data + patch->offset, patch->overwritten);
    blob->size = patch->string_size;
    if (blob->size >= blob->capacity / 2) return;
    *string = blob_create(blob_bytes(blob));
    blob_release(blob);
}

void savepoint_note_patch(const struct entry *entry, size_t offset, size_t size)
{
    void *handle = entry->has_word ? undo_handle(entry_object(entry)) : NULL;
    if (!handle) return;

    struct bytes string = entry_string(entry);
    struct bytes overwritten = bytes_slice(string, MIN(offset, string.size), MIN(offset + size, string.size));
    ON_ROLLBACK(reverse_patch, handle, (struct patch){string.size, offset, undo_keep(overwritten)});
}

static void discard_entry(void *entry, UNUSED const void *note) { entry_discard(entry); }

void savepoint_discard(struct entry *entry)
{
    ASSERT(entry->has_undo);
    if (entry->has_word && undo_let_go(entry_object(entry))) {
        undo_on_commit(discard_entry, entry, NULL, 0);
        undo_on_rollback(undo_free, entry, NULL, 0);
    } else {
        entry_discard(entry);
    }
}

/* One of the two functions is set. */
struct news {
    struct call call;
    void (*act)(const struct call *call);
    key_news_fn *tell;
};

static void break_news(UNUSED void *target, const void *note)
{
    const struct news *news = note;
    news->act ? news->act(&news->call) : news->tell(&news->call, news->call.argv[0]);
}

static void hold_news(struct news news, const struct bytes *words, int count)
{
    news.call.argv = undo_alloc((size_t)count * sizeof *words);
    for (int i = 0; i < count; i++) news.call.argv[i] = undo_keep(words[i]);
    news.call.argc = count;
    undo_on_commit(break_news, NULL, &news, sizeof news);
}

void savepoint_put_off(const struct call *call, const struct bytes *words, int count, void act(const struct call *))
{
    hold_news((struct news){*call, .act = act}, words, count);
}

void savepoint_tell(const struct call *call, struct bytes key, key_news_fn *tell)
{
    savepoint_is_set() ? hold_news((struct news){*call, .tell = tell}, &key, 1) : tell(call, key);
}

void savepoint_release(struct savepoint *savepoint)
{
    for (struct former_key *key = savepoint->keys; key; key = key->next) {
        struct entry *entry = keyspace_find(key->keyspace, key->slot, key->name);

        if (entry) entry->has_undo = false;
        if (key->copy) value_class_of(key->type)->free(&key->copy);
    }
    undo_commit(&savepoint->undo);
}

void savepoint_roll_back(struct savepoint *savepoint)
{
    struct worker *worker = savepoint->call->worker;

    for (const struct former_key *key = savepoint->keys; key; key = key->next) {
        struct entry *entry = keyspace_find(key->keyspace, key->slot, key->name);

        if (!entry) continue;
        keyspace_remove(key->keyspace, key->slot, entry);
        savepoint_discard(entry);
    }
    undo_roll_back(&savepoint->undo);

    output_truncate(savepoint->call->reply.output, savepoint->reply_size);
    worker->effects.commands.size = worker->effects.unit_start + savepoint->effects_size;
    worker->effects.unit_length = savepoint->effects_length;
    worker->effects.database = savepoint->effects_database;
    for (size_t i = 0; i < SAVEPOINT_COUNTS; i++) counter_set(&worker->stats.counts[counted[i]], savepoint->counts[i]);
}
