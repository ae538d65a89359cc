#include "server/shard/errand.h"

#include "net/thread.h"
#include "server/node.h"
#include "server/shard/shard.h"
#include "server/worker.h"

enum { ERRANDS_PER_SHARD = 4 };

void errand_line_init(struct errand_line *line, struct node *node)
{
    line->node = node;
    line->length = ERRANDS_PER_SHARD * node->map.shard_count;
    sem_init(&line->room, 0, line->length);
}

bool errand_line_is_full(struct errand_line *line)
{
    int room;

    sem_getvalue(&line->room, &room);
    return room <= 0;
}

static void run_errand(struct batch *batch, struct call *call)
{
    struct errand *errand = CONTAINER_OF(batch, struct errand, batch);
    errand->run(errand, call);
}

static void finish_errand(struct mail *mail)
{
    struct errand *errand = CONTAINER_OF(batch_of(mail), struct errand, batch);
    struct errand_line *line = errand->line;

    errand->done(errand);
    sem_post(&line->room);
}

bool errand_finish_early(struct batch *batch, const struct worker *worker)
{
    if (batch->run != run_errand || worker->effects.has_news) return false;
    mail_post(&batch->mail);
    return true;
}

void errands_submit(struct errand_line *line, uint64_t shards, struct errand **errands, bool is_little)
{
    struct node *node = line->node;
    struct mail_list lists[THREADS_MAX];

    FOR_EACH_BIT(i, shards) {
        semaphore_take(&line->room);
        errands[i]->line = line;
        errands[i]->batch =
            (struct batch){.mail = {.to = node->workers[i], .deliver = finish_errand}, .run = run_errand};
        lists[i] = (struct mail_list){&errands[i]->batch.mail, &errands[i]->batch.mail};
    }
    shards_hand_over(node, shards, lists);
    if (is_little && shards)
        worker_ask_visits(node->workers[__builtin_ctzll(shards)], shards);
    else
        FOR_EACH_BIT(i, shards) worker_ask_visits(node->workers[i], 1ULL << i);
}

void errand_submit(struct errand_line *line, unsigned shard, struct errand *errand)
{
    struct errand *errands[THREADS_MAX];

    errands[shard] = errand;
    errands_submit(line, 1ULL << shard, errands, false);
}

void errand_line_drain(struct errand_line *line)
{
    for (unsigned i = 0; i < line->length; i++) semaphore_take(&line->room);
    for (unsigned i = 0; i < line->length; i++) sem_post(&line->room);
}

struct node_errand {
    struct mail mail;
    struct job job;
    void (*run)(struct call *call, void *context);
    void *context;
    sem_t done;
};

static void report_done(struct mail *mail) { sem_post(&CONTAINER_OF(mail, struct node_errand, mail)->done); }

static void run_job(struct job *job, struct call *call)
{
    struct node_errand *errand = CONTAINER_OF(job, struct node_errand, job);

    errand->run(call, errand->context);
    if (call->worker->effects.has_news)
        worker_send(call->worker, &errand->mail);
    else
        mail_post(&errand->mail);
}

void errand_run_node_wide(struct node *node, void (*run)(struct call *call, void *context), void *context)
{
    struct node_errand errand = {.mail = {.to = node->workers[0], .deliver = report_done},
                                 .job = {.run = run_job},
                                 .run = run,
                                 .context = context};

    sem_init(&errand.done, 0, 0);
    mail_post(job_mail(node->workers[0], &errand.job));
    semaphore_take(&errand.done);
    sem_destroy(&errand.done);
}
