#include "slots/packet.h"

#include <endian.h>

#define SIGNATURE "RCmb"
#define MODULE_ID "slotd\0\0\1"

enum { VERSION = 1, MODULE_ID_SIZE = 8, MODULE_PREFIX_SIZE = MODULE_ID_SIZE + 4 + 1, EXTENSION_PREFIX_SIZE = 8 };

struct __attribute__((packed, may_alias)) wire_header {
    char signature[4];
    uint32_t size;
    uint16_t version, port, type, gossip_count;
    uint64_t current_epoch, config_epoch, offset;
    char sender[NODE_ID_SIZE];
    struct slot_set slots;
    char primary[NODE_ID_SIZE], ip[IP_TEXT_SIZE];
    uint16_t extension_count;
    char spare[30];
    uint16_t other_port, bus_port, flags;
    uint8_t is_cluster_down, marks, spare_marks[2];
};

struct __attribute__((packed, may_alias)) wire_gossip {
    char id[NODE_ID_SIZE];
    uint32_t ping_sent, pong_received;
    char ip[IP_TEXT_SIZE];
    uint16_t port, bus_port, flags, other_port, spare;
};

_Static_assert(sizeof(struct wire_header) == PACKET_HEADER_SIZE && sizeof(struct wire_gossip) == 104, "Redis's sizes");

void field_put(struct buffer *out, uint64_t value, size_t size)
{
    while (size--) buffer_append_char(out, (char)(value >> 8 * size));
}

struct bytes field_take_bytes(struct field_reader *reader, size_t size)
{
    struct bytes rest = reader->rest;

    reader->has_failed |= size > rest.size;
    if (reader->has_failed) return BYTES("");
    reader->rest = bytes_slice(rest, size, rest.size);
    return bytes_slice(rest, 0, size);
}

uint64_t field_take(struct field_reader *reader, size_t size)
{
    struct bytes bytes = field_take_bytes(reader, size);
    uint64_t value = 0;

    for (size_t i = 0; i < bytes.size; i++) value = value << 8 | (uint8_t)bytes.data[i];
    return value;
}

struct node_id field_take_id(struct field_reader *reader)
{
    struct node_id id = {0};

    reader->has_failed |= !node_id_parse(field_take_bytes(reader, NODE_ID_SIZE), &id);
    return id;
}

size_t packet_size(const char *prefix)
{
    size_t size = be32toh(load_u32(prefix + 4));
    return memcmp(prefix, SIGNATURE, 4) == 0 && size >= PACKET_HEADER_SIZE && size <= PACKET_SIZE_MAX ? size : 0;
}

enum packet_type packet_type_of(const char *packet) { return be16toh(((const struct wire_header *)packet)->type); }

static bool decode_id(const char *field, struct node_id *id)
{
    return node_id_parse((struct bytes){field, NODE_ID_SIZE}, id);
}

static bool decode_ip(const char *field, char *ip)
{
    return ip_parse((struct bytes){field, strnlen(field, IP_TEXT_SIZE)}, ip);
}

static bool decode_header(const struct wire_header *wire, struct packet_header *header)
{
    *header = (struct packet_header){
        .type = be16toh(wire->type),
        .address = {.port = be16toh(wire->port),
                    .bus_port = be16toh(wire->bus_port),
                    .other_port = be16toh(wire->other_port)},
        .current_epoch = be64toh(wire->current_epoch),
        .config_epoch = be64toh(wire->config_epoch),
        .offset = be64toh(wire->offset),
        .slots = &wire->slots,
        .flags = be16toh(wire->flags) & NODE_FLAGS,
        .marks = wire->marks,
        .is_cluster_up = !wire->is_cluster_down,
    };
    return be16toh(wire->version) == VERSION && header->type < PACKET_TYPES &&
           MAX(header->current_epoch, header->config_epoch) <= EPOCH_MAX && decode_id(wire->sender, &header->sender) &&
           (!wire->primary[0] || decode_id(wire->primary, &header->primary)) && decode_ip(wire->ip, header->address.ip);
}

bool packet_next_extension(struct bytes *rest, unsigned *type, struct bytes *body)
{
    struct field_reader reader = {.rest = *rest};
    size_t size = field_take(&reader, 4);

    *type = (unsigned)field_take(&reader, 2);
    field_take(&reader, 2);
    if (size < EXTENSION_PREFIX_SIZE || size % 8) return false;
    *body = field_take_bytes(&reader, size - EXTENSION_PREFIX_SIZE);
    *rest = reader.rest;
    return !reader.has_failed;
}

static void decode_heartbeat(const struct wire_header *wire, struct field_reader *body, struct packet *packet)
{
    size_t extension_count = wire->marks & MARK_TAKES_EXTENSIONS ? be16toh(wire->extension_count) : 0;

    packet->gossip_count = be16toh(wire->gossip_count);
    packet->gossip = field_take_bytes(body, packet->gossip_count * sizeof(struct wire_gossip));
    packet->extensions = body->rest;
    while (extension_count-- && !body->has_failed)
        body->has_failed = !packet_next_extension(&body->rest, &(unsigned){0}, &(struct bytes){0});
}

static void decode_update(struct field_reader *body, struct packet *packet)
{
    packet->subject_epoch = field_take(body, 8);
    packet->subject = field_take_id(body);
    packet->subject_slots = (const struct slot_set *)field_take_bytes(body, sizeof(struct slot_set)).data;
    body->has_failed |= packet->subject_epoch > EPOCH_MAX;
}

static void decode_message(struct field_reader *body, struct packet *packet)
{
    size_t channel_size = field_take(body, 4), message_size = field_take(body, 4);

    packet->channel = field_take_bytes(body, channel_size);
    packet->payload = field_take_bytes(body, message_size);
}

static void decode_module(struct field_reader *body, struct packet *packet)
{
    bool is_ours = bytes_equal(field_take_bytes(body, MODULE_ID_SIZE), BYTES(MODULE_ID));
    size_t size = field_take(body, 4), type = field_take(body, 1);

    packet->addition = is_ours ? (enum addition)type : ADDITION_NONE;
    packet->payload = field_take_bytes(body, size);
}

bool packet_decode(struct bytes bytes, struct packet *packet)
{
    if (bytes.size < PACKET_HEADER_SIZE || packet_size(bytes.data) != bytes.size) return false;

    const struct wire_header *wire = (const struct wire_header *)bytes.data;
    struct field_reader body = {.rest = bytes_slice(bytes, sizeof *wire, bytes.size)};

    *packet = (struct packet){0};
    if (!decode_header(wire, &packet->header)) return false;
    switch (packet->header.type) {
    case PACKET_PING:
    case PACKET_PONG:
    case PACKET_MEET: decode_heartbeat(wire, &body, packet); break;
    case PACKET_FAIL: packet->subject = field_take_id(&body); break;
    case PACKET_UPDATE: decode_update(&body, packet); break;
    case PACKET_PUBLISH:
    case PACKET_PUBLISH_SHARD: decode_message(&body, packet); break;
    case PACKET_MODULE: decode_module(&body, packet); break;
    default: break;
    }
    return !body.has_failed && !body.rest.size;
}

bool packet_gossip(const struct packet *packet, size_t index, struct gossip *gossip)
{
    const struct wire_gossip *wire = (const struct wire_gossip *)packet->gossip.data + index;

    *gossip = (struct gossip){
        .address = {.port = be16toh(wire->port),
                    .bus_port = be16toh(wire->bus_port),
                    .other_port = be16toh(wire->other_port)},
        .flags = be16toh(wire->flags) & NODE_FLAGS,
        .ping_sent_unix_s = be32toh(wire->ping_sent),
        .pong_received_unix_s = be32toh(wire->pong_received),
    };
    return decode_id(wire->id, &gossip->id) && decode_ip(wire->ip, gossip->address.ip);
}

static void *append_zeros(struct buffer *out, size_t size)
{
    void *zeros = memset(buffer_reserve(out, size), 0, size);

    out->size += size;
    return zeros;
}

static struct wire_header *header_at(struct buffer *out, size_t start)
{
    return (struct wire_header *)(out->data + start);
}

size_t packet_begin(struct buffer *out, const struct packet_header *header)
{
    struct wire_header *wire = append_zeros(out, sizeof *wire);

    bytes_copy(wire->signature, BYTES(SIGNATURE));
    wire->version = htobe16(VERSION);
    wire->type = htobe16(header->type);
    wire->port = htobe16(header->address.port);
    wire->bus_port = htobe16(header->address.bus_port);
    wire->other_port = htobe16(header->address.other_port);
    wire->current_epoch = htobe64(header->current_epoch);
    wire->config_epoch = htobe64(header->config_epoch);
    wire->offset = htobe64(header->offset);
    wire->slots = *header->slots;
    wire->flags = htobe16(header->flags);
    wire->is_cluster_down = !header->is_cluster_up;
    wire->marks = (uint8_t)header->marks;
    bytes_copy(wire->sender, node_id_bytes(&header->sender));
    bytes_copy(wire->primary, node_id_bytes(&header->primary));
    bytes_copy(wire->ip, bytes_of(header->address.ip));
    return out->size - sizeof *wire;
}

void packet_add_gossip(struct buffer *out, size_t start, const struct gossip *gossip)
{
    struct wire_gossip *wire = append_zeros(out, sizeof *wire);
    struct wire_header *header = header_at(out, start);

    bytes_copy(wire->id, node_id_bytes(&gossip->id));
    bytes_copy(wire->ip, bytes_of(gossip->address.ip));
    wire->ping_sent = htobe32(gossip->ping_sent_unix_s);
    wire->pong_received = htobe32(gossip->pong_received_unix_s);
    wire->port = htobe16(gossip->address.port);
    wire->bus_port = htobe16(gossip->address.bus_port);
    wire->other_port = htobe16(gossip->address.other_port);
    wire->flags = htobe16(gossip->flags);
    header->gossip_count = htobe16(be16toh(header->gossip_count) + 1);
}

void packet_add_extension(struct buffer *out, size_t start, enum extension type, struct bytes body)
{
    size_t padded_size = roundup(body.size, 8);

    field_put(out, EXTENSION_PREFIX_SIZE + padded_size, 4);
    field_put(out, type, 2);
    field_put(out, 0, 2);
    bytes_copy(append_zeros(out, padded_size), body);

    struct wire_header *header = header_at(out, start);
    header->extension_count = htobe16(be16toh(header->extension_count) + 1);
}

void packet_add_message(struct buffer *out, struct bytes channel, struct bytes message)
{
    field_put(out, channel.size, 4);
    field_put(out, message.size, 4);
    buffer_append(out, channel);
    buffer_append(out, message);
}

void packet_add_addition(struct buffer *out, enum addition addition)
{
    buffer_append(out, BYTES(MODULE_ID));
    field_put(out, 0, 4);
    field_put(out, addition, 1);
}

void packet_end(struct buffer *out, size_t start)
{
    struct wire_header *header = header_at(out, start);
    size_t size = out->size - start;

    header->size = htobe32((uint32_t)size);
    if (be16toh(header->type) != PACKET_MODULE) return;

    uint32_t payload_size = htobe32((uint32_t)(size - sizeof *header - MODULE_PREFIX_SIZE));
    memcpy(out->data + start + sizeof *header + MODULE_ID_SIZE, &payload_size, sizeof payload_size);
}
