/* read.h: values out of RDB records and DUMP payloads, which may hold anything. docs/formats.md lists the forms.
 *
 * Thread: any. Memory and time are spent only in proportion to the input. */
#pragma once

#include "net/arena.h"
#include "server/commands/call.h"
#include "server/rdb/codec.h"
#include "server/types/entry.h"

enum rdb_failure {
    RDB_DAMAGED,
    RDB_UNSUPPORTED,
    RDB_EMPTY, /* A collection without an element, as some old versions of Redis saved them. */
};

/* Set the first three fields and zero the rest. One reader serves any number of values. */
struct rdb_reader {
    struct bytes input;
    enum rdb_dialect dialect;
    const struct settings *settings; /* Decide between packed and large forms. */

    enum rdb_failure failure;
    char reason[96];

    struct buffer scratch;
    struct buffer words, items; /* Arrays: the strings of the value in hand, and its elements. */
    struct buffer seen;
    struct arena texts; /* Those strings that do not lie in the input or the scratch. */
};

/* A value that belongs to no key yet. */
struct rdb_value {
    enum value_type type;
    union {
        struct bytes string;         /* Borrowed until the reader is used again. */
        char object[sizeof(void *)]; /* The handle of any other type (entry.h), for rdb_install or rdb_value_free. */
    };
};

/* Takes a value of that type from the input. On failure there is nothing to free. */
bool rdb_read_value(struct rdb_reader *reader, uint8_t type, struct rdb_value *value);
void rdb_value_free(struct rdb_value *value);

/* Only finds the value's end, which is much quicker and checks far less. */
bool rdb_skip_value(struct rdb_reader *reader, uint8_t type);

/* Passes over the items that follow a module's ID. */
bool rdb_skip_module_items(struct bytes *input);

enum { RDB_MODULE_NAME_SIZE = 9 };
void rdb_module_name(uint64_t id, char name[RDB_MODULE_NAME_SIZE + 1]);

void rdb_reader_free(struct rdb_reader *reader);

/* What may be known of a key besides its value. */
struct rdb_key_facts {
    int64_t deadline_unix_ms;
    int32_t idle_seconds, frequency; /* Or -1. */
};

#define RDB_NO_KEY_FACTS ((struct rdb_key_facts){NO_DEADLINE, -1, -1})

/* Creates the key, which must be absent, with that value. For whoever holds the shard. */
void rdb_install(struct call *call, struct bytes key, const struct rdb_value *value, struct rdb_key_facts facts);
