/* packet.h: the messages of the Redis Cluster bus, to and from bytes. Nothing that arrives is trusted.
 *
 * Lifetime: a decoded packet points into the bytes that it came from. */
#pragma once

#include "net/buffer.h"
#include "slots/identity.h"
#include "slots/slot_set.h"

enum packet_type {
    PACKET_PING,
    PACKET_PONG,
    PACKET_MEET,
    PACKET_FAIL,
    PACKET_PUBLISH,
    PACKET_VOTE_REQUEST,
    PACKET_VOTE,
    PACKET_UPDATE,
    PACKET_HANDOVER, /* Starts a manual failover. */
    PACKET_MODULE,
    PACKET_PUBLISH_SHARD,
    PACKET_TYPES,
};

/* slotd's own messages. They travel as those of a module, which other servers do not have and so ignore. */
enum addition {
    ADDITION_NONE, /* Some real module's message. */
    ADDITION_ROLL, /* See agent/ledger.c for these three. */
    ADDITION_RECEIPT,
    ADDITION_BALLOT,
    ADDITION_REFUSAL,  /* The answer to a meeting that would cost data. */
    ADDITION_TRANSFER, /* See transfer.h. */
    ADDITION_LIBRARIES,
};

enum packet_mark { MARK_PAUSED = 1, MARK_FORCED = 2, MARK_TAKES_EXTENSIONS = 4 };

/* Redis and Valkey give the numbers from 4 on different meanings, so those are never read and never sent. */
enum extension { EXTENSION_HOSTNAME, EXTENSION_NAME, EXTENSION_FORGOTTEN, EXTENSION_SHARD_ID };

enum { PACKET_PREFIX_SIZE = 8, PACKET_SIZE_MAX = 1 << 30, PACKET_HEADER_SIZE = 2256 };

/* A replica gives its primary's slots and config epoch. */
struct packet_header {
    enum packet_type type;
    struct node_id sender, primary;
    struct node_address address; /* Has an ip only if the sender announces one. */
    uint64_t current_epoch, config_epoch, offset;
    const struct slot_set *slots;
    unsigned flags, marks;
    bool is_cluster_up;
};

struct gossip {
    struct node_id id;
    struct node_address address;
    unsigned flags;
    uint32_t ping_sent_unix_s, pong_received_unix_s;
};

struct packet {
    struct packet_header header;
    size_t gossip_count;
    struct bytes gossip, extensions; /* PING, PONG and MEET. */
    struct node_id subject;          /* FAIL and UPDATE. */
    uint64_t subject_epoch;          /* UPDATE. */
    const struct slot_set *subject_slots;
    enum addition addition;        /* MODULE. */
    struct bytes channel, payload; /* PUBLISH; MODULE has only a payload. */
};

static inline bool packet_is_heartbeat(enum packet_type type) { return type <= PACKET_MEET; }

/* The size of the packet that starts with these PACKET_PREFIX_SIZE bytes, or 0 if none does. */
size_t packet_size(const char *prefix);

/* Of a packet that this node has written. */
enum packet_type packet_type_of(const char *packet);

/* Takes one whole packet. Returns false if it is malformed, or of a type or version that slotd does not know. */
bool packet_decode(struct bytes bytes, struct packet *packet);

/* Returns false for an entry that makes no sense. */
bool packet_gossip(const struct packet *packet, size_t index, struct gossip *gossip);

/* Takes the next extension off `rest`, which starts as packet.extensions. */
bool packet_next_extension(struct bytes *rest, unsigned *type, struct bytes *body);

/* To write a packet: begin, append its body, end. `start` is what packet_begin returned. */
size_t packet_begin(struct buffer *out, const struct packet_header *header);
void packet_add_gossip(struct buffer *out, size_t start, const struct gossip *gossip);
void packet_add_extension(struct buffer *out, size_t start, enum extension type, struct bytes body);
void packet_add_message(struct buffer *out, struct bytes channel, struct bytes message);
/* The payload follows, up to packet_end. */
void packet_add_addition(struct buffer *out, enum addition addition);
void packet_end(struct buffer *out, size_t start);

/* Big-endian numbers of `size` bytes, and ids, for bodies. A reader that has failed yields zeros from then on. */
struct field_reader {
    struct bytes rest;
    bool has_failed;
};

void field_put(struct buffer *out, uint64_t value, size_t size);
uint64_t field_take(struct field_reader *reader, size_t size);
struct bytes field_take_bytes(struct field_reader *reader, size_t size);
struct node_id field_take_id(struct field_reader *reader);
