#include "server/admin/stats.h"

#include <ctype.h>
#include <pthread.h>

#include "server/node.h"
#include "server/worker.h"

enum { ERROR_CODE_MAX = 31 };

/* Only grows, so reading needs no lock. Scripts can invent codes; those past the limit count in the total alone. */
static char error_codes[ERROR_CODES_MAX][ERROR_CODE_MAX + 1];
static _Atomic size_t error_code_count;
static pthread_mutex_t error_codes_lock = PTHREAD_MUTEX_INITIALIZER;

int64_t stats_total(const struct node *node, size_t id)
{
    int64_t total = 0;

    for (unsigned i = 0; i < node->worker_count; i++) {
        const struct stats *stats = &node->workers[i]->stats;
        total += counter_get(&stats->counts[id]) - (id < STAT_CHANGES ? counter_get(&stats->at_reset[id]) : 0);
    }
    return total;
}

void stats_reset(struct node *node)
{
    for (unsigned i = 0; i < node->worker_count; i++) {
        struct stats *stats = &node->workers[i]->stats;
        for (size_t id = 0; id < STAT_CHANGES; id++) counter_set(&stats->at_reset[id], counter_get(&stats->counts[id]));
    }
}

const char *stats_error_code(size_t index) { return index < error_code_count ? error_codes[index] : NULL; }

static size_t find_error_code(struct bytes code)
{
    size_t index = 0;
    while (stats_error_code(index) && !bytes_equal(bytes_of(error_codes[index]), code)) index++;
    return index;
}

static bool is_code_letter(char letter) { return isalnum((unsigned char)letter) || letter == '_'; }

void stats_count_error(struct stats *stats, struct bytes code_and_text)
{
    struct bytes code = {code_and_text.data, 0};

    while (code.size < MIN(code_and_text.size, ERROR_CODE_MAX) && is_code_letter(code.data[code.size])) code.size++;
    if (!code.size) code = BYTES("ERR");

    size_t index = find_error_code(code);
    if (index < ERROR_CODES_MAX && !(stats_error_code(index) && bytes_equal(bytes_of(error_codes[index]), code))) {
        pthread_mutex_lock(&error_codes_lock);
        index = find_error_code(code);
        if (index == error_code_count && index < ERROR_CODES_MAX) {
            bytes_copy(error_codes[index], code);
            error_code_count++;
        }
        pthread_mutex_unlock(&error_codes_lock);
    }
    counter_add(&stats->counts[STAT_ERRORS], 1);
    if (index < ERROR_CODES_MAX) counter_add(&stats->counts[STAT_ERRORS_BY_CODE + index], 1);
}
