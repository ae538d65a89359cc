#include "server/access/user_file.h"

#include "net/arena.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/words.h"
#include "server/access/secrets.h"
#include "server/persist/files.h"

/* Users that have been read, and take effect only if no later line is wrong. */
struct draft {
    const struct settings *settings;
    struct buffer *problem;
    struct users staged;
};

static bool complain(struct draft *draft, const struct user_line *line, const char *complaint)
{
    buffer_printf(draft->problem, "%s", line->file);
    if (line->number) buffer_printf(draft->problem, ":%d", line->number);
    buffer_printf(draft->problem, ": %s", complaint);
    return false;
}

/* A word that is no rule at all may be the rest of a password with a space in it. */
static bool complain_of_rule(struct draft *draft, const struct user_line *line, struct rule_fault fault)
{
    if (!fault.problem) return complain(draft, line, "Unmatched parenthesis in selector definition");

    complain(draft, line, "Error in applying operation '");
    if (strcmp(fault.problem, RULE_IS_MALFORMED) == 0)
        buffer_append(draft->problem, BYTES(REDACTED));
    else
        rule_fault_show(&fault, draft->problem);
    buffer_printf(draft->problem, "': %s", fault.problem);
    return false;
}

static bool draft_user(struct draft *draft, const struct user_line *line)
{
    struct rule_fault fault;

    if (!line->count) return complain(draft, line, "the username is missing");

    struct bytes name = line->words[0];
    if (!is_one_word(name)) return complain(draft, line, "the username contains invalid characters");
    if (users_have(&draft->staged, name)) {
        complain(draft, line, "Duplicate user");
        buffer_printf(draft->problem, " '%.*s' found", BYTES_PRINTF(name));
        return false;
    }
    struct profile *profile = profile_derive(NULL, line->words + 1, (size_t)line->count - 1, draft->settings, &fault);
    if (!profile) return complain_of_rule(draft, line, fault);
    users_put(&draft->staged, name, profile);
    return true;
}

static bool draft_line(struct draft *draft, struct bytes text, int number)
{
    struct arena arena = {0};
    struct user_line line = {.file = draft->settings->aclfile, .number = number};
    size_t count = 0;

    if (memchr(text.data, '\0', text.size))
        return complain(draft, &line, "this is not UTF-8 text; save the file as UTF-8");

    struct bytes keyword = take_word(&text);
    if (!keyword.size || keyword.data[0] == '#') return true;
    if (!bytes_is(keyword, "user"))
        return complain(draft, &line, "should start with user keyword followed by the username");
    for (struct bytes rest = text; take_word(&rest).size;) count++;
    line.words = arena_alloc(&arena, count * sizeof *line.words);
    while ((size_t)line.count < count) line.words[line.count++] = take_word(&text);

    bool is_valid = draft_user(draft, &line);
    arena_free(&arena);
    return is_valid;
}

static bool draft_lines(struct draft *draft, struct bytes text)
{
    for (int number = 1; text.size; number++)
        if (!draft_line(draft, take_line(&text), number)) return false;
    return true;
}

static struct draft draft_begin(const struct settings *settings, struct buffer *problem)
{
    return (struct draft){settings, problem, .staged.lock = PTHREAD_MUTEX_INITIALIZER};
}

static void adopt(struct draft *draft, struct users *users)
{
    const struct settings *settings = draft->settings;

    if (!users_have(&draft->staged, DEFAULT_USER))
        users_put(&draft->staged, DEFAULT_USER, users_default_profile(settings));
    for (size_t i = users->count; i--;)
        if (!users_have(&draft->staged, users->sorted[i]->name)) users_delete(users, users->sorted[i]->name);
    for (size_t i = 0; i < draft->staged.count; i++) {
        const struct user *user = draft->staged.sorted[i];
        users_put(users, user->name, profile_derive(user->profile, NULL, 0, settings, &(struct rule_fault){0}));
    }
    if (settings->requirepass.size && users->default_user->profile->takes_any_password)
        log_line(LOG_WARNING, "requirepass has no effect, because the default user is declared with nopass");
}

static void draft_free(struct draft *draft)
{
    for (size_t i = 0; i < draft->staged.count; i++) user_release(draft->staged.sorted[i]);
    mem_free(draft->staged.sorted);
}

bool user_file_load(struct users *users, const struct settings *settings, struct buffer *problem)
{
    struct draft draft = draft_begin(settings, problem);
    struct buffer content = {0};
    bool is_valid = file_read_text(settings->aclfile, &content);

    if (!is_valid) buffer_printf(problem, "Error loading ACLs, opening file '%s': %m", settings->aclfile);
    is_valid = is_valid && draft_lines(&draft, buffer_bytes(&content));
    if (is_valid) adopt(&draft, users);
    draft_free(&draft);
    buffer_free(&content);
    return is_valid;
}

/* A flag, which has no line number, replaces a file's line for the same user. */
static bool is_overridden(const struct user_line *line)
{
    for (const struct user_line *later = line->next; later && line->number && line->count; later = later->next)
        if (!later->number && later->count && bytes_equal(later->words[0], line->words[0])) return true;
    return false;
}

struct users *users_from_settings(const struct settings *settings)
{
    struct users *users = users_create(settings);
    struct buffer problem = {0};
    struct draft draft = draft_begin(settings, &problem);

    if (settings->aclfile[0] && settings->user_lines)
        log_fatal("Users are declared both by aclfile and by user lines; keep them in one place");
    for (const struct user_line *line = settings->user_lines; line && !problem.size; line = line->next)
        if (!is_overridden(line)) draft_user(&draft, line);
    if (settings->aclfile[0])
        user_file_load(users, settings, &problem);
    else if (!problem.size)
        adopt(&draft, users);
    if (problem.size) log_fatal("Cannot set up the users: %.*s", (int)problem.size, problem.data);
    draft_free(&draft);
    return users;
}

bool user_file_save(struct users *users, const struct settings *settings)
{
    static pthread_mutex_t saving = PTHREAD_MUTEX_INITIALIZER;
    struct buffer content = {0};

    pthread_mutex_lock(&saving);
    users_describe(users, &content);
    bool is_saved = file_replace(settings->aclfile, buffer_bytes(&content));
    if (!is_saved) log_line(LOG_WARNING, "Cannot save the users to %s: %m", settings->aclfile);
    pthread_mutex_unlock(&saving);
    buffer_free(&content);
    return is_saved;
}

/* Unlike the ACL file, the configuration gives quotes a meaning. */
static void append_quoted(struct bytes line, struct buffer *lines)
{
    for (struct bytes word; (word = take_word(&line)).size;) {
        if (memchr(word.data, '"', word.size) || memchr(word.data, '\'', word.size))
            quote_word(word, lines);
        else
            buffer_append(lines, word);
        buffer_append_char(lines, line.size ? ' ' : '\n');
    }
}

bool users_declare(struct users *users, const struct settings *settings, struct buffer *lines)
{
    if (settings->aclfile[0] || !users->round) return false;

    /* A line for the default user would override requirepass, so there is none unless it has more to say. */
    struct user implied = {.name = DEFAULT_USER, .profile = users_default_profile(settings)};
    struct buffer implied_line = {0}, line = {0};

    user_describe(&implied, &implied_line);
    pthread_mutex_lock(&users->lock);
    for (size_t i = 0; i < users->count; i++) {
        line.size = 0;
        user_describe(users->sorted[i], &line);
        if (!bytes_equal(buffer_bytes(&line), buffer_bytes(&implied_line))) append_quoted(buffer_bytes(&line), lines);
    }
    pthread_mutex_unlock(&users->lock);
    profile_free(implied.profile);
    buffer_free(&implied_line);
    buffer_free(&line);
    return true;
}
