#include "server/admin/foreign_settings.h"

#include "net/glob.h"
#include "net/words.h"

#define TUNING(name)     \
    {                    \
        name, NULL, NULL \
    }

// clang-format off
static const struct foreign_setting table[] = {
    {"rename-command", "", "the command would stay open under its old name; deny it with an ACL rule instead"},
    {"loadmodule", "", "slotd loads no modules, though it has RedisJSON's commands built in"},
    {"enable-module-command", "no", "slotd loads no modules"},
    {"aof-load-truncated", "yes", "slotd always cuts an unfinished record off the log's end"},
    {"aof-load-corrupt-tail-max-size", "0", "slotd never starts on a damaged log; mend it with redis-check-aof"},
    {"aof-timestamp-enabled", "no", "slotd writes no timestamps, so the log could not be cut back to a point in time"},
    {"aof-disable-auto-gc", "no", "slotd deletes the log's old files after a rewrite"},
    {"rdb-version-check", "strict", "slotd loads only the versions that it knows"},
    {"replica-ignore-maxmemory", "yes", "a slotd replica never evicts"},
    {"slave-ignore-maxmemory", "yes", "a slotd replica never evicts"},
    {"replica-ignore-disk-write-errors", "no", "a slotd replica acknowledges only what it has logged"},
    {"shutdown-on-sig*", "default", "a signal always acts as SHUTDOWN without options"},
    {"supervised", "no auto systemd", "slotd reports only to systemd"},
    {"syslog-enabled", "no", "slotd logs to standard output or to logfile, and systemd can pass that on"},
    {"locale-collate", "C POSIX", "SORT ALPHA and Lua always compare bytes"},
    {"bind-source-addr", "", "connections would leave from whichever address the kernel picks"},
    {"socket-mark-id", "0", "sockets would carry no mark for firewall rules"},
    {"unixsocketgroup", "", "the socket would keep the server's group; give its directory the setgid bit"},
    {"cluster-databases", "1", "a slotd cluster has only database 0"},
    {"import-mode", "no", "keys would expire and be evicted during the import"},
    {"hash-seed", "", "SCAN cursors never hold on another slotd node"},
    {"tls-auth-clients-user", "off", "a certificate logs no client in; clients use AUTH or HELLO"},
    {"tls-auto-reload-interval", "0", "renewed certificates would not be read; use CONFIG SET tls-cert-file"},
    {"rdma-port", "0", "slotd has no RDMA"},
    {"cluster-announce-client-*", "0", "clients would be sent to cluster-announce-ip and cluster-announce-port"},

    /* Threads, timers and the process. */
    TUNING("io-threads*"), TUNING("hz"), TUNING("dynamic-hz"), TUNING("*[-_]cpulist"), TUNING("oom-score-adj*"),
    TUNING("lookahead"), TUNING("prefetch-batch-max-size"), TUNING("max-new-*connections-per-cycle"),
    TUNING("events-per-io-thread"), TUNING("*mptcp"), TUNING("rdma-*"), TUNING("shutdown-timeout"),
    TUNING("set-proc-title"), TUNING("proc-title-template"), TUNING("always-show-logo"), TUNING("ignore-warnings"),
    TUNING("crash-*-enabled"), TUNING("syslog-*"), TUNING("log-format"), TUNING("log-timestamp-format"),
    TUNING("hide-user-data-from-log"), TUNING("extended-redis-compatibility"), TUNING("availability-zone"),
    /* Memory. */
    TUNING("lazyfree-*"), TUNING("*-lazy-flush"), TUNING("activerehashing"), TUNING("activedefrag"),
    TUNING("active-defrag-*"), TUNING("active-expire-effort"), TUNING("maxmemory-eviction-tenacity"),
    TUNING("jemalloc-bg-thread"), TUNING("disable-thp"), TUNING("key-memory-histograms"),
    /* Files. */
    TUNING("rdbcompression"), TUNING("rdbchecksum"), TUNING("rdb-del-sync-files"), TUNING("*-incremental-fsync"),
    TUNING("aof-use-rdb-preamble"), TUNING("no-appendfsync-on-rewrite"),
    /* Replication and clusters. */
    TUNING("repl-diskless-*"), TUNING("repl-disable-tcp-nodelay"), TUNING("repl-backlog-ttl"),
    TUNING("dual-channel-replication-enabled"), TUNING("replica-full-sync-buffer-limit"),
    TUNING("replica-announced"), TUNING("propagation-error-behavior"),
    TUNING("cluster-migration-barrier"), TUNING("cluster-blacklist-ttl"), TUNING("cluster-config-save-behavior"),
    TUNING("cluster-manual-failover-timeout"), TUNING("cluster-compatibility-sample-ratio"),
    TUNING("cluster-slot-migration-*"), TUNING("slot-migration-*"),
    /* Commands that slotd lacks. */
    TUNING("array-*"), TUNING("vset-*"), TUNING("stream-idmp-*"), TUNING("commandlog-*"), TUNING("slowlog-entry-*"),
};
// clang-format on

const struct foreign_setting *foreign_setting_named(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (glob_matches_any_case(bytes_of(table[i].pattern), name)) return &table[i];
    return NULL;
}

bool foreign_setting_is_harmless(const struct foreign_setting *setting, struct bytes value)
{
    if (!setting->reason || !value.size) return true;
    for (struct bytes rest = bytes_of(setting->harmless), word; (word = take_word(&rest)).size;)
        if (word.size == value.size && strncasecmp(word.data, value.data, value.size) == 0) return true;
    return false;
}
