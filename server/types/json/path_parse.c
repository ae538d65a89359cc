/* path_parse.c: the text of a path to its tree. A function that fails notes what it expected and returns false or NULL.
 */
#include <ctype.h>

#include "server/types/json/path_tree.h"

enum { NESTING_MAX = 32 };

/* Beyond the end of any array, and far from overflowing. */
#define FAR_INDEX ((int64_t)1 << 53)

struct parser {
    struct json_path *path;
    const char *at, *end;
    int nesting;
};

static bool expect_failed(struct parser *parser, const char *expected)
{
    parser->path->expected = expected;
    parser->path->error_offset = (size_t)(parser->at - parser->path->text.data);
    return false;
}

static bool is_at(const struct parser *parser, char character)
{
    return parser->at < parser->end && *parser->at == character;
}

static bool is_at_digit(const struct parser *parser)
{
    return parser->at < parser->end && isdigit((uint8_t)*parser->at);
}

static bool take(struct parser *parser, char character)
{
    if (!is_at(parser, character)) return false;
    parser->at++;
    return true;
}

static void skip_space(struct parser *parser)
{
    while (parser->at < parser->end && isspace((uint8_t)*parser->at)) parser->at++;
}

static bool take_token(struct parser *parser, const char *token)
{
    size_t size = strlen(token);

    skip_space(parser);
    if ((size_t)(parser->end - parser->at) < size || memcmp(parser->at, token, size) != 0) return false;
    parser->at += size;
    return true;
}

static bool expect(struct parser *parser, const char *token)
{
    return take_token(parser, token) || expect_failed(parser, token);
}

static void *allocate(struct parser *parser, size_t size)
{
    return memset(arena_alloc(&parser->path->arena, size), 0, size);
}

static bool is_at_quote(const struct parser *parser) { return is_at(parser, '"') || is_at(parser, '\''); }

/* An escape that JSON lacks keeps its backslash, so that "\d" can be written in a regular expression. */
static struct bytes unescape(struct parser *parser, struct bytes text)
{
    struct buffer plain = {0};

    for (const char *at = text.data, *end = at + text.size; at < end;) {
        const char *after = at + 1;

        if (*at == '\\' && !json_unescape(&after, end, &plain)) {
            at = after;
            continue;
        }
        if (*at == '\\' && at + 1 < end && at[1] == '\'') at++;
        buffer_append_char(&plain, *at++);
    }
    text = arena_copy(&parser->path->arena, buffer_bytes(&plain));
    buffer_free(&plain);
    return text;
}

static bool parse_quoted(struct parser *parser, struct bytes *text)
{
    char quote = *parser->at++;
    const char *start = parser->at;
    bool has_escapes = false;

    while (!take(parser, quote)) {
        has_escapes |= take(parser, '\\');
        if (parser->at == parser->end) return expect_failed(parser, "a closing quote");
        parser->at++;
    }
    *text = (struct bytes){start, (size_t)(parser->at - 1 - start)};
    if (has_escapes) *text = unescape(parser, *text);
    return true;
}

/* Leaves `*value` alone if no integer follows. */
static bool take_integer(struct parser *parser, int64_t *value)
{
    skip_space(parser);
    const char *start = parser->at;
    int sign = take(parser, '-') ? -1 : 1;
    int64_t magnitude = 0;

    if (!is_at_digit(parser)) {
        parser->at = start;
        return false;
    }
    for (; is_at_digit(parser); parser->at++) magnitude = MIN(10 * magnitude + (*parser->at - '0'), FAR_INDEX);
    *value = sign * magnitude;
    return true;
}

static bool parse_index_or_slice(struct parser *parser, struct path_selector *selector)
{
    struct path_slice slice = {.step = 1};
    bool has_start = take_integer(parser, &slice.start);

    if (!take_token(parser, ":")) {
        *selector = (struct path_selector){.kind = SELECT_INDEX, .index = slice.start};
        return has_start || expect_failed(parser, "a quoted name, an index, a slice, * or a filter");
    }
    bool has_stop = take_integer(parser, &slice.stop);
    if (take_token(parser, ":")) take_integer(parser, &slice.step);
    if (!has_start) slice.start = slice.step < 0 ? FAR_INDEX : 0;
    if (!has_stop) slice.stop = slice.step < 0 ? -FAR_INDEX : FAR_INDEX;
    *selector = (struct path_selector){.kind = SELECT_SLICE, .slice = slice};
    return true;
}

static struct path_term *parse_disjunction(struct parser *parser);

static bool parse_selector(struct parser *parser, struct path_selector *selector)
{
    if (take_token(parser, "*")) {
        selector->kind = SELECT_ALL;
        return true;
    }
    if (take(parser, '?')) {
        *selector = (struct path_selector){.kind = SELECT_FILTER, .filter = parse_disjunction(parser)};
        return selector->filter != NULL;
    }
    if (!is_at_quote(parser)) return parse_index_or_slice(parser, selector);
    selector->kind = SELECT_NAME;
    return parse_quoted(parser, &selector->name);
}

static bool parse_union(struct parser *parser, struct path_selector *selector)
{
    while (parse_selector(parser, selector)) {
        if (!take_token(parser, ",")) return expect(parser, "]");
        selector = selector->next = allocate(parser, sizeof *selector);
    }
    return false;
}

static bool is_name_byte(uint8_t byte, bool in_filter)
{
    switch (byte) {
    case '.':
    case '[':
    case ']':
    case '(':
    case ')':
    case '*':
    case '"':
    case '\'': return false;
    case ',':
    case '=':
    case '!':
    case '<':
    case '>':
    case '&':
    case '|': return !in_filter;
    default: return byte > ' ';
    }
}

/* What follows a dot. */
static bool parse_shorthand(struct parser *parser, struct path_selector *selector)
{
    const char *start = parser->at;

    if (take(parser, '*')) {
        selector->kind = SELECT_ALL;
        return true;
    }
    while (parser->at < parser->end && is_name_byte((uint8_t)*parser->at, parser->nesting)) parser->at++;
    *selector = (struct path_selector){.kind = SELECT_NAME, .name = {start, (size_t)(parser->at - start)}};
    return selector->name.size || expect_failed(parser, "a name, * or [");
}

static bool parse_step(struct parser *parser, struct path_step **link)
{
    struct path_step *step = *link = allocate(parser, sizeof *step);

    if (take(parser, '.')) step->descends = take(parser, '.');
    return take(parser, '[') ? parse_union(parser, &step->selector) : parse_shorthand(parser, &step->selector);
}

static bool parse_steps(struct parser *parser, struct path_step **link)
{
    for (skip_space(parser); is_at(parser, '.') || is_at(parser, '['); skip_space(parser)) {
        if (!parse_step(parser, link)) return false;
        link = &(*link)->next;
    }
    return true;
}

static struct path_term *new_term(struct parser *parser, enum term_kind kind, struct path_term *operands)
{
    struct path_term *term = allocate(parser, sizeof *term);

    *term = (struct path_term){.kind = kind, .operands = operands};
    return term;
}

static bool parse_literal(struct parser *parser, struct json *literal)
{
    struct bytes text = {parser->at, (size_t)(parser->end - parser->at)};

    if (is_at_quote(parser)) {
        if (!parse_quoted(parser, &text)) return false;
        *literal = json_string(text);
    } else {
        size_t size = json_parse_prefix(text, literal);
        if (!size) return expect_failed(parser, "@, $, a function or a value");
        parser->at += size;
    }
    json_push(&parser->path->literals, *literal);
    return true;
}

static bool enter(struct parser *parser)
{
    return ++parser->nesting <= NESTING_MAX || expect_failed(parser, "less nesting");
}

struct token {
    const char *text;
    enum term_kind kind;
};

static const struct token value_functions[] = {
    {"length(", TERM_LENGTH}, {"count(", TERM_COUNT}, {"value(", TERM_VALUE}, {0}};
static const struct token test_functions[] = {{"match(", TERM_MATCH}, {"search(", TERM_SEARCH}, {0}};
static const struct token queries[] = {{"@", TERM_RELATIVE_QUERY}, {"$", TERM_ABSOLUTE_QUERY}, {0}};
static const struct token comparisons[] = {
    {"==", TERM_EQUAL}, {"!=", TERM_UNEQUAL}, {"<=", TERM_AT_MOST}, {">=", TERM_AT_LEAST},
    {"<", TERM_LESS},   {">", TERM_GREATER},  {"=~", TERM_SEARCH},  {0},
};

/* Starts the term that one of the tokens announces. If none follows, that is no failure. */
static struct path_term *take_one_of(struct parser *parser, const struct token *tokens)
{
    for (; tokens->text; tokens++)
        if (take_token(parser, tokens->text)) return new_term(parser, tokens->kind, NULL);
    return NULL;
}

/* For a function or a comparison whose operands are complete. */
static struct path_term *give_memo_if_constant(struct parser *parser, struct path_term *term)
{
    for (const struct path_term *operand = term->operands; operand; operand = operand->next)
        if (!operand->memo && operand->kind != TERM_LITERAL) return term;
    term->memo = ++parser->path->memo_count;
    return term;
}

static bool parse_operand(struct parser *parser, struct path_term **link)
{
    struct path_term *term;

    if ((*link = term = take_one_of(parser, queries))) {
        if (term->kind == TERM_ABSOLUTE_QUERY) term->memo = ++parser->path->memo_count;
        return parse_steps(parser, &term->steps);
    }
    if ((*link = term = take_one_of(parser, value_functions))) {
        if (!enter(parser) || !parse_operand(parser, &term->operands)) return false;
        parser->nesting--;
        give_memo_if_constant(parser, term);
        return expect(parser, ")");
    }
    *link = term = new_term(parser, TERM_LITERAL, NULL);
    return parse_literal(parser, &term->literal);
}

/* A group, a function, a comparison, or an operand alone. */
static struct path_term *parse_test(struct parser *parser)
{
    struct path_term *term, *left;

    if (take_token(parser, "(")) {
        term = parse_disjunction(parser);
        return term && expect(parser, ")") ? term : NULL;
    }
    if ((term = take_one_of(parser, test_functions))) {
        bool parsed = parse_operand(parser, &term->operands) && expect(parser, ",") &&
                      parse_operand(parser, &term->operands->next) && expect(parser, ")");
        return parsed ? give_memo_if_constant(parser, term) : NULL;
    }
    if (!parse_operand(parser, &left)) return NULL;
    if (!(term = take_one_of(parser, comparisons))) return left;
    term->operands = left;
    return parse_operand(parser, &left->next) ? give_memo_if_constant(parser, term) : NULL;
}

static struct path_term *parse_negation(struct parser *parser)
{
    bool is_negated = false;

    while (take_token(parser, "!")) is_negated = !is_negated;
    struct path_term *term = parse_test(parser);
    return term && is_negated ? new_term(parser, TERM_NOT, term) : term;
}

/* The operands form a list, so that a long chain makes no deep tree. */
static struct path_term *parse_chain(struct parser *parser, struct token joiner,
                                     struct path_term *(*parse_link)(struct parser *))
{
    struct path_term *first = parse_link(parser), *last = first;

    while (last && take_token(parser, joiner.text)) last = last->next = parse_link(parser);
    return !last || last == first ? last : new_term(parser, joiner.kind, first);
}

static struct path_term *parse_conjunction(struct parser *parser)
{
    return parse_chain(parser, (struct token){"&&", TERM_AND}, parse_negation);
}

static struct path_term *parse_disjunction(struct parser *parser)
{
    if (!enter(parser)) return NULL;
    struct path_term *term = parse_chain(parser, (struct token){"||", TERM_OR}, parse_conjunction);
    parser->nesting--;
    return term;
}

static bool are_static(const struct path_step *step)
{
    for (; step; step = step->next)
        if (step->descends || step->selector.next || step->selector.kind > SELECT_INDEX) return false;
    return true;
}

bool json_path_is_legacy(struct bytes text)
{
    /* A legacy name may begin with a dollar sign. */
    return !text.size || text.data[0] != '$' || (text.size > 1 && is_name_byte((uint8_t)text.data[1], false));
}

bool json_path_parse(struct json_path *path, struct bytes text)
{
    struct parser parser = {.path = path, .at = text.data, .end = text.data + text.size};
    struct path_step **link = &path->steps;

    path->text = text;
    path->steps = NULL;
    path->memo_count = 0;
    path->literals = json_null();
    path->arena = (struct arena){.next = (char *)path->first_block, .room = sizeof path->first_block};

    /* Names may end up in a document. */
    size_t valid = json_utf8_prefix(bytes_slice(text, 0, MIN(text.size, JSON_STRING_MAX)));
    if (valid < text.size) {
        parser.at += valid;
        return expect_failed(&parser, "UTF-8");
    }
    path->is_legacy = json_path_is_legacy(text);
    if (!path->is_legacy || bytes_equal(text, BYTES("."))) {
        parser.at++;
    } else {
        if (!parse_step(&parser, link)) return false;
        link = &(*link)->next;
    }
    if (!parse_steps(&parser, link)) return false;
    path->is_static = are_static(path->steps);
    return parser.at == parser.end || expect_failed(&parser, ". or [");
}

void json_path_free(struct json_path *path)
{
    json_free(path->literals);
    arena_free(&path->arena);
}

bool json_path_last_name(const struct json_path *path, struct bytes *name)
{
    const struct path_step *step = path->steps;

    while (step->next) step = step->next;
    if (step->selector.kind != SELECT_NAME) return false;
    *name = step->selector.name;
    return true;
}
