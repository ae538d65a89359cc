/* The mover's thread: it hears the peer, does the work of its stage, and asks slots/transfer.h what comes next. */
#include <ctype.h>

#include "net/clock.h"
#include "net/memory.h"
#include "net/random.h"
#include "server/cluster/control.h"
#include "server/front/pause.h"
#include "server/migration/state.h"

enum { TELL_EVERY_US = 100 * 1000, POLL_PAUSE_US = 200, POLL_SWEEP_US = 5000 };

/* The source pauses once the target is this close, so that little is left to wait for. */
enum { CAUGHT_UP_BYTES = 128 * 1024 };

/* What the agent knows of this node and its peer. */
struct survey {
    struct node_id myself, partner; /* The partner is empty if it is gone. */
    bool is_primary, is_confirmed, is_partner_sound;
    int64_t node_timeout_us;
};

static struct survey survey(const struct mover *mover)
{
    const struct agent *agent = control_lock(mover->node);
    const struct member *partner = transit_partner(&agent->topology, &mover->peer);
    struct survey survey = {
        .myself = agent->topology.myself->id,
        .partner = partner ? partner->id : (struct node_id){""},
        .is_primary = !member_is_replica(agent->topology.myself) && node_has_own_data(mover->node),
        .is_confirmed = agent_may_acknowledge(agent),
        .is_partner_sound = partner && node_id_equal(&partner->id, &mover->peer) && !member_is_failing(partner) &&
                            !member_is_replica(partner),
        .node_timeout_us = agent->options.node_timeout_ms * 1000,
    };

    control_unlock(mover->node);
    return survey;
}

/* Giving up */

static const char own_reason[] = "";

void mover_fail(struct mover *mover, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!mover->fault) buffer_vprintf(&mover->reason, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < mover->reason.size; i++)
        if (!isprint((unsigned char)mover->reason.data[i])) mover->reason.data[i] = '?';
    mover_spoil(mover, own_reason);
}

static struct bytes reason_of(const struct mover *mover)
{
    const char *fault = mover->fault;

    return !fault ? BYTES("it was interrupted") : fault == own_reason ? buffer_bytes(&mover->reason) : bytes_of(fault);
}

/* Telling */

static void send_message(struct mover *mover, const struct node_id *to, const struct transfer_message *message)
{
    struct buffer payload = {0};

    transfer_encode(message, &payload);
    struct agent *agent = control_lock(mover->node);
    const struct member *partner = transit_partner(&agent->topology, to);
    if (partner) agent_send_addition(agent, partner, ADDITION_TRANSFER, buffer_bytes(&payload));
    control_unlock(mover->node);
    control_wake(mover->node->cluster.control);
    buffer_free(&payload);
}

void mover_tell(struct mover *mover, struct bytes body)
{
    struct transfer_message message = transfer_tell(&mover->transfer, body);

    send_message(mover, &mover->peer, &message);
    mover->told_us = clock_steady_us();
}

static void tell_stage(struct mover *mover)
{
    switch (mover->transfer.stage) {
    case TRANSFER_CLEARING: break;
    case TRANSFER_ASKING: mover_tell(mover, slot_set_bytes(&mover->current->slots)); break;
    case TRANSFER_DISCARDING:
    case TRANSFER_OVER: mover_tell(mover, reason_of(mover)); break;
    default: mover_tell(mover, BYTES("")); break;
    }
}

static void answer(struct mover *mover, const struct mover_letter *letter, enum transfer_stage stage,
                   const char *reason)
{
    send_message(mover, &letter->sender,
                 &(struct transfer_message){.id = letter->message.id, .stage = stage, .body = bytes_of(reason)});
}

/* Beginning and ending */

static void finish(struct mover *mover)
{
    desk_close(mover, reason_of(mover));
    buffer_free(&mover->reason);
    export_free(mover);
    import_free(mover);
}

static void begin(struct mover *mover, enum transfer_stage stage)
{
    const struct migration *migration = mover->current;

    mover->transfer = (struct transfer){.id = migration->id, .stage = TRANSFER_OVER};
    if (!migration->is_import) mover->transfer.attempt = random_u64() | 1;
    mover->peer = migration->is_import ? migration->source : migration->target;
    mover->has_moved = false;
    stage_enter(mover, stage);
    if (mover->transfer.stage != TRANSFER_OVER) return;
    mover_spoil(mover, "the node is failing over");
    finish(mover);
}

static void take_up(struct mover *mover, const struct survey *survey, const struct transit *transit)
{
    bool is_import = transfer_is_import(transit->stage);

    desk_open(mover, &(struct migration){.id = transit->id,
                                         .source = is_import ? transit->peer : survey->myself,
                                         .target = is_import ? survey->myself : transit->peer,
                                         .slots = transit->slots,
                                         .is_import = is_import});
    begin(mover, transfer_resumed(transit->stage));
}

static void find_work(struct mover *mover, const struct survey *survey)
{
    if (mover->has_stored && survey->is_primary) {
        if (!survey->is_confirmed || mover->node->cluster.control->roles.is_pausing) return;

        struct transit stored = stage_recall(mover);
        if (stored.stage != TRANSFER_OVER) take_up(mover, survey, &stored);
    } else if (desk_open(mover, NULL)) {
        begin(mover, TRANSFER_CLEARING);
    }
}

/* Hearing */

static void hear_stranger(struct mover *mover, const struct survey *survey, const struct mover_letter *letter)
{
    const struct transfer_message *message = &letter->message;
    struct transit asked = {TRANSFER_SENDING, message->id, letter->sender, no_slots};

    /* A node that may still find the transfer in its data, or in a replica's, must not deny it. */
    if (!survey->is_primary || !survey->is_confirmed || (mover->has_stored && !mover->current)) return;
    if (message->stage == TRANSFER_OVER) return;
    if (message->stage != TRANSFER_ASKING || !slot_set_parse(message->body, &asked.slots))
        answer(mover, letter, TRANSFER_OVER, "the other node has restarted, or has given up");
    else if (mover->transfer.stage == TRANSFER_ASKING)
        answer(mover, letter, TRANSFER_OVER, "the source is waiting to import slots itself");
    else if (mover->current)
        answer(mover, letter, TRANSFER_QUEUED, "");
    else
        take_up(mover, survey, &asked);
}

static void hear(struct mover *mover, const struct survey *survey, const struct mover_letter *letter)
{
    const struct transfer_message *message = &letter->message;

    if (!mover->current || !node_id_equal(&message->id, &mover->transfer.id)) {
        hear_stranger(mover, survey, letter);
    } else if (transfer_hear(&mover->transfer, message)) {
        import_take(mover, message->body);
        if (message->body.size) mover->told_us = 0;
    } else if (message->stage == TRANSFER_OVER || message->stage == TRANSFER_DISCARDING) {
        mover_fail(mover, "%.*s", (int)MIN(message->body.size, 255), message->body.data);
    }
}

/* Working */

/* Returns whether the work of the stage is done. */
static bool work(struct mover *mover)
{
    const struct transfer *transfer = &mover->transfer;

    switch (transfer->stage) {
    case TRANSFER_RECEIVING: return import_apply(mover);
    case TRANSFER_DECIDED: return stage_claim(mover), true;
    case TRANSFER_SENDING:
        return export_send(mover) && transfer->peer_position >= transfer->snapshot_size &&
               transfer->position - transfer->peer_position <= CAUGHT_UP_BYTES;
    case TRANSFER_PAUSING: {
        bool is_settled = pause_is_settled(mover->node);
        return export_send(mover) && is_settled;
    }
    case TRANSFER_ASKING:
    case TRANSFER_SEALED: return false;
    default: return stage_sweep(mover);
    }
}

static void look_for_trouble(struct mover *mover, const struct survey *survey)
{
    const struct transfer *transfer = &mover->transfer;
    int64_t now_us = clock_steady_us();

    if (transfer->is_out_of_step) mover_spoil(mover, "the source has restarted, or the link to it broke");
    if (!survey->is_partner_sound) mover_spoil(mover, "the other node has failed");
    if (mover->node->cluster.control->roles.is_pausing) mover_spoil(mover, "the node is failing over");
    if (transfer->stage == TRANSFER_ASKING && !transfer->peer_stage &&
        now_us - mover->entered_us > survey->node_timeout_us)
        mover_spoil(mover, "the source does not answer, and may not be slotd");
    if (mover->is_pausing && now_us - mover->paused_us > survey->node_timeout_us) {
        mover_spoil(mover, "writes were paused for cluster-node-timeout");
        stage_end_pause(mover);
    }
}

static int64_t sleep_us_in(enum transfer_stage stage)
{
    if (stage == TRANSFER_PAUSING) return POLL_PAUSE_US;
    bool is_sweeping = stage == TRANSFER_CLEARING || stage == TRANSFER_DISCARDING || stage == TRANSFER_RELEASED;
    return is_sweeping ? POLL_SWEEP_US : TELL_EVERY_US;
}

/* Returns how long the thread may sleep. */
static int64_t advance(struct mover *mover)
{
    struct survey now = survey(mover);
    enum transfer_stage stage = mover->transfer.stage;

    if (!now.is_primary) {
        mover_spoil(mover, "the node has become a replica");
        stage_abandon(mover);
        finish(mover);
        return 0;
    }
    look_for_trouble(mover, &now);
    if (!mover->is_stage_safe) stage_enter(mover, stage);
    if (!mover->is_stage_safe) return TELL_EVERY_US;

    struct transfer_facts facts = {.is_done = work(mover), .is_peer_gone = !now.partner.text[0]};
    facts.is_spoilt = mover->fault;
    enum transfer_stage next = transfer_next(&mover->transfer, facts);
    bool must_tell = clock_steady_us() - mover->told_us >= TELL_EVERY_US;
    if (must_tell && (next == stage || stage == TRANSFER_RELEASED)) tell_stage(mover);
    if (next != stage) stage_enter(mover, next);
    if (mover->transfer.stage == stage) return sleep_us_in(stage);
    if (mover->transfer.stage == TRANSFER_OVER) {
        if (!mover->has_moved) tell_stage(mover);
        finish(mover);
    }
    return 0;
}

void *mover_run(void *argument)
{
    struct mover *mover = argument;

    for (int64_t sleep_us = 0;;) {
        struct chain letters = desk_wait(mover, sleep_us);
        struct survey now = survey(mover);

        if (!mover->current) find_work(mover, &now);
        CHAIN_FOR_EACH(link, &letters) {
            hear(mover, &now, CONTAINER_OF(link, struct mover_letter, link));
            mem_free(CONTAINER_OF(link, struct mover_letter, link));
        }
        sleep_us = mover->current ? advance(mover) : mover->has_stored ? TELL_EVERY_US : -1;
    }
    return NULL;
}
