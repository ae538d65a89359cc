#include "net/glob.h"

#include <ctype.h>

static int fold(char character, bool any_case)
{
    return any_case ? tolower((unsigned char)character) : (unsigned char)character;
}

/* `*at` is just past the opening bracket. A class that is never closed runs to the pattern's end. */
static bool class_matches(struct bytes pattern, size_t *at, int wanted, bool any_case)
{
    const char *p = pattern.data;
    size_t i = *at;
    bool negated = i < pattern.size && p[i] == '^', found = false;

    for (i += negated; i < pattern.size && p[i] != ']'; i++) {
        if (p[i] == '\\' && i + 1 < pattern.size) {
            found |= fold(p[++i], any_case) == wanted;
        } else if (i + 2 < pattern.size && p[i + 1] == '-') {
            int one = fold(p[i], any_case), other = fold(p[i + 2], any_case);
            found |= wanted >= MIN(one, other) && wanted <= MAX(one, other);
            i += 2;
        } else {
            found |= fold(p[i], any_case) == wanted;
        }
    }
    *at = MIN(i + 1, pattern.size);
    return found != negated;
}

/* Matches one character against the pattern's next element, which is not a star, and steps past that element. */
static bool element_matches(struct bytes pattern, size_t *at, char character, bool any_case)
{
    char element = pattern.data[(*at)++];

    if (element == '?') return true;
    if (element == '[') return class_matches(pattern, at, fold(character, any_case), any_case);
    if (element == '\\' && *at < pattern.size) element = pattern.data[(*at)++];
    return fold(element, any_case) == fold(character, any_case);
}

/* Only the latest star ever needs to take more text, so there is one point to go back to and no recursion. */
static bool matches(struct bytes pattern, struct bytes text, bool any_case)
{
    size_t at = 0, position = 0, after_star = 0, star_position = 0;

    while (position < text.size) {
        if (at < pattern.size && pattern.data[at] == '*') {
            after_star = ++at;
            star_position = position;
            if (at == pattern.size) return true;
        } else if (at < pattern.size && element_matches(pattern, &at, text.data[position], any_case)) {
            position++;
        } else if (after_star) {
            at = after_star;
            position = ++star_position;
        } else {
            return false;
        }
    }
    while (at < pattern.size && pattern.data[at] == '*') at++;
    return at == pattern.size;
}

bool glob_matches(struct bytes pattern, struct bytes text) { return matches(pattern, text, false); }

bool glob_matches_any_case(struct bytes pattern, struct bytes text) { return matches(pattern, text, true); }
