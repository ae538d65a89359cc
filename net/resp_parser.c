#include "net/resp_parser.h"

#include <limits.h>
#include <stdio.h>

#include "net/number.h"
#include "net/words.h"

enum { SHORTEST_ARGUMENT = sizeof "$0\r\n\r\n" - 1 };

struct reader {
    const char *at, *end;
    int64_t bulk_max;
    struct frame *frame;
};

static enum parse_result malformed(struct frame *frame, const char *reason)
{
    snprintf(frame->error, sizeof frame->error, "%s", reason);
    return PARSE_MALFORMED;
}

static bool is_line_end(const char *at) { return memcmp(at, "\r\n", 2) == 0; }

static enum parse_result read_any_length(struct reader *reader, int64_t *length)
{
    const char *digits = reader->at + 1;
    size_t available = (size_t)(reader->end - digits);
    const char *line_end = memchr(digits, '\r', MIN(available, RESP_LINE_MAX));

    if (!line_end && available > RESP_LINE_MAX)
        return malformed(reader->frame,
                         *reader->at == '*' ? "too big mbulk count string" : "too big bulk count string");
    if (!line_end || line_end + 1 == reader->end) return PARSE_INCOMPLETE;
    if (!is_line_end(line_end) || !bytes_to_i64((struct bytes){digits, (size_t)(line_end - digits)}, length))
        return malformed(reader->frame, *reader->at == '*' ? "invalid multibulk length" : "invalid bulk length");
    reader->at = line_end + 2;
    return PARSE_DONE;
}

/* Reads a line such as "$12\r\n". Nearly all have one or two digits. */
static inline enum parse_result read_length(struct reader *reader, int64_t *length)
{
    const char *at = reader->at;

    if (LIKELY(reader->end - at >= 5)) {
        unsigned first = (unsigned)(at[1] - '0'), second = (unsigned)(at[2] - '0');
        if (first <= 9 && is_line_end(at + 2)) {
            *length = first;
            reader->at += 4;
            return PARSE_DONE;
        }
        if (first - 1 <= 8 && second <= 9 && is_line_end(at + 3)) {
            *length = 10 * first + second;
            reader->at += 5;
            return PARSE_DONE;
        }
    }
    /* The copies let the compiler keep the caller's reader in registers. */
    struct reader copy = *reader;
    int64_t any_length = 0;
    enum parse_result result = read_any_length(&copy, &any_length);
    reader->at = copy.at;
    *length = any_length;
    return result;
}

static inline enum parse_result read_argument(struct reader *reader, struct bytes *argument)
{
    int64_t length;

    if (reader->at == reader->end) return PARSE_INCOMPLETE;
    if (*reader->at != '$') {
        snprintf(reader->frame->error, sizeof reader->frame->error, "expected '$', got '%c'",
                 *reader->at ? *reader->at : ' ');
        return PARSE_MALFORMED;
    }
    enum parse_result result = read_length(reader, &length);
    if (result != PARSE_DONE) return result;
    if ((uint64_t)length > (uint64_t)reader->bulk_max) return malformed(reader->frame, "invalid bulk length");
    if (reader->end - reader->at - 2 < length) return PARSE_INCOMPLETE;
    if (!is_line_end(reader->at + length)) return malformed(reader->frame, "invalid CRLF in request");
    *argument = (struct bytes){reader->at, (size_t)length};
    reader->at += length + 2;
    return PARSE_DONE;
}

/* Goes on checking a request that arrives in pieces, without storing anything. */
static enum parse_result check_arguments(struct resp_parser *parser, struct reader reader, const char *start)
{
    for (reader.at = start + parser->checked; parser->arguments_left; parser->arguments_left--) {
        enum parse_result result = read_argument(&reader, &(struct bytes){0});
        if (result != PARSE_DONE) return result;
        parser->checked = (size_t)(reader.at - start);
    }
    *parser = (struct resp_parser){0};
    return PARSE_DONE;
}

static enum parse_result parse_array(struct resp_parser *parser, struct reader reader, struct arena *arena)
{
    const char *start = reader.at;
    struct frame *frame = reader.frame;
    enum parse_result result;
    int64_t count;

    if (UNLIKELY(parser->arguments_left) && (result = check_arguments(parser, reader, start)) != PARSE_DONE)
        return result;
    if ((result = read_length(&reader, &count)) != PARSE_DONE) return result;
    if (count > INT_MAX) return malformed(frame, "invalid multibulk length");
    count = MAX(count, 0);

    struct resp_parser from_first = {(size_t)(reader.at - start), count};
    if (count * SHORTEST_ARGUMENT <= reader.end - reader.at) {
        struct bytes *argv = arena_alloc(arena, (size_t)count * sizeof *argv);
        for (int64_t i = 0; i < count && result == PARSE_DONE; i++) result = read_argument(&reader, &argv[i]);
        frame->argv = argv;
        frame->argc = (int)count;
        frame->size = (size_t)(reader.at - start);
        if (result != PARSE_INCOMPLETE) return result;
    }
    *parser = from_first;
    return check_arguments(parser, reader, start);
}

static enum parse_result parse_inline(struct resp_parser *parser, struct bytes input, struct arena *arena,
                                      struct frame *frame)
{
    size_t limit = MIN(input.size, RESP_LINE_MAX);
    const char *line_end = memchr(input.data + parser->checked, '\n', limit - parser->checked);

    parser->checked = line_end ? 0 : limit;
    if (!line_end) return input.size > RESP_LINE_MAX ? malformed(frame, "too big inline request") : PARSE_INCOMPLETE;
    frame->size = (size_t)(line_end + 1 - input.data);
    if (!split_words(bytes_slice(input, 0, frame->size), arena, &frame->argv, &frame->argc))
        return malformed(frame, "unbalanced quotes in request");
    return PARSE_DONE;
}

enum parse_result resp_parse(struct resp_parser *parser, struct bytes input, int64_t bulk_max, struct arena *arena,
                             struct frame *frame)
{
    if (input.data[0] != '*') return parse_inline(parser, input, arena, frame);
    return parse_array(parser, (struct reader){input.data, input.data + input.size, bulk_max, frame}, arena);
}

struct request_excess resp_excess(struct bytes input, int count_max, int64_t bulk_max)
{
    struct reader reader = {input.data, input.data + input.size, bulk_max, &(struct frame){0}};
    int64_t count, length;

    if (!input.size || *reader.at != '*' || read_any_length(&reader, &count) != PARSE_DONE) count = 0;
    if (count > count_max) return (struct request_excess){.kind = TOO_MANY_ARGUMENTS};
    for (int i = 0; i < count && reader.at < reader.end && *reader.at == '$'; i++) {
        size_t header_offset = (size_t)(reader.at - input.data);

        if (read_any_length(&reader, &length) != PARSE_DONE || length < 0) break;
        if (length > bulk_max)
            return (struct request_excess){TOO_LONG_AN_ARGUMENT, i, header_offset, (size_t)(reader.at - input.data),
                                           (size_t)length};
        reader.at += MIN(length + 2, reader.end - reader.at);
    }
    return (struct request_excess){.kind = NO_EXCESS};
}
