#include "net/tls_context.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/memory.h"
#include "net/words.h"

const char *tls_take_error(void)
{
    unsigned long error = ERR_peek_error();
    const char *text =
        ERR_SYSTEM_ERROR(error) ? strerrordesc_np(ERR_GET_REASON(error)) : ERR_reason_error_string(error);

    ERR_clear_error();
    return text ? text : "OpenSSL gives no reason";
}

static bool fail(struct buffer *problem, const char *what, const char *name, const char *cause)
{
    buffer_printf(problem, "cannot use the %s '%s': %s", what, name, cause);
    return false;
}

static bool refuse(struct buffer *problem, const char *what, const char *name)
{
    return fail(problem, what, name, tls_take_error());
}

/* OpenSSL would wait for ever on a pipe, and looks into a directory only when a peer comes. */
static bool is_readable(const char *what, const char *path, mode_t type, struct buffer *problem)
{
    struct stat status;

    if (stat(path, &status)) return fail(problem, what, path, strerror(errno));
    if ((status.st_mode & S_IFMT) != type)
        return fail(problem, what, path, type == S_IFDIR ? "it is not a directory" : "it is not a regular file");
    return !access(path, type == S_IFDIR ? X_OK : R_OK) || fail(problem, what, path, strerror(errno));
}

struct password_request {
    struct bytes password;
    bool was_made;
};

/* Without this, OpenSSL would ask at the terminal. */
static int give_password(char *to, int room, UNUSED int is_writing, void *argument)
{
    struct password_request *request = argument;

    if (!request) return -1;
    request->was_made = true;
    if (request->password.size > (size_t)room) return -1;
    return (int)(bytes_copy(to, request->password) - to);
}

static bool use_key(SSL_CTX *context, const struct tls_identity *identity, struct buffer *problem)
{
    struct password_request request = {.password = identity->key_password};
    BIO *file = BIO_new_file(identity->key_file, "r");
    EVP_PKEY *key = file ? PEM_read_bio_PrivateKey(file, NULL, give_password, &request) : NULL;
    const char *cause = NULL;

    if (!key)
        cause = request.was_made ? "its password is missing or wrong" : "it holds no private key in PEM form";
    else if (!X509_check_private_key(SSL_CTX_get0_certificate(context), key))
        cause = "it does not belong to the certificate";
    else if (!SSL_CTX_use_PrivateKey(context, key))
        cause = tls_take_error();
    EVP_PKEY_free(key);
    BIO_free(file);
    return !cause || fail(problem, "key file", identity->key_file, cause);
}

static bool use_identity(SSL_CTX *context, const struct tls_identity *identity, struct buffer *problem)
{
    SSL_CTX_set_default_passwd_cb(context, give_password);
    if (!is_readable("certificate file", identity->certificate_file, S_IFREG, problem)) return false;
    if (!SSL_CTX_use_certificate_chain_file(context, identity->certificate_file))
        return refuse(problem, "certificate file", identity->certificate_file);
    return is_readable("key file", identity->key_file, S_IFREG, problem) && use_key(context, identity, problem);
}

/* The system's own authorities are never trusted. */
static bool use_authorities(SSL_CTX *context, const struct tls_options *options, struct buffer *problem)
{
    const char *file = options->ca_file, *directory = options->ca_directory;

    if (file[0] && !is_readable("CA file", file, S_IFREG, problem)) return false;
    if (file[0] && !SSL_CTX_load_verify_file(context, file)) return refuse(problem, "CA file", file);
    if (directory[0] && !is_readable("CA directory", directory, S_IFDIR, problem)) return false;
    return !directory[0] || SSL_CTX_load_verify_dir(context, directory) || refuse(problem, "CA directory", directory);
}

/* For a certificate that comes alone, OpenSSL would gather and verify the issuers anew in every handshake. A chain that
 * is incomplete is for the peer to judge. */
static void build_chain(SSL_CTX *context)
{
    STACK_OF(X509) *given = NULL;

    SSL_CTX_get0_chain_certs(context, &given);
    if (!given) SSL_CTX_build_cert_chain(context, SSL_BUILD_CHAIN_FLAG_IGNORE_ERROR);
}

static bool use_dh_parameters(SSL_CTX *context, const char *path, struct buffer *problem)
{
    if (!path[0]) return SSL_CTX_set_dh_auto(context, true);
    if (!is_readable("DH parameter file", path, S_IFREG, problem)) return false;

    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *parameters = file ? PEM_read_bio_Parameters(file, NULL) : NULL;
    BIO_free(file);
    if (!parameters || !EVP_PKEY_is_a(parameters, "DH"))
        fail(problem, "DH parameter file", path, "it holds no DH parameters in PEM form");
    else if (!SSL_CTX_set0_tmp_dh_pkey(context, parameters))
        refuse(problem, "DH parameter file", path);
    else
        return true;
    EVP_PKEY_free(parameters);
    return false;
}

static bool use_protocols(SSL_CTX *context, const char *names, struct buffer *problem)
{
    static const struct {
        const char *name;
        uint64_t ban;
    } protocols[] = {{"TLSv1", SSL_OP_NO_TLSv1},
                     {"TLSv1.1", SSL_OP_NO_TLSv1_1},
                     {"TLSv1.2", SSL_OP_NO_TLSv1_2},
                     {"TLSv1.3", SSL_OP_NO_TLSv1_3}};
    uint64_t bans = SSL_OP_NO_SSL_MASK;

    for (struct bytes rest = bytes_of(names[0] ? names : "TLSv1.2 TLSv1.3"), name; (name = take_word(&rest)).size;) {
        size_t i = 0;

        while (i < COUNT_OF(protocols) && !bytes_is(name, protocols[i].name)) i++;
        if (i == COUNT_OF(protocols))
            return fail(problem, "protocols", names, "choose among TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3");
        bans &= ~protocols[i].ban;
    }
    SSL_CTX_set_options(context, bans);
    return true;
}

static bool use_ciphers(SSL_CTX *context, const struct tls_options *options, struct buffer *problem)
{
    if (options->prefers_own_ciphers) SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    if (options->ciphers[0] && !SSL_CTX_set_cipher_list(context, options->ciphers))
        return refuse(problem, "ciphers", options->ciphers);
    return !options->ciphersuites[0] || SSL_CTX_set_ciphersuites(context, options->ciphersuites) ||
           refuse(problem, "cipher suites", options->ciphersuites);
}

/* A resumed session shows no certificate, so only clients may resume, and only within one context. */
static void set_resumption(SSL_CTX *context, const struct tls_options *options, enum tls_role role)
{
    static const unsigned char name[] = "slotd";

    SSL_CTX_set_session_id_context(context, name, sizeof name);
    if (role == TLS_SERVES_CLIENTS && options->resumes_sessions) {
        SSL_CTX_sess_set_cache_size(context, options->session_cache_size);
        SSL_CTX_set_timeout(context, options->session_seconds);
        return;
    }
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
}

static bool configure(SSL_CTX *context, const struct tls_options *options, enum tls_role role, struct buffer *problem)
{
    static const int checks[] = {[TLS_CHECK_NONE] = SSL_VERIFY_NONE,
                                 [TLS_CHECK_ALL] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                                 [TLS_CHECK_IF_GIVEN] = SSL_VERIFY_PEER};
    bool has_own_identity = role == TLS_DIALS && options->dialing.certificate_file[0];

    SSL_CTX_set_options(context, SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_verify(context, checks[role == TLS_SERVES_CLIENTS ? options->client_check : TLS_CHECK_ALL], NULL);
    set_resumption(context, options, role);
    return use_protocols(context, options->protocols, problem) && use_ciphers(context, options, problem) &&
           use_identity(context, has_own_identity ? &options->dialing : &options->serving, problem) &&
           use_authorities(context, options, problem) && use_dh_parameters(context, options->dh_file, problem);
}

struct tls_context *tls_context_create(const struct tls_options *options, struct buffer *problem)
{
    struct tls_context *context = mem_zalloc(sizeof *context);
    bool is_good = true;

    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL); /* Other threads run until the process ends. */
    context->handshake_ms = options->handshake_ms;
    for (enum tls_role role = 0; is_good && role < TLS_ROLES; role++) {
        SSL_CTX *made = context->by_role[role] = SSL_CTX_new(TLS_method());
        is_good = made ? configure(made, options, role, problem) : refuse(problem, "library", "OpenSSL");
        if (is_good) build_chain(made);
        ERR_clear_error();
    }
    if (is_good) return context;
    tls_context_free(context);
    return NULL;
}

void tls_context_free(struct tls_context *context)
{
    for (int role = 0; context && role < TLS_ROLES; role++) SSL_CTX_free(context->by_role[role]);
    mem_free(context);
}
