/* change.h: what the functions that change a document tell its undo. Each does nothing unless it is followed.
 *
 * The undo is physical. Nothing is freed before the commit, so an address means at the rollback what it meant at the
 * change, and it is enough to put the bytes back. */
#pragma once

#include "server/types/json/json.h"

static inline bool change_is_followed(const struct json_change *change)
{
    return change && UNLIKELY(change->undo_root);
}

/* Call before writing there. */
void change_save(const struct json_change *change, void *address, size_t size);

/* Call for a value that enters the document. */
void change_adopt(const struct json_change *change, struct json value);

/* These two do the work as well, followed or not. The second frees the container's old storage, but no child. */
void change_move_words(const struct json_change *change, struct json *to, struct json *from, size_t count);
void change_storage(const struct json_change *change, struct json *container, struct json rebuilt);
