#include "server/access/denials.h"

#include "net/memory.h"
#include "server/admin/client_row.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/worker.h"

/* An entry absorbs its likes while it is among the newest few, and they come within a minute of each other. */
enum { RECENT_COUNT = 10, RECENT_MS = 60 * 1000 };
enum { NAME_KEPT_MAX = 4096 };

struct record {
    struct link link;
    enum denial_reason reason;
    const char *context;
    struct buffer object, user, client_row;
    int64_t id, count, created_unix_ms, updated_unix_ms;
};

struct denials {
    pthread_mutex_t lock;
    struct chain records; /* Oldest first. */
    int64_t record_count, next_id;
    _Atomic int64_t totals[DENIAL_REASONS];
};

struct denials *denials_create(void)
{
    struct denials *denials = mem_zalloc(sizeof *denials);

    pthread_mutex_init(&denials->lock, NULL);
    return denials;
}

static struct record *record_of(struct link *link) { return CONTAINER_OF(link, struct record, link); }

static void keep_newest(struct denials *denials, int64_t count)
{
    CHAIN_FOR_EACH(link, &denials->records) {
        if (denials->record_count <= count) break;
        denials->record_count--;
        chain_remove(&denials->records, link);
        buffer_free(&record_of(link)->object);
        buffer_free(&record_of(link)->user);
        buffer_free(&record_of(link)->client_row);
        mem_free(record_of(link));
    }
}

/* Takes the entry that the denial adds to off the list, or makes one. */
static struct record *take_record(struct denials *denials, const struct denial *denial, int64_t now_unix_ms)
{
    struct link *link = denials->records.last;

    for (int i = 0; link && i < RECENT_COUNT; i++, link = link->previous) {
        struct record *record = record_of(link);
        if (record->reason == denial->reason && strcmp(record->context, denial->context) == 0 &&
            now_unix_ms - record->updated_unix_ms <= RECENT_MS &&
            bytes_equal(buffer_bytes(&record->object), denial->object) &&
            bytes_equal(buffer_bytes(&record->user), denial->user)) {
            chain_remove(&denials->records, link);
            return record;
        }
    }
    struct record *record = mem_alloc(sizeof *record);
    *record = (struct record){
        .reason = denial->reason, .context = denial->context, .id = denials->next_id++, .created_unix_ms = now_unix_ms};
    buffer_append(&record->object, denial->object);
    buffer_append(&record->user, denial->user);
    denials->record_count++;
    return record;
}

void denials_add(const struct call *call, struct denial denial)
{
    struct node *node = call->client->worker->node; /* Not the debugger's scratch node. */
    struct denials *denials = node->denials;
    struct buffer row = {0};

    denial.object.size = MIN(denial.object.size, NAME_KEPT_MAX);
    denial.user.size = MIN(denial.user.size, NAME_KEPT_MAX);
    client_row_append_caller(call, denial.sent, &row);
    denials->totals[denial.reason]++;

    pthread_mutex_lock(&denials->lock);
    struct record *record = take_record(denials, &denial, call->now_unix_ms);
    record->count++;
    record->updated_unix_ms = call->now_unix_ms;
    SWAP(record->client_row, row);
    chain_append(&denials->records, &record->link);
    keep_newest(denials, node->settings->acllog_max_len);
    pthread_mutex_unlock(&denials->lock);
    buffer_free(&row);
}

static void reply_record(struct call *call, const struct record *record)
{
    static const char *const reasons[] = {
        [DENIED_COMMAND] = "command", [DENIED_KEY] = "key", [DENIED_CHANNEL] = "channel", [DENIED_LOGIN] = "auth"};

    reply_map(call, 10);
    reply_integer_field(call, "count", record->count);
    reply_text_field(call, "reason", reasons[record->reason]);
    reply_text_field(call, "context", record->context);
    reply_bulk_field(call, "object", buffer_bytes(&record->object));
    reply_bulk_field(call, "username", buffer_bytes(&record->user));
    reply_text(call, "age-seconds");
    reply_double(call, (double)MAX(call->now_unix_ms - record->updated_unix_ms, 0) / 1000);
    reply_bulk_field(call, "client-info", buffer_bytes(&record->client_row));
    reply_integer_field(call, "entry-id", record->id);
    reply_integer_field(call, "timestamp-created", record->created_unix_ms);
    reply_integer_field(call, "timestamp-last-updated", record->updated_unix_ms);
}

void denials_reply(struct call *call, int64_t count_max)
{
    struct denials *denials = call->node->denials;

    pthread_mutex_lock(&denials->lock);
    int64_t count = MIN(MAX(count_max, 0), denials->record_count);
    reply_array(call, (size_t)count);
    for (struct link *link = denials->records.last; count--; link = link->previous) reply_record(call, record_of(link));
    pthread_mutex_unlock(&denials->lock);
}

void denials_clear(struct denials *denials)
{
    pthread_mutex_lock(&denials->lock);
    keep_newest(denials, 0);
    pthread_mutex_unlock(&denials->lock);
}

int64_t denials_total(struct denials *denials, enum denial_reason reason) { return denials->totals[reason]; }
