/* The messages that carry rolls and pledges between slotd nodes.
 *
 *   ROLL     one member's record. With a round it is the sender's own, and asks for a receipt.
 *   RECEIPT  says that the roll is on disk, and whom its sender vouches for.
 *   BALLOT   goes before a vote: whom the voter vouches for, and every record that it has. The winner becomes a voter,
 *            and so knows whatever any majority had stored.
 *
 * All three are: round (8 bytes), serial (8), count of records (2), the records, and the ids that are vouched for.
 * A record is: id, pledged epoch (8), pledged slot (2), serial (8), conceded epoch (8), whether open (1), count of
 * ids (1), the ids. */
#include "slots/agent/parts.h"

static struct draft begin(struct agent *agent, enum addition addition, uint64_t round, uint64_t serial, size_t records)
{
    struct draft draft = draft_addition(agent, addition);

    field_put(&agent->agenda.bytes, round, 8);
    field_put(&agent->agenda.bytes, serial, 8);
    field_put(&agent->agenda.bytes, records, 2);
    return draft;
}

static void put_record(struct buffer *out, const struct member *member)
{
    buffer_append(out, node_id_bytes(&member->id));
    field_put(out, member->pledge.epoch, 8);
    field_put(out, (uint64_t)member->pledge.slot, 2);
    field_put(out, member->roll.serial, 8);
    field_put(out, member->roll.conceded_epoch, 8);
    field_put(out, member->roll.is_open, 1);
    field_put(out, member->roll.count, 1);
    for (size_t i = 0; i < member->roll.count; i++) buffer_append(out, node_id_bytes(&member->roll.ids[i]));
}

static void put_vouched(struct agent *agent)
{
    FOR_EACH_MEMBER(member, &agent->topology)
        if (quorum_vouches_for(agent, member)) buffer_append(&agent->agenda.bytes, node_id_bytes(&member->id));
}

void ledger_send_roll(struct agent *agent, const struct member *of, uint64_t round, uint64_t link)
{
    struct draft draft = begin(agent, ADDITION_ROLL, round, of->roll.serial, 1);

    put_record(&agent->agenda.bytes, of);
    send_on(agent, &draft, link);
}

void ledger_send_ballot(struct agent *agent, uint64_t link)
{
    struct draft draft = begin(agent, ADDITION_BALLOT, agent->topology.last_vote_epoch, 0, agent->topology.count);

    FOR_EACH_MEMBER(member, &agent->topology) put_record(&agent->agenda.bytes, member);
    put_vouched(agent);
    send_on(agent, &draft, link);
}

static void take_record(struct agent *agent, struct field_reader *reader, bool inherits_pledge)
{
    struct node_id id = field_take_id(reader);
    struct pledge pledge = {.since_ms = agent->now_ms};
    struct roll roll = {0};

    pledge.epoch = field_take(reader, 8);
    pledge.slot = (int)field_take(reader, 2);
    roll.serial = field_take(reader, 8);
    roll.conceded_epoch = field_take(reader, 8);
    roll.is_open = field_take(reader, 1);
    roll.count = field_take(reader, 1);
    reader->has_failed |=
        roll.count > (roll.is_open ? 0 : ROLL_MAX) || pledge.slot >= SLOT_COUNT || pledge.epoch > EPOCH_MAX;
    for (size_t i = 0; i < roll.count && !reader->has_failed; i++) roll.ids[i] = field_take_id(reader);

    struct member *member = topology_find(&agent->topology, &id);
    if (reader->has_failed || !member || !member_is_peer(member)) return;
    if (roll.serial > member->roll.serial) {
        member->roll = roll;
        must_save(agent);
    }
    if (inherits_pledge && pledge.epoch > member->pledge.epoch) {
        member->pledge = pledge;
        must_save(agent);
    }
}

static bool names(struct bytes ids, const struct member *member)
{
    for (size_t at = 0; at + NODE_ID_SIZE <= ids.size; at += NODE_ID_SIZE)
        if (memcmp(ids.data + at, member->id.text, NODE_ID_SIZE) == 0) return true;
    return false;
}

/* Returns whether any voter is doubted. */
static bool take_doubts(struct agent *agent, struct bytes vouched)
{
    bool has_doubts = false;

    FOR_EACH_MEMBER(member, &agent->topology)
        if (member_is_voter(member) && !names(vouched, member)) has_doubts = member->contact.is_doubted = true;
    return has_doubts;
}

static void take_receipt(struct agent *agent, struct member *sender, uint64_t round, struct bytes vouched)
{
    struct roll_call *call = &agent->roll_call;

    if (!call->is_under_way || round != call->round || !member_is_voter(sender)) return;
    /* One that has voted for a replica of this node, or knows of a successor, must not let it stop waiting. */
    sender->contact.agrees = names(vouched, myself(agent));
    call->is_spoilt |= !sender->contact.agrees || take_doubts(agent, vouched);
    if (!agent->disputed_ms && !(sender->contact.agrees && quorum_vouches_for(agent, myself(agent))))
        agent->disputed_ms = agent->now_ms;
    agent->must_review = true;
}

static void send_receipt(struct agent *agent, uint64_t round, uint64_t serial, uint64_t link)
{
    struct draft receipt = begin(agent, ADDITION_RECEIPT, round, serial, 0);

    if (member_is_voter(myself(agent))) put_vouched(agent);
    send_on(agent, &receipt, link);
}

void ledger_receive(struct agent *agent, struct member *sender, const struct event *event)
{
    enum addition addition = event->packet->addition;
    struct field_reader reader = {.rest = event->packet->payload};

    if (addition != ADDITION_ROLL && addition != ADDITION_RECEIPT && addition != ADDITION_BALLOT) return;
    uint64_t round = field_take(&reader, 8), serial = field_take(&reader, 8);
    for (size_t count = field_take(&reader, 2); count && !reader.has_failed; count--)
        take_record(agent, &reader, addition == ADDITION_BALLOT);
    if (reader.has_failed || !round) return;

    if (addition == ADDITION_ROLL) {
        send_receipt(agent, round, serial, event->link);
    } else if (addition == ADDITION_RECEIPT) {
        sender->contact.stored_serial = serial;
        take_receipt(agent, sender, round, reader.rest);
    } else if (round == agent->election.epoch) {
        take_doubts(agent, reader.rest);
    }
}
