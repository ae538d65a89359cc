#include "server/shard/victims.h"

#include <math.h>

#include "net/random.h"
#include "server/front/pause.h"
#include "server/node.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"
#include "server/shard/usage.h"

static bool needs_deadline(int64_t policy) { return policy >= EVICT_VOLATILE_LRU; }

static int64_t count_in(const struct database *database, int64_t policy)
{
    return counter_get(needs_deadline(policy) ? &database->keyspace.deadline_count : &database->keyspace.key_count);
}

int64_t victims_count(const struct shard *shard)
{
    int64_t policy = shard->node->settings->maxmemory_policy, count = 0;

    if (policy == EVICT_NOTHING) return 0;
    for (int i = 0; i < shard->node->database_count; i++) count += count_in(&shard->databases[i], policy);
    return count;
}

static void select_random_database(struct call *call, enum eviction_policy policy)
{
    int64_t skip = (int64_t)random_below((uint64_t)victims_count(call->shard));
    int index = 0;

    while ((skip -= count_in(&call->shard->databases[index], policy)) >= 0) index++;
    call_select(call, index);
}

/* One hash tag may put every key in one of thousands of tables, so one walk over them has to serve many samples. */
static void draw_tables(struct victims *victims, const struct keyspace *keyspace)
{
    size_t key_count = (size_t)counter_get(&keyspace->key_count), next = random_below(key_count), passed = 0;

    for (size_t i = 0; i < keyspace->table_count; i++) {
        passed += table_count(&keyspace->tables[i]) * TABLE_DRAWS_MAX;
        for (; next < passed; next += key_count) victims->table_draws[victims->draw_count++] = (uint16_t)i;
    }
}

static const struct table *draw_table(struct victims *victims, const struct keyspace *keyspace)
{
    if (!victims->draw_count) draw_tables(victims, keyspace);

    uint16_t *draw = &victims->table_draws[random_below(victims->draw_count)];
    const struct table *table = &keyspace->tables[*draw];
    *draw = victims->table_draws[--victims->draw_count];
    return table;
}

struct samples {
    size_t count;
    struct entry *entries[MAXMEMORY_SAMPLES_MAX];
};

/* Cache misses are the cost of sampling, so each step is taken for all samples before the next one. */
static void sample_tables(struct victims *victims, const struct keyspace *keyspace, struct samples *samples)
{
    const struct table *tables[MAXMEMORY_SAMPLES_MAX];

    for (size_t i = 0; i < samples->count; i++) __builtin_prefetch(tables[i] = draw_table(victims, keyspace));
    for (size_t i = 0; i < samples->count; i++) __builtin_prefetch(samples->entries[i] = table_random(tables[i]));
}

static void sample_timers(const struct timers *timers, bool with_earliest, struct samples *samples)
{
    for (size_t i = 0; i < samples->count; i++) {
        size_t place = with_earliest && i == 0 ? 0 : random_below(timers->count);
        __builtin_prefetch(samples->entries[i] = timers_at(timers, place)->item);
    }
}

/* A table may have been emptied since it was drawn, and a hash has a timer for its fields' deadlines too. */
static bool is_evictable(const struct call *call, const struct entry *entry, enum eviction_policy policy)
{
    return entry && !cluster_hides_key(&call->node->cluster, entry_key(entry)) &&
           !pause_covers_key(call->node, entry_key(entry)) &&
           (!needs_deadline(policy) || entry_deadline(entry) != NO_DEADLINE);
}

/* Keys of the call's database; now and then fewer than were asked for. */
static void take_samples(struct victims *victims, const struct call *call, struct samples *samples)
{
    const struct keyspace *keyspace = &call->database->keyspace;
    size_t kept = 0;

    samples->count = (size_t)call->settings->maxmemory_samples;
    if (needs_deadline(victims->policy))
        sample_timers(&keyspace->timers, victims->policy == EVICT_VOLATILE_TTL, samples);
    else
        sample_tables(victims, keyspace, samples);
    for (size_t i = 0; i < samples->count; i++)
        if (is_evictable(call, samples->entries[i], victims->policy)) samples->entries[kept++] = samples->entries[i];
    samples->count = kept;
}

static int64_t rank_of(const struct call *call, const struct entry *entry, enum eviction_policy policy)
{
    if (policy == EVICT_VOLATILE_TTL) return -entry_deadline(entry);
    return usage_counts_frequency(call->settings) ? -(int64_t)usage_frequency(call, entry)
                                                  : usage_idle_seconds(call, entry);
}

static double coldness_of(const struct call *call, int64_t rank, enum eviction_policy policy)
{
    if (policy == EVICT_VOLATILE_TTL) return -log2((double)MAX(-rank - call->now_unix_ms, 1));
    return usage_counts_frequency(call->settings) ? (double)rank : log2((double)rank + 1);
}

static void consider(struct victims *victims, const struct call *call, const struct entry *entry)
{
    struct candidate *pool = victims->candidates;
    int64_t rank = rank_of(call, entry, victims->policy);

    if (victims->candidate_count == CANDIDATES_MAX && rank <= pool[0].rank) return;
    uint64_t hash = table_hash(entry_key(entry));
    for (size_t i = 0; i < victims->candidate_count; i++)
        if (pool[i].hash == hash && pool[i].database_index == call->database_index) return;
    if (victims->candidate_count == CANDIDATES_MAX) memmove(pool, pool + 1, --victims->candidate_count * sizeof *pool);

    size_t place = victims->candidate_count++;
    for (; place && pool[place - 1].rank > rank; place--) pool[place] = pool[place - 1];
    pool[place] = (struct candidate){rank, hash, call->database_index,
                                     keyspace_slot_of(&call->database->keyspace, entry_key(entry))};
}

/* Drops the candidates that have gone, or have been used since they were sampled. */
static struct victim best_candidate(struct victims *victims, struct call *call)
{
    for (; victims->candidate_count; victims->candidate_count--) {
        const struct candidate *best = &victims->candidates[victims->candidate_count - 1];

        call_select(call, best->database_index);
        call->slot = best->slot;
        struct entry *entry = table_guess(keyspace_table(&call->database->keyspace, best->slot), best->hash);
        if (!is_evictable(call, entry, victims->policy)) continue;
        int64_t rank = rank_of(call, entry, victims->policy);
        if (rank >= best->rank) return (struct victim){entry, coldness_of(call, rank, victims->policy)};
    }
    return (struct victim){0};
}

/* Any key will do; but a shard of old keys has to give way to one that is being filled, as it would by chance. */
static struct victim random_victim(const struct victims *victims, struct call *call, const struct samples *samples)
{
    int64_t idle_seconds = 0;

    if (!samples->count) return (struct victim){0};
    for (size_t i = 0; i < samples->count; i++) idle_seconds += usage_idle_seconds(call, samples->entries[i]);
    call->slot = keyspace_slot_of(&call->database->keyspace, entry_key(samples->entries[0]));
    return (struct victim){samples->entries[0],
                           coldness_of(call, idle_seconds / (int64_t)samples->count, victims->policy)};
}

struct victim victims_choose(struct victims *victims, struct call *call)
{
    enum eviction_policy policy = (enum eviction_policy)call->settings->maxmemory_policy;
    struct samples samples;

    if (victims->policy != policy) *victims = (struct victims){.policy = policy};
    select_random_database(call, policy);
    take_samples(victims, call, &samples);
    if (policy == EVICT_ALLKEYS_RANDOM || policy == EVICT_VOLATILE_RANDOM)
        return random_victim(victims, call, &samples);
    for (size_t i = 0; i < samples.count; i++) consider(victims, call, samples.entries[i]);
    return best_candidate(victims, call);
}
