/* world.h: a cluster of real agents on a simulated network, with simulated disks, writes and replication. All chance
 * comes from one seed, so any run can be replayed. */
#pragma once

#include "net/random.h"
#include "slots/agent/orders.h"

enum { PROCESSES_MAX = 100, WRITES_MAX = 1 << 16, FIRST_PORT = 7000, START_MS = 1000000000 };

/* Histories form a tree, whose root is write 0: no data. */
struct write {
    uint32_t parent, depth;
};

struct store {
    uint32_t tip;
    uint32_t answered_depth; /* As a primary: clients have their replies up to here, or never will. */
    uint64_t term;           /* Changes with each start and each new role, which end its replication links. */
    const struct member *followed;
    bool is_primary, forgets_offset;

    /* As a replica. */
    struct process *source;
    uint64_t source_term, acknowledged;
    bool is_loading;
};

struct process {
    struct agent agent;
    struct node_id id;
    int index, shard;
    bool is_running, is_powered, is_on_far_side;
    int64_t frozen_until_ms, tick_ms;
    struct buffer disk;
    struct buffer ends[2]; /* Pointers to its ends of links, by link number: the even ones and the odd ones. */
    struct store store;
};

struct data_shard {
    int first_slot;
    uint32_t acknowledged;
    uint64_t acknowledged_epoch;
    bool has_lost_a_copy;
    struct buffer reigns; /* Who has owned it in which epoch. */
};

enum appointment_kind { TICK_DUE, DELIVERY_DUE, RESTART_DUE };

struct appointment {
    int64_t at_ms;
    enum appointment_kind kind;
    void *subject;
};

struct world {
    uint64_t random_state;
    int64_t now_ms, node_timeout_ms;
    bool is_traced, is_writing, ignores_replicas;
    char violation[256]; /* The first one. */

    int process_count, shard_count;
    struct process processes[PROCESSES_MAX];
    struct data_shard shards[PROCESSES_MAX];
    uint32_t write_count;
    struct write writes[WRITES_MAX];

    /* The network. Chances are in thousandths for each packet. */
    int delay_ms, retransmit_chance, reset_chance;
    int64_t split_until_ms, cut_until_ms;
    const struct process *cut[2];
    struct link *links;
    struct buffer calendar; /* A heap of appointments. */

    uint64_t elections, acknowledgements;
};

static inline int64_t draw(struct world *world, int64_t limit)
{
    return (int64_t)(random_next(&world->random_state) % (uint64_t)limit);
}

#define FOR_EACH_PROCESS(process_, world)                                                                         \
    for (struct process *process_ = (world)->processes; (process_) < (world)->processes + (world)->process_count; \
         (process_)++)

static inline struct member *own_entry(const struct process *process) { return process->agent.topology.myself; }

static inline bool is_awake(const struct world *world, const struct process *process)
{
    return process->is_running && process->frozen_until_ms <= world->now_ms;
}

/* world.c */
PRINTF_LIKE(2) void world_trace(const struct world *world, const char *format, ...);
PRINTF_LIKE(2) void world_violate(struct world *world, const char *format, ...);
void world_schedule(struct world *world, struct appointment appointment);
void world_run_for(struct world *world, int64_t duration_ms);
void world_free(struct world *world);
void process_start(struct world *world, struct process *process);
void process_kill(struct world *world, struct process *process, bool loses_power);
void process_step(struct world *world, struct process *process, const struct event *event);
void process_tick(struct world *world, struct process *process);

/* network.c */
int64_t network_blocked_until_ms(const struct world *world, const struct process *one, const struct process *other);
void network_act(struct world *world, struct process *process, const struct action *action);
void network_deliver(struct world *world, void *subject);
void network_disconnect(struct world *world, struct process *process);
void network_free(struct world *world);

/* data.c */
void data_read(struct process *process, const struct world *world);
void data_work(struct world *world, struct process *process);
void data_check(struct world *world, struct process *process);
bool data_contains(const struct world *world, uint32_t tip, uint32_t write);

/* scenario.c */
struct outcome {
    char violation[256]; /* Empty if there was none. */
    int process_count;
    uint64_t elections, acknowledgements;
};

struct scenario {
    uint64_t seed;
    int most_processes;
    bool is_traced;
    bool ignores_replicas; /* A planted bug: primaries do not wait. */
};

struct outcome simulate(struct scenario scenario);
