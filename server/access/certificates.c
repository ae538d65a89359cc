#include "server/access/certificates.h"

#include <pthread.h>
#include <stdatomic.h>

#include "net/arena.h"
#include "net/clock.h"
#include "net/log.h"
#include "net/number.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tls_context *current;

/* The settings as they would be after some changes. */
struct draft {
    const struct settings *settings;
    const struct bytes *changes;
    int count;
    struct arena arena;
};

/* Also terminated. */
static struct bytes value_of(struct draft *draft, const char *name)
{
    struct buffer value = {0};
    int i = 0;

    while (i < draft->count && !bytes_is(draft->changes[i], name)) i += 2;
    if (i < draft->count)
        buffer_append(&value, draft->changes[i + 1]);
    else
        setting_format(setting_named(bytes_of(name)), draft->settings, &value);
    buffer_append_char(&value, '\0');

    struct bytes copy = arena_copy(&draft->arena, buffer_bytes(&value));
    buffer_free(&value);
    return bytes_slice(copy, 0, copy.size - 1);
}

static const char *text_of(struct draft *draft, const char *name) { return value_of(draft, name).data; }

static int64_t number_of(struct draft *draft, const char *name)
{
    int64_t number = 0;

    bytes_to_i64(value_of(draft, name), &number);
    return number;
}

static struct tls_options options_of(struct draft *draft)
{
    struct bytes check = value_of(draft, "tls-auth-clients");

    return (struct tls_options){
        .serving = {text_of(draft, "tls-cert-file"), text_of(draft, "tls-key-file"),
                    value_of(draft, "tls-key-file-pass")},
        .dialing = {text_of(draft, "tls-client-cert-file"), text_of(draft, "tls-client-key-file"),
                    value_of(draft, "tls-client-key-file-pass")},
        .ca_file = text_of(draft, "tls-ca-cert-file"),
        .ca_directory = text_of(draft, "tls-ca-cert-dir"),
        .dh_file = text_of(draft, "tls-dh-params-file"),
        .protocols = text_of(draft, "tls-protocols"),
        .ciphers = text_of(draft, "tls-ciphers"),
        .ciphersuites = text_of(draft, "tls-ciphersuites"),
        .client_check = bytes_is(check, "no")         ? TLS_CHECK_NONE
                        : bytes_is(check, "optional") ? TLS_CHECK_IF_GIVEN
                                                      : TLS_CHECK_ALL,
        .prefers_own_ciphers = bytes_is(value_of(draft, "tls-prefer-server-ciphers"), "yes"),
        .resumes_sessions = bytes_is(value_of(draft, "tls-session-caching"), "yes"),
        .session_cache_size = number_of(draft, "tls-session-cache-size"),
        .session_seconds = number_of(draft, "tls-session-cache-timeout"),
        .handshake_ms = draft->settings->tls_handshake_timeout_ms,
    };
}

static const char *what_is_missing(const struct tls_options *options, const struct settings *settings)
{
    bool checks_peers = options->client_check != TLS_CHECK_NONE || settings->tls_replication || settings->tls_cluster;

    if (!options->serving.certificate_file[0] || !options->serving.key_file[0])
        return "tls-cert-file and tls-key-file must be set";
    if (!options->dialing.certificate_file[0] != !options->dialing.key_file[0])
        return "tls-client-cert-file and tls-client-key-file must be set together";
    if (checks_peers && !options->ca_file[0] && !options->ca_directory[0])
        return "tls-ca-cert-file or tls-ca-cert-dir must be set for tls-auth-clients, tls-replication and tls-cluster";
    return settings->tls_cluster && !settings->tls_port ? "tls-cluster needs a tls-port" : NULL;
}

static bool adopt(struct draft draft, struct buffer *problem)
{
    const struct settings *settings = draft.settings;

    if (!settings->tls_port && !settings->tls_replication && !settings->tls_cluster) return true;

    struct tls_options options = options_of(&draft);
    const char *missing = what_is_missing(&options, settings);
    struct tls_context *context = missing ? NULL : tls_context_create(&options, problem);

    arena_free(&draft.arena);
    if (missing) buffer_printf(problem, "%s", missing);
    if (!context) return false;
    pthread_mutex_lock(&lock);
    SWAP(current, context);
    pthread_mutex_unlock(&lock);
    tls_context_free(context);
    return true;
}

void certificates_load(const struct settings *settings)
{
    struct buffer problem = {0};

    if (!adopt((struct draft){.settings = settings}, &problem))
        log_fatal("Cannot set up TLS: %.*s", (int)problem.size, problem.data);
}

bool certificates_renew(const struct settings *settings, const struct bytes *changes, int count, struct buffer *problem)
{
    for (int i = 0; i < count; i += 2)
        if (bytes_start_with(bytes_of(setting_named(changes[i])->name), BYTES("tls-")))
            return adopt((struct draft){.settings = settings, .changes = changes, .count = count}, problem);
    return true;
}

struct tls *certificates_open_session(enum tls_role role)
{
    pthread_mutex_lock(&lock);
    struct tls *tls = tls_open(current, role);
    pthread_mutex_unlock(&lock);
    return tls;
}

void certificates_log_failure(const struct tls *tls, const char *kind_of_peer, const struct endpoint *peer)
{
    static _Atomic int64_t warned_second;

    if (!tls || !tls_problem(tls)) return;

    int64_t second = clock_steady_us() / 1000000;
    log_line(atomic_exchange(&warned_second, second) == second ? LOG_VERBOSE : LOG_WARNING,
             "TLS with the %s %s:%d has failed: %s", kind_of_peer, peer->host, peer->port, tls_problem(tls));
}
