#include "net/thread.h"

#include <string.h>

#include "net/log.h"

/* Set here because the default follows `ulimit -s`, and scripts and documents nest to fixed depths. */
enum { STACK_SIZE = 8 << 20 };

void thread_start(const char *name, void *(*run)(void *argument), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(&thread, &attributes, run, argument);
    if (error) log_fatal("Cannot start a thread: %s", strerror(error));
    pthread_attr_destroy(&attributes);
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}

void thread_yield_to_others(void) { pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0}); }

void mutex_init_spinning(pthread_mutex_t *mutex) { *mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP; }

void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_us)
{
    struct timespec until = {steady_us / 1000000, steady_us % 1000000 * 1000};
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}
