/* call.h: all that a command handler sees. It has no socket, lock or thread, so clients, transactions, scripts and
 * log replay run the same code. A handler parses, checks, changes, and writes exactly one reply.
 *
 * Thread:   the one that the scope of the command's row gives.
 * Lifetime: a call and its arguments last until the handler returns. */
#pragma once

#include "net/resp_writer.h"
#include "server/admin/settings.h"
#include "server/commands/command.h"

enum call_flag {
    CALL_IN_TRANSACTION = 1 << 0,
    CALL_IN_SCRIPT = 1 << 1,
    CALL_HOLDS_NODE = 1 << 2,    /* Every shard is in hand. */
    CALL_REPLAYED = 1 << 3,      /* From the log or a primary: nothing expires of its own accord. */
    CALL_NO_TOUCH = 1 << 4,      /* Does not count as use of a key. */
    CALL_UNRECORDED = 1 << 5,    /* A script has turned its effects off. */
    CALL_TRACKED = 1 << 6,       /* The client is to be told when the keys that it reads change. */
    CALL_ASKING = 1 << 7,        /* It follows an ASK redirection. */
    CALL_READS_REPLICA = 1 << 8, /* The client has sent READONLY. */
    CALL_ATOMIC = 1 << 9,        /* A transaction or script that fails is rolled back. */
    CALL_OVER_TLS = 1 << 10,     /* So a redirection names a TLS port. */
    CALL_RESTRICTED = 1 << 11,   /* Its user may not do everything, or the client has yet to log in. */
    CALL_UNBARRED = 1 << 12,     /* Writes were allowed when the transaction or script began. */
    /* One of these says how memory stood when the transaction or script began. */
    CALL_HAS_MEMORY = 1 << 13,
    CALL_LACKS_MEMORY = 1 << 14,
    CALL_REPLY_REFUSED = 1 << 16, /* Its reply, or an earlier one of its transaction, passed reply-buffer-limit. */
};

struct call {
    const struct command *command;
    struct bytes *argv;
    int argc;
    unsigned flags;
    struct blob *long_argument; /* Unless NULL, one of the arguments may be this blob, and so need no copy. */
    struct resp_writer reply;
    int64_t now_unix_ms; /* Stands still during a transaction or script. */

    struct node *node;
    const struct settings *settings;
    struct worker *worker; /* The thread that runs the call. */
    struct client *client; /* NULL for the server's own work. See client.h for what a shard may read of it. */

    /* Where the keys are. Without clustering, every key is in slot 0. */
    struct shard *shard; /* NULL on a connection's thread. */
    struct database *database;
    int database_index;
    int slot;

    /* What the handler did, for whoever ran it. */
    bool changed, effects_stated, failed, blocked;
};

/* A pointer to the call's command and arguments, valid until the end of the enclosing block. */
#define REQUEST_OF(call) (&(const struct request){(call)->command, (call)->argv, (call)->argc})
