#include "server/admin/startup.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/log.h"
#include "net/words.h"
#include "server/admin/foreign_settings.h"
#include "server/node.h"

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

/* The first line for such a setting replaces its default, and a flag replaces all lines. */
static bool adds_to_earlier(const struct setting *setting, struct origin origin)
{
    static bool was_given[SETTINGS_MAX];
    bool adds = setting->adds_up && origin.file && was_given[setting - setting_table];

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

/* `words` are a setting's name and its value. */
static void apply(struct settings *settings, const struct bytes *words, int count, struct origin origin)
{
    const struct setting *setting = setting_named(words[0]);
    bool is_include = bytes_is(words[0], "include");
    struct buffer value = {0}, problem = {0};

    if (!setting && pass_over(words, count, origin)) return;
    if (bytes_is(words[0], "user")) {
        keep_user_line(settings, words, count, origin);
        return;
    }
    if (!setting && !is_include)
        fail(origin, "unknown setting '%.*s'; the nearest is '%s'", BYTES_PRINTF(without_value(words[0])),
             setting_nearest(words[0])->name);
    if (count < 2) fail(origin, "'%.*s' needs a value", BYTES_PRINTF(words[0]));
    if (count > 2 && setting && setting->kind == SETTING_SECRET)
        fail(origin, "'%s' takes one value; quote one with spaces, and give a comment a line of its own",
             setting->name);
    if (count > 2 && (is_include || setting->kind != SETTING_WORDS))
        fail(origin, "'%.*s' takes one value, but '%.*s' follows it%s", BYTES_PRINTF(words[0]), BYTES_PRINTF(words[2]),
             words[2].size && words[2].data[0] == '#' ? "; a comment needs a line of its own"
                                                      : "; quote a value with spaces");
    if (!is_include && adds_to_earlier(setting, origin) && words[1].size) setting_format(setting, settings, &value);
    for (int i = 1; i < count; i++) {
        if (i > 1 || value.size) buffer_append_char(&value, ' ');
        buffer_append(&value, words[i]);
    }
    *buffer_reserve(&value, 1) = '\0';

    if (is_include)
        read_file(settings, value.data, origin);
    else if (setting_check(setting, buffer_bytes(&value), &problem))
        setting_store(setting, settings, buffer_bytes(&value));
    else
        fail(origin, "%s '%.*s': %.*s", setting->name, BYTES_PRINTF(value), (int)problem.size, problem.data);
    buffer_free(&value);
}

static void read_line(struct settings *settings, struct bytes line, struct origin origin)
{
    struct arena arena = {0};
    struct bytes *words;
    int count;

    if (strncmp(line.data, "\xef\xbb\xbf", 3) == 0) line = bytes_slice(line, 3, line.size);
    if (memchr(line.data, '\0', line.size)) fail(origin, "this is not UTF-8 text; save the file as UTF-8");
    if (line.data[strspn(line.data, " \t")] == '#') return;
    if (!split_words(line, &arena, &words, &count)) fail(origin, "unbalanced quotes");
    if (count) apply(settings, words, count, origin);
    arena_free(&arena);
}

static void read_file(struct settings *settings, const char *path, struct origin named_at)
{
    struct origin origin = {.file = path, .depth = named_at.depth + 1};
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t capacity = 0;

    if (!file) fail(named_at, "cannot read %s: %m", path);
    if (origin.depth > INCLUDE_DEPTH_MAX) fail(named_at, "includes nest more than %d deep", INCLUDE_DEPTH_MAX);
    for (ssize_t size; (size = getline(&text, &capacity, file)) > 0;) {
        /* A carriage return ends a line too, so that a comment cannot swallow the settings after one. */
        for (char *line = text, *end = text + size; line < end;) {
            char *line_end = memchr(line, '\r', (size_t)(end - line));
            line_end = line_end ? line_end : end;
            origin.line++;
            read_line(settings, (struct bytes){line, (size_t)(line_end - line)}, origin);
            line = line_end + (line_end + 1 < end && line_end[1] == '\n' ? 2 : 1);
        }
    }
    if (ferror(file)) fail(named_at, "cannot read %s: %m", path);
    free(text);
    fclose(file);
}

static void print_help(void)
{
    puts("Usage: slotd [file] [--name value ...]\n"
         "       slotd --help | --version\n\n"
         "The file has one 'name value' to a line, as redis.conf does. Flags override it.\n");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        printf("  --%s ", setting->name);
        for (size_t i = 0; setting->choices && setting->choices[i]; i++)
            printf("%s%s", i ? "|" : "", setting->choices[i]);
        printf("%s(default '%s')\n      %s\n", setting->choices ? " " : "", setting->initial, setting->summary);
    }
}

static void print_reference(void)
{
    puts("# Settings\n\n"
         "Give settings in a file, as `slotd slotd.conf`, with one `name value` to a line, or as flags, as\n"
         "`slotd --name value`. Flags override the file, and `include path` reads another. Sizes take the units\n"
         "`k`, `m` and `g` (powers of 1000) and `kb`, `mb` and `gb` (powers of 1024). `CONFIG GET` shows any setting;\n"
         "`CONFIG SET` changes those marked live. This page is the output of `slotd --help-markdown`.\n\n"
         "| Setting | Default | Live | Meaning |\n|---|---|---|---|");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        printf("| `%s` | `%s` | %s | %s", setting->name, setting->initial[0] ? setting->initial : "\"\"",
               setting->is_fixed ? "" : "yes", setting->summary);
        for (size_t i = 0; setting->choices && setting->choices[i]; i++)
            printf("%s`%s`%s", i ? ", " : " Values: ", setting->choices[i], setting->choices[i + 1] ? "" : ".");
        if (setting->alias) printf(" Also named `%s`.", setting->alias);
        puts(" |");
    }
}

static void answer_question(const char *flag)
{
    if (strcmp(flag, "--help") == 0 || strcmp(flag, "-h") == 0)
        print_help();
    else if (strcmp(flag, "--help-markdown") == 0)
        print_reference();
    else if (strcmp(flag, "--version") == 0 || strcmp(flag, "-v") == 0)
        puts("slotd " SLOTD_VERSION);
    else
        return;
    exit(EXIT_SUCCESS);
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
    for (int i = 1; i < argc; i++) answer_question(argv[i]);
    if (next < argc && !is_flag(argv[next])) read_file(settings, argv[next++], (struct origin){0});
    if (next < argc && !is_flag(argv[next])) fail((struct origin){0}, "expected --name, but found '%s'", argv[next]);
    while (next < argc) next += read_flag(settings, argv + next, argc - next);
    startup_settle_defaults(settings);
    note_place(startup_places.directory, ".");
    note_place(startup_places.executable, "/proc/self/exe");
    if (argc > 1 && !is_flag(argv[1])) note_place(startup_places.config_file, argv[1]);
}
