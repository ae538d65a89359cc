/* janitor.h: a background thread that frees what would take a shard too long.
 *
 * Thread: any may hand it work. */
#pragma once

#include "net/base.h"

void janitor_start(void);

/* Runs `dispose(garbage)` soon. Nothing else may still reach the garbage. */
void janitor_dispose(void (*dispose)(void *garbage), void *garbage);

size_t janitor_pending(void);

/* Returns once all that was handed over has been freed. */
void janitor_wait(void);
