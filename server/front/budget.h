/* budget.h: maxmemory-clients, which closes the largest connections when all of them together take too much memory.
 *
 * Thread: the connection's; the setting's functions as settings.h says. */
#pragma once

#include "server/admin/settings.h"

struct connection;
struct worker;

/* In bytes, or 0 for no limit. The setting keeps a percentage of maxmemory as a negative number. */
static inline int64_t budget_of(const struct settings *settings)
{
    int64_t value = settings->maxmemory_clients;
    return value >= 0 ? value : settings->maxmemory / 100 * -value;
}

/* Brings the connection's part of the node's total up to date with its view, and evicts if that is now too much. */
void budget_charge(struct connection *connection);

/* For a connection that closes. */
void budget_refund(struct connection *connection);

/* Evicts until the clients fit. Any worker. */
void budget_enforce(struct worker *worker);

const char *budget_parse(struct bytes text, int64_t *value);
void budget_format(int64_t value, struct buffer *text);
