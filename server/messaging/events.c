#include "server/messaging/events.h"

#include "server/messaging/pubsub.h"
#include "server/shard/savepoint.h"
#include "server/worker.h"

enum { USUAL_CLASSES = NOTIFY_KEY_MISS - 1 };

/* In the order in which CONFIG GET shows them. */
static const struct {
    char letter;
    int64_t bits;
} flags[] = {
    {'A', USUAL_CLASSES}, {'g', NOTIFY_GENERIC}, {'$', NOTIFY_STRING},  {'l', NOTIFY_LIST},    {'s', NOTIFY_SET},
    {'h', NOTIFY_HASH},   {'z', NOTIFY_ZSET},    {'x', NOTIFY_EXPIRED}, {'e', NOTIFY_EVICTED}, {'t', NOTIFY_STREAM},
    {'d', NOTIFY_MODULE}, {'n', NOTIFY_NEW},     {'K', EVENTS_BY_KEY},  {'E', EVENTS_BY_NAME}, {'m', NOTIFY_KEY_MISS},
};

const char *events_parse_setting(struct bytes text, int64_t *value)
{
    *value = 0;
    for (size_t at = 0; at < text.size; at++) {
        size_t i = 0;
        while (i < COUNT_OF(flags) && flags[i].letter != text.data[at]) i++;
        if (i == COUNT_OF(flags)) return "Invalid event class character. Use 'Ag$lshzxeKEtmdn'.";
        *value |= flags[i].bits;
    }
    return NULL;
}

void events_format_setting(int64_t value, struct buffer *text)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if ((value & flags[i].bits) != flags[i].bits) continue;
        buffer_append_char(text, flags[i].letter);
        value &= ~flags[i].bits;
    }
}

static void send_event(const struct call *call, struct bytes channel, struct bytes payload)
{
    pubsub_publish(call->node, &call->worker->batch_outbox, CHANNEL, channel, payload);
}

static void send_held_event(const struct call *call) { send_event(call, call->argv[0], call->argv[1]); }

static void publish(const struct call *call, struct bytes family, struct bytes subject, struct bytes payload)
{
    struct buffer channel = {0};

    buffer_append(&channel, family);
    buffer_append(&channel, I64_BYTES(call->database_index));
    buffer_append(&channel, BYTES("__:"));
    buffer_append(&channel, subject);
    if (savepoint_is_set())
        savepoint_put_off(call, (struct bytes[]){buffer_bytes(&channel), payload}, 2, send_held_event);
    else
        send_event(call, buffer_bytes(&channel), payload);
    buffer_free(&channel);
}

void events_publish(const struct call *call, struct bytes key, enum notify_class class, const char *event)
{
    int64_t wanted = call->settings->notify_keyspace_events;

    if (!(wanted & class)) return;
    if (wanted & EVENTS_BY_KEY) publish(call, BYTES("__keyspace@"), key, bytes_of(event));
    if (wanted & EVENTS_BY_NAME) publish(call, BYTES("__keyevent@"), bytes_of(event), key);
}
