#include <criterion/criterion.h>

#include "net/buffer.h"
#include "net/memory.h"
#include "net/random.h"
#include "net/resp_parser.h"

enum { BULK_MAX = 300 };

/* Feeds the input `step` bytes at a time. Gives each request as its arguments in brackets, and then any error. */
static struct buffer parse_in_steps(struct bytes input, size_t step)
{
    struct resp_parser parser = {0};
    struct buffer seen = {0};
    enum parse_result result = PARSE_DONE;

    for (size_t start = 0, end = 0; result != PARSE_MALFORMED && start < input.size;) {
        if (result == PARSE_INCOMPLETE && end == input.size) break;
        if (result == PARSE_INCOMPLETE || start == end) end = MIN(end + step, input.size);

        /* A copy of the exact size, at a new address, as after a buffer has grown. */
        char *copy = mem_duplicate(input.data + start, end - start);
        struct arena arena = {0};
        struct frame frame;

        result = resp_parse(&parser, (struct bytes){copy, end - start}, BULK_MAX, &arena, &frame);
        if (result == PARSE_MALFORMED) buffer_printf(&seen, "%s", frame.error);
        if (result == PARSE_DONE) {
            for (int i = 0; i < frame.argc; i++) buffer_printf(&seen, "[%.*s]", BYTES_PRINTF(frame.argv[i]));
            buffer_append_char(&seen, ';');
            start += frame.size;
        }
        arena_free(&arena);
        mem_free(copy);
    }
    buffer_append_char(&seen, '\0');
    return seen;
}

Test(resp_parser, reads_requests_and_names_errors_however_the_input_is_cut)
{
    static const char *const cases[][2] = {
        {"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*1\r\n$12\r\nhello\r\nworld\r\n", "[GET][];[hello\r\nworld];"},
        {"PING\r\nSET k 'a b'\n\r\n", "[PING];[SET][k][a b];;"},
        {"*0\r\n*-5\r\n", ";;"},
        {"*2\r\n$1\r\na\r\n$300\r\nunfinished", ""},
        {"*2147483647\r\n$1\r\na\r\n", ""},
        {"*1\r\n$301\r\n", "invalid bulk length"},
        {"*1\r\n$01\r\na\r\n", "invalid bulk length"},
        {"*1\r\n$+1\r\na\r\n", "invalid bulk length"},
        {"*1\r\n$\r\n", "invalid bulk length"},
        {"*1\r\n$99999999999999999999\r\n", "invalid bulk length"},
        {"*1\rx", "invalid multibulk length"},
        {"*1\r\n$1\r\nab\r\n", "invalid CRLF in request"},
        {"PING\n*9\r\n$1\r\na\r\n+b\r\n", "[PING];expected '$', got '+'"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t step = 1; step <= strlen(cases[i][0]); step++) {
            struct buffer seen = parse_in_steps(bytes_of(cases[i][0]), step);
            cr_assert_str_eq(seen.data, cases[i][1], "Case %zu in steps of %zu gave %s", i, step, seen.data);
            buffer_free(&seen);
        }
    }
}

Test(resp_parser, reads_damaged_input_alike_whole_and_in_pieces)
{
    static const char damage[] = "*$\r\n-019 \"'\\";
    uint64_t seed = 1;

    for (int round = 0; round < 3000; round++) {
        char input[] = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$10\r\n0123456789\r\nGET \"k\"\r\n*1\r\n$4\r\nPING\r\n";

        for (int i = 0; i <= round % 3; i++) {
            size_t place = random_next(&seed) % (sizeof input - 1);
            input[place] = damage[random_next(&seed) % (sizeof damage - 1)];
        }
        struct buffer whole = parse_in_steps(bytes_of(input), sizeof input);
        struct buffer pieces = parse_in_steps(bytes_of(input), 1 + random_next(&seed) % 9);
        if (strcmp(whole.data, pieces.data) != 0) cr_assert_fail("%s\nbut in pieces\n%s", whole.data, pieces.data);
        buffer_free(&whole);
        buffer_free(&pieces);
    }
}
