/* sampling.h: the random elements that SRANDMEMBER, HRANDFIELD and ZRANDMEMBER answer with.
 *
 *     sample_parse, look up the key, sample_reply */
#pragma once

#include "server/commands/call.h"

/* Stands for one element while the collection does not change. An element always has the same pick. */
union pick {
    const void *place;
    size_t rank;
};

/* How to sample one type of collection. */
struct sampler {
    const char *values_word; /* The option that adds each element's value, such as WITHSCORES; or NULL. */
    /* Every element is equally likely. */
    union pick (*draw)(const void *collection);
    /* Writes the pick of every element. */
    void (*list)(const void *collection, union pick *picks);
    /* Replies with the element's name, then with its value if that is asked for. */
    void (*reply)(struct call *call, const void *collection, union pick pick, bool with_value);
};

struct sample {
    struct call *call;
    const struct sampler *sampler;
    uint64_t count;
    bool has_count, may_repeat, with_values;
};

struct population {
    const void *collection; /* May be NULL if the size is 0, as for a missing key. */
    size_t size;
    bool is_packed; /* A draw takes as long as listing does. */
};

/* Reads "[count [values_word]]", which follows the key. A false result has sent the error. */
bool sample_parse(struct sample *sample, struct call *call, const struct sampler *sampler);

/* Sends the whole reply, or an error if repeats would make it absurdly large. */
void sample_reply(const struct sample *sample, struct population population);
