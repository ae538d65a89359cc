#include "server/access/secrets.h"

#include "net/number.h"
#include "server/admin/settings.h"

static bool is_any(UNUSED const struct request *request, int index) { return index > 0; }

static bool is_after_subcommand(UNUSED const struct request *request, int index) { return index > 1; }

/* In the next three, a word that makes no sense where it stands may be a misplaced password, or a part of one. */

static bool is_hello_login(const struct request *request, int index)
{
    if (index == 1) return !bytes_to_i64(request->argv[1], &(int64_t){0});

    for (int i = 2; i <= index;) {
        bool is_login = bytes_is(request->argv[i], "auth");
        if (!is_login && !bytes_is(request->argv[i], "setname")) return true;
        if (index == i) break;
        i += is_login ? 3 : 2;
        if (index < i) return is_login;
    }
    return false;
}

static bool is_migrate_login(const struct request *request, int index)
{
    enum { OPTIONS_AT = 6 };

    for (int i = OPTIONS_AT; i <= index && !bytes_is(request->argv[i], "keys"); i++) {
        int size = bytes_is(request->argv[i], "auth") ? 1 : bytes_is(request->argv[i], "auth2") ? 2 : 0;
        if (!size && !bytes_is(request->argv[i], "copy") && !bytes_is(request->argv[i], "replace")) return true;
        if (index == i) break;
        i += size;
        if (index <= i) return true;
    }
    return false;
}

static bool is_secret_value(const struct request *request, int index)
{
    if (index < 2) return false;

    const struct setting *setting = setting_named(request->argv[index - index % 2]);
    return !setting || (index % 2 && setting->kind == SETTING_SECRET);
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
