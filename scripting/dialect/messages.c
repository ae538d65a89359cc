#include "scripting/dialect/messages.h"

#include <lauxlib.h>
#include <stdio.h>

#include "net/bytes.h"

/* 5.4 describes the variable as " (local 'x')". Returns what is inside the brackets if 5.1 would name it too. */
static struct bytes variable_in(const char *description)
{
    static const char *const kinds[] = {" (local ", " (global ", " (field ", " (upvalue ", " (method "};

    if (!strcmp(description, " (field 'integer index')")) return BYTES("field '?'");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!strncmp(description, kinds[i], strlen(kinds[i])))
            return bytes_slice(bytes_of(description), 2, strlen(description) - 1);
    return BYTES("");
}

static const char *reword_type_error(char *storage, va_list arguments)
{
    const char *operation = va_arg(arguments, const char *);
    const char *type = va_arg(arguments, const char *);
    struct bytes variable = variable_in(va_arg(arguments, const char *));

    if (variable.size)
        snprintf(storage, MESSAGE_MAX, "attempt to %s %.*s (a %s value)", operation, BYTES_PRINTF(variable), type);
    else
        snprintf(storage, MESSAGE_MAX, "attempt to %s a %s value", operation, type);
    return storage;
}

const char *messages_reword_runtime_error(char storage[MESSAGE_MAX], const char *format, va_list arguments)
{
    if (*format == '%') return NULL; /* As most are, such as the place before every error. */
    if (!strcmp(format, "attempt to %s a %s value%s")) return reword_type_error(storage, arguments);
    if (!strcmp(format, "bad 'for' %s (number expected, got %s)")) {
        snprintf(storage, MESSAGE_MAX, "'for' %s must be a number", va_arg(arguments, const char *));
        return storage;
    }
    if (!strcmp(format, "attempt to yield across a C-call boundary") ||
        !strcmp(format, "attempt to yield from outside a coroutine"))
        return MESSAGE_CANNOT_YIELD;
    return NULL;
}

void messages_reword_syntax_error(lua_State *lua)
{
    static const struct {
        const char *from, *to;
    } phrases[] = {
        {" <eof>", " '<eof>'"},
        {": <name> expected", ": '<name>' expected"},
        {": syntax error near", ": '=' expected near"},
        {": decimal escape too large", ": escape sequence too large"},
        /* The stand-ins of source.c. */
        {"near '<\\1>'", "near '&'"},
        {"near '<\\2>'", "near '|'"},
        {"near '<\\3>'", "near '~'"},
        {"near '<\\4>'", "near '<'"},
    };

    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        luaL_gsub(lua, lua_tostring(lua, -1), phrases[i].from, phrases[i].to);
        lua_replace(lua, -2);
    }
}
