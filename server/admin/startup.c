#include "server/admin/startup.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/log.h"
#include "net/words.h"
#include "server/admin/foreign_settings.h"
#include "server/admin/help.h"
#include "server/node.h"
#include "server/persist/files.h"

struct startup_places startup_places;

struct origin {
    const char *file; /* NULL for the command line. */
    int line, depth;
};

PRINTF_LIKE(2) static _Noreturn void fail(struct origin origin, const char *format, ...)
{
    va_list arguments;

    if (origin.file)
        fprintf(stderr, "slotd: %s, line %d: ", origin.file, origin.line);
    else
        fprintf(stderr, "slotd: command line: ");
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(EXIT_FAILURE);
}

static void read_file(struct settings *settings, const char *path, struct origin named_at);

/* The first line for a setting that adds up replaces its default, and a flag replaces all lines. */
static bool adds_to_earlier(const struct setting *setting, struct origin origin)
{
    static bool was_given[SETTINGS_MAX];
    bool adds = origin.file && was_given[setting - setting_table];

    was_given[setting - setting_table] = true;
    return adds;
}

static struct buffer ignored_names; /* Each with a space before it and after it. */

/* Returns false if no peer has such a directive either. */
static bool pass_over(const struct bytes *words, int count, struct origin origin)
{
    const struct foreign_setting *foreign = foreign_setting_named(words[0]);
    struct buffer name = {0};

    if (!foreign) return false;
    if (count > 1 && !foreign_setting_is_harmless(foreign, words[1]))
        fail(origin, "cannot honour '%.*s': %s", BYTES_PRINTF(words[0]), foreign->reason);
    buffer_append_char(&name, ' ');
    for (size_t i = 0; i < words[0].size; i++)
        buffer_append_char(&name, (char)tolower((unsigned char)words[0].data[i]));
    buffer_append_char(&name, ' ');
    if (!memmem(buffer_bytes(&ignored_names).data, ignored_names.size, name.data, name.size))
        buffer_append(&ignored_names, bytes_slice(buffer_bytes(&name), ignored_names.size > 0, name.size));
    buffer_free(&name);
    return true;
}

void startup_log_ignored(void)
{
    if (ignored_names.size)
        log_line(LOG_NOTICE, "These directives have no effect on slotd:%.*s", (int)ignored_names.size - 1,
                 ignored_names.data);
}

/* In "requirepass=secret", the password is part of the unknown name. */
static struct bytes without_value(struct bytes word)
{
    const char *sign = memchr(word.data, '=', word.size);
    return sign ? bytes_slice(word, 0, (size_t)(sign + 1 - word.data)) : word;
}

/* Keeps the line until the commands that it names are known. A flag may give it all as one word. */
static void keep_user_line(struct settings *settings, const struct bytes *words, int count, struct origin origin)
{
    static struct arena arena;
    static struct user_line *last;
    struct user_line *line = arena_alloc(&arena, sizeof *line);
    const char *file = origin.file ?: "command line";

    *line = (struct user_line){.file = arena_copy(&arena, (struct bytes){file, strlen(file) + 1}).data,
                               .number = origin.line,
                               .words = arena_copy_all(&arena, words + 1, (size_t)count - 1),
                               .count = count - 1};
    if (count == 2 && !split_words(words[1], &arena, &line->words, &line->count)) fail(origin, "unbalanced quotes");
    *(last ? &last->next : &settings->user_lines) = line;
    last = line;
}

static void require_value(const struct bytes *words, int count, enum setting_kind kind, struct origin origin)
{
    if (count < 2) fail(origin, "'%.*s' needs a value", BYTES_PRINTF(words[0]));
    if (count == 2 || kind == SETTING_WORDS) return;
    if (kind == SETTING_SECRET)
        fail(origin, "'%.*s' takes one value; quote one with spaces, and give a comment a line of its own",
             BYTES_PRINTF(words[0]));
    fail(origin, "'%.*s' takes one value, but '%.*s' follows it; %s", BYTES_PRINTF(words[0]), BYTES_PRINTF(words[2]),
         bytes_start_with(words[2], BYTES("#")) ? "a comment needs a line of its own" : "quote a value with spaces");
}

static void apply_setting(struct settings *settings, const struct setting *setting, const struct bytes *words,
                          int count, struct origin origin)
{
    struct buffer value = {0}, problem = {0};

    require_value(words, count, setting->kind, origin);
    setting_join(setting, adds_to_earlier(setting, origin) ? settings : NULL, words + 1, count - 1, &value);
    if (!setting_check(setting, buffer_bytes(&value), &problem))
        fail(origin, "%s '%.*s': %.*s", setting->name, BYTES_PRINTF(buffer_bytes(&value)), (int)problem.size,
             problem.data);
    setting_store(setting, settings, buffer_bytes(&value));
    buffer_free(&value);
}

/* `words` are a directive's name and its value. */
static void apply(struct settings *settings, const struct bytes *words, int count, struct origin origin)
{
    const struct setting *setting = setting_named(words[0]);

    if (setting) {
        apply_setting(settings, setting, words, count, origin);
    } else if (bytes_is(words[0], "user")) {
        keep_user_line(settings, words, count, origin);
    } else if (bytes_is(words[0], "include")) {
        require_value(words, count, SETTING_TEXT, origin);
        read_file(settings, path_of("%.*s", (int)words[1].size, words[1].data).text, origin);
    } else if (!pass_over(words, count, origin)) {
        fail(origin, "unknown setting '%.*s'; the nearest is '%s'", BYTES_PRINTF(without_value(words[0])),
             setting_nearest(words[0])->name);
    }
}

static void read_line(struct settings *settings, struct bytes line, struct origin origin)
{
    struct arena arena = {0};
    struct bytes *words, rest = line;
    int count;

    if (memchr(line.data, '\0', line.size)) fail(origin, "this is not UTF-8 text; save the file as UTF-8");
    if (bytes_start_with(take_word(&rest), BYTES("#"))) return;
    if (!split_words(line, &arena, &words, &count)) fail(origin, "unbalanced quotes");
    if (count) apply(settings, words, count, origin);
    arena_free(&arena);
}

static void read_file(struct settings *settings, const char *path, struct origin named_at)
{
    struct origin origin = {.file = path, .line = 1, .depth = named_at.depth + 1};
    struct buffer text = {0};

    if (!file_read_text(path, &text)) fail(named_at, "cannot read %s: %m", path);
    if (origin.depth > INCLUDE_DEPTH_MAX) fail(named_at, "includes nest more than %d deep", INCLUDE_DEPTH_MAX);
    for (struct bytes rest = buffer_bytes(&text); rest.size; origin.line++)
        read_line(settings, take_line(&rest), origin);
    buffer_free(&text);
}

static bool is_flag(const char *argument) { return strncmp(argument, "--", 2) == 0; }

/* Applies "--name value ..." or "--name=value", and returns how many arguments that was. */
static int read_flag(struct settings *settings, char **argv, int argc)
{
    struct arena arena = {0};
    struct bytes *words = arena_alloc(&arena, ((size_t)argc + 1) * sizeof *words);
    const char *name = argv[0] + 2, *name_end = strchrnul(name, '=');
    int count = 0, used = 1;

    words[count++] = (struct bytes){name, (size_t)(name_end - name)};
    if (*name_end) words[count++] = bytes_of(name_end + 1);
    while (used < argc && !is_flag(argv[used])) words[count++] = bytes_of(argv[used++]);
    apply(settings, words, count, (struct origin){0});
    arena_free(&arena);
    return used;
}

static int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? THREADS_MAX : MIN(CPU_COUNT(&cores), THREADS_MAX);
}

void startup_settle_defaults(struct settings *settings)
{
    if (!settings->threads) settings->threads = usable_cores();
}

/* A pipe, for one, has no place. */
static void note_place(char place[PATH_MAX], const char *path)
{
    if (!realpath(path, place)) place[0] = '\0';
}

void startup_read_settings(struct settings *settings, int argc, char **argv)
{
    int next = 1;

    settings_init(settings);
    for (int i = 1; i < argc; i++) help_answer(argv[i]);
    if (next < argc && !is_flag(argv[next])) read_file(settings, argv[next++], (struct origin){0});
    if (next < argc && !is_flag(argv[next])) fail((struct origin){0}, "expected --name, but found '%s'", argv[next]);
    while (next < argc) next += read_flag(settings, argv + next, argc - next);
    startup_settle_defaults(settings);
    note_place(startup_places.directory, ".");
    note_place(startup_places.executable, "/proc/self/exe");
    if (argc > 1 && !is_flag(argv[1])) note_place(startup_places.config_file, argv[1]);
}
