#include "tests/support/notation.h"

#include <criterion/criterion.h>
#include <ctype.h>

#include "net/resp_writer.h"

/* Returns the end of the word. */
static const char *read_word(const char *at, struct buffer *words)
{
    char quote = 0;

    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1])))) {
            buffer_append_char(words, *++at);
        } else if (strncmp(at, "<NL>", 4) == 0) {
            buffer_append_char(words, '\n');
            at += 3;
        } else {
            buffer_append_char(words, *at);
        }
    }
    if (quote) cr_assert_fail("A command lacks its closing %c", quote);
    buffer_append_char(words, '\0');
    return at;
}

size_t split_shell_words(const char *line, struct buffer *words)
{
    size_t count = 0;

    for (; *(line += strspn(line, " \t\r\n\v\f")); count++) line = read_word(line, words);
    return count;
}

void encode_command(const char *line, struct buffer *encoded)
{
    struct buffer words = {0};

    resp_append_header(encoded, RESP_ARRAY, (int64_t)split_shell_words(line, &words));
    for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1)
        resp_append_bulk(encoded, bytes_of(words.data + at));
    buffer_free(&words);
}

/* The size of the well-formed UTF-8 character that `text` starts with, or 0. */
static size_t character_size(struct bytes text)
{
    static const uint32_t least_of_size[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)text.data[0];

    if (first < 0x80) return 1;
    size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc0 || first >= 0xf8 || size > text.size) return 0;

    uint32_t code = first & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text.data[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least_of_size[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

static void append_readable(struct buffer *text, struct bytes bytes, bool quoted)
{
    static const char special[] = "\"\\\n\r\t\b\f", escapes[] = "\"\\nrtbf";

    while (bytes.size) {
        uint8_t first = (uint8_t)bytes.data[0];
        size_t size = character_size(bytes);
        const char *found = quoted && first ? strchr(special, first) : NULL;

        if (!size)
            buffer_printf(text, quoted ? "\\\\x%02x" : "\\x%02x", first);
        else if (found)
            buffer_printf(text, "\\%c", escapes[found - special]);
        else if (quoted && first < ' ')
            buffer_printf(text, "\\u%04x", first);
        else
            buffer_append(text, bytes_slice(bytes, 0, size));
        bytes = bytes_slice(bytes, MAX(size, 1), bytes.size);
    }
}

static bool describe_bulk(struct bytes *input, char type, size_t size, struct buffer *text)
{
    if (input->size < size + 2) return false;
    if (memcmp(input->data + size, "\r\n", 2) != 0) cr_assert_fail("A bulk reply is not %zu bytes long", size);
    buffer_append(text, type == '=' ? BYTES("=\"") : BYTES("\""));
    append_readable(text, bytes_slice(*input, 0, size), true);
    buffer_append_char(text, '"');
    *input = bytes_slice(*input, size + 2, input->size);
    return true;
}

static bool describe_aggregate(struct bytes *input, char type, size_t count, struct buffer *text)
{
    bool is_map = type == RESP_MAP;

    if (type == RESP_SET || type == RESP_PUSH) buffer_append_char(text, type);
    buffer_append_char(text, is_map ? '{' : '[');
    for (size_t i = 0; i < (is_map ? 2 * count : count); i++) {
        if (i) buffer_append(text, is_map && i % 2 ? BYTES(": ") : BYTES(", "));
        if (!describe_reply(input, text)) return false;
    }
    buffer_append_char(text, is_map ? '}' : ']');
    return true;
}

bool describe_reply(struct bytes *input, struct buffer *text)
{
    const char *end = memmem(input->data, input->size, "\r\n", 2);
    if (!end) return false;

    struct bytes line = {input->data, (size_t)(end - input->data)};
    char type = line.data[0];
    *input = bytes_slice(*input, line.size + 2, input->size);

    if (bytes_is(line, "$-1") || bytes_is(line, "*-1")) {
        buffer_append(text, type == '$' ? BYTES("nil") : BYTES("nil-array"));
        return true;
    }
    if (!strchr("$=*%~>", type)) {
        while (line.size && isspace((unsigned char)line.data[line.size - 1])) line.size--;
        append_readable(text, line, false);
        return true;
    }

    uint64_t size;
    if (!bytes_to_u64(bytes_slice(line, 1, line.size), &size)) cr_assert_fail("Not RESP: %.*s", BYTES_PRINTF(line));
    if (type == '$' || type == '=') return describe_bulk(input, type, size, text);
    return describe_aggregate(input, type, size, text);
}

bool reply_matches(const char *got, const char *wanted)
{
    size_t size = strlen(wanted);

    if (size >= 3 && strcmp(wanted + size - 3, "...") == 0) return strncmp(got, wanted, size - 3) == 0;
    return strcmp(got, wanted) == 0;
}
