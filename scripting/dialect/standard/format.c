#include <ctype.h>
#include <stdio.h>

#include "net/number.h"
#include "scripting/dialect/standard/standard.h"

#define FLAGS "-+ #0"

enum {
    ITEM_MAX = 512,  /* Holds "%99.99f" of the largest double. */
    PADDED_MAX = 99, /* A width has at most two digits. */
};

/* One conversion, such as %-5.2f. */
struct conversion {
    struct bytes modifiers; /* Flags, width and precision. */
    char letter;
    char c_format[sizeof "%" FLAGS "99.99lld"];
};

static const char *skip_two_digits(const char *at)
{
    for (int i = 0; i < 2 && isdigit((unsigned char)*at); i++) at++;
    return at;
}

/* Starts after the percent sign. Lua's strings are terminated, which stops the scan. */
static struct conversion parse_conversion(lua_State *lua, const char *start)
{
    size_t flags = strspn(start, FLAGS);
    const char *at = skip_two_digits(start + flags);

    if (flags > strlen(FLAGS)) RAISE(lua, "invalid format (repeated flags)");
    if (*at == '.') at = skip_two_digits(at + 1);
    if (isdigit((unsigned char)*at)) RAISE(lua, "invalid format (width or precision too long)");
    return (struct conversion){.modifiers = {start, (size_t)(at - start)}, .letter = *at};
}

static const char *c_format(struct conversion *conversion, const char *length_modifier)
{
    char *at = mempcpy(stpcpy(conversion->c_format, "%"), conversion->modifiers.data, conversion->modifiers.size);

    *stpcpy(at, length_modifier) = conversion->letter;
    return conversion->c_format;
}

static void add_quoted(luaL_Buffer *out, struct bytes text)
{
    luaL_addchar(out, '"');
    for (const char *at = text.data;; at++) {
        struct bytes plain = {at, strcspn(at, "\"\\\n\r")};

        add_bytes(out, plain);
        at += plain.size;
        if (at == text.data + text.size) break;
        luaL_addchar(out, '\\');
        add_bytes(out, *at == '\r' ? BYTES("r") : *at ? (struct bytes){at, 1} : BYTES("000"));
    }
    luaL_addchar(out, '"');
}

/* As in 5.1, whatever passes through C's formatting ends at its first zero byte. */
static void add_converted(lua_State *lua, luaL_Buffer *out, struct conversion *conversion, int argument)
{
    char item[ITEM_MAX];
    bool plain = !conversion->modifiers.size;

    switch (conversion->letter) {
    case 'd':
    case 'i': {
        long long integer = check_integer(lua, argument);
        if (plain)
            *write_i64(item, integer) = '\0';
        else
            snprintf(item, sizeof item, c_format(conversion, "ll"), integer);
        break;
    }
    case 'o':
    case 'u':
    case 'x':
    case 'X':
        snprintf(item, sizeof item, c_format(conversion, "ll"),
                 (unsigned long long)number_to_u64(check_number(lua, argument)));
        break;
    case 'c': snprintf(item, sizeof item, c_format(conversion, ""), (int)check_int(lua, argument)); break;
    case 'e':
    case 'E':
    case 'f':
    case 'g':
    case 'G': snprintf(item, sizeof item, c_format(conversion, ""), check_number(lua, argument)); break;
    case 'q': add_quoted(out, check_bytes(lua, argument)); return;
    case 's': {
        struct bytes text = check_bytes(lua, argument);
        if (text.size > PADDED_MAX && !memchr(conversion->modifiers.data, '.', conversion->modifiers.size)) {
            add_bytes(out, text);
            return;
        }
        if (plain)
            memcpy(item, text.data, text.size + 1);
        else
            snprintf(item, sizeof item, c_format(conversion, ""), text.data);
        break;
    }
    default: RAISE(lua, "invalid option '%%%s' to 'format'", (char[]){conversion->letter, '\0'});
    }
    add_bytes(out, bytes_of(item));
}

int string_format(lua_State *lua)
{
    struct bytes format = check_bytes(lua, 1);
    int argument = 1, count = stack_size(lua);
    luaL_Buffer out;

    luaL_buffinit(lua, &out);
    for (const char *at = format.data; at < format.data + format.size; at++) {
        if (*at != '%' || *++at == '%') {
            luaL_addchar(&out, *at);
            continue;
        }
        argument++;
        luaL_argcheck(lua, argument <= count, argument, "no value");
        struct conversion conversion = parse_conversion(lua, at);
        add_converted(lua, &out, &conversion, argument);
        at += conversion.modifiers.size;
    }
    luaL_pushresult(&out);
    return 1;
}
