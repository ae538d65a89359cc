#include "server/commands/catalog/traits.h"

const struct command *command_next_subcommand(const struct command *parent, const struct command *previous)
{
    size_t size = strlen(parent->name);

    for (size_t id = previous->id + 1; id < command_count(); id++) {
        const struct command *command = command_at(id);

        if (strncmp(command->name, parent->name, size) != 0) break;
        if (command->name[size] == '|') return command;
    }
    return NULL;
}

/* A command is in a category if its row names the category or has the flag, unless it has what excludes it. */
static const struct category {
    const char *name;
    unsigned acl, flag, excluding_acl, excluding_flag;
} categories[] = {
    {"keyspace", .acl = ACL_KEYSPACE},
    {"read", .flag = CMD_READONLY, .excluding_acl = ACL_SCRIPTING},
    {"write", .flag = CMD_WRITE},
    {"set", .acl = ACL_SET},
    {"sortedset", .acl = ACL_SORTEDSET},
    {"list", .acl = ACL_LIST},
    {"hash", .acl = ACL_HASH},
    {"string", .acl = ACL_STRING},
    {"bitmap", .acl = ACL_BITMAP},
    {"hyperloglog", .acl = ACL_HYPERLOGLOG},
    {"geo", .acl = ACL_GEO},
    {"stream", .acl = ACL_STREAM},
    {"pubsub", .flag = CMD_PUBSUB},
    {"admin", .acl = ACL_ADMIN, .flag = CMD_ADMIN},
    {"fast", .flag = CMD_FAST},
    {"slow", .excluding_flag = CMD_FAST},
    {"blocking", .flag = CMD_BLOCKING},
    {"dangerous", .acl = ACL_DANGEROUS, .flag = CMD_ADMIN},
    {"connection", .acl = ACL_CONNECTION},
    {"transaction", .acl = ACL_TRANSACTION},
    {"scripting", .acl = ACL_SCRIPTING},
    {"json", .acl = ACL_JSON},
};

size_t category_count(void) { return COUNT_OF(categories); }
const char *category_name(size_t category) { return categories[category].name; }

size_t category_named(struct bytes name)
{
    size_t category = 0;

    while (category < COUNT_OF(categories) && !bytes_is(name, categories[category].name)) category++;
    return category;
}

bool command_in_category(const struct command *command, size_t category)
{
    const struct category *rule = &categories[category];

    if ((command->acl & rule->excluding_acl) || (command->flags & rule->excluding_flag)) return false;
    return (command->acl & rule->acl) || (command->flags & rule->flag) || (!rule->acl && !rule->flag);
}
