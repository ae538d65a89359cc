#include "scripting/dialect/standard/pattern.h"

#include "scripting/dialect/characters.h"
#include "scripting/dialect/values.h"

enum { DEPTH_MAX = 2000 }; /* One level for each capture or repeated item that a match has passed. */

/* The part of a pattern that stands for one character: a literal, a dot, a %class or a [set]. */
struct item {
    const char *start, *end;
};

static const char *match(struct matcher *matcher, const char *at, const char *pattern);

static inline struct item parse_item(struct matcher *matcher, const char *start)
{
    const char *at = start + 1;

    if (*start == '%') {
        if (!*at++) RAISE(matcher->pace.lua, "malformed pattern (ends with '%%')");
    } else if (*start == '[') {
        if (*at == '^') at++;
        do { /* The first member may be a closing bracket. */
            if (!*at) RAISE(matcher->pace.lua, "malformed pattern (missing ']')");
            at += at[0] == '%' && at[1] ? 2 : 1;
        } while (*at != ']');
        at++;
    }
    return (struct item){start, at};
}

static inline bool in_class(unsigned char character, unsigned char letter)
{
    static const uint16_t named[UINT8_MAX + 1] = {
        ['a'] = CLASS_LETTER,      ['c'] = CLASS_CONTROL, ['d'] = CLASS_DIGIT, ['l'] = CLASS_LOWER,
        ['p'] = CLASS_PUNCTUATION, ['s'] = CLASS_SPACE,   ['u'] = CLASS_UPPER, ['w'] = CLASS_LETTER | CLASS_DIGIT,
        ['x'] = CLASS_HEX,         ['z'] = CLASS_ZERO,
    };
    unsigned classes = named[letter | 0x20];

    return classes ? character_is((char)character, classes) == (letter >= 'a') : character == letter;
}

static inline bool in_set(unsigned char character, struct item set)
{
    const unsigned char *at = (const unsigned char *)set.start + 1, *end = (const unsigned char *)set.end - 1;
    bool negated = *at == '^', member = false;

    for (at += negated; at < end && !member; at++) {
        if (*at == '%') {
            member = in_class(character, *++at);
        } else if (at[1] == '-' && at + 2 < end) {
            member = at[0] <= character && character <= at[2];
            at += 2;
        } else {
            member = *at == character;
        }
    }
    return member != negated;
}

static inline bool accepts(struct matcher *matcher, struct item item, const char *at)
{
    pace_add(&matcher->pace, (size_t)(item.end - item.start));
    if (at == matcher->end) return false;
    switch (*item.start) {
    case '.': return true;
    case '%': return in_class((unsigned char)*at, (unsigned char)item.start[1]);
    case '[': return in_set((unsigned char)*at, item);
    default: return *item.start == *at;
    }
}

/* Returns the first place up to `limit` whose character the item takes, or with `taken` false, does not take. */
static inline const char *scan(struct matcher *matcher, struct item item, const char *at, const char *limit, bool taken)
{
    const char *start = at;

    if (*item.start == '[') {
        for (; at < limit && in_set((unsigned char)*at, item) != taken; at++)
            pace_add(&matcher->pace, (size_t)(item.end - item.start));
        return at;
    }
    if (*item.start == '.') return taken ? at : limit;
    if (*item.start == '%')
        while (at < limit && in_class((unsigned char)*at, (unsigned char)item.start[1]) != taken) at++;
    else
        while (at < limit && (*at == *item.start) != taken) at++;
    pace_add(&matcher->pace, (size_t)(at - start));
    return at;
}

/* Tries the rest of the pattern after `fewest` to `most` repeats of the item, the most first. */
static const char *match_greedy(struct matcher *matcher, const char *at, struct item item, size_t fewest, size_t most)
{
    const char *limit = at + MIN(most, (size_t)(matcher->end - at));
    size_t count = (size_t)(scan(matcher, item, at, limit, false) - at);

    pace_add(&matcher->pace, (size_t)(item.end - item.start));
    for (count++; count-- > fewest;) {
        const char *end = match(matcher, at + count, item.end + 1);
        if (end) return end;
    }
    return NULL;
}

static const char *match_lazy(struct matcher *matcher, const char *at, struct item item)
{
    for (;; at++) {
        const char *end = match(matcher, at, item.end + 1);
        if (end || !accepts(matcher, item, at)) return end;
    }
}

static const char *open_capture(struct matcher *matcher, const char *at, const char *rest)
{
    bool is_position = *rest == ')';

    if (matcher->capture_count == CAPTURES_MAX) RAISE(matcher->pace.lua, "too many captures");
    matcher->captures[matcher->capture_count++] = (struct capture){at, is_position ? at : NULL, is_position};
    const char *end = match(matcher, at, rest + is_position);
    if (!end) matcher->capture_count--;
    return end;
}

static const char *close_capture(struct matcher *matcher, const char *at, const char *rest)
{
    int index = matcher->capture_count - 1;

    while (index >= 0 && matcher->captures[index].end) index--;
    if (index < 0) RAISE(matcher->pace.lua, "invalid pattern capture");
    matcher->captures[index].end = at;
    const char *end = match(matcher, at, rest);
    if (!end) matcher->captures[index].end = NULL;
    return end;
}

/* The three below leave no choice to come back to. Each returns where the subject goes on, or NULL. */

static const char *skip_balanced(struct matcher *matcher, const char *at, const char *pair)
{
    if (!pair[0] || !pair[1]) RAISE(matcher->pace.lua, "unbalanced pattern");
    if (at == matcher->end || *at != pair[0]) return NULL;
    for (size_t open = 1; ++at < matcher->end; pace_add(&matcher->pace, 1)) {
        if (*at != pair[1])
            open += *at == pair[0];
        else if (!--open)
            return at + 1;
    }
    return NULL;
}

static const char *skip_frontier(struct matcher *matcher, const char *at, struct item set)
{
    unsigned char before = at > matcher->start ? (unsigned char)at[-1] : 0;
    unsigned char after = at < matcher->end ? (unsigned char)*at : 0;

    pace_add(&matcher->pace, (size_t)(set.end - set.start));
    return !in_set(before, set) && in_set(after, set) ? at : NULL;
}

static const char *skip_back_reference(struct matcher *matcher, const char *at, int index)
{
    if (index < 0 || index >= matcher->capture_count || !matcher->captures[index].end)
        RAISE(matcher->pace.lua, "invalid capture index");

    struct capture capture = matcher->captures[index];
    size_t size = (size_t)(capture.end - capture.start);
    pace_add(&matcher->pace, 1 + size);
    if (capture.is_position || size > (size_t)(matcher->end - at)) return NULL;
    return memcmp(capture.start, at, size) ? NULL : at + size;
}

static const char *match_items(struct matcher *matcher, const char *at, const char *pattern)
{
    while (at && *pattern) {
        char first = pattern[0], second = pattern[1];

        if (first == '(') return open_capture(matcher, at, pattern + 1);
        if (first == ')') return close_capture(matcher, at, pattern + 1);
        if (first == '$' && !second) return at == matcher->end ? at : NULL;

        if (first == '%' && second == 'b') {
            at = skip_balanced(matcher, at, pattern + 2);
            pattern += 4;
        } else if (first == '%' && second == 'f') {
            if (pattern[2] != '[') RAISE(matcher->pace.lua, "missing '[' after '%%f' in pattern");
            struct item set = parse_item(matcher, pattern + 2);
            at = skip_frontier(matcher, at, set);
            pattern = set.end;
        } else if (first == '%' && character_is(second, CLASS_DIGIT)) {
            at = skip_back_reference(matcher, at, second - '1');
            pattern += 2;
        } else {
            struct item item = parse_item(matcher, pattern);
            switch (*item.end) {
            case '?': return match_greedy(matcher, at, item, 0, 1);
            case '*': return match_greedy(matcher, at, item, 0, SIZE_MAX);
            case '+': return match_greedy(matcher, at, item, 1, SIZE_MAX);
            case '-': return match_lazy(matcher, at, item);
            default: at = accepts(matcher, item, at) ? at + 1 : NULL;
            }
            pattern = item.end;
        }
    }
    return at;
}

static const char *match(struct matcher *matcher, const char *at, const char *pattern)
{
    if (++matcher->depth > DEPTH_MAX) RAISE(matcher->pace.lua, "pattern too complex");
    pace_add(&matcher->pace, 1);
    const char *end = !*pattern ? at : match_items(matcher, at, pattern);
    matcher->depth--;
    return end;
}

void matcher_init(struct matcher *matcher, lua_State *lua, struct bytes subject)
{
    matcher->pace = (struct pace){.lua = lua};
    matcher->start = subject.data;
    matcher->end = subject.data + subject.size;
}

/* The item with which every match starts, or one without a start. The pattern has been tried, so this cannot fail. */
static struct item leading_item(struct matcher *matcher, const char *pattern)
{
    while (*pattern == '(') pattern++;
    bool is_special =
        *pattern == '%' && (pattern[1] == 'b' || pattern[1] == 'f' || character_is(pattern[1], CLASS_DIGIT));
    if (!*pattern || *pattern == ')' || *pattern == '$' || is_special) return (struct item){0};

    struct item item = parse_item(matcher, pattern);
    return *item.end == '?' || *item.end == '*' || *item.end == '-' ? (struct item){0} : item;
}

struct bytes matcher_search(struct matcher *matcher, size_t from, const char *pattern, bool anchored)
{
    struct item leader = {0};

    if (from > (size_t)(matcher->end - matcher->start)) return (struct bytes){0};
    for (const char *first = matcher->start + from, *at = first;;) {
        matcher->depth = matcher->capture_count = 0;
        const char *end = match(matcher, at, pattern);

        if (end) return (struct bytes){at, (size_t)(end - at)};
        if (anchored || at == matcher->end) return (struct bytes){0};
        if (at++ == first) leader = leading_item(matcher, pattern);
        if (leader.start) at = scan(matcher, leader, at, matcher->end, true);
    }
}
