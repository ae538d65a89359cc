#include "server/admin/rewrite.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/descriptor.h"
#include "net/log.h"
#include "net/words.h"
#include "server/access/user_file.h"
#include "server/admin/directives.h"
#include "server/admin/startup.h"
#include "server/persist/files.h"

#define HEADING "# Written by CONFIG REWRITE"

struct file_line {
    struct bytes text; /* As it stands, with its ending. */
    struct bytes *words;
    int count;
    const struct setting *setting;
    bool is_include, is_user;
};

struct rewrite {
    const struct settings *wanted;
    struct settings filed; /* What the files give. */
    bool was_given[SETTINGS_MAX], was_written[SETTINGS_MAX];
    const char *last_include; /* In the main file's text. */
    bool replaces_users;
    struct buffer user_lines;
    struct arena arena;
    struct buffer text;
};

static size_t index_of(const struct setting *setting) { return (size_t)(setting - setting_table); }

static bool read_whole(struct rewrite *rewrite, const char *path, struct bytes *content)
{
    struct bytes mapped;

    if (!file_map(path, &mapped)) return false;
    *content = arena_copy(&rewrite->arena, mapped);
    file_unmap(mapped);
    return true;
}

static struct file_line next_line(struct rewrite *rewrite, struct bytes *rest)
{
    const char *start = rest->data;
    struct bytes content = take_line(rest);
    struct file_line line = {.text = {start, (size_t)(rest->data - start)}};

    if (split_words(content, &rewrite->arena, &line.words, &line.count) && line.count > 1) {
        line.setting = setting_named(line.words[0]);
        line.is_include = bytes_is(line.words[0], "include");
        line.is_user = bytes_is(line.words[0], "user");
    }
    return line;
}

/* Unlike a real change, this must have no effect on the server. */
static void file_value(struct rewrite *rewrite, const struct setting *setting, struct bytes value)
{
    struct setting inert = *setting;
    struct buffer problem = {0};

    inert.changed = NULL;
    if (setting_check(&inert, value, &problem)) setting_store(&inert, &rewrite->filed, value);
    buffer_free(&problem);
}

static void note_line(struct rewrite *rewrite, const struct file_line *line)
{
    struct buffer value = {0};
    bool was_given = rewrite->was_given[index_of(line->setting)];

    setting_join(line->setting, was_given ? &rewrite->filed : NULL, line->words + 1, line->count - 1, &value);
    file_value(rewrite, line->setting, buffer_bytes(&value));
    rewrite->was_given[index_of(line->setting)] = true;
    buffer_free(&value);
}

static bool survey(struct rewrite *rewrite, struct bytes rest, int depth)
{
    if (depth > INCLUDE_DEPTH_MAX) {
        errno = ELOOP;
        return false;
    }
    while (rest.size) {
        struct file_line line = next_line(rewrite, &rest);

        if (line.setting) note_line(rewrite, &line);
        if (line.is_user && depth > 1 && rewrite->replaces_users) {
            log_line(LOG_WARNING, "Users have changed, but an included file declares some; move them to one file");
            errno = ENOTSUP;
            return false;
        }
        if (!line.is_include) continue;

        struct bytes name = line.words[1], included;
        const char *base = bytes_start_with(name, BYTES("/")) ? "" : startup_places.directory;
        if (!read_whole(rewrite, path_of("%s/%.*s", base, (int)name.size, name.data).text, &included) ||
            !survey(rewrite, included, depth + 1))
            return false;
        rewrite->last_include = line.text.data;
    }
    return true;
}

static bool differs(const struct rewrite *rewrite, const struct setting *setting)
{
    struct buffer wanted = {0}, filed = {0};

    setting_format(setting, rewrite->wanted, &wanted);
    setting_format(setting, &rewrite->filed, &filed);
    bool is_same = bytes_equal(buffer_bytes(&wanted), buffer_bytes(&filed));
    buffer_free(&wanted);
    buffer_free(&filed);
    return !is_same;
}

static bool needs_quotes(const struct setting *setting, struct bytes value)
{
    for (size_t i = 0; i < value.size; i++) {
        bool parts_words = value.data[i] == ' ' && setting->kind == SETTING_WORDS;
        if (!parts_words && (!isgraph((unsigned char)value.data[i]) || strchr("\"'\\", value.data[i]))) return true;
    }
    return !value.size;
}

static void write_setting(struct rewrite *rewrite, const struct setting *setting, const char *ending)
{
    struct buffer value = {0};

    setting_format(setting, rewrite->wanted, &value);
    if (setting->adds_up && rewrite->last_include && value.size)
        buffer_printf(&rewrite->text, "%s \"\"%s", setting->name, ending);
    buffer_printf(&rewrite->text, "%s ", setting->name);
    if (needs_quotes(setting, buffer_bytes(&value)))
        quote_word(buffer_bytes(&value), &rewrite->text);
    else
        buffer_append(&rewrite->text, buffer_bytes(&value));
    buffer_append(&rewrite->text, bytes_of(ending));
    rewrite->was_written[index_of(setting)] = true;
    buffer_free(&value);
}

static void end_line(struct buffer *text, const char *ending)
{
    if (text->size && text->data[text->size - 1] != '\n') buffer_append(text, bytes_of(ending));
}

/* A new value takes the place of the setting's first line that no included file can override, or else goes last. */
static void compose(struct rewrite *rewrite, struct bytes rest)
{
    const char *ending = memmem(rest.data, rest.size, "\r\n", 2) ? "\r\n" : "\n";
    bool has_heading = memmem(rest.data, rest.size, HEADING, strlen(HEADING));
    struct buffer *text = &rewrite->text;

    while (rest.size) {
        struct file_line line = next_line(rewrite, &rest);
        bool is_final = !rewrite->last_include || line.text.data > rewrite->last_include;

        if (line.is_user && rewrite->replaces_users) continue;
        if (!line.setting || !differs(rewrite, line.setting))
            buffer_append(text, line.text);
        else if (is_final && !rewrite->was_written[index_of(line.setting)])
            write_setting(rewrite, line.setting, ending);
    }
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (rewrite->was_written[index_of(setting)] || !differs(rewrite, setting)) continue;
        end_line(text, ending);
        if (!has_heading) buffer_printf(text, HEADING "%s", ending);
        has_heading = true;
        write_setting(rewrite, setting, ending);
    }
    for (struct bytes users = buffer_bytes(&rewrite->user_lines); users.size;) {
        end_line(text, ending);
        buffer_append(text, take_line(&users));
        end_line(text, ending);
    }
}

/* Only root may give a file away; but with another group, the same permissions would let other people read it. */
static bool copy_permissions(int fd, const struct stat *old)
{
    return (!fchown(fd, old->st_uid, old->st_gid) || !fchown(fd, (uid_t)-1, old->st_gid)) &&
           !fchmod(fd, old->st_mode & ALLPERMS);
}

static bool replace(const char *path, struct bytes content)
{
    struct path temporary = path_of("%s.XXXXXX", path);
    struct stat old;

    if (stat(path, &old)) return false;
    int fd = mkostemp(temporary.text, O_CLOEXEC);
    if (fd < 0) return false;

    bool is_written = close_with(fd, file_write(fd, &content) && copy_permissions(fd, &old) && !fsync(fd));
    if (is_written && file_rename(temporary.text, path)) return true;

    int error = errno;
    unlink(temporary.text);
    errno = error;
    return false;
}

bool settings_rewrite(const struct settings *settings, struct users *users)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct rewrite rewrite; /* `filed` keeps its texts' memory for the next time. */
    struct bytes content;

    pthread_mutex_lock(&lock);
    rewrite = (struct rewrite){.wanted = settings, .filed = rewrite.filed};
    rewrite.replaces_users = users_declare(users, settings, &rewrite.user_lines);
    for (const struct setting *setting = setting_table; setting->name; setting++)
        file_value(&rewrite, setting, bytes_of(setting->initial));

    bool is_done = read_whole(&rewrite, startup_places.config_file, &content) && survey(&rewrite, content, 1);
    if (is_done) {
        startup_settle_defaults(&rewrite.filed);
        compose(&rewrite, content);
        is_done = replace(startup_places.config_file, buffer_bytes(&rewrite.text));
    }
    int error = errno;
    arena_free(&rewrite.arena);
    buffer_free(&rewrite.text);
    buffer_free(&rewrite.user_lines);
    pthread_mutex_unlock(&lock);
    errno = error;
    return is_done;
}
