#include "net/blob.h"

#include "net/memory.h"

enum { CHEAP_TO_MOVE = 512 * 1024 };

struct blob *blob_create_with_room(struct bytes content, size_t capacity)
{
    size_t total = mem_good_size(sizeof(struct blob) + capacity);
    struct blob *blob = mem_alloc(total);

    atomic_init(&blob->owners, 1);
    blob->size = content.size;
    blob->capacity = total - sizeof *blob;
    bytes_copy(blob->data, content);
    return blob;
}

struct blob *blob_create(struct bytes content) { return blob_create_with_room(content, content.size); }

void blob_release(struct blob *blob)
{
    if (atomic_fetch_sub_explicit(&blob->owners, 1, memory_order_acq_rel) == 1) mem_free(blob);
}

struct blob *blob_make_writable(struct blob *blob, size_t size)
{
    size = MAX(size, blob->size);
    if (atomic_load_explicit(&blob->owners, memory_order_acquire) > 1) {
        struct blob *copy = blob_create_with_room(blob_bytes(blob), size);
        blob_release(blob);
        blob = copy;
    } else if (size > blob->capacity) {
        /* Size classes grow by a fraction of the size, which is spare room enough while a move is cheap. */
        size_t spare = blob->size > CHEAP_TO_MOVE ? blob->size / 3 : 0;
        size_t total = mem_good_size(sizeof *blob + MAX(size, blob->size + spare));
        blob = mem_realloc(blob, total);
        blob->capacity = total - sizeof *blob;
    }
    memset(blob->data + blob->size, 0, size - blob->size);
    blob->size = size;
    return blob;
}
