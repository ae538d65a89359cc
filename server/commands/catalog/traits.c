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

static const struct {
    const char *tip, *commands;
} tip_holders[] = {
    {"nondeterministic_output",
     "client|info client|list cluster|bumpepoch cluster|count-failure-reports cluster|getkeysinslot cluster|info "
     "cluster|links cluster|myshardid cluster|nodes cluster|replicas cluster|shards cluster|slaves cluster|slot-stats "
     "cluster|slots dump function|stats hpttl hrandfield hscan httl info lastsave latency|doctor latency|graph "
     "latency|histogram latency|history latency|latest memory|doctor memory|malloc-stats memory|stats migrate "
     "object|encoding "
     "object|freq object|idletime object|refcount pttl randomkey scan slowlog|get slowlog|len spop srandmember sscan "
     "time ttl xadd xautoclaim xclaim xinfo|consumers xpending xtrim zrandmember zscan"},
    {"nondeterministic_output_order", "command command|docs command|info command|list function|list hgetall hkeys "
                                      "hvals keys module|list sdiff sinter smembers sunion"},
    {"request_policy:all_nodes",
     "acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat config|rewrite config|set "
     "latency|doctor latency|graph latency|histogram latency|history latency|latest latency|reset script|flush "
     "script|load slowlog|get slowlog|len slowlog|reset"},
    {"request_policy:all_shards",
     "cluster|slot-stats dbsize flushall flushdb function|delete function|flush function|kill function|load "
     "function|restore function|stats info keys memory|doctor memory|malloc-stats memory|purge memory|stats ping "
     "randomkey script|exists script|kill wait waitaof"},
    {"request_policy:multi_shard", "del exists mget mset msetex touch unlink"},
    {"request_policy:special", "scan"},
    {"response_policy:agg_logical_and", "script|exists"},
    {"response_policy:agg_min", "wait waitaof"},
    {"response_policy:agg_sum", "dbsize del exists latency|reset slowlog|len touch unlink"},
    {"response_policy:all_succeeded",
     "acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat config|rewrite config|set "
     "flushall flushdb function|delete function|flush function|load function|restore memory|purge mset msetex ping "
     "script|flush script|load slowlog|reset"},
    {"response_policy:one_succeeded", "function|kill script|kill"},
    {"response_policy:special", "function|stats info latency|doctor latency|graph latency|histogram latency|history "
                                "latency|latest memory|doctor memory|malloc-stats memory|stats randomkey scan"},
};

static bool is_listed(const char *list, const char *word)
{
    size_t size = strlen(word);

    for (const char *at = list; (at = strstr(at, word)); at += size)
        if ((at == list || at[-1] == ' ') && (at[size] == ' ' || !at[size])) return true;
    return false;
}

size_t command_tips(const struct command *command, const char *tips[COMMAND_TIPS_MAX])
{
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(tip_holders) && count < COMMAND_TIPS_MAX; i++)
        if (is_listed(tip_holders[i].commands, command->name)) tips[count++] = tip_holders[i].tip;
    return count;
}

static bool has_word_from(const struct request *request, int first, const char *word)
{
    for (int i = first; i < request->argc; i++)
        if (bytes_is(request->argv[i], word)) return true;
    return false;
}

unsigned key_use_for(const struct request *request, const struct key_spec *spec)
{
    struct bytes name = request->argv[0];
    unsigned most = spec->use & ~(unsigned)KEY_VARIABLE_FLAGS;

    if (!(spec->use & KEY_VARIABLE_FLAGS)) return most;
    if (bytes_is(name, "set")) return has_word_from(request, 3, "get") ? most : KEY_OW | KEY_UPDATE;
    if (bytes_is(name, "delex")) return request->argc > 2 ? most : KEY_RM | KEY_DELETE;
    if (bytes_is(name, "bitfield"))
        return has_word_from(request, 2, "set") || has_word_from(request, 2, "incrby") ? most : KEY_RO | KEY_ACCESS;
    return most;
}
