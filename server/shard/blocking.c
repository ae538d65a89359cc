#include "server/shard/blocking.h"

#include "net/arena.h"
#include "net/memory.h"
#include "server/access/guard.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/key_index.h"
#include "server/shard/shard.h"
#include "server/shard/waiters.h"
#include "server/worker.h"

struct waiter {
    struct call call; /* As it first ran, with its own copy of the arguments. */
    struct arena arena;
    struct block block;
    uint32_t timer_place;
    size_t key_count;
    struct key_member keys[];
};

/* Stands in the key's queue, behind those who were there when the key changed, and keeps the queue alive. */
struct signal {
    struct link link;
    struct key_member member;
    struct database *database;
};

static void note_place(void *waiter, uint32_t place) { ((struct waiter *)waiter)->timer_place = place; }

void waiters_init(struct waiters *waiters) { waiters->timeouts.placed = note_place; }

static void tally_key(struct waiters *waiters, struct key_queue *queue, enum waiter_kind kind, int change)
{
    bool had_any = queue->tallies[kind];

    queue->tallies[kind] += change;
    counter_add(&waiters->key_counts[kind], (queue->tallies[kind] > 0) - had_any);
}

/* `change` is 1 once the waiter has joined its queues, and -1 before it leaves them. */
static void tally(struct waiters *waiters, const struct waiter *waiter, int change)
{
    counter_add(&waiters->count, change);
    for (size_t i = 0; i < waiter->key_count; i++) {
        tally_key(waiters, waiter->keys[i].queue, ANY_WAITER, change);
        if (waiter->block.wakes_on_loss) tally_key(waiters, waiter->keys[i].queue, WAITER_MINDING_LOSS, change);
    }
}

void call_block(struct call *call, struct block block)
{
    call->blocked = true;
    if (call->client->waiter) return;

    size_t most_keys = (size_t)(block.keys.last - block.keys.first) / (size_t)block.keys.step + 1;
    struct arena arena = {0};
    struct waiter *waiter = arena_alloc(&arena, sizeof *waiter + most_keys * sizeof *waiter->keys);

    *waiter = (struct waiter){.call = *call, .block = block};
    waiter->call.argv = arena_copy_all(&arena, call->argv, (size_t)call->argc);
    waiter->arena = arena;
    for (int i = block.keys.first; i <= block.keys.last; i += block.keys.step) {
        const struct key_queue *queue = key_index_find(&call->database->awaited, call->argv[i]);
        if (!queue || key_member_of(queue->members.last)->owner != waiter)
            key_index_join(&call->database->awaited, call->argv[i], &waiter->keys[waiter->key_count++], waiter);
    }
    if (block.timeout_ms) {
        /* One more, since the current millisecond has already begun. */
        int64_t wait_ms = MIN(block.timeout_ms, NO_DEADLINE - call->now_unix_ms - 1) + 1;
        timers_add(&call->shard->waiters.timeouts, waiter, call->now_unix_ms + wait_ms);
    }
    call->client->waiter = waiter;
    tally(&call->shard->waiters, waiter, 1);
}

/* The waiter's call as of now, replying into `reply`. */
static struct call resume(const struct waiter *waiter, const struct call *current, struct output *reply)
{
    struct call call =
        call_child(&waiter->call, (struct request){waiter->call.command, waiter->call.argv, waiter->call.argc});

    call.worker = current->worker;
    call.now_unix_ms = current->now_unix_ms;
    call.reply.output = reply;
    return call;
}

static void finish(struct waiter *waiter, const struct call *call)
{
    struct waiters *waiters = &call->shard->waiters;
    struct arena arena = waiter->arena;

    tally(waiters, waiter, -1);
    for (size_t i = 0; i < waiter->key_count; i++) key_index_leave(&call->database->awaited, &waiter->keys[i]);
    if (waiter->block.timeout_ms) timers_remove(&waiters->timeouts, waiter->timer_place);
    call->client->waiter = NULL;
    client_wake(call->worker, call->client, call->reply.output);
    arena_free(&arena);
}

bool waiters_release(const struct call *call, struct client *client, const char *error)
{
    if (!client->waiter) return false;

    struct output reply = {0};
    struct call released = resume(client->waiter, call, &reply);
    if (error)
        reply_error(&released, error);
    else
        reply_null_array(&released);
    call_count(&released);
    finish(client->waiter, &released);
    return true;
}

void waiters_refuse(const struct call *call, const char *(*judge)(const struct call *waiting))
{
    struct table_iterator iterator = {0};
    struct buffer refused = {0};

    /* Releasing changes the index, so that waits until the walk is over. */
    for (const struct key_queue *queue; (queue = table_next(&call->database->awaited, &iterator));) {
        CHAIN_FOR_EACH(link, &queue->members) {
            const struct waiter *waiter = key_member_of(link)->owner;
            if (waiter && judge(&waiter->call)) buffer_append(&refused, BYTES_OF_OBJECT(waiter->call.client));
        }
    }
    struct client **clients = (void *)refused.data;
    for (size_t i = 0; i < refused.size / sizeof *clients; i++)
        if (clients[i]->waiter) waiters_release(call, clients[i], judge(&clients[i]->waiter->call));
    buffer_free(&refused);
}

void waiters_time_out(const struct call *call)
{
    struct timers *timeouts = &call->shard->waiters.timeouts;

    while (timers_next_due(timeouts) <= call->now_unix_ms)
        waiters_release(call, ((struct waiter *)timers_at(timeouts, 0)->item)->call.client, NULL);
}

static void signal_queue(struct shard *shard, struct database *database, struct key_queue *queue)
{
    if (queue->is_marked) return;
    queue->is_marked = true;

    struct signal *signal = mem_alloc(sizeof *signal);
    signal->database = database;
    key_index_join(&database->awaited, key_queue_key(queue), &signal->member, NULL);
    chain_append(&shard->waiters.signalled, &signal->link);
}

void waiters_signal(struct shard *shard, struct database *database, struct bytes key)
{
    struct key_queue *queue = key_index_find(&database->awaited, key);
    if (queue) signal_queue(shard, database, queue);
}

void waiters_signal_all(struct shard *shard, struct database *database)
{
    struct table_iterator iterator = {0};
    for (struct key_queue *queue; (queue = table_next(&database->awaited, &iterator));)
        signal_queue(shard, database, queue);
}

static void run_again(struct waiter *waiter, const struct call *current)
{
    struct output reply = {0};
    struct call call = resume(waiter, current, &reply);

    guard_run(&call, AFTER_WAITING, call.command); /* Its user may have changed while it waited. */
    effects_end_unit(&call.worker->effects);
    if (call.blocked)
        output_free(&reply);
    else
        finish(waiter, &call);
}

static void serve_key(const struct call *current, struct signal *signal)
{
    struct key_queue *queue = signal->member.queue;
    const struct keyspace *keyspace = &signal->database->keyspace;
    struct bytes key = key_queue_key(queue);
    int slot = keyspace_slot_of(keyspace, key);
    const struct entry *entry = keyspace_find(keyspace, slot, key);

    queue->is_marked = false;
    CHAIN_FOR_EACH(link, &queue->members) {
        struct waiter *waiter = key_member_of(link)->owner;

        /* A queue of idle workers must not cost a walk for each element that is pushed and taken. */
        if (link == &signal->member.link || (!entry && !queue->tallies[WAITER_MINDING_LOSS])) break;
        if (!waiter || waiter->call.client->is_gone) continue;
        if (!waiter->block.wakes_on_loss && !(entry && entry->type == waiter->block.type)) continue;
        run_again(waiter, current);
        entry = keyspace_find(keyspace, slot, key);
    }
}

void waiters_serve(const struct call *call)
{
    struct chain *signalled = &call->shard->waiters.signalled;

    while (signalled->first) {
        struct signal *signal = CONTAINER_OF(signalled->first, struct signal, link);
        chain_remove(signalled, &signal->link);
        serve_key(call, signal);
        key_index_leave(&signal->database->awaited, &signal->member);
        mem_free(signal);
    }
}
