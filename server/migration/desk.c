/* Where other threads meet the mover's: its letters, its orders, and the record of its migrations. */
#include <stdio.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/thread.h"
#include "server/migration/state.h"

enum { HISTORY_MAX = 32 };

struct mover *mover_create(struct node *node)
{
    struct mover *mover = mem_zalloc(sizeof *mover);

    mover->node = node;
    mover->stored.stage = mover->entered.stage = mover->transfer.stage = TRANSFER_OVER;
    mover->import.fd = -1;
    pthread_mutex_init(&mover->lock, NULL);
    pthread_cond_init(&mover->has_news, NULL);
    return mover;
}

void mover_wake(struct mover *mover)
{
    pthread_mutex_lock(&mover->lock);
    if (!mover->has_thread) thread_start("mover", mover_run, mover);
    mover->has_thread = mover->is_woken = true;
    pthread_cond_signal(&mover->has_news);
    pthread_mutex_unlock(&mover->lock);
}

void mover_spoil(struct mover *mover, const char *reason)
{
    atomic_compare_exchange_strong(&mover->fault, &(const char *){NULL}, reason);
}

void mover_deliver(struct mover *mover, const struct node_id *sender, struct bytes payload)
{
    struct mover_letter *letter = mem_alloc(sizeof *letter + payload.size);

    letter->sender = *sender;
    bytes_copy(letter + 1, payload);
    if (!transfer_decode((struct bytes){(const char *)(letter + 1), payload.size}, &letter->message)) {
        mem_free(letter);
        return;
    }
    pthread_mutex_lock(&mover->lock);
    chain_append(&mover->letters, &letter->link);
    pthread_mutex_unlock(&mover->lock);
    mover_wake(mover);
}

struct chain desk_wait(struct mover *mover, int64_t timeout_us)
{
    struct chain letters = {0};

    mem_settle();
    pthread_mutex_lock(&mover->lock);
    if (!mover->is_woken && timeout_us < 0) pthread_cond_wait(&mover->has_news, &mover->lock);
    if (!mover->is_woken && timeout_us > 0)
        condition_wait_until(&mover->has_news, &mover->lock, clock_steady_us() + timeout_us);
    mover->is_woken = false;
    SWAP(letters, mover->letters);
    pthread_mutex_unlock(&mover->lock);
    return letters;
}

/* The record */

static struct migration *migration_at(struct link *link) { return CONTAINER_OF(link, struct migration, link); }

static bool is_named(const struct migration *migration, const struct bytes *id)
{
    return migration && (!id || bytes_equal(*id, node_id_bytes(&migration->id)));
}

static struct migration *record(struct mover *mover, const struct migration *migration)
{
    struct migration *copy = mem_duplicate(migration, sizeof *migration);
    size_t count = 0;

    copy->state = "queued";
    copy->created_unix_ms = clock_unix_ms();
    CHAIN_FOR_EACH(link, &mover->history) count++;
    CHAIN_FOR_EACH(link, &mover->history) {
        if (count < HISTORY_MAX || !migration_at(link)->ended_unix_ms) continue;
        chain_remove(&mover->history, link);
        mem_free(migration_at(link));
        count--;
    }
    chain_append(&mover->history, &copy->link);
    return copy;
}

static void conclude(struct migration *migration, bool has_moved, struct bytes reason)
{
    bool was_cancelled = bytes_equal(reason, BYTES(REASON_CANCELLED));

    migration->state = has_moved ? "completed" : was_cancelled ? "canceled" : "failed";
    migration->ended_unix_ms = clock_unix_ms();
    if (!has_moved) snprintf(migration->error, sizeof migration->error, "%.*s", (int)reason.size, reason.data);
    log_line(has_moved ? LOG_NOTICE : LOG_WARNING, "Migration %s of %d slots: %s%s%s", migration->id.text,
             slot_set_count(&migration->slots), migration->state, has_moved ? "" : ", since ", migration->error);
}

bool mover_import(struct mover *mover, const struct migration *wanted)
{
    pthread_mutex_lock(&mover->lock);
    bool is_free = !mover->requested && !(mover->current && mover->current->is_import);
    if (is_free) mover->requested = record(mover, wanted);
    pthread_mutex_unlock(&mover->lock);
    mover_wake(mover);
    return is_free;
}

int mover_cancel(struct mover *mover, const struct bytes *id)
{
    pthread_mutex_lock(&mover->lock);
    bool drops_request = is_named(mover->requested, id);
    bool stops_current = is_named(mover->current, id) && !mover->fault && !mover->current->is_bound &&
                         !transfer_binds(mover->stored.stage);
    if (drops_request) {
        conclude(mover->requested, false, BYTES(REASON_CANCELLED));
        mover->requested = NULL;
    }
    if (stops_current) transit_spoil(mover->node, REASON_CANCELLED);
    pthread_mutex_unlock(&mover->lock);
    if (stops_current) mover_wake(mover);
    return drops_request + stops_current;
}

size_t mover_show(struct mover *mover, const struct bytes *id, struct call *call,
                  void (*show)(struct call *call, const struct migration *migration))
{
    size_t count = 0;

    pthread_mutex_lock(&mover->lock);
    for (struct link *link = mover->history.last; link; link = link->previous) {
        if (!is_named(migration_at(link), id)) continue;
        show(call, migration_at(link));
        count++;
    }
    pthread_mutex_unlock(&mover->lock);
    return count;
}

bool desk_open(struct mover *mover, const struct migration *migration)
{
    pthread_mutex_lock(&mover->lock);
    if (migration)
        mover->current = record(mover, migration);
    else
        SWAP(mover->current, mover->requested);
    if (mover->current) mover->current->started_unix_ms = clock_unix_ms();
    mover->fault = NULL;
    pthread_mutex_unlock(&mover->lock);
    return mover->current;
}

void desk_update(struct mover *mover)
{
    pthread_mutex_lock(&mover->lock);
    if (mover->transfer.stage != TRANSFER_OVER) mover->current->state = transfer_stage_name(mover->transfer.stage);
    mover->current->is_bound |= transfer_binds(mover->transfer.stage);
    if (mover->paused_us && !mover->is_pausing) {
        mover->current->paused_ms = (mover->resumed_us - mover->paused_us) / 1000;
        mover->paused_us = 0;
    }
    pthread_mutex_unlock(&mover->lock);
}

void desk_close(struct mover *mover, struct bytes reason)
{
    pthread_mutex_lock(&mover->lock);
    conclude(mover->current, mover->has_moved, reason);
    mover->current = NULL;
    pthread_mutex_unlock(&mover->lock);
}
