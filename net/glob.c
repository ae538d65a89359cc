#include "net/glob.h"

static inline int fold(char character, bool any_case)
{
    return any_case && character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : (unsigned char)character;
}

static inline bool is_literal(char element)
{
    return element != '*' && element != '?' && element != '[' && element != '\\';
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
static ALWAYS_INLINE bool element_matches(struct bytes pattern, size_t *at, char character, bool any_case)
{
    char element = pattern.data[(*at)++];

    if (element == '?') return true;
    if (element == '[') return class_matches(pattern, at, fold(character, any_case), any_case);
    if (element == '\\' && *at < pattern.size) element = pattern.data[(*at)++];
    return fold(element, any_case) == fold(character, any_case);
}

bool glob_is_literal(struct bytes pattern)
{
    for (size_t i = 0; i < pattern.size; i++)
        if (!is_literal(pattern.data[i])) return false;
    return true;
}

/* Whether the text from `position` on ends in `ending`. */
static inline bool ends_with(struct bytes text, size_t position, struct bytes ending, bool any_case)
{
    if (text.size - position < ending.size) return false;
    for (size_t i = 1; i <= ending.size; i++)
        if (fold(text.data[text.size - i], any_case) != fold(ending.data[ending.size - i], any_case)) return false;
    return true;
}

/* The first position from `position` on at which the element may match. */
static inline size_t next_candidate(struct bytes text, size_t position, char element, bool any_case)
{
    if (!is_literal(element)) return position;
    while (position < text.size && fold(text.data[position], any_case) != fold(element, any_case)) position++;
    return position;
}

/* Only the latest star ever needs to take more text, so there is one point to go back to and no recursion. */
static ALWAYS_INLINE bool matches(struct bytes pattern, struct bytes text, bool any_case)
{
    size_t at = 0, position = 0, after_star = 0, star_position = 0;

    while (position < text.size) {
        if (at < pattern.size && pattern.data[at] == '*') {
            struct bytes rest = bytes_slice(pattern, ++at, pattern.size);

            if (glob_is_literal(rest)) return ends_with(text, position, rest, any_case);
            after_star = at;
            star_position = position;
        } else if (at < pattern.size && element_matches(pattern, &at, text.data[position], any_case)) {
            position++;
        } else if (after_star) {
            at = after_star;
            position = star_position = next_candidate(text, star_position + 1, pattern.data[at], any_case);
        } else {
            return false;
        }
    }
    while (at < pattern.size && pattern.data[at] == '*') at++;
    return at == pattern.size;
}

bool glob_matches(struct bytes pattern, struct bytes text) { return matches(pattern, text, false); }

bool glob_matches_any_case(struct bytes pattern, struct bytes text) { return matches(pattern, text, true); }
