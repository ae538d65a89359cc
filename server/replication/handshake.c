/* What a replica says to its primary before the stream begins. */
#include "net/log.h"
#include "net/number.h"
#include "server/node.h"
#include "server/replication/uplink.h"

static bool starts_with(const char *line, const char *start)
{
    return bytes_start_with(bytes_of(line), bytes_of(start));
}

static bool log_in(struct uplink *uplink)
{
    const struct settings *settings = uplink->replication->node->settings;
    struct buffer user = {0}, password = {0};
    char line[LINE_SIZE];

    setting_read_secret(&settings->masteruser, &user);
    setting_read_secret(&settings->masterauth, &password);
    bool is_sent = !password.size ? UPLINK_SEND(uplink, BYTES("PING"))
                   : user.size    ? UPLINK_SEND(uplink, BYTES("AUTH"), buffer_bytes(&user), buffer_bytes(&password))
                                  : UPLINK_SEND(uplink, BYTES("AUTH"), buffer_bytes(&password));
    buffer_free(&user);
    buffer_free(&password);
    if (!is_sent || !line_read(&uplink->line, line)) return false;
    if (starts_with(line, "-NOAUTH")) return line_fail(&uplink->line, "it wants a password; set masterauth");
    line[strcspn(line, "'`")] = '\0'; /* What the primary quotes may be the password. */
    return line[0] == '+' || starts_with(line, "-NOPERM") || line_fail(&uplink->line, "it answers %s", line);
}

/* Each kind of server refuses some option, which does no harm. */
static bool offer(struct uplink *uplink, struct bytes option, struct bytes value)
{
    char line[LINE_SIZE];
    return UPLINK_SEND(uplink, BYTES("REPLCONF"), option, value) && line_read(&uplink->line, line);
}

static bool introduce(struct uplink *uplink)
{
    struct replication *replication = uplink->replication;
    const struct settings *settings = replication->node->settings;
    int64_t own_port = settings->tls_replication && settings->tls_port ? settings->tls_port : settings->port;
    int64_t port = settings->replica_announce_port ? settings->replica_announce_port : own_port;
    char node_id[sizeof replication->node_id];

    pthread_mutex_lock(&replication->lock);
    memcpy(node_id, replication->node_id, sizeof node_id);
    pthread_mutex_unlock(&replication->lock);
    /* Valkey sends hashes with field deadlines only to a replica of version 9 or later. */
    return offer(uplink, BYTES("listening-port"), I64_BYTES(port)) &&
           (!settings->replica_announce_ip[0] ||
            offer(uplink, BYTES("ip-address"), bytes_of(settings->replica_announce_ip))) &&
           offer(uplink, BYTES("capa"), BYTES("eof")) && offer(uplink, BYTES("capa"), BYTES("psync2")) &&
           offer(uplink, BYTES("capa"), BYTES(CAPABILITY_PROMPT_ACK)) &&
           offer(uplink, BYTES("version"), BYTES("9.0.0")) &&
           (!node_id[0] || offer(uplink, BYTES("set-cluster-node-id"), bytes_of(node_id)));
}

/* Another server may have taken a failed primary's address, and its snapshot would replace the only copy. */
static bool check_identity(struct uplink *uplink)
{
    const char *id = uplink->primary.node_id;
    char line[LINE_SIZE];

    if (!id[0]) return true;
    if (!UPLINK_SEND(uplink, BYTES("REPLCONF"), BYTES(OPTION_PRIMARY_ID), bytes_of(id)) ||
        !line_read(&uplink->line, line))
        return false;
    return !starts_with(line, "-" ERR_OTHER_NODE) || line_fail(&uplink->line, "the server there is not node %s", id);
}

static bool is_id(const char *text) { return strspn(text, "0123456789abcdef") == REPLICATION_ID_SIZE; }

static bool go_on(struct uplink *uplink, const struct bookmark *place, const char *id)
{
    struct replication_stream *stream = &uplink->replication->stream;

    if (!stream->is_kept) {
        uplink->replication->stream_database = place->database;
        relay_restart(uplink->replication, place->id, place->offset);
    }
    pthread_mutex_lock(&stream->lock);
    if (is_id(id) && strncmp(id, stream->history.id, REPLICATION_ID_SIZE) != 0) relay_rename(stream, id);
    pthread_mutex_unlock(&stream->lock);
    log_line(LOG_NOTICE, "Going on from offset %ld", stream->offset);
    return true;
}

static bool start_over(struct uplink *uplink, const char *id)
{
    const char *rest = id + REPLICATION_ID_SIZE;
    int64_t offset;

    if (!is_id(id) || *rest != ' ' || !bytes_to_i64(bytes_of(rest + 1), &offset) || offset < 0 || offset > OFFSET_MAX)
        return line_fail(&uplink->line, "its answer to PSYNC is malformed");
    return uplink_take_snapshot(uplink, id, offset);
}

/* No other thread changes a replica's history. */
static struct bookmark own_place(const struct replication *replication)
{
    const struct replication_stream *stream = &replication->stream;
    struct bookmark place = {"?", NO_OFFSET, replication->stream_database};

    if (!stream->is_kept) return bookmark_is_good(replication) ? replication->bookmark : place;
    memcpy(place.id, stream->history.id, sizeof place.id);
    place.offset = stream->offset;
    return place;
}

static bool ask_for_stream(struct uplink *uplink, const struct bookmark *place, char line[LINE_SIZE])
{
    struct replication *replication = uplink->replication;
    bool hands_over = failover_is_under_way(replication);
    struct bytes words[] = {BYTES("PSYNC"), bytes_of(place->id),
                            I64_BYTES(place->offset == NO_OFFSET ? -1 : place->offset + 1), BYTES("FAILOVER")};

    if (!uplink_is_wanted(uplink) || !uplink_send(uplink, words, COUNT_OF(words) - !hands_over) ||
        !line_read(&uplink->line, line))
        return false;
    pthread_mutex_lock(&replication->lock);
    if (hands_over && uplink_is_wanted(uplink)) failover_end(replication, line[0] == '+' ? NULL : line);
    pthread_mutex_unlock(&replication->lock);
    return true;
}

bool uplink_synchronize(struct uplink *uplink)
{
    struct bookmark place = own_place(uplink->replication);
    bool has_place = place.offset != NO_OFFSET;
    char line[LINE_SIZE];

    if (!log_in(uplink) || !check_identity(uplink) || !introduce(uplink) || !ask_for_stream(uplink, &place, line))
        return false;

    const char *space = strchr(line, ' '), *id = space ? space + 1 : "";
    if (starts_with(line, "+CONTINUE") && has_place) return go_on(uplink, &place, id);
    if (starts_with(line, "+FULLRESYNC")) return start_over(uplink, id);
    return line_fail(&uplink->line, "it answers %s", line);
}
