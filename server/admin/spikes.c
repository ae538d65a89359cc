#include "server/admin/spikes.h"

#include "net/clock.h"
#include "net/memory.h"
#include "server/node.h"

struct spikes {
    pthread_mutex_t lock;
    struct spike_series series[SPIKE_KINDS];
};

struct spikes *spikes_create(void)
{
    struct spikes *spikes = mem_zalloc(sizeof *spikes);

    pthread_mutex_init(&spikes->lock, NULL);
    return spikes;
}

static void add(struct spike_series *series, struct spike spike)
{
    series->longest_ms = MAX(series->longest_ms, spike.ms);
    if (series->count && series->spikes[series->count - 1].unix_s == spike.unix_s) {
        series->count--;
        spike.ms = MAX(spike.ms, series->spikes[series->count].ms);
    } else if (series->count == SPIKES_KEPT) {
        memmove(series->spikes, series->spikes + 1, --series->count * sizeof spike);
    }
    series->spikes[series->count++] = spike;
}

void spike_note(const struct node *node, enum spike_kind kind, int64_t duration_us)
{
    int64_t threshold_ms = node->settings->latency_monitor_threshold;

    if (!threshold_ms || duration_us / 1000 < threshold_ms) return;
    pthread_mutex_lock(&node->spikes->lock);
    add(&node->spikes->series[kind], (struct spike){clock_unix_ms() / 1000, duration_us / 1000});
    pthread_mutex_unlock(&node->spikes->lock);
}

struct spike_series spikes_read(const struct node *node, enum spike_kind kind)
{
    pthread_mutex_lock(&node->spikes->lock);
    struct spike_series series = node->spikes->series[kind];
    pthread_mutex_unlock(&node->spikes->lock);
    return series;
}

bool spikes_forget(const struct node *node, enum spike_kind kind)
{
    pthread_mutex_lock(&node->spikes->lock);
    bool had_any = node->spikes->series[kind].count;
    node->spikes->series[kind] = (struct spike_series){0};
    pthread_mutex_unlock(&node->spikes->lock);
    return had_any;
}
