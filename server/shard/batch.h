/* batch.h: what one connection asks of one shard in one turn, and the replies.
 *
 * Thread:   the connection's thread fills a batch and hands it over; whoever holds the shard runs it and mails it
 *           back. The operations, and the input that they point into, stay untouched in between.
 * Lifetime: everything lives in the connection's window. */
#pragma once

#include "net/resp_writer.h"
#include "server/commands/command.h"
#include "server/mail.h"

/* A request, and in a transaction the one after it. */
struct queued {
    struct request request;
    struct queued *next;
};

enum op_kind {
    OP_COMMAND,
    OP_EXEC,
    OP_WATCH,         /* A connection's first, which starts at once. */
    OP_WATCH_IN_TURN, /* The same, but pacing may hold it back. */
    OP_WATCH_MORE,
    /* The rest only let go of something, and are never refused. */
    OP_HURRY_WATCH,
    OP_UNWATCH,
    OP_UNBLOCK,
};

/* An OP_EXEC has its conditions as arguments without a command, and `first.next` heads the transaction. */
struct op {
    struct op *next;
    struct queued first;                                   /* The request, if there is one. */
    struct watcher *watcher;                               /* OP_EXEC and OP_UNWATCH free it. */
    size_t reply_end;                                      /* In the batch's output. */
    uint32_t queued_count, queued_flags, queued_kilobytes; /* Of all the commands of a transaction. */
    uint16_t slot, database_index, call_flags;
    uint8_t kind, version;
};

struct batch {
    struct mail mail; /* Also the link in a shard's inbox. */
    struct job *job;  /* If set, the batch only marks the job's place in the inbox. */
    void (*run)(struct batch *batch, struct call *call); /* If set, the batch is an errand, without operations. */
    struct client *client;
    struct blob *long_argument; /* See call.h. */
    struct op *first, *last;
    size_t op_count;
    struct output output;
    struct output_cursor merged;
    bool left_client_blocked;
};

static inline struct batch *batch_of(struct mail *mail) { return (struct batch *)mail; }
