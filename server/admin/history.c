#include "server/admin/history.h"

#include "net/memory.h"
#include "net/thread.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/client.h"

enum { SHOWN_BY_DEFAULT = 10 };

struct history {
    const setting_number *max_length;
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct chain entries; /* The oldest first. */
    size_t length;
    int64_t next_id;
};

static struct history_entry *entry_at(struct link *link) { return CONTAINER_OF(link, struct history_entry, link); }

static void release(struct history_entry *entry)
{
    if (atomic_fetch_sub_explicit(&entry->owners, 1, memory_order_acq_rel) == 1) mem_free(entry);
}

/* Lets go of the lock, and then of the entries past the newest `length`. */
static void unlock_keeping(struct history *history, size_t length)
{
    struct chain dropped = {0};

    for (; history->length > length; history->length--) {
        struct link *oldest = history->entries.first;
        chain_remove(&history->entries, oldest);
        chain_append(&dropped, oldest);
    }
    pthread_mutex_unlock(&history->lock);
    CHAIN_FOR_EACH(link, &dropped) release(entry_at(link));
}

struct history *history_create(const setting_number *max_length)
{
    struct history *history = mem_zalloc_isolated(sizeof *history);

    history->max_length = max_length;
    mutex_init_spinning(&history->lock);
    return history;
}

void history_free(struct history *history)
{
    history_reset(history);
    mem_free(history);
}

static struct bytes cut(struct bytes word) { return bytes_slice(word, 0, MIN(word.size, HISTORY_WORD_BYTES)); }

static struct bytes keep(char **room, struct bytes bytes)
{
    struct bytes kept = {*room, bytes.size};

    *room = bytes_copy(*room, bytes);
    return kept;
}

void history_add(struct history *history, const struct call *call, const void *detail, size_t detail_size,
                 const struct bytes *words, size_t word_count)
{
    size_t max_length = (size_t)*history->max_length;
    if (!max_length) return;

    /* Only the client renames itself, and not while it has a call on a shard. */
    const struct client *client = call->client;
    struct bytes name = cut(bytes_of(client && client->name ? client->name : ""));
    size_t size = word_count * sizeof *words + detail_size + name.size;

    ASSERT(word_count <= HISTORY_WORDS_MAX);
    for (size_t i = 0; i < word_count; i++) size += cut(words[i]).size;

    struct history_entry *entry = mem_alloc(sizeof *entry + size);
    char *room = (char *)(entry->words + word_count);

    *entry = (struct history_entry){.owners = 1, .unix_ms = call->now_unix_ms, .word_count = word_count};
    if (client) {
        entry->client_id = client->id;
        entry->peer = client->peer;
    }
    entry->detail = keep(&room, (struct bytes){detail, detail_size}).data;
    entry->client_name = keep(&room, name);
    for (size_t i = 0; i < word_count; i++) entry->words[i] = keep(&room, cut(words[i]));

    pthread_mutex_lock(&history->lock);
    entry->id = history->next_id++;
    chain_append(&history->entries, &entry->link);
    history->length++;
    unlock_keeping(history, max_length);
}

size_t history_length(struct history *history)
{
    size_t max_length = (size_t)*history->max_length;

    pthread_mutex_lock(&history->lock);
    size_t length = MIN(history->length, max_length);
    unlock_keeping(history, length);
    return length;
}

void history_reset(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    unlock_keeping(history, 0);
}

/* Takes a share of the newest entries, so that no shard waits while they are written out. */
static size_t share_newest(struct history *history, struct history_entry **shares, size_t most)
{
    size_t count = 0;

    pthread_mutex_lock(&history->lock);
    for (struct link *link = history->entries.last; link && count < most; link = link->previous) {
        shares[count++] = entry_at(link);
        entry_at(link)->owners++;
    }
    pthread_mutex_unlock(&history->lock);
    return count;
}

void history_reply(struct history *history, struct call *call,
                   void (*reply_entry)(struct call *call, const struct history_entry *entry))
{
    int64_t wanted = SHOWN_BY_DEFAULT;

    if (call->argc > 3) {
        reply_subcommand_syntax_error(call);
        return;
    }
    if (call->argc == 3 &&
        !arg_i64_between(call, 2, -1, INT64_MAX, "ERR count should be greater than or equal to -1", &wanted))
        return;

    size_t length = history_length(history), most = wanted < 0 ? length : MIN((size_t)wanted, length);
    struct history_entry **shares = mem_alloc((most + 1) * sizeof(struct history_entry *));
    size_t count = share_newest(history, shares, most);

    reply_array(call, count);
    for (size_t i = 0; i < count; i++) {
        reply_entry(call, shares[i]);
        release(shares[i]);
    }
    mem_free(shares);
}
