/* fingerprint.h: what DEBUG DIGEST compares. Equal data has an equal fingerprint, whatever form it is stored in and
 * however many shards there are. Of a deadline, only that there is one counts; of a stream, only its entries.
 *
 * Thread: whoever holds the entry's shard. */
#pragma once

#include "server/types/entry.h"

enum { FINGERPRINT_SIZE = 20 };

/* Zeroed, it is that of no data. */
struct data_fingerprint {
    unsigned char bytes[FINGERPRINT_SIZE];
};

struct data_fingerprint fingerprint_of_value(const struct entry *entry);

/* Keys may be added in any order. */
void fingerprint_add_key(struct data_fingerprint *all, int database_index, const struct entry *entry);
