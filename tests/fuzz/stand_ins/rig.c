#include "tests/fuzz/stand_ins/rig.h"

#include "net/log.h"
#include "net/loop_backend.h"
#include "net/memory.h"
#include "net/words.h"
#include "scripting/dialect/wrap.h"
#include "server/access/denials.h"
#include "server/access/user_file.h"
#include "server/admin/lap.h"
#include "server/commands/reply.h"
#include "server/front/connection.h"
#include "server/persist/notes.h"
#include "server/persist/saver.h"
#include "server/shard/errand.h"
#include "server/worker.h"
#include "tests/fuzz/fuzz.h"

enum { CALLERS_MAX = 8, IDLE_MS_MAX = 10000 };

static struct node *nodes[2], *node;
static struct caller *callers[CALLERS_MAX], *arriving, admin;
static bool has_work, has_changed_settings;

/* An event loop without a kernel */

static struct caller **place_of(const struct wire *wire)
{
    for (size_t i = 0; i < CALLERS_MAX; i++)
        if (callers[i] ? callers[i]->wire == wire : !wire) return &callers[i];
    assertion_failed("a known wire, or room for one", __FILE__, __LINE__);
}

static void note_timeout(UNUSED struct loop *loop, int64_t timeout_ms) { has_work |= !timeout_ms; }

static void note_arrival(struct wire *wire)
{
    if (!arriving) return;
    arriving->wire = wire;
    *place_of(NULL) = arriving;
    arriving = NULL;
}

static void send_all(struct wire *wire)
{
    struct buffer *replies = &(*place_of(wire))->replies;
    struct iovec part;

    do {
        output_gather(&wire->sending, wire->sent, &part, 1);
        buffer_append(replies, (struct bytes){part.iov_base, part.iov_len});
    } while (wire_sent(wire, (ssize_t)part.iov_len));
}

static void release(struct wire *wire)
{
    struct caller **place = place_of(wire);

    (*place)->wire = NULL;
    *place = NULL;
    wire_release(wire);
}

static const struct loop_operations operations = {note_timeout, note_arrival, send_all, release};
static struct loop loop = {.operations = &operations, .handlers = &connection_handlers};

void rig_settle(void)
{
    /* The turn after a sleep may still leave work for another worker. */
    for (int idle_rounds = 0; idle_rounds < 2; idle_rounds = has_work ? 0 : idle_rounds + 1) {
        has_work = false;
        for (unsigned i = 0; i < node->worker_count; i++) worker_take_turn(node->workers[i]);
    }
}

/* For what has not happened by the time that the workers sleep, such as an end to eviction. */
#define AWAIT(condition)                                 \
    for (int idle_ms = 0; rig_settle(), !(condition);) { \
        ASSERT(++idle_ms < IDLE_MS_MAX);                 \
        machine_pass_ms(1);                              \
    }

WRAP(int, sem_wait, sem_t *semaphore)
{
    if (sem_trywait(semaphore)) AWAIT(!sem_trywait(semaphore));
    return 0;
}

/* Callers */

void caller_connect(struct caller *caller, unsigned worker_index)
{
    const struct endpoint endpoint = {"127.0.0.1", 1};

    arriving = caller;
    connection_open(node->workers[worker_index % node->worker_count], (struct transport){.fd = -1}, &endpoint,
                    &endpoint, NULL);
    rig_settle();
}

void caller_send(struct caller *caller, const struct bytes *argv, int argc)
{
    struct buffer request = {0};

    resp_append_header(&request, RESP_ARRAY, argc);
    for (int i = 0; i < argc; i++) resp_append_bulk(&request, argv[i]);
    if (caller->wire) wire_received(caller->wire, request.data, (ssize_t)request.size);
    buffer_free(&request);
}

void caller_hang_up(struct caller *caller)
{
    if (!caller->wire) return;
    wire_received(caller->wire, NULL, 0);
    AWAIT(!caller->wire);
}

struct bytes rig_ask(const struct bytes *argv, int argc)
{
    if (!admin.wire) caller_connect(&admin, 0);
    admin.replies.size = 0;
    caller_send(&admin, argv, argc);
    AWAIT(admin.replies.size);

    struct bytes replies = buffer_bytes(&admin.replies), reply = cut_reply(&replies);
    ASSERT(!replies.size);
    return reply;
}

struct bytes rig_ask_line(struct bytes line)
{
    struct arena arena = {0};
    struct bytes *argv;
    int argc;

    ASSERT(split_words(line, &arena, &argv, &argc));
    struct bytes reply = rig_ask(argv, argc);
    arena_free(&arena);
    return reply;
}

/* What is allowed */

// clang-format off
const char *const rig_free_settings[] = {
    "hash-max-listpack-entries", "hash-max-listpack-value", "set-max-intset-entries", "set-max-listpack-entries",
    "set-max-listpack-value", "zset-max-listpack-entries", "zset-max-listpack-value", "list-max-listpack-size",
    "stream-node-max-entries", "stream-node-max-bytes", "hll-sparse-max-bytes", "list-compress-depth", "maxmemory",
    "maxmemory-policy", "maxmemory-samples", "lfu-log-factor", "lfu-decay-time", "notify-keyspace-events",
    "tracking-table-max-keys", "busy-reply-threshold", "watch-pacing", "txlog-max-len", "slowlog-log-slower-than",
    "latency-monitor-threshold", "cluster-slot-stats-enabled", "acllog-max-len", "rdb-dialect", NULL,
};

/* Of the groups "server" and "cluster", only the first are allowed. Of the other groups, all but the second. */
static const char *const harmless[] = {
    "acl|cat", "acl|deluser", "acl|dryrun", "acl|genpass", "acl|getuser", "acl|list", "acl|log", "acl|setuser",
    "acl|users", "acl|whoami", "asking", "cluster|countkeysinslot", "cluster|getkeysinslot", "cluster|keyslot",
    "cluster|slot-stats", "command", "config|get", "config|set", "dbsize", "flush", "info", "latency", "memory|usage",
    "monitor", "slowlog", "swapdb", "time", "txlog", NULL,
};
static const char *const harmful[] = {"client|pause", "migrate", "pfselftest", "script|debug", "wait", NULL};
// clang-format on

static bool starts_with_any(const char *name, const char *const *starts)
{
    while (*starts && !bytes_start_with(bytes_of(name), bytes_of(*starts))) starts++;
    return *starts;
}

bool rig_allows(const struct command *command)
{
    if (strcmp(command->group, "server") == 0 || strcmp(command->group, "cluster") == 0)
        return starts_with_any(command->name, harmless);
    return !starts_with_any(command->name, harmful);
}

static void (*config_set)(struct call *call), (*acl_setuser)(struct call *call);

static void refuse(struct call *call) { reply_error(call, "ERR not while fuzzing"); }

static void set_if_free(struct call *call)
{
    bool is_free = true;

    for (int i = 2; i < call->argc; i += 2) {
        const struct setting *setting = setting_named(call->argv[i]);
        is_free &= !setting || starts_with_any(setting->name, rig_free_settings);
    }
    has_changed_settings |= is_free;
    (is_free ? config_set : refuse)(call);
}

static void set_other_user(struct call *call)
{
    (bytes_equal(call->argv[2], DEFAULT_USER) ? refuse : acl_setuser)(call);
}

/* In the table itself, so that it holds for scripts and the log too. */
static void restrict_commands(void)
{
    for (size_t id = 0; id < command_count(); id++) {
        struct command *row = (struct command *)command_at(id);

        if (row->run && !rig_allows(row)) row->run = refuse;
        if (strcmp(row->name, "config|set") == 0) config_set = row->run, row->run = set_if_free;
        if (strcmp(row->name, "acl|setuser") == 0) acl_setuser = row->run, row->run = set_other_user;
    }
}

/* The nodes */

static struct node *create_node(bool is_clustered)
{
    struct node *created = mem_zalloc_isolated(sizeof *created);
    struct settings *settings = mem_zalloc(sizeof *settings);

    settings_init(settings);
    log_set_level(LOG_NOTHING);
    settings->port = settings->appendonly = 0;
    settings->threads = 2;
    settings->databases = 3;
    settings->cluster_enabled = is_clustered ? CLUSTER_AUTO : CLUSTER_NO;
    settings->proto_max_bulk_len = 1 << 16;
    settings->script_memory_limit = 1 << 20;

    node_init(created, settings);
    created->users = users_from_settings(settings);
    created->denials = denials_create();
    created->saver = mem_zalloc(sizeof *created->saver);
    created->saver->node = created->saver->log.node = created;
    laps_follow_settings(created);
    for (unsigned i = 0; i < created->worker_count; i++) created->workers[i]->loop = &loop;
    cluster_open(created);
    return created;
}

void rig_set_up(void)
{
    restrict_commands();
    for (size_t i = 0; i < COUNT_OF(nodes); i++) nodes[i] = create_node(i);
}

struct node *rig_begin(uint8_t choices)
{
    bool is_small = choices & RIG_SMALL_FORMS;

    node = nodes[choices & RIG_CLUSTERED];
    struct settings *settings = node->settings;
    settings->hash_max_listpack_entries = settings->set_max_listpack_entries = is_small ? 2 : 128;
    settings->zset_max_listpack_entries = settings->stream_node_max_entries = is_small ? 2 : 128;
    settings->set_max_intset_entries = is_small ? 3 : 512;
    settings->list_max_listpack_size = is_small ? 2 : -2;
    settings->hll_sparse_max_bytes = is_small ? 30 : 3000;
    settings->rdb_dialect = !!(choices & RIG_VALKEY);
    if (choices & RIG_EVENTS) rig_ask_line(BYTES("CONFIG SET notify-keyspace-events AKEmn"));
    return node;
}

static void clear_notes(struct call *call, UNUSED void *context) { notes_clear(call); }

void rig_empty(void)
{
    ASSERT_SAME(rig_ask_line(BYTES("FUNCTION FLUSH SYNC")), BYTES("+OK\r\n"));
    if (node->cluster.notes && node->cluster.notes->in_order.first) errand_run_node_wide(node, clear_notes, NULL);
    ASSERT_SAME(rig_ask_line(BYTES("FLUSHALL SYNC")), BYTES("+OK\r\n"));
}

static void restore_settings(void)
{
    struct bytes argv[2 * COUNT_OF(rig_free_settings)] = {BYTES("CONFIG"), BYTES("SET")};

    for (size_t i = 0; rig_free_settings[i]; i++) {
        argv[2 * i + 2] = bytes_of(rig_free_settings[i]);
        argv[2 * i + 3] = bytes_of(setting_named(argv[2 * i + 2])->initial);
    }
    ASSERT_SAME(rig_ask(argv, COUNT_OF(argv)), BYTES("+OK\r\n"));
    has_changed_settings = false;
}

void rig_end(void)
{
    struct users *users = node->users;

    if (has_changed_settings) restore_settings();
    while (users->count > 1)
        RIG_ASK(BYTES("ACL"), BYTES("DELUSER"), users->sorted[users->sorted[0] == users->default_user]->name);
    rig_ask_line(BYTES("SCRIPT FLUSH SYNC"));
    rig_empty();
    caller_hang_up(&admin);
    ASSERT(!node->clients.count);
}
