#include "net/log.h"
#include "server/admin/history.h"
#include "server/admin/percentiles.h"
#include "server/admin/settings.h"
#include "server/cluster/networks.h"
#include "server/front/budget.h"
#include "server/front/output_limit.h"
#include "server/messaging/events.h"
#include "server/node.h"
#include "server/persist/save_rules.h"
#include "server/replication/replication.h"
#include "slots/identity.h"

#define FIELD(member) .offset = offsetof(struct settings, member)
#define INTEGER(member, from, to) .kind = SETTING_INTEGER, FIELD(member), .least = (from), .most = (to)
#define SIZE(member, from, to) .kind = SETTING_BYTES, FIELD(member), .least = (from), .most = (to)
#define CHOICE(member, ...) \
    .kind = SETTING_CHOICE, FIELD(member), .choices = (const char *const[]) { __VA_ARGS__, NULL }
#define YES_OR_NO(member) CHOICE(member, "no", "yes")
#define TEXT(member) .kind = SETTING_TEXT, FIELD(member), .is_fixed = true
#define LIVE_TEXT(member) .kind = SETTING_TEXT, FIELD(member), .initial = ""
#define SECRET(member) .kind = SETTING_SECRET, FIELD(member)
#define OPENING(member) CHOICE(member, "no", "yes", "local"), .is_fixed = true
#define WORDS(member) .kind = SETTING_WORDS, FIELD(member), .is_fixed = true

static void set_log_level(int64_t level) { log_set_level((enum log_level)level); }

static const char *check_file_name(struct bytes text, UNUSED int64_t *value)
{
    enum { SIZE_MAX_BEFORE_SUFFIX = 200 };
    bool is_plain = text.size && text.size <= SIZE_MAX_BEFORE_SUFFIX && !memchr(text.data, '/', text.size) &&
                    !memchr(text.data, '\0', text.size) && !bytes_is(text, ".") && !bytes_is(text, "..");
    return is_plain ? NULL : "must be a name of up to 200 bytes, not a path; the setting dir gives the place";
}

static const char *check_path(struct bytes text, UNUSED int64_t *value)
{
    return text.size && !memchr(text.data, '\0', text.size) ? NULL : "must be the path of a file";
}

static const char *check_ip(struct bytes text, UNUSED int64_t *value)
{
    return ip_parse(text, (char[IP_TEXT_SIZE]){0}) ? NULL : "must be an address, of at most 45 characters";
}

static const char *check_name(struct bytes text, UNUSED int64_t *value)
{
    return name_parse(text, (char[NAME_SIZE]){0}) ? NULL
                                                  : "may have up to 255 letters, digits, hyphens, underscores and dots";
}

// clang-format off
const struct setting setting_table[] = {
    {"bind", WORDS(bind), .initial = "127.0.0.1 -::1",
     .summary = "Addresses to listen on. * is every IPv4 address, ::* every IPv6 one; a leading - makes one optional."},
    {"port", INTEGER(port, 0, 65535), .initial = "6379", .is_fixed = true,
     .summary = "The TCP port, or 0 for none."},
    {"unixsocket", TEXT(unixsocket), .initial = "",
     .summary = "The path of a Unix socket to listen on as well."},
    {"unixsocketperm", .kind = SETTING_OCTAL, FIELD(unixsocketperm), .most = 0777, .initial = "0", .is_fixed = true,
     .summary = "The Unix socket's permissions, in octal; 0 leaves them to the umask."},
    {"tcp-backlog", INTEGER(tcp_backlog, 0, INT32_MAX), .initial = "4096", .is_fixed = true,
     .summary = "How many connections may wait to be accepted."},
    {"threads", INTEGER(threads, 0, THREADS_MAX), .initial = "0", .is_fixed = true,
     .summary = "Worker threads, each with a shard. 0 takes one for each core that the process may use."},
    {"io-backend", CHOICE(io_backend, "auto", "io_uring", "epoll"), .initial = "auto", .is_fixed = true,
     .summary = "The event loop. auto takes io_uring, and epoll where the kernel refuses that."},
    {"cluster-enabled", CHOICE(cluster_enabled, "auto", "yes", "no"), .initial = "auto", .is_fixed = true,
     .summary = "auto: a one-node cluster that owns every slot. yes: a node that owns none yet. no: standalone."},
    {"databases", INTEGER(databases, 1, 65536), .initial = "16", .is_fixed = true,
     .summary = "Databases in standalone mode. A cluster has only database 0."},
    {"dir", TEXT(dir), .initial = ".", .is_protected = true,
     .summary = "The directory of the log and the snapshot."},
    {"daemonize", YES_OR_NO(daemonize), .initial = "no", .is_fixed = true,
     .summary = "Whether to go into the background, which silences all output but logfile. Not under systemd."},
    {"loglevel", CHOICE(loglevel, "debug", "verbose", "notice", "warning", "nothing"), .initial = "notice",
     .changed = set_log_level, .summary = "The least important messages that are logged."},
    {"logfile", TEXT(logfile), .initial = "",
     .summary = "A file for messages, instead of standard output. Renaming it rotates it."},
    {"pidfile", TEXT(pidfile), .initial = "",
     .summary = "A file that holds the process id while the server runs."},

    {"slowlog-log-slower-than", INTEGER(slowlog_log_slower_than, -1, INT64_MAX), .initial = "10000",
     .summary = "Microseconds from which a command goes into SLOWLOG, or -1 for never."},
    {"slowlog-max-len", INTEGER(slowlog_max_len, 0, HISTORY_LENGTH_MAX * 10L), .initial = "128",
     .summary = "The most commands that SLOWLOG keeps."},
    {"latency-monitor-threshold", INTEGER(latency_monitor_threshold, 0, INT32_MAX), .initial = "0",
     .summary = "Milliseconds from which LATENCY records a spike, or 0 for never."},
    {"latency-tracking", YES_OR_NO(latency_tracking), .initial = "yes",
     .summary = "Whether each command's durations are kept as a histogram."},
    {"latency-tracking-info-percentiles", .kind = SETTING_WORDS, FIELD(latency_percentiles),
     .parse = percentiles_check, .show = percentiles_show, .initial = "50 99 99.9",
     .summary = "The percentiles that INFO latencystats gives."},
    {"cluster-slot-stats-enabled", YES_OR_NO(cluster_slot_stats_enabled), .initial = "no",
     .summary = "Whether CLUSTER SLOT-STATS also counts each slot's time and traffic."},

    {"requirepass", SECRET(requirepass), .initial = "",
     .summary = "The password of the default user."},
    {"aclfile", TEXT(aclfile), .initial = "",
     .summary = "The file that declares the users, for the start, ACL LOAD and ACL SAVE. A relative path starts at dir."},
    {"acllog-max-len", INTEGER(acllog_max_len, 0, INT64_MAX), .initial = "128",
     .summary = "How many entries ACL LOG keeps."},
    {"acl-pubsub-default", CHOICE(new_users_have_all_channels, "resetchannels", "allchannels"),
     .initial = "resetchannels", .summary = "The channels that a new user or selector starts with."},
    {"protected-mode", YES_OR_NO(protected_mode), .initial = "yes",
     .summary = "Whether only local clients may connect while the default user has no password."},
    {"enable-debug-command", OPENING(enable_debug_command), .initial = "no",
     .summary = "Which clients may run DEBUG."},
    {"enable-protected-configs", OPENING(enable_protected_configs), .initial = "no",
     .summary = "Which clients may change a file's path by CONFIG SET."},

    {"tls-port", INTEGER(tls_port, 0, 65535), .initial = "0", .is_fixed = true,
     .summary = "The TCP port for clients that use TLS, or 0 for none."},
    {"tls-replication", YES_OR_NO(tls_replication), .initial = "no", .is_fixed = true,
     .summary = "Whether a replica connects to its primary by TLS."},
    {"tls-cluster", YES_OR_NO(tls_cluster), .initial = "no", .is_fixed = true,
     .summary = "Whether the cluster bus, MIGRATE and slot migration use TLS."},
    {"tls-cert-file", LIVE_TEXT(tls_cert_file),
     .summary = "The node's certificate, followed by any intermediate ones, in PEM form."},
    {"tls-key-file", LIVE_TEXT(tls_key_file),
     .summary = "The private key of that certificate."},
    {"tls-key-file-pass", SECRET(tls_key_file_pass), .initial = "",
     .summary = "The password of that key, if it is encrypted."},
    {"tls-client-cert-file", LIVE_TEXT(tls_client_cert_file),
     .summary = "The certificate that the node shows when it connects to others, if not tls-cert-file."},
    {"tls-client-key-file", LIVE_TEXT(tls_client_key_file),
     .summary = "The private key of that certificate."},
    {"tls-client-key-file-pass", SECRET(tls_client_key_file_pass), .initial = "",
     .summary = "The password of that key, if it is encrypted."},
    {"tls-ca-cert-file", LIVE_TEXT(tls_ca_cert_file),
     .summary = "The authorities that sign the certificates of clients and peers. The system's own do not count."},
    {"tls-ca-cert-dir", LIVE_TEXT(tls_ca_cert_dir),
     .summary = "A directory of such authorities, prepared by openssl rehash."},
    {"tls-auth-clients", CHOICE(tls_auth_clients, "no", "yes", "optional"), .initial = "yes",
     .summary = "Whether a client must show a certificate. optional checks one that is shown."},
    {"tls-protocols", .kind = SETTING_WORDS, FIELD(tls_protocols), .initial = "",
     .summary = "The versions allowed, of TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3; by default the last two."},
    {"tls-ciphers", LIVE_TEXT(tls_ciphers),
     .summary = "The ciphers for TLS up to 1.2, as OpenSSL names them; by default OpenSSL's choice."},
    {"tls-ciphersuites", LIVE_TEXT(tls_ciphersuites),
     .summary = "The same for TLS 1.3."},
    {"tls-prefer-server-ciphers", YES_OR_NO(tls_prefer_server_ciphers), .initial = "no",
     .summary = "Whether the server's order of ciphers counts, and not the client's."},
    {"tls-dh-params-file", LIVE_TEXT(tls_dh_params_file),
     .summary = "Parameters for the DHE ciphers, if not OpenSSL's own."},
    {"tls-session-caching", YES_OR_NO(tls_session_caching), .initial = "yes",
     .summary = "Whether a client may resume an earlier session, which shortens its handshake."},
    {"tls-session-cache-size", INTEGER(tls_session_cache_size, 0, INT32_MAX), .initial = "20480",
     .summary = "How many sessions are kept for that, or 0 for no limit."},
    {"tls-session-cache-timeout", INTEGER(tls_session_cache_timeout, 0, INT32_MAX), .initial = "300",
     .summary = "The seconds for which a session can be resumed."},
    {"tls-handshake-timeout", INTEGER(tls_handshake_timeout_ms, 1, INT32_MAX), .initial = "10000", .is_fixed = true,
     .summary = "Milliseconds after which a client or a bus link that has not finished its handshake is closed."},

    {"appendonly", YES_OR_NO(appendonly), .initial = "yes",
     .summary = "Whether every write is logged before it is acknowledged."},
    {"appendfsync", CHOICE(appendfsync, "everysec", "always", "no"), .initial = "everysec",
     .summary = "When the log is synced, and so safe from a power cut: each second, before each reply, or never."},
    {"appenddirname", TEXT(appenddirname), .parse = check_file_name, .initial = "appendonlydir",
     .summary = "The log's directory, inside dir."},
    {"appendfilename", TEXT(appendfilename), .parse = check_file_name, .initial = "appendonly.aof",
     .summary = "What the names of the log's files begin with."},
    {"auto-aof-rewrite-percentage", INTEGER(auto_aof_rewrite_percentage, 0, INT32_MAX), .initial = "100",
     .summary = "The log is rewritten when it has grown by this much since the last rewrite; 0 for never."},
    {"auto-aof-rewrite-min-size", SIZE(auto_aof_rewrite_min_size, 0, INT64_MAX), .initial = "64mb",
     .summary = "A smaller log is not rewritten unasked."},
    {"save", .kind = SETTING_WORDS, FIELD(save), .parse = save_rules_check, .adds_up = true,
     .initial = "3600 1 300 100 60 10000",
     .summary = "Pairs of seconds and changes after which a snapshot is saved. With any, one is also saved on shutdown."},
    {"rdb-dialect", CHOICE(rdb_dialect, "redis", "valkey"), .initial = "redis",
     .summary = "Whose form snapshots and DUMP take for a hash with expiring fields. slotd reads both."},
    {"dbfilename", .kind = SETTING_TEXT, FIELD(dbfilename), .parse = check_file_name, .initial = "dump.rdb",
     .is_protected = true, .summary = "The snapshot's file, inside dir."},
    {"stop-writes-on-bgsave-error", YES_OR_NO(stop_writes_on_bgsave_error), .initial = "yes",
     .summary = "Whether writes are refused while snapshots fail and the log is off."},
    {"sanitize-dump-payload", CHOICE(sanitize_dump_payload, "no", "yes", "clients"), .initial = "yes",
     .summary = "Has no effect: what RESTORE and loading read is always checked in full."},

    {"cluster-config-file", TEXT(cluster_config_file), .parse = check_path, .initial = "nodes.conf",
     .summary = "Where the node keeps its id and what it knows of the cluster. It writes the file itself."},
    {"cluster-port", INTEGER(cluster_port, 0, 65535), .initial = "0", .is_fixed = true,
     .summary = "The port of the cluster bus; 0 for 10000 above port, or with tls-cluster above tls-port."},
    {"cluster-bus-allow", .kind = SETTING_WORDS, FIELD(cluster_bus_allow), .parse = networks_check, .initial = "",
     .summary = "Addresses and networks, such as 10.0.0.0/8, that may be peers on the bus. Loopback always may, and with tls-cluster any."},
    {"cluster-node-timeout", INTEGER(cluster_node_timeout_ms, 1, INT32_MAX), .initial = "3000",
     .summary = "Milliseconds of silence after which a node counts as failing, and a replica as out of sync."},
    {"replica-ack", YES_OR_NO(replica_ack), .initial = "yes",
     .summary = "Whether a cluster primary answers a write only once its in-sync replicas have it."},
    {"cluster-require-full-coverage", YES_OR_NO(cluster_require_full_coverage), .initial = "yes",
     .summary = "Whether the cluster is down while any slot has no working owner."},
    {"cluster-allow-reads-when-down", YES_OR_NO(cluster_allow_reads_when_down), .initial = "no",
     .summary = "Whether the node answers reads of its own slots while the cluster is down."},
    {"cluster-allow-pubsubshard-when-down", YES_OR_NO(cluster_allow_pubsubshard_when_down), .initial = "yes",
     .summary = "Whether the node serves its own shard channels while the cluster is down."},
    {"cluster-replica-no-failover", "cluster-slave-no-failover", YES_OR_NO(cluster_replica_no_failover),
     .initial = "no", .summary = "Whether a replica leaves the place of a failed primary to others."},
    {"cluster-replica-validity-factor", "cluster-slave-validity-factor",
     INTEGER(cluster_replica_validity_factor, 0, INT32_MAX - 1), .initial = "10",
     .summary = "Node timeouts without its link after which an asynchronous replica is too old to stand; 0 for never."},
    {"cluster-allow-replica-migration", YES_OR_NO(cluster_allow_replica_migration), .initial = "yes",
     .summary = "Whether a primary whose last slot has moved away becomes a replica of that slot's new owner."},
    {"cluster-link-sendbuf-limit", SIZE(cluster_link_sendbuf_limit, 0, INT64_MAX), .initial = "256mb",
     .summary = "A bus link with more than this waiting is closed and opened anew; 0 for no limit."},
    {"cluster-announce-ip", .kind = SETTING_TEXT, FIELD(cluster_announce_ip), .parse = check_ip, .initial = "",
     .summary = "The address that clients and peers are sent to; by default, the one at which they reach the node."},
    {"cluster-announce-port", INTEGER(cluster_announce_port, 0, 65535), .initial = "0",
     .summary = "The port that clients and replicas are sent to, if not port."},
    {"cluster-announce-tls-port", INTEGER(cluster_announce_tls_port, 0, 65535), .initial = "0",
     .summary = "The port that clients and replicas with TLS are sent to, if not tls-port."},
    {"cluster-announce-bus-port", INTEGER(cluster_announce_bus_port, 0, 65535), .initial = "0",
     .summary = "The port that peers are sent to, if not that of the bus."},
    {"cluster-announce-hostname", .kind = SETTING_TEXT, FIELD(cluster_announce_hostname), .parse = check_name,
     .initial = "", .summary = "A name under which clients can reach the node."},
    {"cluster-announce-human-nodename", .kind = SETTING_TEXT, FIELD(cluster_announce_nodename), .parse = check_name,
     .initial = "", .summary = "A name for operators, which peers keep in their nodes.conf."},
    {"cluster-preferred-endpoint-type", CHOICE(cluster_endpoint_type, "ip", "hostname", "unknown-endpoint"),
     .initial = "ip", .summary = "How MOVED, ASK, CLUSTER SLOTS and CLUSTER SHARDS name a node."},

    {"replicaof", "slaveof", WORDS(replicaof), .parse = replicaof_check, .initial = "",
     .summary = "The host and port of a primary to follow from the start. The command REPLICAOF changes it."},
    {"masterauth", "primaryauth", SECRET(masterauth), .initial = "",
     .summary = "The password that a replica gives its primary."},
    {"masteruser", "primaryuser", SECRET(masteruser), .initial = "",
     .summary = "The user that a replica logs in as, if not the default one."},
    {"replica-read-only", "slave-read-only", YES_OR_NO(replica_read_only), .initial = "yes",
     .summary = "Whether a replica refuses its clients' writes."},
    {"replica-serve-stale-data", "slave-serve-stale-data", YES_OR_NO(replica_serve_stale_data), .initial = "yes",
     .summary = "Whether a replica serves reads while it has no link to its primary."},
    {"replica-announce-ip", "slave-announce-ip", TEXT(replica_announce_ip), .initial = "",
     .summary = "The address by which a primary lists this replica, if not the one that it connects from."},
    {"replica-announce-port", "slave-announce-port", INTEGER(replica_announce_port, 0, 65535), .initial = "0",
     .summary = "The port by which a primary lists this replica, or 0 for the one that it listens on."},
    {"replica-priority", "slave-priority", INTEGER(replica_priority, 0, INT32_MAX), .initial = "100",
     .summary = "Shown in INFO for tools that choose a replica to promote: the lowest first, and 0 never."},
    {"repl-backlog-size", SIZE(repl_backlog_size, 1, INT64_MAX / 4), .initial = "10mb",
     .summary = "How much of the stream is kept, so that a replica that was away needs no snapshot."},
    {"repl-timeout", INTEGER(repl_timeout, 1, INT32_MAX), .initial = "60",
     .summary = "Seconds of silence after which a primary or a replica drops their link."},
    {"repl-ping-replica-period", "repl-ping-slave-period", INTEGER(repl_ping_replica_period, 1, INT32_MAX),
     .initial = "10", .summary = "Seconds between a primary's pings to its replicas."},
    {"min-replicas-to-write", "min-slaves-to-write", INTEGER(min_replicas_to_write, 0, INT32_MAX), .initial = "0",
     .summary = "A primary refuses writes unless it has lately heard from this many replicas."},
    {"min-replicas-max-lag", "min-slaves-max-lag", INTEGER(min_replicas_max_lag, 0, INT32_MAX), .initial = "10",
     .summary = "The seconds that count as lately for min-replicas-to-write; 0 turns that off."},

    {"maxclients", INTEGER(maxclients, 1, UINT32_MAX), .initial = "10000",
     .summary = "Further connections get an error and are closed."},
    {"timeout", INTEGER(timeout, 0, INT32_MAX), .initial = "0",
     .summary = "Idle seconds after which a connection is closed, or 0 for never. One that waits or listens is spared."},
    {"tcp-keepalive", INTEGER(tcp_keepalive, 0, INT32_MAX), .initial = "300",
     .summary = "Silent seconds after which the kernel probes a client, or 0 for never. Holds for new connections."},
    {"proto-max-bulk-len", SIZE(proto_max_bulk_len, 1 << 20, UINT32_MAX), .initial = "512mb",
     .summary = "The longest argument, and the longest string."},
    {"client-query-buffer-limit", SIZE(client_query_buffer_limit, 1 << 20, INT64_MAX), .initial = "1gb",
     .summary = "The most input that a connection may have waiting, and the largest transaction."},
    {"reply-buffer-limit", SIZE(reply_buffer_limit, 1 << 20, INT64_MAX), .initial = "1gb",
     .summary = "The most that the replies of a command, a transaction, or requests that run together may take."},
    {"client-output-buffer-limit", .kind = SETTING_WORDS, .parse = output_limits_check, .store = output_limits_store,
     .show = output_limits_show, .initial = "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
     .summary = "For each class of client: the unsent output that closes it at once, and that does after so many seconds."},

    {"notify-keyspace-events", .kind = SETTING_CUSTOM, FIELD(notify_keyspace_events), .parse = events_parse_setting,
     .format = events_format_setting, .initial = "",
     .summary = "Which keyspace events are published: K, E or both, and letters for their classes, such as KEA."},
    {"tracking-table-max-keys", INTEGER(tracking_table_max_keys, 0, INT64_MAX), .initial = "1000000",
     .summary = "The most keys that are remembered for clients that cache them, or 0 for no limit."},

    {"maxmemory", SIZE(maxmemory, 0, INT64_MAX), .initial = "0",
     .summary = "The memory that the whole node may use, or 0 for no limit."},
    {"maxmemory-clients", .kind = SETTING_CUSTOM, FIELD(maxmemory_clients), .parse = budget_parse,
     .format = budget_format, .initial = "0",
     .summary = "What all clients may take before the largest are closed: bytes, a percentage of maxmemory, or 0."},
    {"maxmemory-policy", CHOICE(maxmemory_policy, "noeviction", "allkeys-lru", "allkeys-lfu", "allkeys-random",
                                "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"),
     .initial = "noeviction", .summary = "Which keys go when maxmemory is reached. noeviction refuses writes instead."},
    {"maxmemory-samples", INTEGER(maxmemory_samples, 1, MAXMEMORY_SAMPLES_MAX), .initial = "5",
     .summary = "Keys compared for each one evicted."},
    {"lfu-log-factor", INTEGER(lfu_log_factor, 0, INT32_MAX), .initial = "10",
     .summary = "The higher, the more uses it takes to raise a key's frequency."},
    {"lfu-decay-time", INTEGER(lfu_decay_time, 0, INT32_MAX), .initial = "1",
     .summary = "Idle minutes that lower a key's frequency by one, or 0 for never."},

    {"watch-pacing", CHOICE(watch_pacing, "no", "yes", "always"), .initial = "yes",
     .summary = "Whether the watchers of a slot take turns. yes: while they abort one another and turns commit more."},
    {"watch-pacing-turn-ms", INTEGER(watch_pacing_turn_ms, 1, INT32_MAX), .initial = "10",
     .summary = "The longest that one watcher keeps the next waiting."},
    {"txlog-max-len", INTEGER(txlog_max_len, 0, HISTORY_LENGTH_MAX), .initial = "128",
     .summary = "How many failed transactions and scripts TXLOG remembers."},

    {"busy-reply-threshold", "lua-time-limit", INTEGER(busy_reply_threshold_ms, 0, INT64_MAX), .initial = "5000",
     .summary = "Milliseconds after which commands held up by a script get BUSY, or 0 for never."},
    {"script-memory-limit", SIZE(script_memory_limit, 1 << 20, INT64_MAX), .initial = "1gb",
     .summary = "The memory that one shard's Lua may use. A script that needs more gets an error."},

    {"hash-max-listpack-entries", "hash-max-ziplist-entries", INTEGER(hash_max_listpack_entries, 0, INT64_MAX),
     .initial = "512", .summary = "The most fields in a packed hash."},
    {"hash-max-listpack-value", "hash-max-ziplist-value", SIZE(hash_max_listpack_value, 0, INT64_MAX), .initial = "64",
     .summary = "The longest field or value in a packed hash."},
    {"set-max-intset-entries", INTEGER(set_max_intset_entries, 0, INT64_MAX), .initial = "512",
     .summary = "The most members in a packed set of integers."},
    {"set-max-listpack-entries", INTEGER(set_max_listpack_entries, 0, INT64_MAX), .initial = "128",
     .summary = "The most members in a packed set of other strings."},
    {"set-max-listpack-value", SIZE(set_max_listpack_value, 0, INT64_MAX), .initial = "64",
     .summary = "The longest member in a packed set."},
    {"zset-max-listpack-entries", "zset-max-ziplist-entries", INTEGER(zset_max_listpack_entries, 0, INT64_MAX),
     .initial = "128", .summary = "The most members in a packed sorted set."},
    {"zset-max-listpack-value", "zset-max-ziplist-value", SIZE(zset_max_listpack_value, 0, INT64_MAX), .initial = "64",
     .summary = "The longest member in a packed sorted set."},
    {"list-max-listpack-size", "list-max-ziplist-size", INTEGER(list_max_listpack_size, INT32_MIN, INT32_MAX),
     .initial = "-2", .summary = "The most elements in one chunk of a list; or -1 to -5 for chunks of 4 to 64 KB."},
    {"list-compress-depth", INTEGER(list_compress_depth, 0, INT32_MAX), .initial = "0",
     .summary = "Has no effect: lists are never compressed."},
    {"stream-node-max-entries", INTEGER(stream_node_max_entries, 0, INT64_MAX), .initial = "100",
     .summary = "The most entries in one block of a stream, or 0 for no limit."},
    {"stream-node-max-bytes", SIZE(stream_node_max_bytes, 0, INT64_MAX), .initial = "4096",
     .summary = "The largest block of a stream, or 0 for no limit."},
    {"hll-sparse-max-bytes", SIZE(hll_sparse_max_bytes, 0, INT64_MAX), .initial = "3000",
     .summary = "The size at which a HyperLogLog turns dense."},
    {0},
};
// clang-format on
_Static_assert(COUNT_OF(setting_table) <= SETTINGS_MAX, "raise SETTINGS_MAX");
