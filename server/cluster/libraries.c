#include "server/cluster/libraries.h"

#include "net/memory.h"
#include "server/cluster/control.h"
#include "server/rdb/codec.h"
#include "server/scripts/editions.h"
#include "server/scripts/scripts.h"
#include "server/shard/effects.h"
#include "server/shard/execute.h"

enum { ADVERTISE_EVERY_MS = 1000, COMPLAIN_EVERY_MS = 60 * 1000, DELIVERIES_MAX = 16 };

/* Each answers the one before. From the third on they list publications, and the last has their sources. */
enum kind { KIND_DIGEST, KIND_QUESTION, KIND_OFFER, KIND_WISH, KIND_DELIVERY };

static void put_text(struct buffer *out, struct bytes text)
{
    field_put(out, text.size, 4);
    buffer_append(out, text);
}

static void put_publication(struct buffer *out, const struct publication *publication, bool with_source)
{
    put_text(out, publication->name);
    field_put(out, publication->edition.version, 8);
    field_put(out, publication->edition.fingerprint, 8);
    put_text(out, with_source ? publication->source : BYTES(""));
}

static bool take_publication(struct field_reader *reader, struct publication *publication)
{
    publication->name = field_take_bytes(reader, field_take(reader, 4));
    publication->edition.version = field_take(reader, 8);
    publication->edition.fingerprint = field_take(reader, 8);
    publication->source = field_take_bytes(reader, field_take(reader, 4));
    return !reader->has_failed && publication->name.size && publication->edition.version < INT64_MAX &&
           !memchr(publication->name.data, ' ', publication->name.size);
}

/* Taking a delivery, with every shard in hand */

struct delivery {
    struct job job;
    bool owns_slots;
    size_t size;
    char bytes[];
};

static void complain(const struct call *call, const struct publication *publication, struct bytes error)
{
    int64_t *complained_unix_ms = &call->node->cluster.control->library_gossip.complained_unix_ms;

    if (call->now_unix_ms - *complained_unix_ms < COMPLAIN_EVERY_MS) return;
    *complained_unix_ms = call->now_unix_ms;
    log_line(LOG_WARNING, "Cannot load the cluster's library %.*s: %.*s. Delete or replace what it conflicts with",
             BYTES_PRINTF(publication->name), BYTES_PRINTF(error));
}

/* Loads all of them or none. */
static bool install(struct call *call, const struct publication *publications, size_t count)
{
    struct buffer payload = {0}, error = {0};

    for (size_t i = 0; i < count; i++) {
        buffer_append_char(&payload, (char)RDB_FUNCTION);
        rdb_write_string(&payload, publications[i].source);
    }
    bool is_loaded = functions_restore(call, buffer_bytes(&payload), INSTALL_REPLACE, &error);
    if (is_loaded) {
        rdb_seal_payload(&payload);
        EFFECT(call, BYTES("FUNCTION"), BYTES("RESTORE"), buffer_bytes(&payload), BYTES("REPLACE"));
        for (size_t i = 0; i < count; i++) editions_write(call, publications[i].name, publications[i].edition);
    } else if (count == 1) {
        complain(call, publications, buffer_bytes(&error));
    }
    buffer_free(&payload);
    buffer_free(&error);
    return is_loaded;
}

/* Deletions go first, and then the rest together, since a function may have moved from one library to another. */
static void adopt(struct call *call, const struct delivery *delivery)
{
    struct field_reader reader = {.rest = {delivery->bytes, delivery->size}};
    struct buffer changed = {0};

    for (struct publication news; take_publication(&reader, &news);) {
        struct edition own = editions_find(call->node, news.name, delivery->owns_slots).edition;

        if (!edition_beats(news.edition, own)) continue;
        if (news.edition.fingerprint && news.edition.fingerprint != own.fingerprint) {
            buffer_append(&changed, BYTES_OF_OBJECT(news));
            continue;
        }
        if (!news.edition.fingerprint && functions_delete(call->node, news.name))
            EFFECT(call, BYTES("FUNCTION"), BYTES("DELETE"), news.name);
        editions_write(call, news.name, news.edition);
    }
    const struct publication *publications = (const void *)changed.data;
    size_t count = changed.size / sizeof *publications;
    if (count == 1 || (count && !install(call, publications, count)))
        for (size_t i = 0; i < count; i++) install(call, &publications[i], 1);
    buffer_free(&changed);
}

static void take_delivery(struct job *job, struct call *call)
{
    struct delivery *delivery = CONTAINER_OF(job, struct delivery, job);
    struct node *node = call->node;

    if (node_has_own_data(node) && node->cluster.peer_count && !(node->write_bars & (BAR_PAUSED | BAR_LOG_FAULT)))
        adopt(call, delivery);
    call_finish_unit(call);
    node->cluster.control->library_gossip.deliveries--;
    mem_free(delivery);
}

/* On the control thread */

static void post_delivery(struct control *control, struct bytes publications)
{
    if (control->library_gossip.deliveries == DELIVERIES_MAX) return;
    control->library_gossip.deliveries++;

    struct delivery *delivery = mem_alloc(sizeof *delivery + publications.size);
    *delivery = (struct delivery){
        .job.run = take_delivery, .owns_slots = control->library_gossip.owned_slots, .size = publications.size};
    bytes_copy(delivery->bytes, publications);
    mail_post(job_mail(control->node->workers[0], &delivery->job));
}

static bool takes_part(const struct control *control)
{
    const struct agent *agent = &control->agent;

    return agent->topology.count > 1 && !member_is_replica(agent->topology.myself) && agent_may_feed(agent) &&
           node_has_own_data(control->node);
}

/* Returns the digest of what it lists, which does not depend on the order. */
static uint64_t put_all(const struct control *control, struct buffer *out)
{
    struct buffer list = editions_list(control->node, control->library_gossip.owned_slots);
    uint64_t digest = 0;

    for (size_t i = 0; i < list.size / sizeof(struct publication); i++) {
        size_t start = out->size;

        put_publication(out, (const struct publication *)(const void *)list.data + i, false);
        digest += rdb_checksum(0, bytes_slice(buffer_bytes(out), start, out->size));
    }
    buffer_free(&list);
    return digest;
}

static void refresh_digest(struct control *control)
{
    struct library_gossip *gossip = &control->library_gossip;
    uint64_t serial = control->node->scripts->functions.serial;
    bool owns_slots = control->agent.topology.myself->slot_count;
    struct buffer listed = {0};

    if (serial == gossip->serial && owns_slots == gossip->owned_slots) return;
    gossip->serial = serial;
    gossip->owned_slots = owns_slots;
    gossip->due_ms = 0;
    editions_lock(control->node);
    gossip->digest = put_all(control, &listed);
    editions_unlock(control->node);
    buffer_free(&listed);
}

void libraries_advertise(struct control *control)
{
    struct library_gossip *gossip = &control->library_gossip;
    struct buffer message = {0};

    if (!takes_part(control)) return;
    refresh_digest(control);
    if (!gossip->digest || control_now_ms(control) < gossip->due_ms) return;
    gossip->due_ms = control_now_ms(control) + ADVERTISE_EVERY_MS;
    field_put(&message, KIND_DIGEST, 1);
    field_put(&message, gossip->digest, 8);
    FOR_EACH_MEMBER(member, &control->agent.topology)
        if (member_is_peer(member) && member_is_slotd(member) && !member_is_replica(member))
            agent_send_addition(&control->agent, member, ADDITION_LIBRARIES, buffer_bytes(&message));
    buffer_free(&message);
}

/* Returns whether there is anything to say. */
static bool compose_answer(const struct control *control, uint64_t kind, struct field_reader *reader,
                           struct buffer *answer)
{
    const struct library_gossip *gossip = &control->library_gossip;

    field_put(answer, kind + 1, 1);
    if (kind == KIND_DIGEST) return field_take(reader, 8) != gossip->digest;
    if (kind == KIND_QUESTION) return put_all(control, answer);
    for (struct publication named; take_publication(reader, &named);) {
        struct publication own = editions_find(control->node, named.name, gossip->owned_slots);

        if (kind == KIND_WISH || edition_beats(named.edition, own.edition))
            put_publication(answer, &own, kind == KIND_WISH);
    }
    return answer->size > 1;
}

void libraries_receive(struct control *control, const struct member *sender, struct bytes payload)
{
    struct field_reader reader = {.rest = payload};
    uint64_t kind = field_take(&reader, 1);
    struct buffer answer = {0};

    if (reader.has_failed || kind > KIND_DELIVERY || !takes_part(control)) return;
    refresh_digest(control);
    if (kind == KIND_DELIVERY) {
        post_delivery(control, reader.rest);
        return;
    }
    editions_lock(control->node);
    bool has_answer = compose_answer(control, kind, &reader, &answer);
    editions_unlock(control->node);
    if (has_answer) agent_send_addition(&control->agent, sender, ADDITION_LIBRARIES, buffer_bytes(&answer));
    buffer_free(&answer);
}
