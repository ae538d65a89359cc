/* events.h: keyspace notifications, and the setting that chooses among them.
 *
 * Thread: whoever holds call->shard. */
#pragma once

#include "server/shard/gate.h"

/* notify-keyspace-events holds these two beside the classes. */
enum { EVENTS_BY_KEY = 1 << 16, EVENTS_BY_NAME = 1 << 17 };

/* Publishes the event, if the setting asks for its class. */
void events_publish(const struct call *call, struct bytes key, enum notify_class class, const char *event);

const char *events_parse_setting(struct bytes text, int64_t *value);
void events_format_setting(int64_t value, struct buffer *text);
