/* identity.h: what a node is called and where it is. Peers choose all of this, and it ends up in replies and files, so
 * each part is checked on its way in. */
#pragma once

#include "net/bytes.h"

enum { NODE_ID_SIZE = 40, IP_TEXT_SIZE = 46, NAME_SIZE = 256, BUS_PORT_OFFSET = 10000 };

/* On the bus, in nodes.conf and in a reply alike. */
#define EPOCH_MAX ((uint64_t)INT64_MAX)

/* Terminated. Zeroed, it names no node. */
struct node_id {
    char text[NODE_ID_SIZE + 1];
};

struct node_address {
    char ip[IP_TEXT_SIZE];   /* Empty if unknown. */
    uint16_t port, bus_port; /* Both with TLS, or both without. */
    uint16_t other_port;     /* For clients of the other kind; 0 if there is none. */
};

/* As on the bus. */
enum node_flag {
    NODE_PRIMARY = 1 << 0,
    NODE_REPLICA = 1 << 1,
    NODE_SUSPECTED = 1 << 2, /* By this node alone. */
    NODE_FAILED = 1 << 3,    /* By a majority of the voters. */
    NODE_MYSELF = 1 << 4,
    NODE_HANDSHAKE = 1 << 5, /* Only its address is known, and its id is made up. */
    NODE_NO_ADDRESS = 1 << 6,
    NODE_NO_FAILOVER = 1 << 9,
    NODE_FLAGS = (1 << 10) - 1, /* Valkey has more, which would make it change its format if they were passed on. */
};

bool node_id_parse(struct bytes text, struct node_id *id);
struct node_id node_id_draw(uint64_t *random_state);

static inline struct bytes node_id_bytes(const struct node_id *id) { return (struct bytes){id->text, NODE_ID_SIZE}; }

static inline bool node_id_equal(const struct node_id *one, const struct node_id *other)
{
    return memcmp(one->text, other->text, NODE_ID_SIZE) == 0;
}

/* These two take the empty text too, and leave the destination alone on failure. An `ip` need only look like an
 * address or a host's name, since Redis lets a node announce either. */
bool ip_parse(struct bytes text, char ip[IP_TEXT_SIZE]);
bool name_parse(struct bytes text, char name[NAME_SIZE]);

static inline bool node_address_equal(const struct node_address *one, const struct node_address *other)
{
    return one->port == other->port && one->bus_port == other->bus_port && one->other_port == other->other_port &&
           strcmp(one->ip, other->ip) == 0;
}
