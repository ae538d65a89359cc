#include "server/scripts/long_runs.h"

#include "net/clock.h"

#define ERR_NOT_BUSY "NOTBUSY No scripts in execution right now."
#define ERR_UNKILLABLE                                                                                          \
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait the " \
    "script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command."

void long_runs_add(struct long_runs *long_runs, struct long_run *run)
{
    pthread_mutex_lock(&long_runs->lock);
    run->since_us = clock_steady_us();
    chain_append(&long_runs->runs, &run->link);
    pthread_mutex_unlock(&long_runs->lock);
}

void long_runs_remove(struct long_runs *long_runs, struct long_run *run)
{
    pthread_mutex_lock(&long_runs->lock);
    chain_remove(&long_runs->runs, &run->link);
    pthread_mutex_unlock(&long_runs->lock);
}

const char *busy_error_for(enum engine_kind kind)
{
    return kind == ENGINE_FOR_EVAL
               ? "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
               : "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE.";
}

static const char *kill_run(struct long_run *run, enum engine_kind kind)
{
    enum run_fate fate = RUN_HARMLESS;

    if (run->kind != kind) return run->fate == RUN_HAS_WRITTEN ? ERR_UNKILLABLE : busy_error_for(run->kind);
    atomic_compare_exchange_strong(&run->fate, &fate, RUN_KILLED);
    return fate == RUN_HAS_WRITTEN ? ERR_UNKILLABLE : NULL;
}

const char *long_runs_kill(struct long_runs *long_runs, enum engine_kind kind, int64_t threshold_ms)
{
    const char *error = ERR_NOT_BUSY;
    int64_t now_us = clock_steady_us();

    pthread_mutex_lock(&long_runs->lock);
    CHAIN_FOR_EACH(link, &long_runs->runs) {
        struct long_run *run = CONTAINER_OF(link, struct long_run, link);
        bool is_oldest = link == long_runs->runs.first;

        if (!is_oldest && (!threshold_ms || (now_us - run->since_us) / 1000 < threshold_ms)) break;
        const char *refusal = kill_run(run, kind);
        if (is_oldest || !refusal) error = refusal;
    }
    pthread_mutex_unlock(&long_runs->lock);
    return error;
}
