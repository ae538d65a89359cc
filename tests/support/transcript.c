#include "tests/support/transcript.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/wire.h"

enum { SPEAKERS_MAX = 32 };

enum action { ASK, TELL, READ };

struct step {
    struct bytes speaker;
    enum action action;
    const char *command;
};

struct replay {
    const char *path, *title;
    int threads;
    char *line, *rest; /* The current line, and the text after it. */
    int line_number;

    struct server *server;
    struct speaker {
        struct bytes name;
        struct client *client;
    } speakers[SPEAKERS_MAX];
    size_t speaker_count;
};

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static bool next_line(struct replay *replay)
{
    replay->line = strsep(&replay->rest, "\n");
    replay->line_number++;
    return replay->line;
}

static bool case_goes_on(const struct replay *replay) { return replay->rest && !starts_with(replay->rest, "== "); }

/* The step that the text starts with, if it does. */
static bool parse_step(const char *text, struct step *step)
{
    const char *at = text;

    if (!text || !islower((unsigned char)*at)) return false;
    while (isalnum((unsigned char)*at) || *at == '_') at++;
    if (*at != '<' && *at != '>') return false;
    step->speaker = (struct bytes){text, (size_t)(at - text)};
    step->action = *at == '<' ? READ : at[1] == '>' ? TELL : ASK;
    step->command = at + (step->action == TELL ? 2 : 1);
    return true;
}

static struct client *client_named(struct replay *replay, struct bytes name)
{
    for (size_t i = 0; i < replay->speaker_count; i++)
        if (bytes_equal(replay->speakers[i].name, name)) return replay->speakers[i].client;

    cr_assert_lt(replay->speaker_count, SPEAKERS_MAX);
    struct client *client = client_connect(replay->server);
    replay->speakers[replay->speaker_count++] = (struct speaker){name, client};
    return client;
}

static bool run_step(struct replay *replay, const struct step *step)
{
    struct client *client = client_named(replay, step->speaker);
    struct step next;

    if (step->action != READ) queue(client, "%s", step->command);
    if (step->action == TELL) {
        bool run_goes_on =
            parse_step(replay->rest, &next) && next.action != READ && bytes_equal(next.speaker, step->speaker);
        if (!run_goes_on) send_bytes(client, BYTES(""));
        return true;
    }

    const char *asked = replay->line, *got = receive(client);
    const char *wanted = case_goes_on(replay) && next_line(replay) ? replay->line : "";
    if (reply_matches(got, wanted)) return true;
    cr_expect_fail("%s:%d, --threads %d: %s\n  %.300s\n  want %.1000s\n  got  %.1000s", replay->path,
                   replay->line_number, replay->threads, replay->title, asked, wanted, got);
    return false;
}

static void await_blocked(const struct replay *replay, int64_t count)
{
    struct client *observer = client_connect(replay->server);

    WAIT_UNTIL(info_number(observer, "blocked_clients") == count);
    client_dismiss(observer);
}

/* Returns false if the rest of the case has lost its meaning. */
static bool run_line(struct replay *replay)
{
    struct step step;

    if (parse_step(replay->line, &step)) return run_step(replay, &step);
    if (starts_with(replay->line, "sleep "))
        usleep((useconds_t)(strtod(replay->line + strlen("sleep "), NULL) * 1e6));
    else if (starts_with(replay->line, "blocked "))
        await_blocked(replay, strtol(replay->line + strlen("blocked "), NULL, 10));
    else if (replay->line[0] && replay->line[0] != '#')
        cr_assert_fail("%s:%d: a reply without a command", replay->path, replay->line_number);
    return true;
}

static void run_case(struct replay *replay)
{
    struct client *cleaner = client_connect(replay->server);
    bool agrees = true;

    expect(cleaner, "FLUSHALL", "+OK");
    ask(cleaner, "FUNCTION FLUSH");
    ask(cleaner, "SCRIPT FLUSH");
    /* The clients of the case before may still be subscribed, blocked or tracking. */
    WAIT_UNTIL(info_number(cleaner, "connected_clients") == 1 && !info_number(cleaner, "blocked_clients"));
    client_dismiss(cleaner);

    replay->title = replay->line + strlen("== ");
    while (case_goes_on(replay) && next_line(replay)) agrees = agrees && run_line(replay);
    while (replay->speaker_count) client_close(replay->speakers[--replay->speaker_count].client);
}

/* Takes over the page. Its prose becomes empty lines, so that failures name the right line. */
static char *examples_of(char *page)
{
    struct buffer cases = {0};
    bool is_example = false;

    for (char *rest = page, *line; (line = strsep(&rest, "\n"));) {
        bool is_fence = starts_with(line, "```");
        if (is_fence) is_example = strcmp(line, "```transcript") == 0;
        buffer_printf(&cases, "%s\n", !is_example ? "" : is_fence ? "== an example" : line);
    }
    buffer_append_char(&cases, '\0');
    free(page);
    page = strdup(cases.data);
    buffer_free(&cases);
    return page;
}

void transcript_replay(const char *path, int threads)
{
    FILE *file = fopen(path, "r");
    char *text = NULL;

    cr_assert(file && getdelim(&text, &(size_t){0}, '\0', file) > 0, "Cannot read %s", path);
    fclose(file);
    if (strcmp(strrchr(path, '.'), ".md") == 0) text = examples_of(text);

    struct replay replay = {.path = path, .threads = threads, .rest = text};
    const char *flags = "";
    while (case_goes_on(&replay) && next_line(&replay))
        if (starts_with(replay.line, "# flags:")) flags = replay.line + strlen("# flags:");
    cr_assert_not_null(replay.rest, "%s has no case", path);

    replay.server = server_start("%s --threads %d", flags, threads);
    while (next_line(&replay)) run_case(&replay);
    server_stop(replay.server);
    free(text);
}
