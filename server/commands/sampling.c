#include "server/commands/sampling.h"

#include "net/memory.h"
#include "net/random.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/types/table.h"

#define ERR_COUNT_RANGE "ERR value is out of range"

enum {
    PICKS_ON_STACK = 512,
    /* Repeats let a few bytes of request ask for any amount of time, so they have a bound. */
    REPEATS_MAX = 1 << 24,
    BYTES_BEFORE_FORECAST = 1 << 20,
};

bool sample_parse(struct sample *sample, struct call *call, const struct sampler *sampler)
{
    int64_t count;

    *sample = (struct sample){.call = call, .sampler = sampler, .has_count = call->argc > 2};
    if (!sample->has_count) return true;
    if (call->argc > 3 && !sampler->values_word) return reply_error(call, ERR_SYNTAX);
    if (!arg_i64_between(call, 2, -INT64_MAX, INT64_MAX, NULL, &count)) return false;

    sample->may_repeat = count < 0;
    sample->count = (uint64_t)(count < 0 ? -count : count);
    sample->with_values = call->argc > 3;
    if (!sample->with_values) return true;
    if (call->argc > 4 || !arg_is(call, 3, sampler->values_word)) return reply_error(call, ERR_SYNTAX);
    return sample->count <= INT64_MAX / 2 || reply_error(call, ERR_COUNT_RANGE);
}

/* RESP3 pairs each name with its value; RESP2 has them in one flat array. */
static void reply_header(const struct sample *sample, size_t count)
{
    reply_array(sample->call, sample->with_values && !reply_is_resp3(sample->call) ? 2 * count : count);
}

static void reply_element(const struct sample *sample, struct population population, union pick pick)
{
    if (sample->with_values && reply_is_resp3(sample->call)) reply_array(sample->call, 2);
    sample->sampler->reply(sample->call, population.collection, pick, sample->with_values);
}

/* Draws from `listed`, unless that is NULL. */
static void reply_with_repeats(const struct sample *sample, struct population population, const union pick *listed)
{
    struct output *output = sample->call->reply.output;
    size_t start = output->buffer.size;

    reply_header(sample, sample->count);
    for (size_t done = 1; done <= sample->count; done++) {
        union pick pick = listed ? listed[random_below(population.size)] : sample->sampler->draw(population.collection);
        reply_element(sample, population, pick);

        size_t written = output->buffer.size - start;
        if (written > BYTES_BEFORE_FORECAST &&
            written / done * sample->count > (size_t)sample->call->settings->reply_buffer_limit) {
            output_truncate(output, start);
            reply_error(sample->call, ERR_REPLY_LIMIT);
            return;
        }
    }
}

/* Asked for all elements, it keeps their order. */
static void reply_from_list(const struct sample *sample, struct population population, union pick *listed)
{
    size_t count = MIN(sample->count, population.size);

    reply_header(sample, count);
    for (size_t i = 0; i < count; i++) {
        size_t chosen = count < population.size ? i + random_below(population.size - i) : i;
        reply_element(sample, population, listed[chosen]);
        listed[chosen] = listed[i];
    }
}

static struct bytes pick_bytes(const void *pick) { return (struct bytes){pick, sizeof(union pick)}; }

/* For a count so far below the size that few draws hit an element twice. */
static void reply_distinct_draws(const struct sample *sample, struct population population, union pick *drawn)
{
    struct table seen = {0};

    reply_header(sample, sample->count);
    for (union pick *next = drawn; next < drawn + sample->count;) {
        *next = sample->sampler->draw(population.collection);

        uint64_t hash = table_hash(pick_bytes(next));
        if (table_find(&seen, hash, pick_bytes(next), pick_bytes)) continue;
        table_insert(&seen, hash, next, pick_bytes);
        reply_element(sample, population, *next++);
    }
    table_clear(&seen, NULL);
}

static void reply_several(const struct sample *sample, struct population population)
{
    bool lists = population.is_packed || sample->count >= population.size / 3;
    size_t pick_count = lists ? population.size : sample->may_repeat ? 0 : sample->count;
    union pick on_stack[PICKS_ON_STACK];
    union pick *picks = pick_count <= PICKS_ON_STACK ? on_stack : mem_alloc(pick_count * sizeof *picks);

    if (lists) sample->sampler->list(population.collection, picks);
    if (sample->may_repeat)
        reply_with_repeats(sample, population, lists ? picks : NULL);
    else if (lists)
        reply_from_list(sample, population, picks);
    else
        reply_distinct_draws(sample, population, picks);
    if (picks != on_stack) mem_free(picks);
}

void sample_reply(const struct sample *sample, struct population population)
{
    struct call *call = sample->call;

    if (!sample->has_count && !population.size)
        reply_null(call);
    else if (!sample->has_count)
        reply_element(sample, population, sample->sampler->draw(population.collection));
    else if (!sample->count || !population.size)
        reply_array(call, 0);
    else if (sample->may_repeat && sample->count > REPEATS_MAX)
        reply_error(call, ERR_COUNT_RANGE);
    else
        reply_several(sample, population);
}
