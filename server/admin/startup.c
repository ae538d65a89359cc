#include "server/admin/startup.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/log.h"
#include "server/admin/directives.h"
#include "server/admin/help.h"
#include "server/node.h"

struct startup_places startup_places;

static struct directives directives;

static _Noreturn void refuse(void)
{
    fprintf(stderr, "slotd: %.*s\n", (int)directives.problem.size, directives.problem.data);
    _exit(EXIT_FAILURE);
}

void startup_log_ignored(void)
{
    const struct buffer *names = &directives.ignored_names;

    if (names->size)
        log_line(LOG_NOTICE, "These directives have no effect on slotd:%.*s", (int)names->size - 1, names->data);
}

static bool is_flag(const char *argument) { return strncmp(argument, "--", 2) == 0; }

/* Applies "--name value ..." or "--name=value", and returns how many arguments that was. */
static int read_flag(char **argv, int argc)
{
    struct arena arena = {0};
    struct bytes *words = arena_alloc(&arena, ((size_t)argc + 1) * sizeof *words);
    const char *name = argv[0] + 2, *name_end = strchrnul(name, '=');
    int count = 0, used = 1;

    words[count++] = (struct bytes){name, (size_t)(name_end - name)};
    if (*name_end) words[count++] = bytes_of(name_end + 1);
    while (used < argc && !is_flag(argv[used])) words[count++] = bytes_of(argv[used++]);
    if (!directives_apply_flag(&directives, words, count)) refuse();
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
    directives.settings = settings;
    for (int i = 1; i < argc; i++) help_answer(argv[i]);
    if (next < argc && !is_flag(argv[next]) && !directives_read_file(&directives, argv[next++])) refuse();
    if (next < argc && !is_flag(argv[next])) {
        buffer_printf(&directives.problem, "command line: expected --name, but found '%s'", argv[next]);
        refuse();
    }
    while (next < argc) next += read_flag(argv + next, argc - next);
    startup_settle_defaults(settings);
    note_place(startup_places.directory, ".");
    note_place(startup_places.executable, "/proc/self/exe");
    if (argc > 1 && !is_flag(argv[1])) note_place(startup_places.config_file, argv[1]);
}
