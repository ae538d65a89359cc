/* thread.h: threads that run until the process ends. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>

/* `name` shows in ps and top. Ends the process if the thread cannot be had. */
void thread_start(const char *name, void *(*run)(void *argument), void *argument);

/* Marks the calling thread as background work: waking it does not preempt a thread that serves clients. */
void thread_yield_to_others(void);

/* For a lock that is held so briefly that a moment of spinning beats sleeping. */
void mutex_init_spinning(pthread_mutex_t *mutex);

/* Waits for a signal, or until the steady clock reads `steady_us`. */
void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_us);

/* sem_wait, which no signal cuts short. */
static inline void semaphore_take(sem_t *semaphore)
{
    while (sem_wait(semaphore)) continue;
}
