#include <criterion/criterion.h>
#include <fnmatch.h>

#include "net/glob.h"
#include "net/random.h"

Test(glob, classes_and_escapes_mean_what_they_do_in_redis)
{
    static const struct {
        const char *pattern, *matching, *other;
    } cases[] = {
        {"", "", "a"},       {"h[ae]y", "hey", "hiy"}, {"h[^e]y", "hay", "hey"}, {"[a-c]", "b", "d"},
        {"[c-a]", "b", "d"}, {"[\\]x]", "]", "\\"},    {"\\*", "*", "a"},        {"a\\", "a\\", "a"},
        {"[ab", "b", "[ab"}, {"[^]", "a", ""},         {"k?y", "key", "KEY"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes pattern = bytes_of(cases[i].pattern);
        cr_assert(glob_matches(pattern, bytes_of(cases[i].matching)), "%s", pattern.data);
        cr_assert_not(glob_matches(pattern, bytes_of(cases[i].other)), "%s", pattern.data);
    }
    cr_assert(glob_matches(BYTES("a?\0*"), BYTES("a\0\0b")));
    cr_assert(glob_matches_any_case(BYTES("MAX[a-d]*"), BYTES("maxClients")));
    cr_assert(glob_matches_any_case(BYTES("*cL*Ts"), BYTES("maxClientS")));
}

Test(glob, agrees_with_fnmatch_on_random_patterns)
{
    static const char *const elements[] = {"a", "b", "*", "*", "?", "[ab]", "[^a]", "[b-c]"};
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        char pattern[40] = "", text[9] = "", *end = pattern;

        for (int i = round % 7; i > 0; i--) end = stpcpy(end, elements[random_next(&seed) % COUNT_OF(elements)]);
        for (int i = 0; i < round % 9; i++) text[i] = "abc"[random_next(&seed) % 3];
        if (glob_matches(bytes_of(pattern), bytes_of(text)) != (fnmatch(pattern, text, 0) == 0))
            cr_assert_fail("%s on %s", pattern, text);
    }
}

Test(glob, many_stars_do_not_take_exponential_time)
{
    char pattern[200], text[2000];

    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = "*a"[i % 2];
    pattern[sizeof pattern - 1] = 'b';
    memset(text, 'a', sizeof text);
    cr_assert_not(glob_matches((struct bytes){pattern, sizeof pattern}, (struct bytes){text, sizeof text}));
}
