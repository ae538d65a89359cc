/* stats.h: what INFO counts. Each worker has counters of its own, and reading adds them up.
 *
 * Thread: a worker writes only its own; any thread may total or reset. */
#pragma once

#include "net/bytes.h"
#include "net/counter.h"
#include "server/commands/command.h"

enum { ERROR_CODES_MAX = 128 };

enum stat_id {
    STAT_CONNECTIONS,
    STAT_INPUT_BYTES,
    STAT_OUTPUT_BYTES,
    STAT_READS,
    STAT_WRITES,
    STAT_KEYSPACE_HITS,
    STAT_KEYSPACE_MISSES,
    STAT_EXPIRED_KEYS,
    STAT_EXPIRED_FIELDS,
    STAT_EVICTED_KEYS,
    STAT_EVICTED_SCRIPTS,
    STAT_EVICTED_CLIENTS,
    STAT_INPUT_LIMIT_CLOSES,
    STAT_OUTPUT_LIMIT_CLOSES,
    STAT_COMMITS,
    STAT_ABORTS,
    STAT_ROLLBACKS,
    STAT_PACED_WAITS,
    STAT_ERRORS,
    /* Runs of counters: by error code, and by command id. */
    STAT_ERRORS_BY_CODE,
    STAT_CALLS = STAT_ERRORS_BY_CODE + ERROR_CODES_MAX,
    STAT_REJECTED_CALLS = STAT_CALLS + COMMANDS_MAX,
    STAT_FAILED_CALLS = STAT_REJECTED_CALLS + COMMANDS_MAX,
    /* From here on, CONFIG RESETSTAT changes nothing. */
    STAT_CHANGES = STAT_FAILED_CALLS + COMMANDS_MAX,
    STAT_COUNT,
};

struct stats {
    struct counter counts[STAT_COUNT];
    struct counter at_reset[STAT_CHANGES]; /* Written by whoever holds the node, so the owner loses no update. */
};

int64_t stats_total(const struct node *node, size_t id);
void stats_reset(struct node *node);

void stats_count_error(struct stats *stats, struct bytes code_and_text);

/* The code that STAT_ERRORS_BY_CODE + index counts, or NULL past the last one seen. */
const char *stats_error_code(size_t index);
