#include "server/shard/janitor.h"

#include <pthread.h>

#include "net/chain.h"
#include "net/memory.h"
#include "net/thread.h"

struct chore {
    struct link link;
    void (*dispose)(void *garbage);
    void *garbage;
    int64_t bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct chain chores;
static _Atomic size_t pending, done;
static _Atomic int64_t pending_bytes;

static void *sweep(UNUSED void *nothing)
{
    thread_yield_to_others();
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!chores.first) pthread_cond_wait(&changed, &lock);
        struct chore *chore = CONTAINER_OF(chores.first, struct chore, link);
        chain_remove(&chores, &chore->link);
        pthread_mutex_unlock(&lock);

        chore->dispose(chore->garbage);
        mem_settle();
        pending_bytes -= chore->bytes;
        mem_free(chore);

        pthread_mutex_lock(&lock);
        done++;
        if (--pending == 0) pthread_cond_broadcast(&changed);
    }
    return NULL;
}

void janitor_start(void) { thread_start("janitor", sweep, NULL); }

void janitor_dispose(void (*dispose)(void *garbage), void *garbage, size_t bytes)
{
    struct chore *chore = mem_alloc(sizeof *chore);

    *chore = (struct chore){.dispose = dispose, .garbage = garbage, .bytes = (int64_t)bytes};
    pending_bytes += chore->bytes;
    pthread_mutex_lock(&lock);
    chain_append(&chores, &chore->link);
    pending++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

size_t janitor_pending(void) { return pending; }

size_t janitor_done(void) { return done; }

void janitor_reset_done(void) { done = 0; }

int64_t janitor_pending_bytes(void) { return pending_bytes; }

void janitor_wait(void)
{
    pthread_mutex_lock(&lock);
    while (pending) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}
