#include "slots/transfer.h"

#include "slots/packet.h"

const char *transfer_stage_name(enum transfer_stage stage)
{
    static const char *const names[] = {"none",   "clearing", "asking",  "receiving", "decided",  "discarding",
                                        "queued", "sending",  "pausing", "sealed",    "released", "over"};
    return names[stage];
}

static bool carries_data(enum transfer_stage stage) { return stage >= TRANSFER_SENDING && stage <= TRANSFER_SEALED; }

static bool take_data(struct transfer *transfer, const struct transfer_message *message)
{
    if (!transfer->attempt) transfer->attempt = message->attempt;
    transfer->is_out_of_step |= message->attempt != transfer->attempt || message->position != transfer->position;
    if (transfer->is_out_of_step) return false;
    transfer->snapshot_size = message->snapshot_size;
    transfer->position += message->body.size;
    return true;
}

bool transfer_hear(struct transfer *transfer, const struct transfer_message *message)
{
    bool is_import = transfer_is_import(transfer->stage);

    if (message->stage != TRANSFER_OVER && transfer_is_import(message->stage) == is_import) return false;
    transfer->peer_stage = MAX(transfer->peer_stage, message->stage);
    if (!is_import && message->attempt == transfer->attempt)
        transfer->peer_position = MIN(message->position, transfer->position);
    return (transfer->stage == TRANSFER_ASKING || transfer->stage == TRANSFER_RECEIVING) &&
           carries_data(message->stage) && take_data(transfer, message);
}

static enum transfer_stage next_of_target(const struct transfer *transfer, struct transfer_facts facts)
{
    enum transfer_stage stage = transfer->stage, peer = transfer->peer_stage;
    bool has_peer_left = facts.is_peer_gone || peer >= TRANSFER_RELEASED;

    if (stage == TRANSFER_DECIDED) return has_peer_left ? TRANSFER_OVER : stage;
    if (stage == TRANSFER_DISCARDING) return facts.is_done ? TRANSFER_OVER : stage;
    if (facts.is_spoilt || has_peer_left || transfer->is_out_of_step) return TRANSFER_DISCARDING;
    if (stage == TRANSFER_CLEARING) return facts.is_done ? TRANSFER_ASKING : stage;
    if (stage == TRANSFER_ASKING) return transfer->attempt ? TRANSFER_RECEIVING : stage;
    return peer == TRANSFER_SEALED && facts.is_done ? TRANSFER_DECIDED : stage;
}

static enum transfer_stage next_of_source(const struct transfer *transfer, struct transfer_facts facts)
{
    enum transfer_stage stage = transfer->stage, peer = transfer->peer_stage;

    if (stage == TRANSFER_RELEASED) return facts.is_done ? TRANSFER_OVER : stage;
    if (stage == TRANSFER_SEALED && peer == TRANSFER_DECIDED) return TRANSFER_RELEASED;
    if (facts.is_peer_gone || peer >= TRANSFER_DECIDED) return TRANSFER_OVER;
    if (stage == TRANSFER_SEALED) return stage;
    if (facts.is_spoilt) return TRANSFER_OVER;
    if (!facts.is_done) return stage;
    return stage == TRANSFER_SENDING ? TRANSFER_PAUSING : TRANSFER_SEALED;
}

enum transfer_stage transfer_next(const struct transfer *transfer, struct transfer_facts facts)
{
    if (transfer->stage == TRANSFER_OVER) return TRANSFER_OVER;
    return transfer_is_import(transfer->stage) ? next_of_target(transfer, facts) : next_of_source(transfer, facts);
}

struct transfer_message transfer_tell(const struct transfer *transfer, struct bytes body)
{
    return (struct transfer_message){transfer->id,       transfer->stage,         transfer->attempt,
                                     transfer->position, transfer->snapshot_size, body};
}

void transfer_encode(const struct transfer_message *message, struct buffer *payload)
{
    buffer_append(payload, node_id_bytes(&message->id));
    field_put(payload, message->stage, 1);
    field_put(payload, message->attempt, 8);
    field_put(payload, message->position, 8);
    field_put(payload, message->snapshot_size, 8);
    buffer_append(payload, message->body);
}

bool transfer_decode(struct bytes payload, struct transfer_message *message)
{
    struct field_reader reader = {.rest = payload};

    message->id = field_take_id(&reader);
    message->stage = (enum transfer_stage)field_take(&reader, 1);
    message->attempt = field_take(&reader, 8);
    message->position = field_take(&reader, 8);
    message->snapshot_size = field_take(&reader, 8);
    message->body = reader.rest;
    return !reader.has_failed && message->stage > TRANSFER_UNHEARD && message->stage <= TRANSFER_OVER;
}
