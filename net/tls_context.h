/* tls_context.h: certificates, keys and choices of protocol, read and checked, from which TLS sessions are opened.
 *
 * Thread:   constant once it is made.
 * Lifetime: a session outlives the context that it was opened from. */
#pragma once

#include "net/buffer.h"

enum tls_role {
    TLS_SERVES_CLIENTS, /* Checks certificates as `client_check` says. */
    TLS_SERVES_PEERS,   /* This one and the next always require a certificate that the CA has signed. */
    TLS_DIALS,
    TLS_ROLES,
};

enum tls_client_check { TLS_CHECK_NONE, TLS_CHECK_ALL, TLS_CHECK_IF_GIVEN };

struct tls_identity {
    const char *certificate_file, *key_file;
    struct bytes key_password;
};

/* An empty text stands for none, or for the default. */
struct tls_options {
    struct tls_identity serving, dialing; /* Without the second, the first does for both. */
    const char *ca_file, *ca_directory, *dh_file;
    const char *protocols, *ciphers, *ciphersuites;
    enum tls_client_check client_check;
    bool prefers_own_ciphers, resumes_sessions;
    int64_t session_cache_size, session_seconds, handshake_ms;
};

struct tls_context {
    struct ssl_ctx_st *by_role[TLS_ROLES];
    int64_t handshake_ms;
};

/* Returns NULL, having appended the cause to `problem`, if anything cannot be used. */
struct tls_context *tls_context_create(const struct tls_options *options, struct buffer *problem);
void tls_context_free(struct tls_context *context);

/* The first cause of this thread's failed call of OpenSSL, which is then forgotten. The text is constant. */
const char *tls_take_error(void);
