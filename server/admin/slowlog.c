#include "server/admin/slowlog.h"

#include "server/access/secrets.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/node.h"

struct slow_call {
    int64_t duration_us;
    size_t words_left_out, bytes_left_out[HISTORY_WORDS_MAX];
};

void slowlog_note(const struct call *call, int64_t duration_us)
{
    int64_t threshold_us = call->settings->slowlog_log_slower_than;
    if (threshold_us < 0 || duration_us < threshold_us) return;

    /* Of too many words, the last place goes to the count of the rest. */
    size_t count = call->argc > HISTORY_WORDS_MAX ? HISTORY_WORDS_MAX - 1 : (size_t)call->argc;
    struct slow_call slow = {.duration_us = duration_us, .words_left_out = (size_t)call->argc - count};
    struct request request = {call->command, call->argv, call->argc};
    struct bytes words[HISTORY_WORDS_MAX];

    for (size_t i = 0; i < count; i++) {
        words[i] = argument_as_shown(&request, (int)i);
        slow.bytes_left_out[i] = words[i].size - MIN(words[i].size, HISTORY_WORD_BYTES);
    }
    history_add(call->node->slowlog, call, &slow, sizeof slow, words, count);
}

static void reply_cut(struct call *call, struct bytes start, size_t left_out, const char *unit)
{
    struct buffer text = {0};

    buffer_append(&text, start);
    if (left_out) buffer_printf(&text, "... (%zu more %s)", left_out, unit);
    reply_bulk(call, buffer_bytes(&text));
    buffer_free(&text);
}

void slowlog_reply_entry(struct call *call, const struct history_entry *entry)
{
    const struct slow_call *slow = entry->detail;
    struct buffer address = {0};

    reply_array(call, 6);
    reply_integer(call, entry->id);
    reply_integer(call, entry->unix_ms / 1000);
    reply_integer(call, slow->duration_us);
    reply_array(call, entry->word_count + (slow->words_left_out > 0));
    for (size_t i = 0; i < entry->word_count; i++) reply_cut(call, entry->words[i], slow->bytes_left_out[i], "bytes");
    if (slow->words_left_out) reply_cut(call, BYTES(""), slow->words_left_out, "arguments");
    if (entry->client_id) client_append_address(call->settings, &entry->peer, &address);
    reply_bulk(call, buffer_bytes(&address));
    reply_bulk(call, entry->client_name);
    buffer_free(&address);
}
