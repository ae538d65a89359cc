/* command.h: a command is declared once. Dispatch, arity errors, routing, COMMAND and the reference come from its row.
 *
 * Thread: rows are constant, and the index is built before any thread starts. */
#pragma once

#include "net/bytes.h"

struct call;
struct node;
struct request;

/* Where a command runs when a client sends it on its own. */
enum command_scope {
    SCOPE_SLOT,     /* On the shard that owns its keys; without keys, on any shard. */
    SCOPE_SHARD,    /* Has no keys, but on the shard of the slot that `reroute` names. Makes a transaction node-wide. */
    SCOPE_ANYWHERE, /* Touches neither a shard nor the connection, so the connection's thread runs it. */
    SCOPE_CONNECTION, /* Reads or changes call->client, on that client's thread. Makes a transaction node-wide. */
    SCOPE_NODE,       /* With every shard in hand. */
};

enum command_flag {
    /* Redis's flags, as COMMAND reports them. */
    CMD_WRITE = 1 << 0,
    CMD_READONLY = 1 << 1,
    CMD_DENYOOM = 1 << 2,
    CMD_ADMIN = 1 << 3,
    CMD_PUBSUB = 1 << 4,
    CMD_NOSCRIPT = 1 << 5,
    CMD_BLOCKING = 1 << 6,
    CMD_LOADING = 1 << 7,
    CMD_STALE = 1 << 8,
    CMD_SKIP_MONITOR = 1 << 9,
    CMD_SKIP_SLOWLOG = 1 << 10,
    CMD_FAST = 1 << 11,
    CMD_NO_AUTH = 1 << 12,
    CMD_NO_MANDATORY_KEYS = 1 << 13,
    CMD_NO_MULTI = 1 << 14,
    CMD_ALLOW_BUSY = 1 << 15,
    CMD_ASKING = 1 << 16, /* As if ASKING came before it. */
    /* slotd's own. */
    CMD_EAGER = 1 << 17,        /* Runs off the shards, and need not wait for the connection's earlier commands. */
    CMD_NEVER_QUEUED = 1 << 18, /* Runs at once inside MULTI. */
    CMD_SUBSCRIBED = 1 << 19,   /* Allowed to a RESP2 client that has subscriptions. */
    CMD_MAY_PUBLISH = 1 << 20,  /* PUBLISH, and whatever runs a script. */
    CMD_RUNS_SCRIPT = 1 << 21,  /* Its own flags say nothing of the commands that it will call. */
    CMD_MIGRATES = 1 << 22,     /* Runs on a slot that is moving, whichever of its keys are there. */
};

/* @read, @write, @admin, @dangerous for admin commands, @pubsub, @fast, @slow and @blocking follow from the flags. */
enum acl_category {
    ACL_KEYSPACE = 1 << 0,
    ACL_SET = 1 << 1,
    ACL_SORTEDSET = 1 << 2,
    ACL_LIST = 1 << 3,
    ACL_HASH = 1 << 4,
    ACL_STRING = 1 << 5,
    ACL_BITMAP = 1 << 6,
    ACL_HYPERLOGLOG = 1 << 7,
    ACL_GEO = 1 << 8,
    ACL_STREAM = 1 << 9,
    ACL_DANGEROUS = 1 << 10,
    ACL_CONNECTION = 1 << 11,
    ACL_TRANSACTION = 1 << 12,
    ACL_SCRIPTING = 1 << 13,
    ACL_JSON = 1 << 14,
    ACL_ADMIN = 1 << 15, /* For a command that is in @admin without having the flag. */
};

/* Redis's hints to cluster clients and proxies: whether replies can be compared, which nodes to ask, and how to make
 * one reply of theirs. */
enum command_tip {
    TIP_RANDOM_OUTPUT = 1 << 0,
    TIP_RANDOM_ORDER = 1 << 1,
    TIP_ASK_ALL_NODES = 1 << 2,
    TIP_ASK_ALL_SHARDS = 1 << 3,
    TIP_ASK_BY_KEYS = 1 << 4,
    TIP_ASK_SPECIALLY = 1 << 5,
    TIP_JOIN_BY_AND = 1 << 6,
    TIP_JOIN_BY_MIN = 1 << 7,
    TIP_JOIN_BY_SUM = 1 << 8,
    TIP_JOIN_SPECIALLY = 1 << 9,
    TIP_ALL_MUST_SUCCEED = 1 << 10,
    TIP_ONE_MUST_SUCCEED = 1 << 11,
};

/* The flags of Redis's key specifications. */
enum key_use {
    KEY_RO = 1 << 0,
    KEY_RW = 1 << 1,
    KEY_OW = 1 << 2,
    KEY_RM = 1 << 3,
    KEY_ACCESS = 1 << 4,
    KEY_UPDATE = 1 << 5,
    KEY_INSERT = 1 << 6,
    KEY_DELETE = 1 << 7,
    KEY_NOT_KEY = 1 << 8, /* Routed like a key, such as a shard channel. */
    KEY_INCOMPLETE = 1 << 9,
    KEY_VARIABLE_FLAGS = 1 << 10,
    KEY_UNROUTED = 1 << 11, /* slotd's own: only reported, and may be in any slots. */
};

/* The arguments first, first + step, ... up to and including last. Empty if last < first. */
struct key_range {
    int first, last, step;
};

/* Where keys stand among the arguments. Unused if `use` is 0. */
struct key_spec {
    int first, last, step; /* A negative `last` counts from the end. */
    int count_at;          /* If set, this argument says how many keys follow it, `step` apart. */
    /* If set, finds keys that follow a word such as STREAMS or STORE; COMMAND reports `keyword`, searched from `first`.
     */
    struct key_range (*find)(const struct bytes *argv, int argc);
    const char *keyword;
    /* For keys at uneven distances, which no range holds: the position of the key after `previous`, which starts as 0;
     * or 0 after the last. key_spec_range leaves these out. */
    int (*next)(const struct bytes *argv, int argc, int previous);
    unsigned use;
};

#define KEY_AT(index, key_use)                                         \
    {                                                                  \
        .first = (index), .last = (index), .step = 1, .use = (key_use) \
    }
#define KEYS_FROM(index, key_use)                                 \
    {                                                             \
        .first = (index), .last = -1, .step = 1, .use = (key_use) \
    }
#define KEYS_COUNTED_AT(index, key_use)                  \
    {                                                    \
        .count_at = (index), .step = 1, .use = (key_use) \
    }

struct route {
    enum command_scope scope;
    int slot;               /* NO_SLOT if any will do. */
    bool is_provisional;    /* Depends on the connection's other commands, so it runs in a window of its own. */
    uint8_t declared_flags; /* CMD_WRITE and CMD_DENYOOM, if the script that it calls declares as much. */
    bool declares_no_writes;
};

struct command_docs {
    const char *since, *complexity, *summary;
    /* As in Redis's manual: "key [NX | XX] [EX seconds] member [member ...]", with <a | b> for a required choice. */
    const char *syntax;
};

struct command {
    const char *name;               /* In lower case; "config|get" for a subcommand. */
    void (*run)(struct call *call); /* NULL for a command that only holds subcommands. */
    int arity;                      /* Counts the name; -n means at least n. */
    unsigned flags;
    enum command_scope scope;
    unsigned acl;
    struct key_spec keys, more_keys;
    /* If set, adjusts the route that scope and keys give, from the other arguments. Runs on the client's thread
     * when the command arrives, and on the shard when a script calls it. */
    void (*reroute)(struct node *node, const struct bytes *argv, int argc, struct route *route);
    /* With KEY_VARIABLE_FLAGS, `keys` states the most that the command can do. This gives the use that these arguments
     * make instead, or 0. */
    unsigned (*lesser_use)(const struct request *request);
    unsigned tips;
    struct command_docs docs;

    /* Filled in by commands_index. */
    const char *group;
    unsigned id; /* Position in command_at's order. */
    bool has_subcommands, is_subcommand;
};

struct command_family {
    const char *group; /* As COMMAND DOCS names it, such as "sorted-set". */
    struct command *commands;
    size_t count;
};

/* Ends a file of handlers. The linker collects the families, so no central list has to name them. */
#define COMMAND_FAMILY(group_name, rows)                                                                       \
    static const struct command_family rows##_family = {group_name, rows, COUNT_OF(rows)};                     \
    __attribute__((used, section("command_families"))) static const struct command_family *const rows##_link = \
        &rows##_family

/* A command with its arguments, the name among them. */
struct request {
    const struct command *command;
    struct bytes *argv;
    int argc;
};

/* No less than the request takes in RESP, and about what it takes in memory. */
static inline size_t request_size(const struct request *request)
{
    size_t size = (size_t)(request->argc + 2) * sizeof(struct bytes);

    for (int i = 0; i < request->argc; i++) size += request->argv[i].size;
    return size;
}

enum { COMMANDS_MAX = 640 };

void commands_index(void);

/* All commands and subcommands, sorted by name. */
size_t command_count(void);
const struct command *command_at(size_t id);

/* Finds "get" or "config|get", in any letter case. NULL if there is none. */
const struct command *command_named(struct bytes name);

/* Finds the command or subcommand that the arguments name. NULL if there is none. */
const struct command *command_find(const struct bytes *argv, int argc);

static inline bool command_accepts(const struct command *command, int argc)
{
    return command->run && (command->arity < 0 ? argc >= -command->arity : argc == command->arity);
}

struct key_range key_spec_counted_range(const struct key_spec *spec, const struct bytes *argv, int argc);

/* Empty if the arguments are malformed; the handler then says how. */
static inline struct key_range key_spec_range(const struct key_spec *spec, const struct bytes *argv, int argc)
{
    if (!spec->use) return (struct key_range){1, 0, 1};
    if (UNLIKELY(spec->find)) return spec->find(argv, argc);
    if (spec->count_at) return key_spec_counted_range(spec, argv, argc);
    return (struct key_range){spec->first, spec->last < 0 ? argc + spec->last : MIN(spec->last, argc - 1), spec->step};
}

/* How the request uses the keys of one of its specs. */
unsigned request_key_use(const struct request *request, const struct key_spec *spec);

/* Whether any argument from `first` on spells `word`, in any letter case. */
bool request_has_word(const struct request *request, int first, const char *word);

/* Visits every key of a request with the right arity, in the order of its specs. */
typedef void key_visitor(void *context, struct bytes key, const struct key_spec *spec);
void request_visit_keys(const struct request *request, key_visitor *visit, void *context);

/* Works out where a request with the right arity runs. Returns false if its keys are in different slots. */
bool request_route(struct node *node, const struct request *request, struct route *route);
