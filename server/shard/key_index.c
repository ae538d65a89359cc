#include "server/shard/key_index.h"

#include "net/memory.h"

static struct bytes key_of(const void *queue) { return key_queue_key(queue); }

struct key_queue *key_index_find(const struct table *index, struct bytes key)
{
    return table_count(index) ? table_find(index, table_hash(key), key, key_of) : NULL;
}

void key_index_join(struct table *index, struct bytes key, struct key_member *member, void *owner)
{
    uint64_t hash = table_hash(key);
    struct key_queue *queue = table_find(index, hash, key, key_of);

    if (!queue) {
        queue = mem_alloc(sizeof *queue + key.size);
        *queue = (struct key_queue){.hash = hash, .key_size = key.size};
        bytes_copy(queue->key, key);
        table_insert(index, hash, queue, key_of);
    }
    member->queue = queue;
    member->owner = owner;
    chain_append(&queue->members, &member->link);
}

void key_index_leave(struct table *index, struct key_member *member)
{
    struct key_queue *queue = member->queue;

    chain_remove(&queue->members, &member->link);
    if (queue->members.first) return;
    table_remove(index, queue->hash, queue);
    mem_free(queue);
}
