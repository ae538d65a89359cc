#include "scripting/dialect/source.h"

#include "net/number.h"
#include "scripting/dialect/characters.h"
#include "scripting/dialect/internals.h"
#include "scripting/dialect/values.h"

/* In 5.1 a variadic function has a local `arg`: a table of its extra arguments, or nil if the body uses `...`.
 * A script's own `_ENV` is renamed, so this one is sure to hold the globals. The sandbox relies on that too. */
#define ARG_TABLE "local arg={n=_ENV.select('#',...),...};"
#define ARG_NIL "local arg;"

enum { NESTING_MAX = 200 }; /* The compiler refuses more. */

struct function {
    size_t blocks_outside;
    size_t arg_mentions_before;
    size_t declaration_offset; /* Of the blanks kept for declaring `arg`; 0 if the function is not variadic. */
    bool uses_dots;
};

struct translation {
    const char *at, *end;
    const char *unwritten; /* From here on the source stays as it is, and has yet to be copied. */
    luaL_Buffer out;
    struct bytes previous; /* The last token. */
    bool in_parameters, in_local_names;
    size_t open_blocks, arg_mentions, depth;
    struct function *functions; /* The first is the chunk itself. */
};

static char peek(const struct translation *t, size_t ahead)
{
    return ahead < (size_t)(t->end - t->at) ? t->at[ahead] : '\0';
}

static struct bytes take(struct translation *t, size_t size)
{
    struct bytes taken = {t->at, MIN(size, (size_t)(t->end - t->at))};

    t->at += taken.size;
    return taken;
}

/* Writes `text` in place of the last `size` bytes that were taken. */
static void replace(struct translation *t, size_t size, struct bytes text)
{
    add_bytes(&t->out, (struct bytes){t->unwritten, (size_t)(t->at - t->unwritten) - size});
    add_bytes(&t->out, text);
    t->unwritten = t->at;
}

static void insert(struct translation *t, struct bytes text) { replace(t, 0, text); }

static inline size_t skip_class(const struct translation *t, size_t ahead, unsigned classes)
{
    while (character_is(peek(t, ahead), classes)) ahead++;
    return ahead;
}

static void skip_to(struct translation *t, char wanted)
{
    const char *found = memchr(t->at, wanted, (size_t)(t->end - t->at));

    t->at = found ? found : t->end;
}

/* The size of a long bracket such as [==[ that starts here, or 0. */
static size_t long_bracket(const struct translation *t, char bracket)
{
    size_t size = 1;

    if (peek(t, 0) != bracket) return 0;
    while (peek(t, size) == '=') size++;
    return peek(t, size) == bracket ? size + 1 : 0;
}

static bool skip_long_string(struct translation *t)
{
    size_t bracket = long_bracket(t, '[');

    if (!bracket) return false;
    take(t, bracket);
    for (skip_to(t, ']'); t->at < t->end && long_bracket(t, ']') != bracket; skip_to(t, ']')) t->at++;
    take(t, bracket);
    return true;
}

/* The compiler is spared the text of a line's comment. */
static void translate_comment(struct translation *t)
{
    const char *start = take(t, 2).data;

    if (skip_long_string(t)) return;
    while (t->at < t->end && *t->at != '\n' && *t->at != '\r') t->at++;
    replace(t, (size_t)(t->at - start), BYTES(" "));
}

/* An escape that 5.1 does not know stands for its character. That includes \x, \u and \z. */
static void translate_string(struct translation *t)
{
    char quote = *t->at++;

    while (t->at < t->end && *t->at != quote) {
        if (*t->at++ != '\\') continue;
        if (!peek(t, 0) || !strchr("abfnrtv\\\"'\n\r0123456789", peek(t, 0))) replace(t, 1, BYTES(""));
        take(t, 1);
    }
    take(t, 1);
}

static void translate_numeral(struct translation *t)
{
    size_t size = 0;
    int64_t index;

    while (character_is(peek(t, size), CLASS_DIGIT) || peek(t, size) == '.') size++;
    if ((peek(t, size) | 0x20) == 'e' && (peek(t, size + 1) == '+' || peek(t, size + 1) == '-')) size += 2;
    struct bytes numeral = take(t, skip_class(t, size, CLASS_NAME));

    if (peek(t, 0) == ']' && bytes_equal(t->previous, BYTES("[")) && bytes_to_i64(numeral, &index) &&
        index <= UINT8_MAX) {
        /* KEYS[1] has a fast instruction if the 1 is an integer, and here nothing can tell. */
        char digits[2];
        bytes_to_hex(digits, (struct bytes){&(char){(char)index}, 1});
        replace(t, numeral.size, BYTES(INDEX_NUMERAL_PREFIX));
        insert(t, (struct bytes){digits, sizeof digits});
        return;
    }
    if (numeral.size > 1 && numeral.data[1] == 'X') {
        replace(t, numeral.size - 1, BYTES("x"));
        insert(t, bytes_slice(numeral, 2, numeral.size));
    }
    if (peek(t, 0) == '.') insert(t, BYTES(" ")); /* 5.4 would read on into the dots of 0xA..'x'. */
}

static void open_function(struct translation *t)
{
    if (t->depth < NESTING_MAX) t->functions[++t->depth] = (struct function){.blocks_outside = t->open_blocks};
    t->in_parameters = true;
    t->open_blocks++;
}

static void close_parameters(struct translation *t)
{
    struct function *function = &t->functions[t->depth];
    size_t room = strlen(ARG_TABLE);

    t->in_parameters = false;
    if (!bytes_equal(t->previous, BYTES("..."))) return;
    insert(t, BYTES(""));
    function->declaration_offset = luaL_bufflen(&t->out);
    function->arg_mentions_before = t->arg_mentions;
    memset(luaL_prepbuffsize(&t->out, room), ' ', room);
    luaL_addsize(&t->out, room);
}

static void close_block(struct translation *t)
{
    const struct function *function = &t->functions[t->depth];

    if (!t->open_blocks || --t->open_blocks != function->blocks_outside || !t->depth) return;
    t->depth--;
    if (function->declaration_offset && t->arg_mentions > function->arg_mentions_before)
        bytes_copy(luaL_buffaddr(&t->out) + function->declaration_offset,
                   function->uses_dots ? BYTES(ARG_NIL) : BYTES(ARG_TABLE));
}

static inline bool is_word(struct bytes token, const char *word)
{
    return token.size == strlen(word) && !memcmp(token.data, word, strlen(word));
}

static void translate_word(struct translation *t)
{
    struct bytes word = take(t, skip_class(t, 1, CLASS_NAME));

    if (t->in_local_names) t->in_local_names = is_word(t->previous, "local") || is_word(t->previous, ",");
    switch (word.data[0]) {
    case 'a': t->arg_mentions += is_word(word, "arg"); break;
    case 'd': t->open_blocks += is_word(word, "do"); break;
    case 'i': t->open_blocks += is_word(word, "if"); break;
    case 'l': t->in_local_names |= is_word(word, "local"); break;
    default:
        if (is_word(word, "end")) close_block(t);
        if (is_word(word, "function")) open_function(t);
        if (is_word(word, "_ENV")) insert(t, BYTES("_51"));
    }
}

/* The compiler rejects these control characters just where 5.1 rejects the symbols that 5.4 gave a meaning. */
static char stand_in(const struct translation *t, char symbol)
{
    switch (symbol) {
    case '&': return '\1';
    case '|': return '\2';
    case '~': return peek(t, 0) == '=' ? symbol : '\3';
    case '<': return t->in_local_names ? '\4' : symbol;
    default: return symbol;
    }
}

static void translate_symbol(struct translation *t)
{
    char symbol = *t->at++, written = stand_in(t, symbol);

    if (written != symbol) replace(t, 1, (struct bytes){&written, 1});
    if (symbol && peek(t, 0) == symbol && strchr("/<>:", symbol)) insert(t, BYTES(" "));
    if (symbol == ')' && t->in_parameters) close_parameters(t);
    if (symbol != ',') t->in_local_names = false;
}

static void translate_token(struct translation *t)
{
    char first = *t->at, second = peek(t, 1);

    if (character_is(first, CLASS_LETTER | CLASS_UNDERSCORE)) {
        translate_word(t);
    } else if (first == '"' || first == '\'') {
        translate_string(t);
    } else if (character_is(first, CLASS_DIGIT) || (first == '.' && character_is(second, CLASS_DIGIT))) {
        translate_numeral(t);
    } else if (first == '.' && second == '.') {
        bool dots = peek(t, 2) == '.';
        if (dots && !t->in_parameters) t->functions[t->depth].uses_dots = true;
        take(t, dots ? 3 : 2);
    } else if (first != '[' || !skip_long_string(t)) {
        translate_symbol(t);
    }
}

void source_push_translation(lua_State *lua, struct bytes source)
{
    struct function functions[NESTING_MAX + 1];
    struct translation t = {
        .at = source.data, .end = source.data + source.size, .unwritten = source.data, .functions = functions};

    functions[0] = (struct function){0};
    luaL_buffinitsize(lua, &t.out, source.size);
    while ((t.at += skip_class(&t, 0, CLASS_SPACE)) < t.end) {
        const char *start = t.at;

        if (*start == '-' && peek(&t, 1) == '-') {
            translate_comment(&t);
        } else {
            translate_token(&t);
            t.previous = (struct bytes){start, (size_t)(t.at - start)};
        }
    }
    insert(&t, BYTES(""));
    luaL_pushresult(&t.out);
}
