#include "server/admin/directives.h"

#include <ctype.h>

#include "net/words.h"
#include "server/admin/foreign_settings.h"
#include "server/persist/files.h"

struct origin {
    struct directives *directives;
    const char *file; /* NULL for the command line. */
    int line, depth;
};

/* Returns false. */
PRINTF_LIKE(2) static bool fail(struct origin origin, const char *format, ...)
{
    struct buffer *problem = &origin.directives->problem;
    va_list arguments;

    if (origin.file)
        buffer_printf(problem, "%s, line %d: ", origin.file, origin.line);
    else
        buffer_printf(problem, "command line: ");
    va_start(arguments, format);
    buffer_vprintf(problem, format, arguments);
    va_end(arguments);
    return false;
}

static bool read_file(const char *path, struct origin named_at);

/* The first line for a setting that adds up replaces its default, and a flag replaces all lines. */
static bool adds_to_earlier(const struct setting *setting, struct origin origin)
{
    bool *was_given = &origin.directives->was_given[setting - setting_table];
    bool adds = origin.file && *was_given;

    *was_given = true;
    return adds;
}

static bool pass_over(const struct foreign_setting *foreign, const struct bytes *words, int count, struct origin origin)
{
    struct buffer *ignored = &origin.directives->ignored_names, name = {0};

    if (count > 1 && !foreign_setting_is_harmless(foreign, words[1]))
        return fail(origin, "cannot honour '%.*s': %s", BYTES_PRINTF(words[0]), foreign->reason);
    buffer_append_char(&name, ' ');
    for (size_t i = 0; i < words[0].size; i++)
        buffer_append_char(&name, (char)tolower((unsigned char)words[0].data[i]));
    buffer_append_char(&name, ' ');
    if (!memmem(buffer_bytes(ignored).data, ignored->size, name.data, name.size))
        buffer_append(ignored, bytes_slice(buffer_bytes(&name), ignored->size > 0, name.size));
    buffer_free(&name);
    return true;
}

/* In "requirepass=secret", the password is part of the unknown name. */
static struct bytes without_value(struct bytes word)
{
    const char *sign = memchr(word.data, '=', word.size);
    return sign ? bytes_slice(word, 0, (size_t)(sign + 1 - word.data)) : word;
}

/* Keeps the line until the commands that it names are known. A flag may give it all as one word. */
static bool keep_user_line(const struct bytes *words, int count, struct origin origin)
{
    struct directives *directives = origin.directives;
    struct arena *arena = &directives->user_lines;
    struct user_line *line = arena_alloc(arena, sizeof *line), *last = directives->last_user_line;
    const char *file = origin.file ?: "command line";

    *line = (struct user_line){.file = arena_copy(arena, (struct bytes){file, strlen(file) + 1}).data,
                               .number = origin.line,
                               .words = arena_copy_all(arena, words + 1, (size_t)count - 1),
                               .count = count - 1};
    if (count == 2 && !split_words(line->words[0], arena, &line->words, &line->count))
        return fail(origin, "unbalanced quotes");
    *(last ? &last->next : &directives->settings->user_lines) = line;
    directives->last_user_line = line;
    return true;
}

static bool check_count(const struct bytes *words, int count, enum setting_kind kind, struct origin origin)
{
    if (count < 2) return fail(origin, "'%.*s' needs a value", BYTES_PRINTF(words[0]));
    if (count == 2 || kind == SETTING_WORDS) return true;
    if (kind == SETTING_SECRET)
        return fail(origin, "'%.*s' takes one value; quote one with spaces, and give a comment a line of its own",
                    BYTES_PRINTF(words[0]));
    return fail(
        origin, "'%.*s' takes one value, but '%.*s' follows it; %s", BYTES_PRINTF(words[0]), BYTES_PRINTF(words[2]),
        bytes_start_with(words[2], BYTES("#")) ? "a comment needs a line of its own" : "quote a value with spaces");
}

static bool apply_setting(const struct setting *setting, const struct bytes *words, int count, struct origin origin)
{
    struct settings *settings = origin.directives->settings;
    struct buffer value = {0}, problem = {0};

    if (!check_count(words, count, setting->kind, origin)) return false;
    setting_join(setting, adds_to_earlier(setting, origin) ? settings : NULL, words + 1, count - 1, &value);
    bool is_valid = setting_check(setting, buffer_bytes(&value), &problem);
    if (is_valid)
        setting_store(setting, settings, buffer_bytes(&value));
    else
        fail(origin, "%s '%.*s': %.*s", setting->name, BYTES_PRINTF(buffer_bytes(&value)), (int)problem.size,
             problem.data);
    buffer_free(&value);
    buffer_free(&problem);
    return is_valid;
}

/* `words` are a directive's name and its value. */
static bool apply(const struct bytes *words, int count, struct origin origin)
{
    const struct setting *setting = setting_named(words[0]);

    if (setting) return apply_setting(setting, words, count, origin);
    if (bytes_is(words[0], "user")) return keep_user_line(words, count, origin);
    if (bytes_is(words[0], "include"))
        return check_count(words, count, SETTING_TEXT, origin) &&
               read_file(path_of("%.*s", (int)words[1].size, words[1].data).text, origin);

    const struct foreign_setting *foreign = foreign_setting_named(words[0]);
    if (foreign) return pass_over(foreign, words, count, origin);
    return fail(origin, "unknown setting '%.*s'; the nearest is '%s'", BYTES_PRINTF(without_value(words[0])),
                setting_nearest(words[0])->name);
}

static bool read_line(struct bytes line, struct origin origin)
{
    struct arena arena = {0};
    struct bytes *words, rest = line;
    int count;

    if (memchr(line.data, '\0', line.size)) return fail(origin, "this is not UTF-8 text; save the file as UTF-8");
    if (bytes_start_with(take_word(&rest), BYTES("#"))) return true;
    bool is_valid = split_words(line, &arena, &words, &count) ? !count || apply(words, count, origin)
                                                              : fail(origin, "unbalanced quotes");
    arena_free(&arena);
    return is_valid;
}

static bool read_file(const char *path, struct origin named_at)
{
    struct origin origin = {named_at.directives, path, .line = 1, .depth = named_at.depth + 1};
    struct buffer text = {0};

    if (origin.depth > INCLUDE_DEPTH_MAX) return fail(named_at, "includes nest more than %d deep", INCLUDE_DEPTH_MAX);
    bool is_valid = file_read_text(path, &text) || fail(named_at, "cannot read %s: %m", path);
    for (struct bytes rest = buffer_bytes(&text); is_valid && rest.size; origin.line++)
        is_valid = read_line(take_line(&rest), origin);
    buffer_free(&text);
    return is_valid;
}

bool directives_read_file(struct directives *directives, const char *path)
{
    return read_file(path, (struct origin){.directives = directives});
}

bool directives_apply_flag(struct directives *directives, const struct bytes *words, int count)
{
    return apply(words, count, (struct origin){.directives = directives});
}

void directives_free(struct directives *directives)
{
    directives->settings->user_lines = NULL;
    buffer_free(&directives->problem);
    buffer_free(&directives->ignored_names);
    arena_free(&directives->user_lines);
}
