#include "server/types/json/regex.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "net/memory.h"

enum {
    CACHED_MAX = 16,
    PATTERN_SIZE_MAX = 8192,
    WORKSPACE_INTS = 2048, /* Six for each way in which the pattern may be matching at one place. */
    NESTED_MATCHES_MAX = 64,
    COMPILE_COST = 64,
};

struct regex {
    struct buffer pattern;
    bool whole;
    pcre2_code *code; /* NULL if the pattern is invalid. */
};

struct regex_cache {
    pcre2_general_context *memory;
    pcre2_compile_context *compiler;
    pcre2_match_context *matcher;
    pcre2_match_data *result;
    size_t compiled;
    struct regex regexes[CACHED_MAX];
};

static void *allocate(size_t size, UNUSED void *context) { return mem_alloc(size); }

static void release(void *pointer, UNUSED void *context) { mem_free(pointer); }

/* One run of a pattern over a text. */
struct attempt {
    struct meter *meter;
    struct bytes pattern;
    size_t position;
    uint32_t lookbehind;
};

/* The 500 of an item such as a{500,}; otherwise 0. */
static size_t least_repeats(struct bytes item)
{
    const char *at = item.size > 3 ? memrchr(item.data, '{', item.size) : NULL, *end = item.data + item.size;
    uint16_t count = 0;

    while (at && ++at < end && isdigit((uint8_t)*at)) count = (uint16_t)(10 * count + *at - '0');
    return count;
}

/* Runs before each item of the pattern. Possessive and counted repeats, and looking behind, pass over text without
 * coming here, so those distances are charged as well. */
static int charge_step(pcre2_callout_block *step, void *context)
{
    struct attempt *attempt = context;
    struct bytes item = {attempt->pattern.data + step->pattern_position, step->next_item_length};
    size_t moved = MAX(step->current_position, attempt->position) - MIN(step->current_position, attempt->position);
    size_t unseen = least_repeats(item) + attempt->lookbehind;

    attempt->position = step->current_position;
    return meter_charge(attempt->meter, 1 + moved + MIN(unseen, step->subject_length)) ? 0 : PCRE2_ERROR_CALLOUT;
}

static struct regex_cache *cache_create(void)
{
    struct regex_cache *cache = mem_zalloc(sizeof *cache);

    cache->memory = pcre2_general_context_create(allocate, release, NULL);
    cache->compiler = pcre2_compile_context_create(cache->memory);
    cache->matcher = pcre2_match_context_create(cache->memory);
    cache->result = pcre2_match_data_create(1, cache->memory);
    pcre2_set_depth_limit(cache->matcher, NESTED_MATCHES_MAX);
    return cache;
}

void regex_cache_free(struct regex_cache *cache)
{
    if (!cache) return;
    for (size_t i = 0; i < MIN(cache->compiled, CACHED_MAX); i++) {
        pcre2_code_free(cache->regexes[i].code);
        buffer_free(&cache->regexes[i].pattern);
    }
    pcre2_match_data_free(cache->result);
    pcre2_match_context_free(cache->matcher);
    pcre2_compile_context_free(cache->compiler);
    pcre2_general_context_free(cache->memory);
    mem_free(cache);
}

static const pcre2_code *compile(struct regex_cache *cache, struct bytes pattern, bool whole, struct meter *meter)
{
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT |
                       PCRE2_NO_AUTO_POSSESS | (whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
    size_t error_offset, code_size = 0;
    int error;

    for (size_t i = 0; i < MIN(cache->compiled, CACHED_MAX); i++) {
        const struct regex *regex = &cache->regexes[i];
        if (regex->whole == whole && bytes_equal(buffer_bytes(&regex->pattern), pattern)) return regex->code;
    }
    struct regex *regex = &cache->regexes[cache->compiled++ % CACHED_MAX];
    pcre2_code_free(regex->code);
    /* RFC 9485's dot matches neither CR nor LF. A search with that setting would never try the LF of a CRLF. */
    pcre2_set_newline(cache->compiler, whole ? PCRE2_NEWLINE_ANYCRLF : PCRE2_NEWLINE_LF);
    regex->code =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, options, &error, &error_offset, cache->compiler);
    regex->whole = whole;
    regex->pattern.size = 0;
    buffer_append(&regex->pattern, pattern);

    if (regex->code) pcre2_pattern_info(regex->code, PCRE2_INFO_SIZE, &code_size);
    meter_charge(meter, COMPILE_COST + pattern.size + code_size / 4);
    if (error == PCRE2_ERROR_PATTERN_TOO_LARGE) meter_exhaust(meter);
    return regex->code;
}

bool regex_matches(struct regex_cache **cache_link, struct bytes pattern, struct bytes text, bool whole,
                   struct meter *meter)
{
    if (pattern.size > PATTERN_SIZE_MAX) meter_exhaust(meter);
    if (!meter_charge(meter, (pattern.size + text.size) / 8)) return false;
    if (!*cache_link) *cache_link = cache_create();

    struct regex_cache *cache = *cache_link;
    const pcre2_code *code = compile(cache, pattern, whole, meter);
    if (!code) return false;

    int workspace[WORKSPACE_INTS];
    struct attempt attempt = {.meter = meter, .pattern = pattern};
    pcre2_pattern_info(code, PCRE2_INFO_MAXLOOKBEHIND, &attempt.lookbehind);
    pcre2_set_callout(cache->matcher, charge_step, &attempt);
    int outcome = pcre2_dfa_match(code, (PCRE2_SPTR)text.data, text.size, 0, whole ? 0 : PCRE2_DFA_SHORTEST,
                                  cache->result, cache->matcher, workspace, WORKSPACE_INTS);
    if (outcome == PCRE2_ERROR_DFA_WSSIZE || outcome == PCRE2_ERROR_DEPTHLIMIT || outcome == PCRE2_ERROR_MATCHLIMIT ||
        outcome == PCRE2_ERROR_HEAPLIMIT)
        meter_exhaust(meter);
    return outcome >= 0;
}
