#include "server/types/stream/id.h"

#include <errno.h>
#include <stdlib.h>

enum { ID_INPUT_MAX = 127 };

/* Unlike its other integers, Redis lets the halves of an ID have leading zeros and whatever else strtoull takes. */
static bool read_half(struct bytes text, uint64_t *value)
{
    int64_t negative;
    char terminated[ID_INPUT_MAX + 1], *end;

    if (LIKELY(bytes_to_u64(text, value))) return true;
    if (!text.size || bytes_to_i64(text, &negative)) return false;

    *bytes_copy(terminated, text) = '\0';
    errno = 0;
    *value = strtoull(terminated, &end, 10);
    return !errno && end == terminated + text.size;
}

bool bytes_to_id(struct bytes text, uint64_t default_sequence, struct stream_id *id)
{
    if (!text.size || text.size > ID_INPUT_MAX) return false;

    const char *dash = memchr(text.data, '-', text.size);
    size_t ms_size = dash ? (size_t)(dash - text.data) : text.size;
    id->sequence = default_sequence;
    return read_half(bytes_slice(text, 0, ms_size), &id->ms) &&
           (!dash || read_half(bytes_slice(text, ms_size + 1, text.size), &id->sequence));
}

struct bytes id_to_bytes(char storage[STREAM_ID_TEXT_MAX], struct stream_id id)
{
    char *end = write_u64(storage, id.ms);
    *end++ = '-';
    return (struct bytes){storage, (size_t)(write_u64(end, id.sequence) - storage)};
}
