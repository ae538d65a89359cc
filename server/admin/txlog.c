#include "server/admin/txlog.h"

#include <ctype.h>

#include "server/commands/reply.h"
#include "server/node.h"
#include "server/worker.h"

static const char *const reason_names[] = {
    [TXLOG_WATCH] = "watch",     [TXLOG_CONDITION] = "condition", [TXLOG_CROSSSLOT] = "crossslot",
    [TXLOG_REFUSED] = "refused", [TXLOG_ROLLBACK] = "rollback",
};

void txlog_key_set(struct txlog_key *kept, struct bytes key, int slot)
{
    kept->slot = (uint16_t)slot;
    kept->size = (uint16_t)MIN(key.size, sizeof kept->start);
    bytes_copy(kept->start, bytes_slice(key, 0, kept->size));
}

void txlog_set_cause(struct txlog_draft *draft, struct bytes cause)
{
    *bytes_copy(draft->facts.cause, bytes_slice(cause, 0, MIN(cause.size, TXLOG_CAUSE_BYTES - 1))) = '\0';
}

/* Takes only the error's code, since its text may quote values. */
static void set_error(struct txlog_draft *draft, struct bytes error)
{
    size_t start = bytes_start_with(error, BYTES("-")), end = start;

    while (end < error.size && (isupper((unsigned char)error.data[end]) || error.data[end] == '_')) end++;
    bool has_code = end > start && (end == error.size || isspace((unsigned char)error.data[end]));
    txlog_set_cause(draft, has_code ? bytes_slice(error, start, end) : BYTES("ERR"));
}

static void add_key(struct txlog_draft *draft, struct bytes key, int slot)
{
    uint16_t *slots = draft->facts.slots;
    bool spans_slots = false;

    for (size_t i = 0; i < draft->key_count; i++) {
        if (slots[i] == slot && bytes_equal(draft->keys[i], key)) return;
        spans_slots |= slots[i] != slots[0];
    }
    if (draft->key_count == TXLOG_KEYS_MAX) {
        if (spans_slots || slot == slots[0]) return;
        draft->key_count--;
    }
    slots[draft->key_count] = (uint16_t)slot;
    draft->keys[draft->key_count++] = key;
}

void txlog_add_key(struct txlog_draft *draft, struct bytes key) { add_key(draft, key, key_slot(key)); }

void txlog_add_kept_key(struct txlog_draft *draft, const struct txlog_key *kept)
{
    add_key(draft, (struct bytes){kept->start, kept->size}, kept->slot);
}

static void add_visited_key(void *draft, struct bytes key, UNUSED const struct key_spec *spec)
{
    txlog_add_key(draft, key);
}

void txlog_add_keys_of(struct txlog_draft *draft, const struct request *request)
{
    if (request->command && command_accepts(request->command, request->argc))
        request_visit_keys(request, add_visited_key, draft);
}

void txlog_record(const struct call *call, const struct txlog_draft *draft)
{
    history_add(call->node->txlog, call, &draft->facts, sizeof draft->facts, draft->keys, draft->key_count);
}

static void record_error(const struct call *call, enum txlog_reason reason, const struct request *request,
                         struct bytes error)
{
    static const struct command unknown = {.name = "unknown"};
    struct txlog_draft draft = {.facts = {.reason = reason, .command = request->command ? request->command : &unknown}};

    set_error(&draft, error);
    txlog_add_keys_of(&draft, request);
    txlog_record(call, &draft);
}

void txlog_refusal(const struct call *call, const struct request *request, const char *error)
{
    bool is_crossslot = bytes_start_with(bytes_of(error), BYTES("CROSSSLOT"));
    record_error(call, is_crossslot ? TXLOG_CROSSSLOT : TXLOG_REFUSED, request, bytes_of(error));
}

void txlog_rollback(const struct call *call, const struct request *failed, struct bytes error)
{
    counter_add(&call->worker->stats.counts[STAT_ROLLBACKS], 1);
    record_error(call, TXLOG_ROLLBACK, failed, error);
}

void txlog_reply_entry(struct call *call, const struct history_entry *entry)
{
    const struct txlog_facts *facts = entry->detail;
    struct buffer address = {0};

    endpoint_format(&entry->peer, &address);
    reply_map(call, 10);
    reply_text_field(call, "reason", reason_names[facts->reason]);
    reply_text_field(call, "command", facts->command ? facts->command->name : "exec");
    reply_text(call, "keys");
    reply_array(call, entry->word_count);
    for (size_t i = 0; i < entry->word_count; i++) {
        reply_array(call, 2);
        reply_bulk(call, entry->words[i]);
        reply_integer(call, facts->slots[i]);
    }
    reply_text_field(call, "cause", facts->cause);
    reply_integer_field(call, "cause-client-id", (int64_t)facts->cause_client_id);
    reply_integer_field(call, "client-id", (int64_t)entry->client_id);
    reply_bulk_field(call, "client-name", entry->client_name);
    reply_bulk_field(call, "client-addr", buffer_bytes(&address));
    reply_integer_field(call, "id", entry->id);
    reply_integer_field(call, "unix-time-ms", entry->unix_ms);
    buffer_free(&address);
}
