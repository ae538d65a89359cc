#include "server/access/secrets.h"

#include "server/admin/settings.h"

static bool follows(const struct request *request, int index, const char *word, int distance_max)
{
    for (int i = MAX(index - distance_max, 1); i < index; i++)
        if (bytes_is(request->argv[i], word)) return true;
    return false;
}

static bool is_any(UNUSED const struct request *request, int index) { return index > 0; }

static bool is_after_subcommand(UNUSED const struct request *request, int index) { return index > 1; }

static bool is_hello_login(const struct request *request, int index) { return follows(request, index, "auth", 2); }

static bool is_migrate_login(const struct request *request, int index)
{
    enum { OPTIONS_AT = 6 };

    for (int i = OPTIONS_AT; i < index && !bytes_is(request->argv[i], "keys"); i++) {
        i += bytes_is(request->argv[i], "auth") ? 1 : bytes_is(request->argv[i], "auth2") ? 2 : 0;
        if (index <= i) return true;
    }
    return false;
}

/* The value of a misspelled setting may be a password too. */
static bool is_secret_value(const struct request *request, int index)
{
    if (index < 3 || index % 2 == 0) return false;

    const struct setting *setting = setting_named(request->argv[index - 1]);
    return !setting || setting->kind == SETTING_SECRET;
}

bool argument_is_secret(const struct request *request, int index)
{
    static const struct {
        const char *command;
        bool (*is_secret)(const struct request *request, int index);
    } holders[] = {
        {"acl|deluser", is_after_subcommand},
        {"acl|dryrun", is_after_subcommand},
        {"acl|getuser", is_after_subcommand},
        {"acl|setuser", is_after_subcommand},
        {"auth", is_any},
        {"config|set", is_secret_value},
        {"hello", is_hello_login},
        {"migrate", is_migrate_login},
    };

    for (size_t i = 0; i < COUNT_OF(holders); i++)
        if (strcmp(request->command->name, holders[i].command) == 0) return holders[i].is_secret(request, index);
    return false;
}
