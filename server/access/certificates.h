/* certificates.h: the process's TLS context, as the tls-* settings describe it.
 *
 * Thread: any. A session keeps the certificates that it was opened with. */
#pragma once

#include "net/socket.h"
#include "net/tls.h"
#include "server/admin/settings.h"

/* Reads the files, if the settings call for TLS. Ends the process if they cannot be used. */
void certificates_load(const struct settings *settings);

/* For CONFIG SET, before it stores `changes`, which are checked names and values by turns. If any is about TLS, reads
 * all the files anew. A failure changes nothing, and appends its cause to `problem`. */
bool certificates_renew(const struct settings *settings, const struct bytes *changes, int count,
                        struct buffer *problem);

/* The settings must have called for TLS. */
struct tls *certificates_open_session(enum tls_role role);

/* Logs why the session has failed, if it has: a warning once a second at most, since anybody can cause one. */
void certificates_log_failure(const struct tls *tls, const char *kind_of_peer, const struct endpoint *peer);
