#include "server/messaging/tracking.h"

#include <stdlib.h>

#include "net/arena.h"
#include "net/memory.h"
#include "server/messaging/audience.h"
#include "server/messaging/invalidation.h"
#include "server/shard/batch.h"
#include "server/shard/janitor.h"
#include "server/shard/shard.h"
#include "server/worker.h"

enum { KEYS_PER_SLICE = 1000 };

/* The keys that one client's calls have changed in the unit under way. */
struct changes {
    struct buffer keys; /* Of struct bytes. */
    struct arena arena;
    uint64_t author_id;
};

/* Work on a shard's readers, done in slices that queue up like a client's batches. */
struct chore {
    struct batch batch;
    unsigned shard;
    struct tracker *tracker;
    bool has_more;
};

struct tracking {
    pthread_rwlock_t lock;
    struct chain trackers; /* With those that are off and not yet swept. */
    struct table prefixes;
    int64_t client_count;

    _Alignas(CACHE_LINE) _Atomic int64_t key_count;
    _Atomic bool is_trimming;
    struct chore trim;

    struct {
        _Alignas(CACHE_LINE) struct table readers; /* The shard's of this index. */
        struct counter key_count, read_count;
        _Alignas(CACHE_LINE) struct changes changes; /* The worker's of this index. */
    } parts[];
};

struct tracking *tracking_create(unsigned worker_count)
{
    struct tracking *tracking = mem_zalloc_isolated(sizeof *tracking + worker_count * sizeof *tracking->parts);

    tracking->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return tracking;
}

static struct table *readers_on(const struct shard *shard)
{
    return &shard->node->tracking->parts[shard->index].readers;
}

/* Brings the counts up to date after a change to the shard's readers. */
static void recount(const struct shard *shard, int64_t added_reads)
{
    struct tracking *tracking = shard->node->tracking;
    struct counter *key_count = &tracking->parts[shard->index].key_count;
    int64_t added_keys = (int64_t)table_count(readers_on(shard)) - counter_get(key_count);

    counter_add(&tracking->parts[shard->index].read_count, added_reads);
    counter_add(key_count, added_keys);
    if (added_keys) tracking->key_count += added_keys;
}

static void forget_read(const struct shard *shard, struct interest *read)
{
    struct tracker *tracker = read->member.owner;

    interests_remove(&tracker->reads[shard->index], readers_on(shard), read);
    recount(shard, -1);
}

static uint64_t author_id(const struct call *call) { return call->client ? call->client->id : 0; }

static bool wants_news_from(const struct tracker *tracker, uint64_t author)
{
    return !tracker->options.skips_own_writes || tracker->client->id != author;
}

/* Frees the queue. */
static void invalidate(const struct call *call, struct key_queue *readers, uint64_t author)
{
    struct bytes key = key_queue_key(readers);

    pthread_rwlock_rdlock(&call->node->tracking->lock);
    CHAIN_FOR_EACH(link, &readers->members) {
        const struct tracker *tracker = key_member_of(link)->owner;
        if (wants_news_from(tracker, author)) invalidation_send(call, tracker, &key, 1);
        forget_read(call->shard, interest_of_queue(link));
    }
    pthread_rwlock_unlock(&call->node->tracking->lock);
}

static void submit(struct chore *chore)
{
    struct worker *worker = chore->batch.mail.to;

    shard_hand_over(worker->node->shards[chore->shard], &chore->batch.mail);
    worker_ask_visits(worker, 1ULL << chore->shard);
}

static bool is_over_limit(const struct node *node)
{
    int64_t limit = node->settings->tracking_table_max_keys;
    return limit && node->tracking->key_count > limit;
}

/* Only a shard that tracks more than an even share of the limit gives keys up. */
static void trim(const struct call *call)
{
    const struct table *readers = readers_on(call->shard);
    size_t share = (size_t)call->settings->tracking_table_max_keys / call->node->map.shard_count;

    for (int i = 0; i < KEYS_PER_SLICE && is_over_limit(call->node) && table_count(readers) > share; i++)
        invalidate(call, table_random(readers), 0);
}

static void run_trim(UNUSED struct batch *batch, struct call *call) { trim(call); }

static void after_trim(struct mail *mail)
{
    struct worker *worker = mail->to;

    worker->node->tracking->is_trimming = false;
    tracking_enforce_limit(worker);
}

void tracking_enforce_limit(struct worker *worker)
{
    struct tracking *tracking = worker->node->tracking;
    unsigned fullest = 0;

    if (!is_over_limit(worker->node) || atomic_exchange(&tracking->is_trimming, true)) return;
    for (unsigned i = 1; i < worker->node->map.shard_count; i++)
        if (counter_get(&tracking->parts[i].key_count) > counter_get(&tracking->parts[fullest].key_count)) fullest = i;
    tracking->trim =
        (struct chore){.batch = {.mail = {.to = worker, .deliver = after_trim}, .run = run_trim}, .shard = fullest};
    submit(&tracking->trim);
}

static void note_key(void *context, struct bytes key, UNUSED const struct key_spec *spec)
{
    const struct call *call = context;
    struct tracker *tracker = call->client->tracker;

    if (interests_add(&tracker->reads[call->shard->index], readers_on(call->shard), key, tracker))
        recount(call->shard, 1);
}

void tracking_note_reads(const struct call *call)
{
    const struct command *command = call->command;

    if ((command->flags & (CMD_READONLY | CMD_RUNS_SCRIPT)) != CMD_READONLY || !command->keys.use || call->blocked)
        return;
    trim(call); /* First, so that no key of this call is invalidated before its reply. */
    request_visit_keys(REQUEST_OF(call), note_key, (void *)call);
    tracking_enforce_limit(call->worker);
}

static int compare_keys(const void *one, const void *other)
{
    return bytes_compare(*(const struct bytes *)one, *(const struct bytes *)other);
}

/* Returns how many different keys there are. */
static size_t sort_uniquely(struct bytes *keys, size_t count)
{
    size_t kept = 1;

    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (!bytes_equal(keys[i], keys[kept - 1])) keys[kept++] = keys[i];
    return kept;
}

/* The keys are sorted, so those with the prefix are neighbours. */
static void broadcast(const struct call *call, const struct key_queue *prefix, const struct bytes *keys, size_t count,
                      uint64_t author)
{
    size_t first = 0, end;

    while (first < count && !bytes_start_with(keys[first], key_queue_key(prefix))) first++;
    for (end = first; end < count && bytes_start_with(keys[end], key_queue_key(prefix));) end++;
    for (struct link *link = end > first ? prefix->members.first : NULL; link; link = link->next) {
        const struct tracker *tracker = key_member_of(link)->owner;
        if (wants_news_from(tracker, author)) invalidation_send(call, tracker, keys + first, end - first);
    }
}

void tracking_end_unit(const struct call *call)
{
    struct tracking *tracking = call->node->tracking;
    struct changes *changes = &tracking->parts[call->worker->index].changes;
    struct table_iterator iterator = {0};

    if (!changes->keys.size) return;
    struct bytes *keys = (void *)changes->keys.data;
    size_t count = sort_uniquely(keys, changes->keys.size / sizeof *keys);

    pthread_rwlock_rdlock(&tracking->lock);
    for (const struct key_queue *prefix; (prefix = table_next(&tracking->prefixes, &iterator));)
        broadcast(call, prefix, keys, count, changes->author_id);
    pthread_rwlock_unlock(&tracking->lock);
    buffer_free(&changes->keys);
    arena_free(&changes->arena);
    *changes = (struct changes){0};
}

void tracking_note_change(const struct call *call, struct bytes key)
{
    struct key_queue *readers = key_index_find(readers_on(call->shard), key);
    struct changes *changes = &call->node->tracking->parts[call->worker->index].changes;

    if (readers) invalidate(call, readers, author_id(call));
    if (!audience_has(call->node, AUDIENCE_PREFIXES)) return;
    if (changes->author_id != author_id(call)) tracking_end_unit(call);
    changes->author_id = author_id(call);
    key = arena_copy(&changes->arena, key);
    buffer_append(&changes->keys, BYTES_OF_OBJECT(key));
}

static void free_readers_of_key(void *item)
{
    struct key_queue *readers = item;

    CHAIN_FOR_EACH(link, &readers->members) mem_free(interest_of_queue(link));
    mem_free(readers);
}

static void free_readers(void *readers)
{
    table_clear(readers, free_readers_of_key);
    mem_free(readers);
}

void tracking_invalidate_all(const struct call *call)
{
    const struct node *node = call->node;
    struct tracking *tracking = node->tracking;

    pthread_rwlock_rdlock(&tracking->lock);
    CHAIN_FOR_EACH(link, &tracking->trackers) {
        struct tracker *tracker = CONTAINER_OF(link, struct tracker, link);

        invalidation_send(call, tracker, NULL, 0);
        for (unsigned i = 0; i < node->map.shard_count; i++) {
            table_clear(&tracker->reads[i].by_name, NULL);
            tracker->reads[i].in_order = (struct chain){0};
        }
    }
    pthread_rwlock_unlock(&tracking->lock);
    for (unsigned i = 0; i < node->map.shard_count; i++) {
        struct table *readers = readers_on(node->shards[i]);
        int64_t read_count = counter_get(&tracking->parts[i].read_count);

        if (!read_count) continue;
        janitor_dispose(free_readers, mem_duplicate(readers, sizeof *readers),
                        (size_t)read_count * sizeof(struct interest) + table_count(readers) * sizeof(struct key_queue));
        *readers = (struct table){0};
        recount(node->shards[i], -read_count);
    }
}

void tracking_choose(struct client *client, bool is_exception)
{
    enum tracking_mode mode = client->tracker ? client->tracker->options.mode : TRACK_PREFIXES;
    bool is_tracked = mode == TRACK_READS || mode == (is_exception ? TRACK_OPTIN : TRACK_OPTOUT);

    client->call_flags = (client->call_flags & ~CALL_TRACKED) | (is_tracked ? CALL_TRACKED : 0);
}

/* Unlocks, after a change to the client's tracker. */
static void finish_change(struct client *client)
{
    struct node *node = client->worker->node;
    const struct tracker *tracker = client->tracker;
    const struct client *redirect = tracker ? tracker->options.redirect : NULL;

    audience_set(node, AUDIENCE_TRACKERS, node->tracking->client_count);
    audience_set(node, AUDIENCE_PREFIXES, table_count(&node->tracking->prefixes));
    pthread_rwlock_unlock(&node->tracking->lock);
    counter_set(&client->view.redirect_id, redirect ? (int64_t)redirect->id : tracker ? 0 : -1);
    counter_set(&client->view.is_redirect_broken, false);
    counter_set(&client->view.tracks_prefixes, tracker && tracker->options.mode == TRACK_PREFIXES);
    tracking_choose(client, false);
}

void tracking_start(struct client *client, struct tracking_options options, const struct bytes *prefixes, size_t count)
{
    const struct node *node = client->worker->node;
    struct tracking *tracking = node->tracking;
    struct tracker *tracker = client->tracker;

    pthread_rwlock_wrlock(&tracking->lock);
    if (!tracker) {
        tracker = client->tracker = mem_zalloc(sizeof *tracker + node->map.shard_count * sizeof *tracker->reads);
        tracker->client = client_retain(client);
        chain_append(&tracking->trackers, &tracker->link);
        tracking->client_count++;
    }
    if (tracker->options.redirect) client_release(tracker->options.redirect);
    tracker->options = options;
    for (size_t i = 0; i < count; i++) interests_add(&tracker->prefixes, &tracking->prefixes, prefixes[i], tracker);
    finish_change(client);
}

static void run_sweep(struct batch *batch, struct call *call)
{
    struct chore *chore = CONTAINER_OF(batch, struct chore, batch);
    const struct chain *reads = &chore->tracker->reads[chore->shard].in_order;

    for (int i = 0; i < KEYS_PER_SLICE && reads->first; i++) forget_read(call->shard, interest_of_owner(reads->first));
    chore->has_more = reads->first;
}

static void after_sweep(struct mail *mail)
{
    struct chore *chore = CONTAINER_OF(batch_of(mail), struct chore, batch);
    struct tracking *tracking = mail->to->node->tracking;
    struct tracker *tracker = chore->tracker;

    if (chore->has_more) {
        submit(chore);
        return;
    }
    mem_free(chore);
    if (--tracker->unswept_shards) return;
    pthread_rwlock_wrlock(&tracking->lock);
    chain_remove(&tracking->trackers, &tracker->link);
    pthread_rwlock_unlock(&tracking->lock);
    if (tracker->options.redirect) client_release(tracker->options.redirect);
    client_release(tracker->client);
    mem_free(tracker);
}

void tracking_stop(struct client *client)
{
    const struct node *node = client->worker->node;
    struct tracking *tracking = node->tracking;
    struct tracker *tracker = client->tracker;

    if (!tracker) return;
    pthread_rwlock_wrlock(&tracking->lock);
    CHAIN_FOR_EACH(link, &tracker->prefixes.in_order)
        interests_remove(&tracker->prefixes, &tracking->prefixes, interest_of_owner(link));
    tracker->is_off = true;
    tracking->client_count--;
    client->tracker = NULL;
    finish_change(client);

    tracker->unswept_shards = node->map.shard_count;
    for (unsigned i = 0; i < node->map.shard_count; i++) {
        struct chore *chore = mem_alloc(sizeof *chore);
        *chore = (struct chore){.batch = {.mail = {.to = client->worker, .deliver = after_sweep}, .run = run_sweep},
                                .shard = i,
                                .tracker = tracker};
        submit(chore);
    }
}

struct tracking_counts tracking_counts(struct node *node)
{
    struct tracking *tracking = node->tracking;

    pthread_rwlock_rdlock(&tracking->lock);
    struct tracking_counts counts = {
        .clients = tracking->client_count,
        .keys = tracking->key_count,
        .prefixes = (int64_t)table_count(&tracking->prefixes),
    };
    pthread_rwlock_unlock(&tracking->lock);
    for (unsigned i = 0; i < node->map.shard_count; i++) counts.items += counter_get(&tracking->parts[i].read_count);
    return counts;
}
