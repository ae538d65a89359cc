#include "server/persist/journal.h"

#include <errno.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/thread.h"
#include "server/admin/spikes.h"
#include "server/front/client.h"
#include "server/node.h"
#include "server/persist/files.h"
#include "server/persist/log_space.h"
#include "server/replication/replication.h"
#include "server/shard/spool.h"

/* Mail that waits for a position to be committed. */
struct hold {
    struct link link;
    int64_t position, offset;
    struct mail_list mail;
};

struct journal *journal_create(struct node *node)
{
    struct journal *journal = mem_zalloc_isolated(sizeof *journal);

    journal->node = node;
    journal->fd = journal->retired_fd = NO_FILE;
    journal->database = -1;
    journal->replicated = NO_REPLICA_AWAITED;
    mutex_init_spinning(&journal->lock);
    pthread_mutex_init(&journal->space_lock, NULL);
    pthread_cond_init(&journal->needs_syncer, NULL);
    pthread_cond_init(&journal->has_advanced, NULL);
    return journal;
}

static void take_commands(struct journal *journal, struct effects *effects)
{
    struct buffer *pending = &journal->pending.commands, *commands = &effects->commands;
    size_t size_before = pending->size, unfinished = commands->size - effects->unit_start;

    if (journal->database != effects->first_database) effects_select(pending, effects->first_database);
    if (!pending->size && !unfinished) {
        SWAP(*pending, *commands);
    } else {
        spool_append(pending, (struct bytes){commands->data, effects->unit_start});
        buffer_drop_front(commands, effects->unit_start);
        if (!unfinished) spool_empty(commands);
    }
    journal->appended += (int64_t)(pending->size - size_before);
    effects->room -= (int64_t)(pending->size - size_before);
    journal->database = effects->first_database = effects->unit_database;
    effects->unit_start = 0;
}

bool journal_append(struct journal *journal, struct effects *effects, struct outbox *outbox)
{
    if (!effects->unit_start && !outbox->after_commit.first && (!journal->has_backlog || !outbox->after_write.first)) {
        mail_post_all(&outbox->after_write);
        return false;
    }
    pthread_mutex_lock(&journal->lock);
    if (effects->unit_start) take_commands(journal, effects);
    if (UNLIKELY(journal->faults & JOURNAL_ISOLATED)) mail_post_all(&outbox->after_write);
    mail_list_take(&journal->pending.mail.after_write, &outbox->after_write);
    mail_list_take(&journal->pending.mail.after_commit, &outbox->after_commit);
    atomic_store_explicit(&journal->has_backlog, true, memory_order_relaxed);
    pthread_mutex_unlock(&journal->lock);
    return true;
}

static bool syncs_always(const struct journal *journal)
{
    return journal->fd != NO_FILE && journal->node->settings->appendfsync == APPENDFSYNC_ALWAYS;
}

void journal_commit(struct journal *journal)
{
    int64_t committed = syncs_always(journal) ? journal->synced : journal->written;
    /* With a tap, writes always come this way, so that none slips past when a replica begins to be awaited. */
    bool holds_writes =
        syncs_always(journal) || journal->is_tapped || journal->replicated != NO_REPLICA_AWAITED || journal->faults;
    struct mail_list released = {0};

    node_set_bar(journal->node, BAR_LOG_FAULT, journal->faults);
    if (holds_writes != journal->holds_writes) journal->holds_writes = holds_writes;
    CHAIN_FOR_EACH(link, &journal->holds) {
        struct hold *hold = CONTAINER_OF(link, struct hold, link);
        if (hold->position > committed || hold->offset > journal->replicated) break;
        mail_list_take(&released, &hold->mail);
        chain_remove(&journal->holds, link);
        mem_free(hold);
    }
    mail_post_all(&released);
    pthread_cond_broadcast(&journal->has_advanced);
}

static bool has_anything(const struct journal_round *round)
{
    return round->commands.size || round->mail.after_write.first || round->mail.after_commit.first;
}

/* Runs without the lock. Returns an errno, or 0. */
static int write_out(const struct journal *journal, struct journal_round *round)
{
    struct bytes rest = bytes_slice(buffer_bytes(&round->commands), round->written_size, round->commands.size);
    int64_t start_us = journal->node->settings->latency_monitor_threshold ? clock_steady_us() : 0;
    int error = journal->fd == NO_FILE || file_write(journal->fd, &rest) ? 0 : errno;

    if (start_us) spike_note(journal->node, SPIKE_LOG_WRITE, clock_steady_us() - start_us);
    round->written_size = round->commands.size - rest.size;
    if (error) return error;
    if (journal->is_tapped && round->commands.size)
        round->end_offset = replication_take_writes(journal->node->replication, buffer_bytes(&round->commands));
    if (UNLIKELY(journal->listener)) journal->listener(journal->listener_context, buffer_bytes(&round->commands));
    mail_post_all(&round->mail.after_write);
    return 0;
}

static void finish_round(struct journal *journal, struct journal_round *round)
{
    int64_t size = (int64_t)round->commands.size;
    bool wakes_syncer = size && (journal->synced == journal->written || syncs_always(journal));

    journal->written += size;
    journal->file_size += size;
    if (journal->is_tapped && size) journal->streamed = round->end_offset;
    if (journal->fd == NO_FILE)
        journal->synced = journal->written;
    else if (wakes_syncer)
        pthread_cond_signal(&journal->needs_syncer);
    if (round->mail.after_commit.first) {
        struct hold *hold = mem_zalloc(sizeof *hold);
        hold->position = journal->written;
        hold->offset = journal->streamed;
        mail_list_take(&hold->mail, &round->mail.after_commit);
        chain_append(&journal->holds, &hold->link);
    }
    spool_empty(&round->commands);
    round->written_size = 0;
}

static void note_write_failure(struct journal *journal, int error)
{
    if (journal->faults & JOURNAL_WRITE_FAILED) return;
    log_line(LOG_WARNING, "Cannot write to the log: %s. Writes are refused until that works", strerror(error));
    journal->error = error;
    journal->faults |= JOURNAL_WRITE_FAILED;
    pthread_cond_signal(&journal->needs_syncer);
}

/* Takes up the round that failed, or else the pending one. Lets go of the lock meanwhile. */
static bool write_round(struct journal *journal)
{
    struct journal_round *round = &journal->under_way;

    if (!has_anything(round)) SWAP(*round, journal->pending);
    journal->is_writing = true;
    pthread_mutex_unlock(&journal->lock);
    int error = write_out(journal, round);
    pthread_mutex_lock(&journal->lock);
    journal->is_writing = false;

    if (error)
        note_write_failure(journal, error);
    else
        finish_round(journal, round);
    journal->has_backlog = error || has_anything(&journal->pending);
    journal_commit(journal);
    return !error;
}

bool journal_write(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    bool is_due = journal->has_backlog && !journal->is_writing && !(journal->faults & JOURNAL_WRITE_FAILED);
    bool is_owed = is_due && write_round(journal) && journal->has_backlog;
    pthread_mutex_unlock(&journal->lock);
    return is_owed;
}

/* Writes up to `position`, or all if more is not on its way. */
static bool write_through(struct journal *journal, int64_t position)
{
    while (journal->is_writing || (journal->has_backlog && journal->written <= position)) {
        if (journal->is_writing)
            pthread_cond_wait(&journal->has_advanced, &journal->lock);
        else if (!write_round(journal))
            return false;
    }
    return true;
}

static void clear_faults(struct journal *journal, unsigned faults)
{
    if (journal->faults & faults) log_line(LOG_WARNING, "The log is whole again");
    journal->faults &= ~faults;
    journal_commit(journal);
    pthread_cond_signal(&journal->needs_syncer);
}

void journal_retry(struct journal *journal)
{
    if (write_through(journal, INT64_MAX)) clear_faults(journal, JOURNAL_WRITE_FAILED | JOURNAL_ISOLATED);
}

static void mark_key(void *slots, struct bytes key, UNUSED const struct key_spec *spec)
{
    slot_set_add(slots, key_slot(key));
}

static void mark_unwritten(struct slot_set *slots, struct bytes commands)
{
    struct arena arena = {0};

    while (commands.size) {
        struct request request = effects_take(&commands, &arena);

        if (request.command->scope == SCOPE_NODE) slot_set_add_range(slots, 0, SLOT_COUNT - 1);
        request_visit_keys(&request, mark_key, slots);
    }
    arena_free(&arena);
}

bool journal_lacks_keys(const struct journal *journal, const struct request *request)
{
    struct slot_set slots = no_slots;

    request_visit_keys(request, mark_key, &slots);
    return slot_set_overlaps(&slots, &journal->unwritten_slots);
}

void journal_isolate(struct journal *journal)
{
    struct journal_round *rounds[] = {&journal->under_way, &journal->pending};

    pthread_mutex_lock(&journal->lock);
    while (journal->is_writing) pthread_cond_wait(&journal->has_advanced, &journal->lock);
    journal->unwritten_slots = no_slots;
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        mark_unwritten(&journal->unwritten_slots, buffer_bytes(&rounds[i]->commands));
        /* Any of this mail may tell of an unwritten change, so all of it waits for the last one. */
        mail_list_take(&journal->pending.mail.after_commit, &rounds[i]->mail.after_write);
    }
    if (journal->faults & JOURNAL_WRITE_FAILED) journal->faults |= JOURNAL_ISOLATED;
    log_line(LOG_WARNING, "Keys whose changes the log lacks cannot be read for now. Reads of other keys go on");
    pthread_mutex_unlock(&journal->lock);
}

void journal_await_retired(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    while (journal->retired_fd != NO_FILE) pthread_cond_wait(&journal->has_advanced, &journal->lock);
    pthread_mutex_unlock(&journal->lock);
}

static void review_readers(const struct journal *journal)
{
    journal->node->records_effects = journal->fd != NO_FILE || journal->is_tapped || journal->listener;
}

bool journal_switch(struct journal *journal, int fd, int64_t size, int64_t *position)
{
    pthread_mutex_lock(&journal->lock);
    ASSERT(journal->retired_fd == NO_FILE);
    bool may_switch = write_through(journal, INT64_MAX) || fd == NO_FILE;
    if (may_switch) {
        journal->retired_fd = journal->fd;
        journal->fd = fd;
        review_readers(journal);
        write_through(journal, INT64_MAX); /* Without a file, what could not be written is let go. */
        if (fd == NO_FILE) journal->synced = journal->written;
        clear_faults(journal, fd == NO_FILE ? UINT_MAX : JOURNAL_WRITE_FAILED | JOURNAL_ISOLATED);
        journal->file_size = size;
        journal->database = -1;
        log_space_reset(journal);
    }
    *position = journal->appended;
    pthread_mutex_unlock(&journal->lock);
    return may_switch;
}

static void set_tap(struct journal *journal, bool is_tapped, int64_t offset)
{
    if (journal->is_tapped != is_tapped) journal->streamed = offset;
    journal->is_tapped = is_tapped;
    review_readers(journal);
    journal_commit(journal);
}

bool journal_tap(struct journal *journal, int64_t offset)
{
    pthread_mutex_lock(&journal->lock);
    bool is_written = write_through(journal, INT64_MAX);
    if (is_written) {
        journal->database = -1;
        set_tap(journal, true, offset);
    }
    pthread_mutex_unlock(&journal->lock);
    return is_written;
}

bool journal_listen(struct journal *journal, void (*listener)(void *context, struct bytes commands), void *context)
{
    pthread_mutex_lock(&journal->lock);
    bool is_written = write_through(journal, INT64_MAX);
    journal->listener = is_written ? listener : NULL;
    journal->listener_context = context;
    review_readers(journal);
    pthread_mutex_unlock(&journal->lock);
    return is_written;
}

static void disown(const struct mail_list *list)
{
    for (const struct mail *mail = list->first; mail; mail = mail->next) {
        if (!mail->answers) continue;
        mail->answers->is_silenced = true;
        client_kill(mail->answers);
    }
}

static bool disown_unreplicated(struct journal *journal)
{
    bool is_written = write_through(journal, INT64_MAX);

    disown(&journal->under_way.mail.after_commit);
    disown(&journal->pending.mail.after_commit);
    CHAIN_FOR_EACH(link, &journal->holds) {
        struct hold *hold = CONTAINER_OF(link, struct hold, link);
        if (hold->offset > journal->replicated) disown(&hold->mail);
    }
    return is_written;
}

void journal_disown_unreplicated(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    disown_unreplicated(journal);
    pthread_mutex_unlock(&journal->lock);
}

bool journal_untap(struct journal *journal, int *database)
{
    pthread_mutex_lock(&journal->lock);
    bool is_written = disown_unreplicated(journal);
    *database = MAX(journal->database, 0);
    journal->replicated = NO_REPLICA_AWAITED;
    set_tap(journal, false, 0);
    pthread_mutex_unlock(&journal->lock);
    return is_written;
}

void journal_note_replicated(struct journal *journal, int64_t offset)
{
    pthread_mutex_lock(&journal->lock);
    if (journal->replicated != offset) {
        journal->replicated = offset;
        journal_commit(journal);
    }
    pthread_mutex_unlock(&journal->lock);
}

struct journal_progress journal_progress(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    struct journal_progress progress = {journal->written, journal->synced, journal->streamed};
    pthread_mutex_unlock(&journal->lock);
    return progress;
}

void journal_ask_sync(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    journal->wanted_synced = MAX(journal->wanted_synced, journal->written);
    pthread_cond_signal(&journal->needs_syncer);
    pthread_mutex_unlock(&journal->lock);
}

void journal_review(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    clear_faults(journal, 0);
    pthread_mutex_unlock(&journal->lock);
}

bool journal_sync(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    int64_t position = journal->wanted_synced = journal->appended;
    write_through(journal, position);
    pthread_cond_signal(&journal->needs_syncer);
    while (!journal->faults && (journal->synced < position || journal->retired_fd != NO_FILE))
        pthread_cond_wait(&journal->has_advanced, &journal->lock);
    bool is_synced = journal->synced >= position;
    pthread_mutex_unlock(&journal->lock);
    return is_synced;
}

void journal_note_base(struct journal *journal, int64_t position)
{
    journal_await_retired(journal);
    pthread_mutex_lock(&journal->lock);
    journal->synced = MAX(journal->synced, position);
    clear_faults(journal, journal->doubtful_until <= position ? JOURNAL_SYNC_FAILED : 0);
    pthread_mutex_unlock(&journal->lock);
}
