#include "server/debugger/scratch.h"

#include "net/memory.h"
#include "net/thread.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"
#include "server/worker.h"

struct scratch {
    struct node node;
    struct settings settings; /* The real ones may change under a thread that holds no real shard. */
    struct table *touched;    /* Blobs with the keys that have been looked for, by database. */

    /* The copy under way. */
    struct worker *copier;
    struct job job;
    struct call *asker;
    struct bytes key;
    sem_t copied;
};

static void copy_key(struct job *job, struct call *real)
{
    struct scratch *scratch = CONTAINER_OF(job, struct scratch, job);

    call_move_to_slot(real, scratch->asker->slot);
    call_select(real, scratch->asker->database_index);
    const struct entry *entry = key_peek(real, scratch->key);
    if (entry) key_copy(entry, scratch->asker, scratch->key, NULL);
    call_finish_unit(real); /* The key may have expired just now. */
    sem_post(&scratch->copied);
}

static struct bytes key_of(const void *blob) { return blob_bytes(blob); }

/* A key that was looked for before is missing for good: it never existed, or the script deleted it. */
static struct entry *fetch(struct call *call, struct bytes key)
{
    struct scratch *scratch = CONTAINER_OF(call->node, struct scratch, node);
    struct table *touched = &scratch->touched[call->database_index];

    if (table_find(touched, table_hash(key), key, key_of)) return NULL;
    table_insert(touched, table_hash(key), blob_create(key), key_of);

    scratch->asker = call;
    scratch->key = key;
    mail_post(job_mail(scratch->copier, &scratch->job));
    semaphore_take(&scratch->copied);
    return keyspace_find(&call->database->keyspace, call->slot, key);
}

struct scratch *scratch_create(struct worker *worker)
{
    struct scratch *scratch = mem_zalloc_isolated(sizeof *scratch);
    struct node *node = &scratch->node;

    scratch->settings = *worker->node->settings;
    scratch->settings.threads = 1;
    if (worker->node->is_clustered) scratch->settings.cluster_enabled = CLUSTER_AUTO;
    node_init(node, &scratch->settings);
    node->shards[0]->fetch_missing = fetch;

    scratch->touched = mem_zalloc((size_t)node->database_count * sizeof *scratch->touched);
    scratch->copier = worker;
    scratch->job.run = copy_key;
    sem_init(&scratch->copied, 0, 0);
    return scratch;
}

static void release_key(void *blob) { blob_release(blob); }

void scratch_destroy(struct scratch *scratch)
{
    for (int i = 0; i < scratch->node.database_count; i++) table_clear(&scratch->touched[i], release_key);
    mem_free(scratch->touched);
    node_free(&scratch->node);
    sem_destroy(&scratch->copied);
    mem_free(scratch);
}

struct call scratch_call(struct scratch *scratch)
{
    struct call call = call_on_shard(scratch->node.shards[0], scratch->node.workers[0]);

    call.flags |= CALL_HOLDS_NODE;
    return call;
}

const char *scratch_refusal(const struct command *command)
{
    static const char *const harmless[] = {"echo", "ping", "publish", "select", "time"};

    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (!strcmp(command->name, harmless[i])) return NULL;
    return "ERR This command needs the real node, not the debugger's copy of some keys; debug in sync mode";
}
