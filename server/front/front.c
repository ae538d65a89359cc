#include "server/front/front.h"

#include "net/clock.h"
#include "server/front/connection.h"
#include "server/shard/shard.h"
#include "server/worker.h"

/* Enough to make a hand-over cheap, and few enough that a turn stays in the core's own cache. */
enum { TURN_REQUESTS = 512 };

static uint64_t hand_over(struct worker *worker)
{
    struct front *front = &worker->front;
    uint64_t own_visits = 0;

    /* Different connections owe each other no order, so only a window's own batches need their inboxes at once. */
    if (front->has_window_across_shards) shards_hand_over(worker->node, front->shards, front->batches);
    FOR_EACH_BIT(i, front->shards) {
        if (!front->has_window_across_shards) shards_hand_over(worker->node, 1ULL << i, front->batches);
        own_visits |= (uint64_t)shard_suits(worker->node->shards[i], worker, front->op_counts[i]) << i;
        front->op_counts[i] = 0;
    }
    front->shards = 0;
    front->has_window_across_shards = false;
    return own_visits;
}

uint64_t front_take_turn(struct worker *worker)
{
    struct front *front = &worker->front;

    if (!front->ready.first && !front->shards) return 0;
    front->now_unix_ms = clock_unix_ms();
    for (size_t requests = 0; front->ready.first && requests < TURN_REQUESTS; requests++)
        requests += connection_serve(CONTAINER_OF(front->ready.first, struct connection, ready_link));
    return hand_over(worker);
}

void front_flush(struct worker *worker)
{
    struct chain *unflushed = &worker->front.unflushed;

    worker->front.has_just_sent = unflushed->first;
    while (unflushed->first) connection_flush(CONTAINER_OF(unflushed->first, struct connection, unflushed_link));
}
