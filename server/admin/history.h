/* history.h: the latest events of one kind that an operator may ask about, such as the transactions that failed.
 *
 * Thread:     any. The lock is held only to link and unlink entries, which never change.
 * Invariants: it shows at most `*max_length` entries, and an entry takes at most about 5 KB. */
#pragma once

#include "net/chain.h"
#include "net/socket.h"
#include "server/commands/call.h"

enum { HISTORY_LENGTH_MAX = 100000, HISTORY_WORDS_MAX = 32, HISTORY_WORD_BYTES = 128 };

struct history;

struct history_entry {
    struct link link;
    _Atomic unsigned owners;

    int64_t id, unix_ms;
    uint64_t client_id; /* 0 for the server's own work. */
    struct endpoint peer;
    struct bytes client_name;
    const void *detail; /* A struct of the history's user. */
    size_t word_count;
    struct bytes words[];
};

struct history *history_create(const setting_number *max_length);
void history_free(struct history *history);

/* Copies all that it is given, and of each word the first HISTORY_WORD_BYTES. */
void history_add(struct history *history, const struct call *call, const void *detail, size_t detail_size,
                 const struct bytes *words, size_t word_count);

size_t history_length(struct history *history);
void history_reset(struct history *history);

/* Answers "GET [count]" with the newest entries first. */
void history_reply(struct history *history, struct call *call,
                   void (*reply_entry)(struct call *call, const struct history_entry *entry));
