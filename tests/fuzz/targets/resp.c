/* RESP from a client and from a peer. The first byte is the size of the pieces in which the rest arrives. */
#include "net/line.h"
#include "net/resp_parser.h"
#include "net/resp_writer.h"
#include "net/words.h"
#include "tests/fuzz/fuzz.h"

enum { BULK_MAX = 1000 };

static void write_request(const struct frame *frame, struct buffer *out)
{
    resp_append_header(out, RESP_ARRAY, frame->argc);
    for (int i = 0; i < frame->argc; i++) resp_append_bulk(out, frame->argv[i]);
}

/* Appends each request in RESP, and then the fault if there is one. */
static void read_requests(struct bytes input, size_t piece_size, struct buffer *out)
{
    struct resp_parser parser = {0};
    enum parse_result result = PARSE_INCOMPLETE;

    for (size_t parsed = 0, arrived = 0; result != PARSE_MALFORMED;) {
        if (result == PARSE_INCOMPLETE || parsed == arrived) {
            if (arrived == input.size) break;
            arrived = MIN(arrived + piece_size, input.size);
        }
        struct bytes unparsed = exact_copy(bytes_slice(input, parsed, arrived));
        struct arena arena = {0};
        struct frame frame;

        resp_excess(unparsed, 10, BULK_MAX / 10);
        result = resp_parse(&parser, unparsed, BULK_MAX, &arena, &frame);
        if (result == PARSE_MALFORMED) buffer_append(out, bytes_of(frame.error));
        if (result == PARSE_DONE) {
            ASSERT(frame.size && frame.size <= unparsed.size);
            parsed += frame.size;
            write_request(&frame, out);
        }
        arena_free(&arena);
        exact_copy_free(unparsed);
    }
}

static void check_quoting(struct bytes word)
{
    struct buffer quoted = {0};
    struct arena arena = {0};
    struct bytes *words;
    int count;

    quote_word(word, &quoted);
    ASSERT(split_words(buffer_bytes(&quoted), &arena, &words, &count) && count == 1);
    ASSERT_SAME(words[0], word);
    arena_free(&arena);
    buffer_free(&quoted);
}

/* Whatever a client's text is, it makes one reply. */
static void check_writing(struct bytes text, enum resp_version version)
{
    struct output output = {0};
    struct resp_writer writer = {.output = &output, .version = version};
    size_t mark = resp_open_aggregate(&writer);

    resp_write_status(&writer, text);
    resp_write_error(&writer, text);
    resp_write_bulk(&writer, text);
    resp_write_verbatim(&writer, "txt", text);
    resp_close_aggregate(&writer, mark, RESP_MAP, 2);

    struct bytes replies = buffer_bytes(&output.buffer);
    cut_reply(&replies);
    ASSERT(!replies.size);
    output_free(&output);
}

static bool give_up(UNUSED struct line *line, UNUSED short events) { return false; }

static void read_replies(struct bytes input, size_t piece_size, struct buffer *lines)
{
    struct line line = {.await = give_up};
    char text[LINE_SIZE];

    for (size_t at = 0; at < input.size && !line.problem.size; at += piece_size) {
        buffer_append(&line.input, bytes_slice(input, at, MIN(at + piece_size, input.size)));
        while (line_read(&line, text)) buffer_printf(lines, "%s\n", text);
    }
    buffer_append(lines, buffer_bytes(&line.problem));
    buffer_free(&line.input);
    buffer_free(&line.problem);
}

static void check_pieces(void (*read)(struct bytes, size_t, struct buffer *), struct bytes input, size_t piece_size)
{
    struct buffer whole = {0}, in_pieces = {0};

    read(input, input.size, &whole);
    read(input, piece_size, &in_pieces);
    ASSERT_SAME(buffer_bytes(&whole), buffer_bytes(&in_pieces));
    buffer_free(&whole);
    buffer_free(&in_pieces);
}

static void run(struct bytes input)
{
    size_t piece_size = 1 + input.size / 256;

    piece_size += cut_byte(&input);
    check_pieces(read_requests, input, piece_size);
    check_pieces(read_replies, input, piece_size);
    check_quoting(bytes_slice(input, 0, MIN(input.size, BULK_MAX)));
    check_writing(bytes_slice(input, 0, MIN(input.size, BULK_MAX)), piece_size % 2 ? RESP2 : RESP3);
}

FUZZ_TARGET(resp, .size_max = 2 * RESP_LINE_MAX, .run = run);
