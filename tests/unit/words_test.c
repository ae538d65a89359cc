#include <criterion/criterion.h>

#include "net/buffer.h"
#include "net/words.h"

Test(words, a_line_splits_at_white_space_outside_quotes)
{
    static const char *const cases[][2] = {
        {" \t\r\n", ""},
        {"  set\tkey  value\r\n", "[set][key][value]"},
        {"\"\" '' \"a b\" 'c \"d\"'", "[][][a b][c \"d\"]"},
        {"\"\\n\\r\\t\\b\\a\\\\\\\"\\q\"", "[\n\r\t\b\a\\\"q]"},
        {"\"\\x41\\xfF\\x4\\xzz\"", "[A\xffx4xzz]"},
        {"'it\\'s \\n'", "[it's \\n]"},
        {"back\\slash key\"s and\"", "[back\\slash][keys and]"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct buffer seen = {0};
        struct bytes *words;
        int count;

        cr_assert(split_words(bytes_of(cases[i][0]), &arena, &words, &count), "%s", cases[i][0]);
        for (int j = 0; j < count; j++) buffer_printf(&seen, "[%.*s]", BYTES_PRINTF(words[j]));
        cr_assert(bytes_equal(buffer_bytes(&seen), bytes_of(cases[i][1])), "%s", cases[i][0]);
        buffer_free(&seen);
        arena_free(&arena);
    }
}

Test(words, a_quote_must_close_and_end_its_word)
{
    static const char *const lines[] = {"\"open", "'open", "\"a\"b", "'a''b'", "\"a\\\"", "\"a\\", "\"\\x4"};
    struct arena arena = {0};

    for (size_t i = 0; i < COUNT_OF(lines); i++)
        cr_assert_not(split_words(bytes_of(lines[i]), &arena, &(struct bytes *){0}, &(int){0}), "%s", lines[i]);
    arena_free(&arena);
}
