/* write.c: values to JSON text, spelled as RedisJSON spells them. */
#include <math.h>

#include "net/decimal.h"
#include "net/number.h"
#include "net/real.h"
#include "server/types/json/json.h"
#include "server/types/json/plain_text.h"

static void write_escape(struct buffer *to, char character)
{
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = memchr(meanings, character, sizeof meanings - 1);

    if (known)
        buffer_append(to, (struct bytes){(char[]){'\\', letters[known - meanings]}, 2});
    else
        buffer_printf(to, "\\u%04x", character);
}

void json_write_escaped(struct buffer *to, struct bytes text)
{
    const char *at = text.data, *end = at + text.size;

    for (;;) {
        const char *stop = skip_plain_text(at, end, false);
        buffer_append(to, (struct bytes){at, (size_t)(stop - at)});
        if (stop == end) break;
        write_escape(to, *stop);
        at = stop + 1;
    }
}

static void write_string(struct buffer *to, struct bytes text)
{
    if (UNLIKELY(!is_plain_text(text))) {
        buffer_append_char(to, '"');
        json_write_escaped(to, text);
        buffer_append_char(to, '"');
        return;
    }
    char *at = buffer_reserve(to, text.size + 2);
    *at++ = '"';
    at = bytes_copy(at, text);
    *at++ = '"';
    buffer_commit(to, at);
}

/* Writes the digits in [from, to), where all that lie outside the given ones are zeros. */
static char *write_digits(char *out, struct bytes digits, int from, int to)
{
    for (int i = from; i < to; i++) *out++ = (char)((size_t)i < digits.size ? digits.data[i] : '0');
    return out;
}

/* Always with a point or an exponent, so that it reads back as a double: 3.0, 0.00001, 1e-6, 1.5e16. */
static char *write_real(char *to, double real)
{
    struct decimal decimal = real == 0 ? (struct decimal){0} : decimal_of(fabs(real));
    struct bytes digits = I64_BYTES((int64_t)decimal.digits);
    int count = (int)digits.size, point = count + decimal.exponent;

    if (signbit(real)) *to++ = '-';
    if (point > -5 && point <= 16) {
        to = write_digits(to, digits, MIN(0, point - 1), point);
        *to++ = '.';
        return write_digits(to, digits, point, MAX(count, point + 1));
    }
    *to++ = digits.data[0];
    if (count > 1) *to++ = '.';
    to = write_digits(to, digits, 1, count);
    *to++ = 'e';
    return write_i64(to, point - 1);
}

static void write_number(struct buffer *to, struct json number)
{
    char *at = buffer_reserve(to, DOUBLE_TEXT_MAX);

    if (json_type(number) == JSON_DOUBLE) {
        buffer_commit(to, write_real(at, json_double_value(number)));
        return;
    }
    json_int integer = json_integer_value(number);
    buffer_commit(to, integer < 0 ? write_i64(at, (int64_t)integer) : write_u64(at, (uint64_t)integer));
}

static void break_line(struct json_writer *writer)
{
    buffer_append(writer->to, writer->newline);
    for (size_t i = 0; i < writer->level && !json_writer_is_full(writer); i++)
        buffer_append(writer->to, writer->indent);
}

static bool breaks_lines(const struct json_writer *writer) { return writer->newline.size || writer->indent.size; }

void json_writer_open(struct json_writer *writer, char bracket)
{
    buffer_append_char(writer->to, bracket);
    writer->level++;
    writer->has_children = false;
}

void json_writer_close(struct json_writer *writer, char bracket)
{
    writer->level--;
    if (breaks_lines(writer) && writer->has_children && !json_writer_is_full(writer)) break_line(writer);
    buffer_append_char(writer->to, bracket);
    writer->has_children = true;
}

void json_writer_element(struct json_writer *writer)
{
    if (writer->has_children) buffer_append_char(writer->to, ',');
    if (breaks_lines(writer)) break_line(writer);
    writer->has_children = true;
}

void json_writer_member(struct json_writer *writer, struct bytes name)
{
    json_writer_element(writer);
    write_string(writer->to, name);
    buffer_append_char(writer->to, ':');
    if (writer->space.size) buffer_append(writer->to, writer->space);
}

static void write_container(struct json_writer *writer, struct json container)
{
    bool is_object = json_is_object(container);

    json_writer_open(writer, is_object ? '{' : '[');
    JSON_FOR_EACH(child, container) {
        if (json_writer_is_full(writer)) break;
        if (is_object)
            json_writer_member(writer, json_member_name(child));
        else
            json_writer_element(writer);
        json_writer_value(writer, *child);
    }
    json_writer_close(writer, is_object ? '}' : ']');
}

void json_writer_value(struct json_writer *writer, struct json value)
{
    switch (json_type(value)) {
    case JSON_NULL: buffer_append(writer->to, BYTES("null")); break;
    case JSON_BOOLEAN: buffer_append(writer->to, json_is_true(value) ? BYTES("true") : BYTES("false")); break;
    case JSON_INTEGER:
    case JSON_DOUBLE: write_number(writer->to, value); break;
    case JSON_STRING: write_string(writer->to, json_text(&value)); break;
    case JSON_ARRAY:
    case JSON_OBJECT: write_container(writer, value); break;
    }
}

void json_write(struct buffer *to, struct json value)
{
    json_writer_value(&(struct json_writer){.to = to, .limit = SIZE_MAX}, value);
}
