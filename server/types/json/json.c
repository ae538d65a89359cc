/* json.c: work on whole values, and what the keyspace needs of a document. */
#include "server/types/json/json.h"

#include "net/memory.h"
#include "server/types/value.h"

const char *json_type_name(enum json_type type)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",     [JSON_BOOLEAN] = "boolean", [JSON_INTEGER] = "integer", [JSON_DOUBLE] = "number",
        [JSON_STRING] = "string", [JSON_ARRAY] = "array",     [JSON_OBJECT] = "object",
    };
    return names[type];
}

bool json_equal(struct json a, struct json b)
{
    if (a.word == b.word) return true;
    if (json_is_number(a)) return json_is_number(b) && json_compare_numbers(a, b) == 0;
    if (json_tag(a) != json_tag(b)) return false;
    if (json_tag(a) == JSON_TAG_STRING) return bytes_equal(json_text(&a), json_text(&b));
    if (!json_is_container(a) || json_count(a) != json_count(b)) return false;

    const struct json *other = NULL;
    JSON_FOR_EACH(child, a) {
        other = json_is_array(b) ? json_next(b, other) : json_member(b, json_member_name(child));
        if (!other || !json_equal(*child, *other)) return false;
    }
    return true;
}

size_t json_depth(struct json value)
{
    size_t deepest = 0;

    if (!json_is_container(value)) return 0;
    JSON_FOR_EACH(child, value) {
        size_t depth = json_depth(*child);
        deepest = MAX(deepest, depth);
    }
    return deepest + 1;
}

size_t json_weight(struct json value, size_t enough)
{
    size_t weight = 1;

    if (json_tag(value) == JSON_TAG_STRING) return weight + json_text(&value).size / sizeof value;
    if (!json_is_container(value)) return weight;
    JSON_FOR_EACH(child, value) {
        if (json_is_object(value)) weight += json_weight(child[-1], 0);
        if (weight > enough) break;
        weight += json_weight(*child, enough - weight);
    }
    return weight;
}

/* Measures at most `samples` children of each container, and takes the others to be like them. The children share the
 * `budget` of values to measure, so that nesting does not multiply the work. */
static size_t estimate_memory(struct json value, size_t samples, size_t budget)
{
    size_t measured = 0, bytes = 0;

    if (json_tag(value) < JSON_TAG_NUMBER_BOX) return 0;
    if (!json_is_container(value)) return mem_size(json_address(value));

    size_t wanted = MIN(MIN(samples, budget), json_count(value));
    JSON_FOR_EACH(child, value) {
        bytes += estimate_memory(*child, samples, budget / wanted);
        if (json_is_object(value)) bytes += estimate_memory(child[-1], 1, 1);
        if (++measured == wanted) {
            bytes = (size_t)((double)bytes / (double)wanted * (double)json_count(value));
            break;
        }
    }
    return mem_size(json_address(value)) + bytes;
}

size_t json_memory(struct json value) { return estimate_memory(value, SIZE_MAX, SIZE_MAX); }

void json_merge(struct json *target, struct json patch, struct json_change *change)
{
    if (!json_is_object(patch)) {
        json_replace(target, json_copy(patch), change);
        return;
    }
    if (!json_is_object(*target)) json_replace(target, json_object(NULL, 0), change);
    JSON_FOR_EACH(wanted, patch) {
        struct bytes name = json_member_name(wanted);
        struct json *member = json_member(*target, name);

        if (json_type(*wanted) != JSON_NULL)
            json_merge(member ? member : json_add_member(target, name, json_null(), change), *wanted, change);
        else if (member)
            json_remove(target, &member, 1, change);
    }
}

enum {
    WEIGHED_MAX = 4096, /* Enough to tell a large document, in bounded time. */
    WORDS_PER_ALLOCATION = 8,
    SAMPLES_MIN = 64, /* The members of a record are not alike, so a few say nothing of the rest. */
};

static struct json root_of(const void *object) { return *(const struct json *)object; }

static const char *document_encoding(UNUSED const void *object) { return "raw"; }

static void document_free(void *object) { json_free(root_of(object)); }

static size_t document_allocations(const void *object)
{
    return json_weight(root_of(object), WEIGHED_MAX) / WORDS_PER_ALLOCATION;
}

static void document_copy(void *copy, const void *object) { *(struct json *)copy = json_copy(root_of(object)); }

static size_t document_memory(const void *object, size_t samples)
{
    if (!samples || samples > UINT32_MAX) return json_memory(root_of(object));
    samples = MAX(samples, SAMPLES_MIN);
    return estimate_memory(root_of(object), samples, samples * samples);
}

const struct value_class json_class = {
    .name = "ReJSON-RL",
    .encoding = document_encoding,
    .free = document_free,
    .allocations = document_allocations,
    .copy = document_copy,
    .memory = document_memory,
};
