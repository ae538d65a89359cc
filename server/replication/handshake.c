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

    setting_read_text(&settings->masteruser, &user);
    setting_read_text(&settings->masterauth, &password);
    bool is_sent = !password.size ? UPLINK_SEND(uplink, BYTES("PING"))
                   : user.size    ? UPLINK_SEND(uplink, BYTES("AUTH"), buffer_bytes(&user), buffer_bytes(&password))
                                  : UPLINK_SEND(uplink, BYTES("AUTH"), buffer_bytes(&password));
    buffer_free(&user);
    buffer_free(&password);
    if (!is_sent || !uplink_read_line(uplink, line)) return false;
    if (starts_with(line, "-NOAUTH")) return uplink_fail(uplink, "it wants a password; set masterauth");
    return line[0] == '+' || starts_with(line, "-NOPERM") || uplink_fail(uplink, "it answers %s", line);
}

/* Each kind of server refuses some option, which does no harm. */
static bool offer(struct uplink *uplink, struct bytes option, struct bytes value)
{
    char line[LINE_SIZE];
    return UPLINK_SEND(uplink, BYTES("REPLCONF"), option, value) && uplink_read_line(uplink, line);
}

static bool introduce(struct uplink *uplink)
{
    struct replication *replication = uplink->replication;
    char node_id[sizeof replication->node_id];

    pthread_mutex_lock(&replication->lock);
    memcpy(node_id, replication->node_id, sizeof node_id);
    pthread_mutex_unlock(&replication->lock);
    /* Valkey sends hashes with field deadlines only to a replica of version 9 or later. */
    return offer(uplink, BYTES("listening-port"), I64_BYTES(replication->node->settings->port)) &&
           offer(uplink, BYTES("capa"), BYTES("eof")) && offer(uplink, BYTES("capa"), BYTES("psync2")) &&
           offer(uplink, BYTES("capa"), BYTES(CAPABILITY_PROMPT_ACK)) &&
           offer(uplink, BYTES("version"), BYTES("9.0.0")) &&
           (!node_id[0] || offer(uplink, BYTES("set-cluster-node-id"), bytes_of(node_id)));
}

static bool is_id(const char *text) { return strspn(text, "0123456789abcdef") == REPLICATION_ID_SIZE; }

static bool go_on(struct uplink *uplink, const char *id)
{
    struct replication_stream *stream = &uplink->replication->stream;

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

    if (!is_id(id) || *rest != ' ' || !bytes_to_i64(bytes_of(rest + 1), &offset) || offset < 0 ||
        offset > INT64_MAX / 2)
        return uplink_fail(uplink, "its answer to PSYNC is malformed");
    return uplink_take_snapshot(uplink, id, offset);
}

bool uplink_synchronize(struct uplink *uplink)
{
    const struct replication_stream *stream = &uplink->replication->stream;
    char line[LINE_SIZE];

    /* No other thread changes a replica's history. */
    if (!log_in(uplink) || !introduce(uplink) ||
        !UPLINK_SEND(uplink, BYTES("PSYNC"), stream->is_kept ? bytes_of(stream->history.id) : BYTES("?"),
                     I64_BYTES(stream->is_kept ? stream->offset + 1 : -1)) ||
        !uplink_read_line(uplink, line))
        return false;

    const char *space = strchr(line, ' '), *id = space ? space + 1 : "";
    if (starts_with(line, "+CONTINUE") && stream->is_kept) return go_on(uplink, id);
    if (starts_with(line, "+FULLRESYNC")) return start_over(uplink, id);
    return uplink_fail(uplink, "it answers %s", line);
}
