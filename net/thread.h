/* thread.h: threads that run until the process ends. */
#pragma once

/* `name` shows in ps and top. Ends the process if the thread cannot be had. */
void thread_start(const char *name, void *(*run)(void *argument), void *argument);

/* Marks the calling thread as background work: waking it does not preempt a thread that serves clients. */
void thread_yield_to_others(void);
