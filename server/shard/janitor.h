/* janitor.h: a background thread that frees what would take a shard too long.
 *
 * Thread: any may hand it work. */
#pragma once

#include "net/base.h"

void janitor_start(void);

/* For garbage whose size cannot be told quickly. Until it is freed, no memory limit looks reached. */
#define JANITOR_UNKNOWN_BYTES ((size_t)1 << 44)

/* Runs `dispose(garbage)` soon, which frees about `bytes`. Nothing else may still reach the garbage. */
void janitor_dispose(void (*dispose)(void *garbage), void *garbage, size_t bytes);

size_t janitor_pending(void);
/* How many pieces of garbage have been freed since the count was reset. */
size_t janitor_done(void);
void janitor_reset_done(void);
/* Read this before mem_used(), so that no garbage is missed by both. */
int64_t janitor_pending_bytes(void);

/* Returns once all that was handed over has been freed. */
void janitor_wait(void);
