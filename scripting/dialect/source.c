#include "scripting/dialect/source.h"

#include <ctype.h>
#include <lauxlib.h>
#include <stdio.h>

#include "net/number.h"
#include "scripting/dialect/internals.h"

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
    luaL_Buffer out;
    struct bytes previous; /* The last token. */
    bool in_parameters, in_local_names;
    size_t open_blocks, arg_mentions, depth;
    struct function functions[NESTING_MAX + 1]; /* The first is the chunk itself. */
};

static int peek(const struct translation *t, size_t ahead)
{
    return ahead < (size_t)(t->end - t->at) ? (unsigned char)t->at[ahead] : 0;
}

static struct bytes take(struct translation *t, size_t size)
{
    struct bytes taken = {t->at, MIN(size, (size_t)(t->end - t->at))};

    t->at += taken.size;
    return taken;
}

static void emit(struct translation *t, struct bytes text) { luaL_addlstring(&t->out, text.data, text.size); }

static void copy(struct translation *t, size_t size) { emit(t, take(t, size)); }

static size_t skip_word(const struct translation *t, size_t ahead)
{
    while (isalnum(peek(t, ahead)) || peek(t, ahead) == '_') ahead++;
    return ahead;
}

/* The size of a long bracket such as [==[ that starts here, or 0. */
static size_t long_bracket(const struct translation *t, char bracket)
{
    size_t size = 1;

    if (peek(t, 0) != bracket) return 0;
    while (peek(t, size) == '=') size++;
    return peek(t, size) == bracket ? size + 1 : 0;
}

static bool copy_long_string(struct translation *t)
{
    size_t bracket = long_bracket(t, '[');

    if (!bracket) return false;
    copy(t, bracket);
    while (t->at < t->end && long_bracket(t, ']') != bracket) copy(t, 1);
    copy(t, bracket);
    return true;
}

static void copy_comment(struct translation *t)
{
    copy(t, 2);
    if (copy_long_string(t)) return;
    while (t->at < t->end && *t->at != '\n' && *t->at != '\r') copy(t, 1);
}

/* An escape that 5.1 does not know stands for its character. That includes \x, \u and \z. */
static void translate_string(struct translation *t)
{
    char quote = *t->at;

    copy(t, 1);
    while (t->at < t->end && *t->at != quote) {
        if (*t->at == '\\') {
            bool known = peek(t, 1) && strchr("abfnrtv\\\"'\n\r0123456789", peek(t, 1));
            struct bytes backslash = take(t, 1);
            if (known) emit(t, backslash);
        }
        copy(t, 1);
    }
    copy(t, 1);
}

static void translate_numeral(struct translation *t)
{
    size_t size = 0;
    int64_t index;

    while (isdigit(peek(t, size)) || peek(t, size) == '.') size++;
    if (tolower(peek(t, size)) == 'e' && (peek(t, size + 1) == '+' || peek(t, size + 1) == '-')) size += 2;
    struct bytes numeral = take(t, skip_word(t, size));

    if (bytes_equal(t->previous, BYTES("[")) && peek(t, 0) == ']' && bytes_to_i64(numeral, &index) &&
        index <= UINT8_MAX) {
        /* KEYS[1] has a fast instruction if the 1 is an integer, and here nothing can tell. */
        char text[16];
        snprintf(text, sizeof text, INDEX_NUMERAL_PREFIX "%x", (unsigned)index);
        emit(t, bytes_of(text));
        return;
    }
    for (size_t i = 0; i < numeral.size; i++) luaL_addchar(&t->out, numeral.data[i] == 'X' ? 'x' : numeral.data[i]);
    if (peek(t, 0) == '.') emit(t, BYTES(" ")); /* 5.4 would read on into the dots of 0xA..'x'. */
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

static void translate_word(struct translation *t)
{
    struct bytes word = take(t, skip_word(t, 0));

    emit(t, word);
    if (bytes_equal(word, BYTES("function"))) open_function(t);
    if (bytes_equal(word, BYTES("do")) || bytes_equal(word, BYTES("if"))) t->open_blocks++;
    if (bytes_equal(word, BYTES("end"))) close_block(t);
    if (bytes_equal(word, BYTES("arg"))) t->arg_mentions++;
    if (bytes_equal(word, BYTES("_ENV"))) emit(t, BYTES("_51"));

    bool continues_list = bytes_equal(t->previous, BYTES("local")) || bytes_equal(t->previous, BYTES(","));
    t->in_local_names = bytes_equal(word, BYTES("local")) || (t->in_local_names && continues_list);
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
    char symbol = *t->at++;

    luaL_addchar(&t->out, stand_in(t, symbol));
    if (symbol && peek(t, 0) == symbol && strchr("/<>:", symbol)) emit(t, BYTES(" "));
    if (symbol == ')' && t->in_parameters) close_parameters(t);
    if (symbol != ',') t->in_local_names = false;
}

static void translate_token(struct translation *t)
{
    int first = peek(t, 0), second = peek(t, 1);

    if (first == '"' || first == '\'') {
        translate_string(t);
    } else if (isdigit(first) || (first == '.' && isdigit(second))) {
        translate_numeral(t);
    } else if (isalpha(first) || first == '_') {
        translate_word(t);
    } else if (first == '.' && second == '.') {
        bool dots = peek(t, 2) == '.';
        if (dots && !t->in_parameters) t->functions[t->depth].uses_dots = true;
        copy(t, dots ? 3 : 2);
    } else if (!copy_long_string(t)) {
        translate_symbol(t);
    }
}

void source_push_translation(lua_State *lua, struct bytes source)
{
    struct translation t = {.at = source.data, .end = source.data + source.size};

    luaL_buffinitsize(lua, &t.out, source.size);
    while (t.at < t.end) {
        const char *start = t.at;

        if (isspace(peek(&t, 0))) {
            copy(&t, 1);
        } else if (peek(&t, 0) == '-' && peek(&t, 1) == '-') {
            copy_comment(&t);
        } else {
            translate_token(&t);
            t.previous = (struct bytes){start, (size_t)(t.at - start)};
        }
    }
    luaL_pushresult(&t.out);
}
