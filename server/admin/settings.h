/* settings.h: the server's settings, and the one table behind the file, the flags, CONFIG, --help and the reference.
 *
 * Thread: any thread reads. After start-up only CONFIG SET writes, with every shard in hand; so a setting never
 *         changes during a command on a shard. Elsewhere, read a text that is not fixed by setting_read_text. */
#pragma once

#include "net/buffer.h"

enum cluster_mode { CLUSTER_AUTO, CLUSTER_YES, CLUSTER_NO };

enum endpoint_type { ENDPOINT_IP, ENDPOINT_HOSTNAME, ENDPOINT_UNKNOWN };

enum io_backend { IO_BACKEND_AUTO, IO_BACKEND_IO_URING, IO_BACKEND_EPOLL };

enum appendfsync { APPENDFSYNC_EVERYSEC, APPENDFSYNC_ALWAYS, APPENDFSYNC_NO };

enum pacing_mode { PACING_OFF, PACING_ADAPTIVE, PACING_ALWAYS };

enum eviction_policy {
    EVICT_NOTHING,
    EVICT_ALLKEYS_LRU,
    EVICT_ALLKEYS_LFU,
    EVICT_ALLKEYS_RANDOM,
    EVICT_VOLATILE_LRU,
    EVICT_VOLATILE_LFU,
    EVICT_VOLATILE_RANDOM,
    EVICT_VOLATILE_TTL,
};

/* Who may use a feature that is off by default. */
enum opening { OPEN_TO_NONE, OPEN_TO_ALL, OPEN_TO_LOCAL };

enum { MAXMEMORY_SAMPLES_MAX = 64 };

/* Numbers, sizes, yes or no, and choices among words are all stored as this. */
typedef _Atomic int64_t setting_number;

/* Those that have an output limit come first. */
enum client_class { CLIENT_NORMAL, CLIENT_REPLICA, CLIENT_PUBSUB, CLIENT_MASTER, NO_CLIENT_CLASS };
enum { LIMITED_CLIENT_CLASSES = CLIENT_MASTER };

struct output_limit {
    setting_number hard_bytes, soft_bytes, soft_seconds;
};

/* A declaration of a user, from its name on. */
struct user_line {
    struct user_line *next;
    const char *file;
    int number;
    struct bytes *words;
    int count;
};

struct settings {
    char *bind, *unixsocket, *dir;
    char *save, *dbfilename, *appenddirname, *appendfilename;
    setting_number appendonly, appendfsync, auto_aof_rewrite_percentage, auto_aof_rewrite_min_size;
    setting_number stop_writes_on_bgsave_error, rdb_dialect, sanitize_dump_payload;
    setting_number port, unixsocketperm, tcp_backlog, threads, io_backend, cluster_enabled, databases, loglevel;
    setting_number daemonize;
    setting_number maxclients, proto_max_bulk_len, client_query_buffer_limit, reply_buffer_limit, maxmemory_clients;
    struct output_limit output_limits[LIMITED_CLIENT_CLASSES];

    char *cluster_config_file, *cluster_bus_allow;
    char *cluster_announce_ip, *cluster_announce_hostname, *cluster_announce_nodename;
    setting_number cluster_port, cluster_announce_port, cluster_announce_bus_port, cluster_endpoint_type;
    setting_number cluster_node_timeout_ms, cluster_link_sendbuf_limit, replica_ack;
    setting_number cluster_require_full_coverage, cluster_allow_reads_when_down, cluster_allow_pubsubshard_when_down;
    setting_number cluster_replica_no_failover, cluster_replica_validity_factor, cluster_allow_replica_migration;

    struct buffer requirepass;
    char *aclfile;
    struct user_line *user_lines;
    setting_number acllog_max_len, new_users_have_all_channels;
    setting_number protected_mode, enable_debug_command, enable_protected_configs;

    char *tls_cert_file, *tls_key_file, *tls_client_cert_file, *tls_client_key_file;
    char *tls_ca_cert_file, *tls_ca_cert_dir, *tls_dh_params_file, *tls_protocols, *tls_ciphers, *tls_ciphersuites;
    struct buffer tls_key_file_pass, tls_client_key_file_pass;
    setting_number tls_port, tls_replication, tls_cluster, cluster_announce_tls_port;
    setting_number tls_auth_clients, tls_prefer_server_ciphers, tls_handshake_timeout_ms;
    setting_number tls_session_caching, tls_session_cache_size, tls_session_cache_timeout;

    char *replicaof, *replica_announce_ip;
    struct buffer masterauth, masteruser;
    setting_number replica_announce_port, replica_priority;
    setting_number repl_backlog_size, repl_timeout, repl_ping_replica_period;
    setting_number replica_read_only, replica_serve_stale_data, min_replicas_to_write, min_replicas_max_lag;

    setting_number maxmemory, maxmemory_policy, maxmemory_samples, lfu_log_factor, lfu_decay_time;
    setting_number notify_keyspace_events, tracking_table_max_keys;
    setting_number busy_reply_threshold_ms, script_memory_limit;
    setting_number watch_pacing, watch_pacing_turn_ms, txlog_max_len;

    char *logfile, *pidfile, *latency_percentiles;
    setting_number timeout, tcp_keepalive, slowlog_log_slower_than, slowlog_max_len;
    setting_number latency_tracking, latency_monitor_threshold, cluster_slot_stats_enabled;

    setting_number hash_max_listpack_entries, hash_max_listpack_value;
    setting_number set_max_intset_entries, set_max_listpack_entries, set_max_listpack_value;
    setting_number zset_max_listpack_entries, zset_max_listpack_value;
    setting_number list_max_listpack_size, list_compress_depth;
    setting_number stream_node_max_entries, stream_node_max_bytes, hll_sparse_max_bytes;
};

enum setting_kind {
    SETTING_INTEGER,
    SETTING_BYTES, /* May have a unit, such as 100mb. */
    SETTING_OCTAL,
    SETTING_CHOICE, /* Stored as the position among `choices`. */
    SETTING_TEXT,
    SETTING_WORDS,  /* Text that may be given as several words. */
    SETTING_SECRET, /* Any bytes, in a buffer. Only CONFIG GET and the configuration file show them. */
    SETTING_CUSTOM, /* A number with `parse` and `format` of its own. */
};

struct setting {
    const char *name, *alias;
    enum setting_kind kind;
    size_t offset;
    const char *initial, *summary;
    bool is_fixed;     /* CONFIG SET cannot change it. */
    bool is_protected; /* CONFIG SET needs enable-protected-configs. */
    bool adds_up;      /* In a file, a second line adds its words to the first one's, unless it has none. */
    int64_t least, most;
    const char *const *choices;                              /* Ends with NULL. */
    const char *(*parse)(struct bytes text, int64_t *value); /* Returns what is wrong, or NULL. */
    void (*format)(int64_t value, struct buffer *text);
    void (*changed)(int64_t value);
    /* For words that stand for several numbers. `parse` then only checks them. */
    void (*store)(struct settings *settings, struct bytes text);
    void (*show)(const struct settings *settings, struct buffer *text);
};

enum { SETTINGS_MAX = 256 };

/* Ends with a row without a name. */
extern const struct setting setting_table[];

void settings_init(struct settings *settings);

/* By name or alias, in any letter case. NULL if there is none. */
const struct setting *setting_named(struct bytes name);

/* The setting whose name is the fewest edits away. */
const struct setting *setting_nearest(struct bytes name);

/* Reads a size, which may have a unit. */
bool setting_read_bytes(struct bytes text, int64_t *value);

/* Appends the value that a directive's words give. For a setting that adds up, `earlier` has what they add to, or
 * is NULL. */
void setting_join(const struct setting *setting, const struct settings *earlier, const struct bytes *words, int count,
                  struct buffer *value);

/* Whether `text` is a valid value. If not, appends the reason to `problem`. */
bool setting_check(const struct setting *setting, struct bytes text, struct buffer *problem);

/* Takes a value that passed setting_check. */
void setting_store(const struct setting *setting, struct settings *settings, struct bytes text);

void setting_format(const struct setting *setting, const struct settings *settings, struct buffer *text);

void setting_read_text(char *const *field, struct buffer *text);
void setting_read_secret(const struct buffer *field, struct buffer *text);
