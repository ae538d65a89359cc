/* json.h: a JSON value in one word. The root of a document is the handle in its entry.
 *
 * Booleans, strings of up to seven bytes and nearly all numbers lie in the word itself. An array or an object is one
 * allocation of words; an object keeps its members in the order of their arrival and, if it is large, an index.
 *
 * Thread:     whoever holds the shard.
 * Ownership:  a word owns what it points to, and a function that stores a word takes it over. Zeroed, it is null.
 * Lifetime:   the address of a child lasts until its container gains or loses a child.
 * Invariants: strings are UTF-8; doubles are finite; containers nest at most JSON_DEPTH_MAX deep, which bounds every
 *             recursion and is for the caller of a change to check. */
#pragma once

#include "net/buffer.h"

enum { JSON_DEPTH_MAX = 128, JSON_ELEMENTS_MAX = INT32_MAX };
#define JSON_STRING_MAX UINT32_MAX

enum json_type { JSON_NULL, JSON_BOOLEAN, JSON_INTEGER, JSON_DOUBLE, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json {
    uint64_t word;
};

/* Integers run from INT64_MIN to UINT64_MAX. */
typedef __int128 json_int;

/* The layout, for the inline functions below. A word's three lowest bits say what the others hold. */
enum json_tag {
    JSON_TAG_CONSTANT,
    JSON_TAG_INTEGER,
    JSON_TAG_DOUBLE,
    JSON_TAG_SHORT_STRING,
    JSON_TAG_NUMBER_BOX, /* From here on, an address. */
    JSON_TAG_STRING,
    JSON_TAG_ARRAY,
    JSON_TAG_OBJECT,
};

enum { JSON_TAG_BITS = 3, JSON_TAG_MASK = 7, JSON_SHORT_MAX = 7 };
enum { JSON_WORD_FALSE = 1 << JSON_TAG_BITS, JSON_WORD_TRUE = 2 << JSON_TAG_BITS, JSON_WORD_GAP = 3 << JSON_TAG_BITS };

struct json_number_box {
    uint64_t bits;
    bool is_double, is_negative;
};

struct json_string {
    uint32_t size;
    char data[];
};

/* An element takes one word and a member two, its name first. A removed member leaves a gap until gaps abound. */
struct json_container {
    uint32_t count;
    uint32_t begin, end, capacity; /* In words. */
    struct json words[];
};

static inline enum json_tag json_tag(struct json value) { return value.word & JSON_TAG_MASK; }

static inline void *json_address(struct json value)
{
    return (void *)(uintptr_t)(value.word & ~(uint64_t)JSON_TAG_MASK); // NOLINT(*-int-to-ptr)
}

static inline struct json_container *json_container(struct json value) { return json_address(value); }

/* Making values. */

static inline struct json json_null(void) { return (struct json){0}; }
static inline struct json json_boolean(bool truth) { return (struct json){truth ? JSON_WORD_TRUE : JSON_WORD_FALSE}; }
static inline bool json_int_fits(json_int integer) { return integer >= INT64_MIN && integer <= UINT64_MAX; }
struct json json_integer(json_int integer);
struct json json_double(double real);
struct json json_string(struct bytes text);
struct json json_array(const struct json *elements, size_t count);
/* From `count` pairs of a name and a value. A repeated name keeps its first place and its last value. */
struct json json_object(const struct json *pairs, size_t count);
struct json json_copy(struct json value);
void json_free(struct json value);

/* Reading them. */

static inline enum json_type json_type(struct json value)
{
    switch (json_tag(value)) {
    case JSON_TAG_CONSTANT: return value.word ? JSON_BOOLEAN : JSON_NULL;
    case JSON_TAG_INTEGER: return JSON_INTEGER;
    case JSON_TAG_DOUBLE: return JSON_DOUBLE;
    case JSON_TAG_NUMBER_BOX:
        return ((struct json_number_box *)json_address(value))->is_double ? JSON_DOUBLE : JSON_INTEGER;
    case JSON_TAG_ARRAY: return JSON_ARRAY;
    case JSON_TAG_OBJECT: return JSON_OBJECT;
    default: return JSON_STRING;
    }
}

static inline bool json_is_array(struct json value) { return json_tag(value) == JSON_TAG_ARRAY; }
static inline bool json_is_object(struct json value) { return json_tag(value) == JSON_TAG_OBJECT; }
static inline bool json_is_container(struct json value) { return json_tag(value) >= JSON_TAG_ARRAY; }
static inline bool json_is_string(struct json value) { return json_type(value) == JSON_STRING; }
static inline bool json_is_true(struct json value) { return value.word == JSON_WORD_TRUE; }

static inline bool json_is_number(struct json value)
{
    return json_type(value) == JSON_INTEGER || json_type(value) == JSON_DOUBLE;
}

json_int json_integer_value(struct json integer);
/* Of either kind of number. */
double json_double_value(struct json number);

/* A short string's bytes lie in the word, hence the pointer. */
static inline struct bytes json_text(const struct json *string)
{
    if (json_tag(*string) == JSON_TAG_SHORT_STRING)
        return (struct bytes){(const char *)string + 1, (uint8_t)string->word >> JSON_TAG_BITS};
    const struct json_string *text = json_address(*string);
    return (struct bytes){text->data, text->size};
}

static inline size_t json_count(struct json container) { return json_container(container)->count; }

static inline struct json *json_element(struct json array, size_t index)
{
    return json_container(array)->words + json_container(array)->begin + index;
}

/* The value of the member of that name, or NULL. */
struct json *json_member(struct json object, struct bytes name);

static inline struct bytes json_member_name(const struct json *member) { return json_text(member - 1); }

/* The element, or member's value, after `child`, or the first one if that is NULL. NULL at the end. */
static inline struct json *json_next(struct json container, const struct json *child)
{
    struct json_container *body = json_container(container);
    size_t stride = json_is_object(container) ? 2 : 1;
    size_t at = (child ? (size_t)(child - body->words) : (size_t)body->begin - 1) + stride;

    while (at < body->end && body->words[at].word == JSON_WORD_GAP) at += stride;
    return at < body->end ? &body->words[at] : NULL;
}

#define JSON_FOR_EACH(child, container) \
    for (struct json * (child) = json_next(container, NULL); (child); (child) = json_next(container, child))

/* As JSON.TYPE reports it. */
const char *json_type_name(enum json_type type);

/* Numbers are equal by value, and objects whatever the order of their members. */
bool json_equal(struct json a, struct json b);
int json_compare_numbers(struct json a, struct json b);

/* How many containers deep the value is: 0 for a scalar. */
size_t json_depth(struct json value);

/* The bytes that the value takes beyond its own word. */
size_t json_memory(struct json value);

/* The value's words: one for each value and name, and for every eight bytes of text. Unlike json_memory, it depends on
 * the content alone. Counting stops soon after `enough`. */
size_t json_weight(struct json value, size_t enough);

/* Changing them. Every change to a document is made of the calls that take one of these; for a value that is only being
 * built it may be NULL, unless a large value is removed. Zeroed, it is in no document. */
struct json_change {
    struct json *root, *undo_root; /* The second is set if an undo follows the document. */
    struct json trash;             /* The large values that were removed. */
};

void json_change_enter(struct json_change *change, struct json *root);
/* Has the trash freed in the background. */
void json_change_end(struct json_change *change);

void json_replace(struct json *place, struct json value, struct json_change *change);
/* Leaves null, and returns the value that was there, which is now the caller's. */
struct json json_take(struct json *place, struct json_change *change);
void json_append_text(struct json *string, struct bytes text, struct json_change *change);
/* Puts `count` elements in place of the `removed` ones from `index` on. */
void json_splice(struct json *array, size_t index, size_t removed, const struct json *elements, size_t count,
                 struct json_change *change);
/* The object must have no member of that name. Returns the place of the value. */
struct json *json_add_member(struct json *object, struct bytes name, struct json value, struct json_change *change);
/* Removes distinct children of one container, in one pass. */
void json_remove(struct json *container, struct json *const *children, size_t count, struct json_change *change);

/* Frees a value that has left the document: now if it is small and no undo needs it, or else later. */
void json_discard(struct json value, struct json_change *change);

/* Appends to an array, or makes one of null. */
void json_push(struct json *array, struct json element);

/* Applies a merge patch (RFC 7396), which stays the caller's. */
void json_merge(struct json *target, struct json patch, struct json_change *change);

/* Text. A snapshot holds a document as json_write gives it, and json_parse restores it exactly. */

struct json_error {
    const char *reason;
    size_t line, column;
};

bool json_parse(struct bytes text, struct json *value, struct json_error *error);

/* Parses the value at the start of the text. Returns its size, or 0 if there is none. */
size_t json_parse_prefix(struct bytes text, struct json *value);

/* Decodes the escape whose backslash precedes `*at`, and advances that. Returns NULL, or what is wrong with it. */
const char *json_unescape(const char **at, const char *end, struct buffer *to);

/* How many of the first bytes are UTF-8. */
size_t json_utf8_prefix(struct bytes text);

void json_write(struct buffer *to, struct json value);

/* Writes what stands between a string's quotes, or any part of that. */
void json_write_escaped(struct buffer *to, struct bytes text);

/* Writes values, and containers that exist only in the text, with white space of the caller's choice. */
struct json_writer {
    struct buffer *to;
    size_t limit; /* Once the buffer is larger than this, the text is left incomplete. */
    struct bytes indent, newline, space;
    size_t level;
    bool has_children;
};

void json_writer_value(struct json_writer *writer, struct json value);
void json_writer_open(struct json_writer *writer, char bracket);
void json_writer_close(struct json_writer *writer, char bracket);
/* One of these goes before each value in a container. */
void json_writer_element(struct json_writer *writer);
void json_writer_member(struct json_writer *writer, struct bytes name);

static inline bool json_writer_is_full(const struct json_writer *writer) { return writer->to->size > writer->limit; }
