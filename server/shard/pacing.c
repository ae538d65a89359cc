#include "server/shard/pacing.h"

#include "net/arena.h"
#include "net/clock.h"
#include "net/memory.h"
#include "server/front/client.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"
#include "server/shard/watch.h"
#include "server/worker.h"

struct lane {
    struct pacing_rule rule;
    const struct watcher *current; /* Whose turn it is, or NULL. */
    int64_t turn_ends_us;
    struct chain queue;
    int64_t unaccounted_since_us; /* The rule has not heard of the waiting since then. */
    uint32_t timer_place;
};

struct held_watch {
    struct link link;
    struct watcher *watcher;
    struct call call; /* As it arrived, with its own copy of the arguments. */
    struct arena arena;
};

static void note_place(void *lane, uint32_t place) { ((struct lane *)lane)->timer_place = place; }

void pacing_init(struct pacing *pacing) { pacing->timers.placed = note_place; }

static struct lane *find_lane(const struct pacing *pacing, int slot)
{
    return pacing->lanes ? pacing->lanes[slot] : NULL;
}

static struct lane *open_lane(struct pacing *pacing, int slot)
{
    if (!pacing->lanes) pacing->lanes = mem_zalloc(SLOT_COUNT * sizeof(struct lane *));
    return pacing->lanes[slot] = mem_zalloc(sizeof(struct lane));
}

static bool is_paced(const struct call *call, const struct lane *lane)
{
    int64_t mode = call->settings->watch_pacing;
    return mode == PACING_ALWAYS || (mode == PACING_ADAPTIVE && lane->rule.is_pacing);
}

static void give_turn(const struct call *call, struct lane *lane, const struct watcher *watcher, int64_t now_us)
{
    lane->current = watcher;
    lane->turn_ends_us = now_us + call->settings->watch_pacing_turn_ms * 1000;
}

static void report(struct lane *lane, enum attempt_outcome outcome, int64_t since_us, int64_t now_us)
{
    pacing_rule_step(&lane->rule, (struct attempt){
                                      .outcome = outcome,
                                      .ended_us = now_us,
                                      .span_us = since_us ? now_us - since_us : INT64_MAX,
                                      .queued_us = lane->queue.first ? now_us - lane->unaccounted_since_us : 0,
                                  });
    lane->unaccounted_since_us = now_us;
}

static void hold(const struct call *call, struct lane *lane, struct watcher *watcher, int64_t now_us)
{
    struct arena arena = {0};
    struct held_watch *held = arena_alloc(&arena, sizeof *held);

    *held = (struct held_watch){.watcher = watcher, .call = *call};
    held->call.argv = arena_copy_all(&arena, call->argv, (size_t)call->argc);
    held->arena = arena;
    watcher_turn(watcher)->held = held;
    if (!lane->queue.first) {
        timers_add(&call->shard->pacing.timers, lane, lane->turn_ends_us);
        lane->unaccounted_since_us = now_us;
    }
    chain_append(&lane->queue, &held->link);
    counter_add(&call->worker->stats.counts[STAT_PACED_WAITS], 1);
}

static void release(const struct call *current, struct lane *lane, struct held_watch *held, int64_t now_us)
{
    struct turn *turn = watcher_turn(held->watcher);
    struct call *call = &held->call;
    struct arena arena = held->arena;
    struct output reply = {0};

    chain_remove(&lane->queue, &held->link);
    if (!lane->queue.first) timers_remove(&call->shard->pacing.timers, lane->timer_place);
    turn->held = NULL;
    turn->since_us = now_us;

    call->worker = current->worker;
    call->now_unix_ms = current->now_unix_ms;
    call->flags |= current->flags & CALL_REPLAYED;
    call->reply.output = &reply;
    watcher_run_watch(held->watcher, call);
    client_wake(call->worker, call->client, &reply);
    arena_free(&arena);
}

static struct held_watch *first_held(const struct lane *lane)
{
    return CONTAINER_OF(lane->queue.first, struct held_watch, link);
}

bool pacing_admit(struct call *call, struct watcher *watcher, bool may_wait)
{
    struct turn *turn = watcher_turn(watcher);
    struct lane *lane = find_lane(&call->shard->pacing, turn->slot);

    if (!lane && call->settings->watch_pacing == PACING_ALWAYS) lane = open_lane(&call->shard->pacing, turn->slot);
    if (UNLIKELY(lane)) {
        int64_t now_us = turn->since_us = clock_steady_us();
        bool is_taken = lane->queue.first || (lane->current && now_us < lane->turn_ends_us);

        if (!is_taken) {
            give_turn(call, lane, watcher, now_us);
        } else if (may_wait && is_paced(call, lane)) {
            hold(call, lane, watcher, now_us);
            return true;
        }
    }
    watcher_run_watch(watcher, call);
    return false;
}

void pacing_hurry(const struct call *call, struct watcher *watcher)
{
    const struct turn *turn = watcher_turn(watcher);
    if (turn->held) release(call, find_lane(&call->shard->pacing, turn->slot), turn->held, clock_steady_us());
}

void pacing_leave(const struct call *call, struct watcher *watcher, enum attempt_outcome outcome)
{
    struct pacing *pacing = &call->shard->pacing;
    const struct turn *turn = watcher_turn(watcher);
    struct lane *lane = find_lane(pacing, turn->slot);
    bool is_adaptive = call->settings->watch_pacing == PACING_ADAPTIVE;

    if (!lane && outcome == ATTEMPT_CONFLICTED && is_adaptive) lane = open_lane(pacing, turn->slot);
    if (LIKELY(!lane)) return;

    pacing_hurry(call, watcher);
    report(lane, outcome, turn->since_us, clock_steady_us());
    if (lane->current == watcher) lane->current = NULL;
    if (lane->queue.first) {
        if (!lane->current || !is_paced(call, lane)) timers_move(&pacing->timers, lane->timer_place, 0);
    } else if (is_adaptive ? lane->rule.is_calm : !lane->current) {
        pacing->lanes[turn->slot] = NULL;
        mem_free(lane);
    }
}

static void release_lane(const struct call *call, struct lane *lane, int64_t now_us)
{
    while (lane->queue.first) release(call, lane, first_held(lane), now_us);
}

static void advance(const struct call *call, struct lane *lane, int64_t now_us)
{
    if (lane->current) report(lane, ATTEMPT_ABANDONED, 0, now_us);
    if (!is_paced(call, lane)) {
        release_lane(call, lane, now_us);
        return;
    }
    give_turn(call, lane, first_held(lane)->watcher, now_us);
    timers_move(&call->shard->pacing.timers, lane->timer_place, lane->turn_ends_us);
    release(call, lane, first_held(lane), now_us);
}

void pacing_serve(const struct call *call)
{
    const struct timers *timers = &call->shard->pacing.timers;
    if (LIKELY(!timers->count)) return;

    for (int64_t now_us = clock_steady_us(); timers_next_due(timers) <= now_us;) {
        advance(call, timers_at(timers, 0)->item, now_us);
        call_finish_unit(call); /* A watched key may have expired. */
    }
}

void pacing_release_all(const struct call *call)
{
    const struct timers *timers = &call->shard->pacing.timers;
    while (timers->count) release_lane(call, timers_at(timers, 0)->item, clock_steady_us());
}

int64_t pacing_due_unix_ms(const struct pacing *pacing)
{
    if (LIKELY(!pacing->timers.count)) return NO_DEADLINE;

    int64_t left_us = timers_next_due(&pacing->timers) - clock_steady_us();
    return left_us > 0 ? (clock_unix_us() + left_us) / 1000 + 1 : 0;
}
