/* txlog.h: why transactions and scripts failed. It holds names of commands, keys and errors, and never a value.
 *
 * Thread: any that runs a call. */
#pragma once

#include "server/admin/history.h"

enum { TXLOG_KEYS_MAX = 16, TXLOG_CAUSE_BYTES = 40 };

enum txlog_reason { TXLOG_WATCH, TXLOG_CONDITION, TXLOG_CROSSSLOT, TXLOG_REFUSED, TXLOG_ROLLBACK };

/* What is kept of a failure besides the names of its keys. */
struct txlog_facts {
    enum txlog_reason reason;
    const struct command *command; /* The one that failed; NULL stands for EXEC. */
    char cause[TXLOG_CAUSE_BYTES]; /* What touched the watched key, the condition, or the error's code. */
    uint64_t cause_client_id;
    uint16_t slots[TXLOG_KEYS_MAX];
};

/* A failure that is being described. It borrows its keys. */
struct txlog_draft {
    struct txlog_facts facts;
    size_t key_count;
    struct bytes keys[TXLOG_KEYS_MAX];
};

/* As much of a key as an entry shows, for whoever may have to name it once the request is gone. */
struct txlog_key {
    uint16_t slot, size;
    char start[HISTORY_WORD_BYTES];
};

void txlog_key_set(struct txlog_key *kept, struct bytes key, int slot);

void txlog_set_cause(struct txlog_draft *draft, struct bytes cause);

/* Of too many keys the first are kept, and at least one from a second slot. */
void txlog_add_key(struct txlog_draft *draft, struct bytes key);
void txlog_add_kept_key(struct txlog_draft *draft, const struct txlog_key *kept);
void txlog_add_keys_of(struct txlog_draft *draft, const struct request *request);

void txlog_record(const struct call *call, const struct txlog_draft *draft);

/* Records that `request`, which may be malformed, was refused with `error`. */
void txlog_refusal(const struct call *call, const struct request *request, const char *error);

/* Records and counts a rollback. `failed` is the queued command or the script that ended in `error`, which may be given
 * as it stands in the reply. */
void txlog_rollback(const struct call *call, const struct request *failed, struct bytes error);

void txlog_reply_entry(struct call *call, const struct history_entry *entry);
