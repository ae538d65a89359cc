/* transfer.h: the decisions in an atomic move of slots from a source to a target. It does no I/O.
 *
 * Each side tells the other its stage, again and again, so a lost message costs only time. The move takes place when
 * the target has stored DECIDED, which it does only after the source has stored SEALED. A sealed source takes no write
 * until it knows the outcome. Whoever succeeds either side, after a crash or a failover, resumes from what is stored.
 *
 * Thread:    any, one at a time.
 * Invariant: disk before wire. A stage that transfer_stores is neither told nor acted on until the log and the in-sync
 *            replicas have it. */
#pragma once

#include "net/buffer.h"
#include "slots/identity.h"

/* Each side goes through its stages in this order. The numbers are on the bus and in the log. */
enum transfer_stage {
    TRANSFER_UNHEARD,
    /* The target's. */
    TRANSFER_CLEARING, /* It hides the slots, and deletes any keys that it has in them. */
    TRANSFER_ASKING,
    TRANSFER_RECEIVING,
    TRANSFER_DECIDED, /* It has all the data, and claims the slots. */
    TRANSFER_DISCARDING,
    /* The source's. */
    TRANSFER_QUEUED,  /* Only said, by a node that is busy with another transfer. */
    TRANSFER_SENDING, /* A snapshot, and then the changes since. */
    TRANSFER_PAUSING,
    TRANSFER_SEALED,
    TRANSFER_RELEASED, /* It has given the slots up, and deletes their keys. */
    /* Also what a primary says of a transfer that it does not know. */
    TRANSFER_OVER,
};

struct transfer_message {
    struct node_id id;
    enum transfer_stage stage;
    uint64_t attempt;       /* Drawn by the source. It tells one snapshot from the next, after a restart. */
    uint64_t position;      /* In the data: from the source, of the body; from the target, up to where it has it. */
    uint64_t snapshot_size; /* From the source, once it is known. */
    struct bytes body;      /* The source's data, the slots that are asked for, or the reason for giving up. */
};

struct transfer {
    struct node_id id;
    enum transfer_stage stage, peer_stage;
    uint64_t attempt, snapshot_size;
    uint64_t position, peer_position;
    bool is_out_of_step; /* Data has been lost on the way, or comes from another attempt. */
};

/* What the host knows. */
struct transfer_facts {
    bool is_done;      /* With the work of the stage: deleting, catching up, or pausing and sending the rest. */
    bool is_spoilt;    /* Something speaks against the move. It counts only until the side is bound. */
    bool is_peer_gone; /* Its shard is no longer part of the cluster. */
};

static inline bool transfer_is_import(enum transfer_stage stage) { return stage <= TRANSFER_DISCARDING; }

/* Whether the side can no longer call the move off by itself. */
static inline bool transfer_binds(enum transfer_stage stage)
{
    return stage == TRANSFER_DECIDED || stage == TRANSFER_SEALED || stage == TRANSFER_RELEASED;
}

/* What is stored stays until the transfer is over. */
static inline bool transfer_stores(enum transfer_stage stage)
{
    return stage == TRANSFER_CLEARING || transfer_binds(stage);
}

static inline enum transfer_stage transfer_resumed(enum transfer_stage stored)
{
    return stored == TRANSFER_CLEARING ? TRANSFER_DISCARDING : stored;
}

const char *transfer_stage_name(enum transfer_stage stage);

/* Takes a message about this transfer. Returns whether its body is the next part of the data. */
bool transfer_hear(struct transfer *transfer, const struct transfer_message *message);

enum transfer_stage transfer_next(const struct transfer *transfer, struct transfer_facts facts);

/* Whether the source has promised to take no more writes for the slots. */
static inline bool transfer_has_consent(const struct transfer *transfer)
{
    return transfer->peer_stage == TRANSFER_SEALED || transfer->peer_stage == TRANSFER_RELEASED;
}

struct transfer_message transfer_tell(const struct transfer *transfer, struct bytes body);

void transfer_encode(const struct transfer_message *message, struct buffer *payload);
/* The body points into the payload, which may hold anything. */
bool transfer_decode(struct bytes payload, struct transfer_message *message);
