#include "server/admin/fingerprint.h"

#include <openssl/evp.h>

#include "server/types/hash.h"
#include "server/types/json/json.h"
#include "server/types/list.h"
#include "server/types/set.h"
#include "server/types/stream/stream.h"
#include "server/types/zset.h"

static EVP_MD_CTX *begin(void)
{
    EVP_MD_CTX *sum = EVP_MD_CTX_new();

    ASSERT(sum && EVP_DigestInit(sum, EVP_sha1()));
    return sum;
}

static void add_number(EVP_MD_CTX *sum, uint64_t number) { EVP_DigestUpdate(sum, &number, sizeof number); }

static void add(EVP_MD_CTX *sum, struct bytes text)
{
    add_number(sum, text.size);
    EVP_DigestUpdate(sum, text.data, text.size);
}

/* Frees the sum. The order of such steps does not show in `total`. */
static void fold_into(struct data_fingerprint *total, EVP_MD_CTX *sum)
{
    struct data_fingerprint part;

    EVP_DigestFinal(sum, part.bytes, NULL);
    EVP_MD_CTX_free(sum);
    for (size_t i = 0; i < FINGERPRINT_SIZE; i++) total->bytes[i] ^= part.bytes[i];
}

static void fold_member(struct data_fingerprint *total, struct bytes name, struct bytes value, bool expires)
{
    EVP_MD_CTX *sum = begin();

    add(sum, name);
    add(sum, value);
    add_number(sum, expires);
    fold_into(total, sum);
}

static void add_list(EVP_MD_CTX *sum, const struct list *list)
{
    struct list_walk walk = list_walk(list, LIST_HEAD, 0);
    for (size_t left = list_length(list); left; left--) add(sum, list_next(&walk));
}

static void add_set(EVP_MD_CTX *sum, const struct set *set)
{
    struct set_iterator iterator = {.set = set};
    struct data_fingerprint members = {0};

    for (struct bytes member; set_next(&iterator, &member);) fold_member(&members, member, BYTES(""), false);
    add(sum, BYTES_OF_OBJECT(members));
}

static void add_hash(EVP_MD_CTX *sum, const struct hash *hash)
{
    struct hash_iterator iterator = {.hash = hash};
    struct data_fingerprint fields = {0};

    for (struct hash_field field; hash_next(&iterator, &field);)
        fold_member(&fields, field.name, field.value, field.deadline_unix_ms != NO_DEADLINE);
    add(sum, BYTES_OF_OBJECT(fields));
}

static void add_zset(EVP_MD_CTX *sum, const struct zset *zset)
{
    struct zset_iterator iterator = zset_iterate(zset, 0, zset_count(zset), ZSET_ASCENDING);

    for (struct zset_element element; zset_next(&iterator, &element);) {
        double score = element.score + 0.0; /* Turns -0 into 0. */
        add(sum, element.member);
        add(sum, BYTES_OF_OBJECT(score));
    }
}

static void add_stream(EVP_MD_CTX *sum, const struct stream *stream)
{
    struct stream_cursor cursor = stream_walk(stream, ALL_IDS, OLDEST_FIRST);

    for (struct stream_entry entry; stream_next(&cursor, &entry);) {
        add(sum, BYTES_OF_OBJECT(entry.id));
        add_number(sum, entry.field_count);
        for (size_t left = entry.field_count; left; left--) {
            struct bytes name, value;
            stream_entry_next_field(&entry, &name, &value);
            add(sum, name);
            add(sum, value);
        }
    }
}

static void add_json(EVP_MD_CTX *sum, const struct json *root)
{
    struct buffer text = {0};

    json_write(&text, *root);
    add(sum, buffer_bytes(&text));
    buffer_free(&text);
}

static void add_value(EVP_MD_CTX *sum, const struct entry *entry)
{
    add_number(sum, entry->type);
    add_number(sum, entry_deadline(entry) != NO_DEADLINE);
    switch (entry->type) {
    case TYPE_LIST: add_list(sum, entry_object(entry)); break;
    case TYPE_SET: add_set(sum, entry_object(entry)); break;
    case TYPE_HASH: add_hash(sum, entry_object(entry)); break;
    case TYPE_ZSET: add_zset(sum, entry_object(entry)); break;
    case TYPE_STREAM: add_stream(sum, stream_view(entry_object(entry))); break;
    case TYPE_JSON: add_json(sum, entry_object(entry)); break;
    default: add(sum, entry_string(entry)); break;
    }
}

struct data_fingerprint fingerprint_of_value(const struct entry *entry)
{
    struct data_fingerprint fingerprint = {0};
    EVP_MD_CTX *sum = begin();

    add_value(sum, entry);
    fold_into(&fingerprint, sum);
    return fingerprint;
}

void fingerprint_add_key(struct data_fingerprint *all, int database_index, const struct entry *entry)
{
    EVP_MD_CTX *sum = begin();

    add_number(sum, (uint64_t)database_index);
    add(sum, entry_key(entry));
    add_value(sum, entry);
    fold_into(all, sum);
}
