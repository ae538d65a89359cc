/* job.h: the one mechanism for node-wide work.
 *
 * A job takes a place in every inbox in one hand-over, so jobs cannot deadlock. Each shard parks on reaching it, and
 * the worker that submitted the job runs it with every shard in hand. Workers go on serving connections meanwhile.
 * A shard inside a long script declines: the job then lets the others go and tries again afterwards.
 *
 * Thread: a job belongs to the worker that submitted it. */
#pragma once

#include "net/chain.h"
#include "server/commands/call.h"
#include "server/mail.h"

struct batch;

struct job {
    /* Exactly one of these is called. `run` gets a call on shard 0 that has CALL_HOLDS_NODE. Either may free the job.
     */
    void (*run)(struct job *job, struct call *call);
    /* For when a script has made a shard BUSY. If NULL, the job waits for as long as it takes. */
    void (*refuse)(struct job *job, const char *error);

    struct mail request;
    struct link link;
    struct job_place *places;
    uint64_t parked, unanswered;
    bool was_declined;
};

struct jobs {
    struct chain ready, postponed;
};

void job_submit(struct worker *worker, struct job *job);

/* For other threads: the mail that has `worker` submit the job. */
struct mail *job_mail(struct worker *worker, struct job *job);

/* A shard's two answers on reaching a job's place. Parking passes the shard to the job's worker. */
void job_park(struct batch *place);
void job_decline(struct batch *place);

void jobs_run_ready(struct worker *worker);
void jobs_retry(struct worker *worker);
