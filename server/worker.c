#include "server/worker.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/thread.h"
#include "server/cores.h"
#include "server/front/connection.h"
#include "server/node.h"
#include "server/shard/shard.h"

/* How long a worker goes on with the requests that it has before it sends replies and looks for more. */
enum { SERVE_US = 500, POSTPONED_JOB_POLL_MS = 2 };

/* Deadlines follow the wall clock, which may be set forward during a sleep, and may lie past the kernel's range. */
enum { TIMED_SLEEP_MAX_MS = 10000 };

struct worker *worker_create(struct node *node, unsigned index)
{
    struct worker *worker = mem_zalloc_isolated(sizeof *worker);
    worker->node = node;
    worker->index = index;
    return worker;
}

void worker_wake(struct worker *worker)
{
    if (worker->is_asleep && atomic_exchange(&worker->is_asleep, false)) loop_wake(worker->loop);
}

void worker_ask_visits(struct worker *worker, uint64_t shards)
{
    atomic_fetch_or(&worker->visits, shards);
    worker_wake(worker);
}

void worker_publish(struct worker *worker)
{
    worker->owes_write |= journal_append(worker->node->journal, &worker->effects, &worker->outbox);
}

static void write_journal(struct worker *worker)
{
    if (worker->owes_write) worker->owes_write = journal_write(worker->node->journal);
}

static void open_loop(struct worker *worker)
{
    static atomic_flag was_logged = ATOMIC_FLAG_INIT;
    int64_t wanted = worker->node->settings->io_backend;

    worker->backend = wanted == IO_BACKEND_EPOLL ? LOOP_EPOLL : LOOP_IO_URING;
    worker->loop = loop_create(worker->backend, &connection_handlers);
    if (!worker->loop && wanted == IO_BACKEND_AUTO) {
        if (!atomic_flag_test_and_set(&was_logged)) log_line(LOG_NOTICE, "io_uring is refused here (%m); using epoll");
        worker->backend = LOOP_EPOLL;
        worker->loop = loop_create(worker->backend, &connection_handlers);
    }
    if (!worker->loop) log_fatal("Cannot set up %s: %m", worker->backend == LOOP_EPOLL ? "epoll" : "io_uring");
}

/* When the worker's own shard next has something to do by the clock. */
static int64_t home_due_unix_ms(const struct worker *worker)
{
    const struct shard *home = worker->node->shards[worker->index];
    return home ? home->due_unix_ms : NO_DEADLINE;
}

static uint64_t take_visits(struct worker *worker)
{
    return atomic_load_explicit(&worker->visits, memory_order_relaxed) ? atomic_exchange(&worker->visits, 0) : 0;
}

static uint64_t timed_visit(const struct worker *worker)
{
    int64_t due_unix_ms = home_due_unix_ms(worker);
    return due_unix_ms != NO_DEADLINE && due_unix_ms <= clock_unix_ms() ? 1ULL << worker->index : 0;
}

static bool has_work(const struct worker *worker)
{
    return worker->front.ready.first || worker->jobs.ready.first || worker->mailbox || worker->visits ||
           worker->owes_write;
}

static int64_t time_to_sleep_ms(const struct worker *worker)
{
    int64_t review_unix_ms = worker->front.idle.due_unix_ms, shard_unix_ms = home_due_unix_ms(worker);
    int64_t due_unix_ms = review_unix_ms ? MIN(review_unix_ms, shard_unix_ms) : shard_unix_ms;
    int64_t until_due_ms = due_unix_ms == NO_DEADLINE ? -1 : due_unix_ms - MIN(clock_unix_ms(), due_unix_ms);

    if (has_work(worker) || worker->front.unflushed.first || worker->node->is_stopping) return 0;
    return worker->jobs.postponed.first && until_due_ms ? POSTPONED_JOB_POLL_MS : MIN(until_due_ms, TIMED_SLEEP_MAX_MS);
}

static void wait_for_work(struct worker *worker)
{
    /* Raised before looking, so that whoever adds work afterwards sees it and wakes the loop. */
    worker->is_asleep = true;
    idle_review(worker);
    int64_t timeout_ms = time_to_sleep_ms(worker);
    if (timeout_ms == 0) atomic_store_explicit(&worker->is_asleep, false, memory_order_relaxed);
    mem_settle();
    loop_wait(worker->loop, timeout_ms);
    atomic_store_explicit(&worker->is_asleep, false, memory_order_relaxed);
}

static void stop_if_asked(struct worker *worker)
{
    if (!worker->node->is_stopping) return;
    write_journal(worker);
    mail_deliver_all(worker);
    front_flush(worker);
    loop_wait(worker->loop, 0);
    sem_post(&worker->node->worker_reports);
    for (;;) pause();
}

static void serve(struct worker *worker)
{
    uint64_t visits = timed_visit(worker);
    int64_t until_us = 0;

    rates_note(worker);
    jobs_retry(worker);
    mail_deliver_all(worker);
    do {
        visits |= front_take_turn(worker) | take_visits(worker);
        while (visits) {
            /* The rest stay on the worker, where a long script can pass them on. */
            struct shard *shard = worker->node->shards[__builtin_ctzll(visits)];
            worker->stall.visits_left = visits & (visits - 1);
            shard_visit(shard, worker);
            visits = worker->stall.visits_left;
        }
        write_journal(worker);
        mail_deliver_all(worker);
        jobs_run_ready(worker);
        if (!has_work(worker)) break;
        if (!until_us) until_us = clock_steady_us() + SERVE_US;
    } while (clock_steady_us() < until_us);
    front_flush(worker);
}

void worker_serve_connections(struct worker *worker)
{
    int64_t until_us = clock_steady_us() + SERVE_US;
    uint64_t visits = timed_visit(worker);

    write_journal(worker);
    loop_wait(worker->loop, 0);
    rates_note(worker);
    jobs_retry(worker);
    do {
        mail_deliver_all(worker);
        stall_pass_on(worker, visits | front_take_turn(worker) | take_visits(worker));
        visits = 0;
    } while (worker->front.ready.first && clock_steady_us() < until_us);
    front_flush(worker);
    if (worker->front.has_just_sent) loop_wait(worker->loop, 0);
    stop_if_asked(worker);
}

void worker_take_turn(struct worker *worker)
{
    wait_for_work(worker);
    if (worker->front.has_just_sent && worker->front.ready.first) cores_give_way(worker);
    serve(worker);
    stop_if_asked(worker);
}

static void *run(void *argument)
{
    struct worker *worker = argument;

    open_loop(worker);
    sem_post(&worker->node->worker_reports);
    for (;;) worker_take_turn(worker);
    return NULL;
}

void worker_start(struct worker *worker)
{
    char name[16];
    snprintf(name, sizeof name, "worker-%u", worker->index);
    thread_start(name, run, worker);
}
