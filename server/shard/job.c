#include "server/shard/job.h"

#include "net/memory.h"
#include "server/admin/lap.h"
#include "server/node.h"
#include "server/shard/batch.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"
#include "server/worker.h"

struct job_place {
    struct batch batch;
    bool is_parked;
};

static struct job_place *place_of(struct mail *mail) { return (struct job_place *)mail; }

static void release_shards(struct worker *worker, uint64_t shards)
{
    FOR_EACH_BIT(i, shards) shard_release(worker->node->shards[i], worker);
}

static void take_answer(struct mail *mail)
{
    struct worker *worker = mail->to;
    struct job *job = batch_of(mail)->job;
    uint64_t shard = 1ULL << (place_of(mail) - job->places);

    job->unanswered &= ~shard;
    job->parked |= place_of(mail)->is_parked ? shard : 0;
    job->was_declined |= !place_of(mail)->is_parked;
    if (job->was_declined) {
        release_shards(worker, job->parked);
        job->parked = 0;
    }
    if (job->unanswered) return;
    mem_free(job->places);
    chain_append(job->was_declined ? &worker->jobs.postponed : &worker->jobs.ready, &job->link);
}

void job_submit(struct worker *worker, struct job *job)
{
    struct node *node = worker->node;
    struct mail_list lists[THREADS_MAX];

    if (node->stalled_workers) {
        chain_append(&worker->jobs.postponed, &job->link);
        return;
    }
    job->places = mem_zalloc(node->map.shard_count * sizeof *job->places);
    job->unanswered = node_all_shards(node);
    job->parked = 0;
    job->was_declined = false;
    for (unsigned i = 0; i < node->map.shard_count; i++) {
        struct batch *batch = &job->places[i].batch;
        *batch = (struct batch){.mail = {.to = worker, .deliver = take_answer}, .job = job};
        lists[i] = (struct mail_list){&batch->mail, &batch->mail};
    }
    shards_hand_over(node, node_all_shards(node), lists);
    worker_ask_visits(worker, node_all_shards(node));
}

static void submit_mailed(struct mail *mail) { job_submit(mail->to, CONTAINER_OF(mail, struct job, request)); }

struct mail *job_mail(struct worker *worker, struct job *job)
{
    job->request = (struct mail){.to = worker, .deliver = submit_mailed};
    return &job->request;
}

void job_park(struct batch *place)
{
    place_of(&place->mail)->is_parked = true;
    mail_post(&place->mail);
}

void job_decline(struct batch *place) { mail_post(&place->mail); }

void jobs_run_ready(struct worker *worker)
{
    if (!worker->jobs.ready.first) return;

    /* A ready job has every shard, so there is only one. */
    struct job *job = CONTAINER_OF(worker->jobs.ready.first, struct job, link);
    struct call call = call_on_shard(worker->node->shards[0], worker);

    chain_remove(&worker->jobs.ready, &job->link);
    call.flags |= CALL_HOLDS_NODE;
    laps_resume(worker);
    job->run(job, &call);
    worker_finish_batch(worker);
    worker_publish(worker);
    release_shards(worker, node_all_shards(worker->node));
}

void jobs_retry(struct worker *worker)
{
    struct chain postponed = worker->jobs.postponed;

    worker->jobs.postponed = (struct chain){0};
    CHAIN_FOR_EACH(link, &postponed) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if (worker->node->busy_shards && job->refuse)
            job->refuse(job, worker->node->busy_error);
        else
            job_submit(worker, job);
    }
}
