/* scalar.c: numbers and strings, in the word where they fit. */
#include "net/memory.h"
#include "server/types/json/change.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a short string follows the byte that holds its tag");

/* A double between 2^-127 and 2^129 needs only eight bits of exponent, which leaves three for the tag. */
#define SIGN_BIT ((uint64_t)1 << 63)
#define LEAST_UNBOXED ((uint64_t)(1023 - 127) << 52)
#define PAYLOAD_LIMIT ((int64_t)1 << (63 - JSON_TAG_BITS))

static struct json box(struct json_number_box number)
{
    return (struct json){(uintptr_t)mem_duplicate(&number, sizeof number) | JSON_TAG_NUMBER_BOX};
}

struct json json_integer(json_int integer)
{
    if (LIKELY(integer >= -PAYLOAD_LIMIT && integer < PAYLOAD_LIMIT))
        return (struct json){(uint64_t)integer << JSON_TAG_BITS | JSON_TAG_INTEGER};
    return box((struct json_number_box){.bits = (uint64_t)integer, .is_negative = integer < 0});
}

json_int json_integer_value(struct json integer)
{
    if (LIKELY(json_tag(integer) == JSON_TAG_INTEGER)) return (int64_t)integer.word >> JSON_TAG_BITS;
    const struct json_number_box *number = json_address(integer);
    return number->is_negative ? (json_int)(int64_t)number->bits : (json_int)number->bits;
}

struct json json_double(double real)
{
    uint64_t bits = load_u64(&real), magnitude = bits & ~SIGN_BIT;
    uint64_t payload = magnitude ? magnitude - LEAST_UNBOXED : 0; /* Zero takes the place of 2^-127. */

    if (payload >= PAYLOAD_LIMIT || magnitude == LEAST_UNBOXED)
        return box((struct json_number_box){.bits = bits, .is_double = true});
    return (struct json){(bits & SIGN_BIT) | payload << JSON_TAG_BITS | JSON_TAG_DOUBLE};
}

double json_double_value(struct json number)
{
    uint64_t bits, payload = (number.word & ~SIGN_BIT) >> JSON_TAG_BITS;
    double real;

    if (json_type(number) == JSON_INTEGER) return (double)json_integer_value(number);
    if (json_tag(number) == JSON_TAG_DOUBLE)
        bits = (number.word & SIGN_BIT) | (payload ? payload + LEAST_UNBOXED : 0);
    else
        bits = ((const struct json_number_box *)json_address(number))->bits;
    memcpy(&real, &bits, sizeof real);
    return real;
}

/* Exact for every integer and every double. */
static long double widen(struct json number)
{
    return json_type(number) == JSON_INTEGER ? (long double)json_integer_value(number) : json_double_value(number);
}

int json_compare_numbers(struct json a, struct json b)
{
    if (json_tag(a) == JSON_TAG_INTEGER && json_tag(b) == JSON_TAG_INTEGER)
        return ((int64_t)a.word > (int64_t)b.word) - ((int64_t)a.word < (int64_t)b.word);
    long double left = widen(a), right = widen(b);
    return (left > right) - (left < right);
}

struct json json_string(struct bytes text)
{
    if (text.size <= JSON_SHORT_MAX) {
        uint64_t word = text.size << JSON_TAG_BITS | JSON_TAG_SHORT_STRING;
        for (size_t i = 0; i < text.size; i++) word |= (uint64_t)(uint8_t)text.data[i] << (8 * i + 8);
        return (struct json){word};
    }
    ASSERT(text.size <= JSON_STRING_MAX);
    struct json_string *string = mem_alloc(sizeof *string + text.size);
    string->size = (uint32_t)text.size;
    bytes_copy(string->data, text);
    return (struct json){(uintptr_t)string | JSON_TAG_STRING};
}

void json_append_text(struct json *string, struct bytes text, struct json_change *change)
{
    struct bytes old = json_text(string);
    size_t size = old.size + text.size;

    ASSERT(text.size <= JSON_STRING_MAX - old.size);
    if (size <= JSON_SHORT_MAX) {
        change_save(change, string, sizeof *string);
        bytes_copy((char *)string + 1 + old.size, text);
        string->word += text.size << JSON_TAG_BITS;
        return;
    }
    struct json_string *grown = json_tag(*string) == JSON_TAG_STRING ? json_address(*string) : NULL;
    if (grown && mem_size(grown) >= sizeof *grown + size) {
        change_save(change, &grown->size, sizeof grown->size);
    } else {
        grown = mem_alloc(mem_good_size(sizeof *grown + size));
        bytes_copy(grown->data, old);
        json_replace(string, (struct json){(uintptr_t)grown | JSON_TAG_STRING}, change);
    }
    bytes_copy(grown->data + old.size, text);
    grown->size = (uint32_t)size;
}
