/* tls.h: one TLS session. It never reads a socket: whoever does hands it the bytes. Records leave either through
 * tls_seal, for a loop that sends them itself, or through tls_send.
 *
 * Thread:    any; it has a lock, since one thread may read a replica's socket while others write to it.
 * Invariant: it holds back no plain text, so the socket alone tells whether there is more to read. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "net/tls_context.h"

/* The most plain text that one call encrypts. */
enum { TLS_STEP_BYTES = 256 * 1024 };

enum tls_state { TLS_IN_HANDSHAKE, TLS_OPEN, TLS_ENDED /* by the peer, who may still read */, TLS_FAILED };

struct tls;

struct tls *tls_open(const struct tls_context *context, enum tls_role role);
void tls_free(struct tls *tls);

enum tls_state tls_state(const struct tls *tls);

/* Why it failed, or NULL. The text is constant. */
const char *tls_problem(const struct tls *tls);

/* By the steady clock; INT64_MAX once the handshake is over. From then on, tls_is_overdue fails the session. */
int64_t tls_handshake_due_us(const struct tls *tls);
bool tls_is_overdue(struct tls *tls, int64_t now_us);

/* Takes all that was received and appends what it says to `plain`. Records may be waiting afterwards. */
void tls_unseal(struct tls *tls, struct bytes received, struct buffer *plain);

/* Encrypts the start of `vectors`, none of it during the handshake, and returns how much. Puts all waiting records
 * into `records`, which must be empty. Once tls_send has been used, the text is dropped instead. */
size_t tls_seal(struct tls *tls, const struct iovec *vectors, size_t count, struct buffer *records);

/* As writev, but a call that follows EAGAIN must offer the same bytes again, and may add more. */
ssize_t tls_send(struct tls *tls, int fd, const struct iovec *vectors, size_t count);

bool tls_has_records(struct tls *tls);

/* Sends as much of the waiting records as the socket takes at once. */
void tls_flush(struct tls *tls, int fd);

/* The same, with a last record which tells the peer that nothing was cut off. */
void tls_finish(struct tls *tls, int fd);
