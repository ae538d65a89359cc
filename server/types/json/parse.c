/* parse.c: JSON text (RFC 8259) to values. The reasons for refusing a text are worded as RedisJSON's are. */
#include <ctype.h>
#include <math.h>

#include "net/number.h"
#include "net/real.h"
#include "server/types/json/json.h"
#include "server/types/json/plain_text.h"

#define END_IN_VALUE "EOF while parsing a value"
#define END_IN_STRING "EOF while parsing a string"
#define BAD_ESCAPE "invalid escape"
#define BAD_NUMBER "invalid number"
#define BAD_UNICODE "invalid unicode code point"

enum { END = -1 };

struct parser {
    const char *at, *end;
    const char *error;
    size_t depth;
    struct buffer pending; /* The children of the open containers, so that each is allocated once, at its size. */
    struct buffer scratch;
};

static int peek(const struct parser *parser) { return parser->at < parser->end ? (uint8_t)*parser->at : END; }

static bool take(struct parser *parser, char wanted)
{
    if (peek(parser) != wanted) return false;
    parser->at++;
    return true;
}

static inline int peek_token(struct parser *parser)
{
    int next;
    while ((next = peek(parser)) <= ' ' && (next == ' ' || next == '\n' || next == '\t' || next == '\r')) parser->at++;
    return next;
}

static bool fail(struct parser *parser, const char *reason)
{
    parser->error = reason;
    return false;
}

/* Blames the next byte, if there is one. */
static bool reject(struct parser *parser, const char *reason, const char *reason_at_end)
{
    if (parser->at == parser->end) return fail(parser, reason_at_end);
    parser->at++;
    return fail(parser, reason);
}

static const char *read_code_unit(const char **at, const char *end, uint32_t *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++) {
        if (*at == end) return END_IN_STRING;
        int digit = (uint8_t) * (*at)++;
        if (!isxdigit(digit)) return BAD_ESCAPE;
        *unit = *unit << 4 | (uint32_t)(digit <= '9' ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return NULL;
}

static void append_utf8(struct buffer *to, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    buffer_append_char(to, (char)(leads[tail] | code >> 6 * tail));
    while (tail--) buffer_append_char(to, (char)(0x80 | (code >> 6 * tail & 0x3f)));
}

static const char *unescape_code_point(const char **at, const char *end, struct buffer *to)
{
    uint32_t code, low;
    const char *error = read_code_unit(at, end, &code);

    if (error) return error;
    if (code >= 0xd800 && code < 0xe000) {
        if (code >= 0xdc00 || end - *at < 2 || memcmp(*at, "\\u", 2) != 0) return "unexpected end of hex escape";
        *at += 2;
        error = read_code_unit(at, end, &low);
        if (error) return error;
        if (low < 0xdc00 || low >= 0xe000) return "lone leading surrogate in hex escape";
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    append_utf8(to, code);
    return NULL;
}

const char *json_unescape(const char **at, const char *end, struct buffer *to)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";

    if (*at == end) return END_IN_STRING;
    char letter = *(*at)++;
    if (letter == 'u') return unescape_code_point(at, end, to);

    const char *known = memchr(letters, letter, sizeof letters - 1);
    if (!known) return BAD_ESCAPE;
    buffer_append_char(to, meanings[known - letters]);
    return NULL;
}

/* Passes a character of several bytes, unless it is overlong, a surrogate or beyond Unicode. */
static bool take_multibyte(struct parser *parser)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)*parser->at++;
    int tail = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    uint32_t code = lead & (0x3f >> tail);

    if (lead < 0xc0 || lead > 0xf4) return false;
    for (int i = 0; i < tail; i++) {
        if ((peek(parser) & 0xc0) != 0x80) return false;
        code = code << 6 | (*parser->at++ & 0x3f);
    }
    return code >= least[tail] && code <= 0x10ffff && (code < 0xd800 || code >= 0xe000);
}

size_t json_utf8_prefix(struct bytes text)
{
    struct parser parser = {.at = text.data, .end = text.data + text.size};

    for (;;) {
        while (parser.at < parser.end && (uint8_t)*parser.at < 0x80) parser.at++;
        size_t valid = (size_t)(parser.at - text.data);
        if (valid == text.size || !take_multibyte(&parser)) return valid;
    }
}

static bool parse_string(struct parser *parser, struct json *value)
{
    const char *run = ++parser->at;

    parser->scratch.size = 0;
    for (;;) {
        parser->at = skip_plain_text(parser->at, parser->end, true);
        int next = peek(parser);

        if (LIKELY(next == '"')) break;
        if (next == '\\') {
            buffer_append(&parser->scratch, (struct bytes){run, (size_t)(parser->at++ - run)});
            parser->error = json_unescape(&parser->at, parser->end, &parser->scratch);
            if (parser->error) return false;
            run = parser->at;
        } else if (next < ' ') {
            return reject(parser, "control character (\\u0000-\\u001F) found while parsing a string", END_IN_STRING);
        } else if (!take_multibyte(parser)) {
            return fail(parser, BAD_UNICODE);
        }
    }
    struct bytes text = {run, (size_t)(parser->at++ - run)};
    if (parser->scratch.size) {
        buffer_append(&parser->scratch, text);
        text = buffer_bytes(&parser->scratch);
    }
    if (text.size > JSON_STRING_MAX) return fail(parser, "string too long");
    *value = json_string(text);
    return true;
}

static bool is_digit(int character) { return character >= '0' && character <= '9'; }

static bool take_digits(struct parser *parser)
{
    if (!is_digit(peek(parser))) return reject(parser, BAD_NUMBER, END_IN_VALUE);
    while (is_digit(peek(parser))) parser->at++;
    return true;
}

/* Refuses -0, which only a double can hold. */
static bool read_integer(struct bytes text, struct json *value)
{
    int64_t small;
    uint64_t large;

    if (bytes_to_i64(text, &small))
        *value = json_integer(small);
    else if (bytes_to_u64(text, &large))
        *value = json_integer(large);
    else
        return false;
    return true;
}

static bool parse_number(struct parser *parser, struct json *value)
{
    const char *start = parser->at;
    double real;

    take(parser, '-');
    if (!take(parser, '0') && !take_digits(parser)) return false;
    if (is_digit(peek(parser))) return reject(parser, BAD_NUMBER, NULL);

    const char *integer_end = parser->at;
    if (take(parser, '.') && !take_digits(parser)) return false;
    if (take(parser, 'e') || take(parser, 'E')) {
        if (!take(parser, '+')) take(parser, '-');
        if (!take_digits(parser)) return false;
    }
    struct bytes text = {start, (size_t)(parser->at - start)};
    if (parser->at == integer_end && read_integer(text, value)) return true;
    if (!bytes_to_double_loosely(text, &real) || !isfinite(real)) return fail(parser, "number out of range");
    *value = json_double(real);
    return true;
}

static bool parse_word(struct parser *parser, const char *word, struct json meaning, struct json *value)
{
    for (; *word; word++)
        if (!take(parser, *word)) return reject(parser, "expected ident", END_IN_VALUE);
    *value = meaning;
    return true;
}

static bool parse_value(struct parser *parser, struct json *value);

static bool parse_child(struct parser *parser)
{
    struct json child;

    if (!parse_value(parser, &child)) return false;
    buffer_commit(&parser->pending, mempcpy(buffer_reserve(&parser->pending, sizeof child), &child, sizeof child));
    return true;
}

static bool parse_name(struct parser *parser, const char *reason_at_end)
{
    if (peek_token(parser) != '"') return reject(parser, "key must be a string", reason_at_end);
    if (!parse_child(parser)) return false;
    peek_token(parser);
    return take(parser, ':') || reject(parser, "expected `:`", reason_at_end);
}

static struct json *pending_from(const struct parser *parser, size_t offset)
{
    return offset < parser->pending.size ? (struct json *)(void *)(parser->pending.data + offset) : NULL;
}

static bool parse_container(struct parser *parser, struct json *value)
{
    bool is_object = *parser->at++ == '{';
    char closer = is_object ? '}' : ']';
    const char *reason_at_end = is_object ? "EOF while parsing an object" : "EOF while parsing a list";
    size_t first = parser->pending.size, count = 0;

    if (++parser->depth > JSON_DEPTH_MAX) return fail(parser, "recursion limit exceeded");
    for (; peek_token(parser) != closer; count++) {
        if (peek(parser) == END || (count && !take(parser, ',')))
            return reject(parser, is_object ? "expected `,` or `}`" : "expected `,` or `]`", reason_at_end);
        if (peek_token(parser) == closer) return reject(parser, "trailing comma", NULL);
        if ((is_object && !parse_name(parser, reason_at_end)) || !parse_child(parser)) return false;
    }
    *value = (is_object ? json_object : json_array)(pending_from(parser, first), count);
    parser->pending.size = first;
    parser->depth--;
    parser->at++;
    return true;
}

static bool parse_value(struct parser *parser, struct json *value)
{
    int next = peek_token(parser);

    switch (next) {
    case '"': return parse_string(parser, value);
    case '{':
    case '[': return parse_container(parser, value);
    case 't': return parse_word(parser, "true", json_boolean(true), value);
    case 'f': return parse_word(parser, "false", json_boolean(false), value);
    case 'n': return parse_word(parser, "null", json_null(), value);
    default:
        return next == '-' || is_digit(next) ? parse_number(parser, value)
                                             : reject(parser, "expected value", END_IN_VALUE);
    }
}

static bool parse_first_value(struct parser *parser, struct json *value)
{
    bool parsed = parse_value(parser, value);

    for (size_t at = 0; at < parser->pending.size; at += sizeof *value) json_free(*pending_from(parser, at));
    buffer_free(&parser->pending);
    buffer_free(&parser->scratch);
    return parsed;
}

size_t json_parse_prefix(struct bytes text, struct json *value)
{
    struct parser parser = {.at = text.data, .end = text.data + text.size};
    return parse_first_value(&parser, value) ? (size_t)(parser.at - text.data) : 0;
}

bool json_parse(struct bytes text, struct json *value, struct json_error *error)
{
    struct parser parser = {.at = text.data, .end = text.data + text.size};

    if (parse_first_value(&parser, value)) {
        if (peek_token(&parser) == END) return true;
        json_free(*value);
        reject(&parser, "trailing characters", NULL);
    }
    *value = json_null();
    *error = (struct json_error){.reason = parser.error, .line = 1};
    for (const char *at = text.data; at < parser.at; at++) {
        error->line += *at == '\n';
        error->column = *at == '\n' ? 0 : error->column + 1;
    }
    return false;
}
