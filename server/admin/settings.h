/* settings.h: the server's settings, and the one table behind the file, the flags, CONFIG, --help and the reference.
 *
 * Thread: any thread reads. After start-up only CONFIG SET writes, with every shard in hand, and only atomic fields;
 *         so a setting never changes during a command on a shard. */
#pragma once

#include "net/buffer.h"

enum cluster_mode { CLUSTER_AUTO, CLUSTER_YES, CLUSTER_NO };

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

/* Numbers, sizes, yes or no, and choices among words are all stored as this. */
typedef _Atomic int64_t setting_number;

struct settings {
    char *bind, *unixsocket, *dir, *cluster_announce_ip;
    setting_number port, unixsocketperm, tcp_backlog, threads, io_backend, cluster_enabled, databases, loglevel;
    setting_number maxclients, proto_max_bulk_len, client_query_buffer_limit;

    setting_number maxmemory, maxmemory_policy, maxmemory_samples, lfu_log_factor, lfu_decay_time;
    setting_number notify_keyspace_events, tracking_table_max_keys;
    setting_number busy_reply_threshold_ms, script_memory_limit;

    setting_number hash_max_listpack_entries, hash_max_listpack_value;
    setting_number set_max_intset_entries, set_max_listpack_entries, set_max_listpack_value;
    setting_number zset_max_listpack_entries, zset_max_listpack_value;
    setting_number list_max_listpack_size, list_compress_depth;
    setting_number stream_node_max_entries, stream_node_max_bytes, hll_sparse_max_bytes;
};
