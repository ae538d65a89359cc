#include "scripting/shebang.h"

#include <ctype.h>

#include "net/words.h"

const char *const script_flag_names[] = {"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys",
                                         "atomic"};

unsigned script_flag_named(struct bytes name)
{
    for (unsigned bit = 0; bit < SCRIPT_NAMED_FLAG_COUNT; bit++)
        if (bytes_is(name, script_flag_names[bit])) return 1U << bit;
    return 0;
}

bool is_valid_name(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_') return false;
    return name.size;
}

/* If `text` starts with `prefix`, in any letter case, drops it. */
static bool take_prefix(struct bytes *text, const char *prefix)
{
    size_t size = strlen(prefix);

    if (text->size < size || !bytes_is(bytes_slice(*text, 0, size), prefix)) return false;
    *text = bytes_slice(*text, size, text->size);
    return true;
}

static bool has_shebang(struct bytes source) { return source.size >= 2 && !memcmp(source.data, "#!", 2); }

static size_t size_before(struct bytes text, char separator)
{
    const char *found = memchr(text.data, separator, text.size);

    return found ? (size_t)(found - text.data) : text.size;
}

struct bytes shebang_skip(struct bytes source)
{
    return has_shebang(source) ? bytes_slice(source, size_before(source, '\n'), source.size) : source;
}

PRINTF_LIKE(2) static bool refuse(struct buffer *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(error, format, arguments);
    va_end(arguments);
    return false;
}

static bool parse_flags(struct bytes list, unsigned *flags, struct buffer *error)
{
    for (size_t start = 0, size; list.size && start <= list.size; start += size + 1) {
        size = size_before(bytes_slice(list, start, list.size), ',');

        struct bytes name = bytes_slice(list, start, start + size);
        unsigned flag = script_flag_named(name);
        if (!flag) return refuse(error, "ERR Unexpected flag in script shebang: %.*s", BYTES_PRINTF(name));
        *flags |= flag;
    }
    return true;
}

static bool parse_script_line(struct bytes line, struct arena *arena, unsigned *flags, struct buffer *error)
{
    struct bytes *words;
    int count;

    if (!split_words(line, arena, &words, &count)) return refuse(error, "ERR Invalid engine in script shebang");
    if (!bytes_equal(words[0], BYTES("#!lua")))
        return refuse(error, "ERR Unexpected engine in script shebang: %.*s", BYTES_PRINTF(words[0]));
    for (int i = 1; i < count; i++) {
        if (!take_prefix(&words[i], "flags="))
            return refuse(error, "ERR Unknown lua shebang option: %.*s", BYTES_PRINTF(words[i]));
        if (!parse_flags(words[i], flags, error)) return false;
    }
    return true;
}

bool shebang_parse_script(struct bytes source, unsigned *flags, struct buffer *error)
{
    *flags = has_shebang(source) ? 0 : SCRIPT_UNDECLARED;
    if (*flags) return true;

    struct bytes line = bytes_slice(source, 0, size_before(source, '\n'));
    if (line.size == source.size) return refuse(error, "ERR Invalid script shebang");

    struct arena arena = {0};
    bool valid = parse_script_line(line, &arena, flags, error);
    arena_free(&arena);
    return valid;
}

static bool parse_library_line(struct bytes line, struct arena *arena, struct buffer *name, struct buffer *error)
{
    struct bytes *words;
    int count;

    if (!split_words(line, arena, &words, &count)) return refuse(error, "ERR Invalid library metadata");
    for (int i = 1; i < count; i++) {
        if (!take_prefix(&words[i], "name="))
            return refuse(error, "ERR Invalid metadata value given: %.*s", BYTES_PRINTF(words[i]));
        if (i > 1) return refuse(error, "ERR Invalid metadata value, name argument was given multiple times");
    }
    if (count < 2) return refuse(error, "ERR Library name was not given");
    if (!is_valid_name(words[1])) return refuse(error, ERR_INVALID_NAME);
    take_prefix(&words[0], "#!");
    if (!bytes_is(words[0], "lua")) return refuse(error, "ERR Engine '%.*s' not found", BYTES_PRINTF(words[0]));
    buffer_append(name, words[1]);
    return true;
}

bool shebang_parse_library(struct bytes source, struct buffer *name, struct buffer *error)
{
    if (!has_shebang(source)) return refuse(error, "ERR Missing library metadata");

    struct bytes line = bytes_slice(source, 0, size_before(source, '\n'));
    if (line.size == source.size) return refuse(error, "ERR Invalid library metadata");

    struct arena arena = {0};
    bool valid = parse_library_line(line, &arena, name, error);
    arena_free(&arena);
    return valid;
}
