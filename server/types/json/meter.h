/* meter.h: bounds the work of one path on one document. A unit is about the cost of visiting one value.
 *
 * The allowance depends on nothing but the document's content, so a replica can do whatever its primary could. */
#pragma once

#include "server/types/json/json.h"

enum { METER_BASE = 1 << 22, METER_PER_WEIGHT = 64 };

struct meter {
    struct json document;
    int64_t left;
    bool is_weighed;
};

static inline struct meter meter_start(struct json document)
{
    return (struct meter){.document = document, .left = METER_BASE};
}

static inline bool meter_is_spent(const struct meter *meter) { return meter->left < 0; }

/* False if the work must stop. The document is weighed only once the base allowance is gone. */
static inline bool meter_charge(struct meter *meter, size_t units)
{
    meter->left -= (int64_t)units;
    if (UNLIKELY(meter_is_spent(meter)) && !meter->is_weighed) {
        meter->left += METER_PER_WEIGHT * (int64_t)json_weight(meter->document, SIZE_MAX);
        meter->is_weighed = true;
    }
    return !meter_is_spent(meter);
}

static inline void meter_exhaust(struct meter *meter) { *meter = (struct meter){.left = -1, .is_weighed = true}; }
