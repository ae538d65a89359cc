#include "net/tls.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "net/clock.h"
#include "net/memory.h"
#include "net/thread.h"

struct tls {
    _Atomic enum tls_state state;
    const char *_Atomic problem;
    int64_t handshake_due_us;

    pthread_mutex_t lock;
    SSL *ssl;
    struct bytes received; /* During tls_unseal. */
    struct buffer records;
    size_t records_sent;
    size_t unreported; /* Plain text that tls_send has encrypted, and will report as taken when all of it has left. */
    bool sends_itself;
};

/* OpenSSL reads and writes the session's own fields, which spares the copies and the buffers of memory BIOs. */
static int read_received(BIO *bio, char *to, size_t room, size_t *size)
{
    struct bytes *received = &((struct tls *)BIO_get_data(bio))->received;

    BIO_clear_retry_flags(bio);
    if (!(*size = MIN(room, received->size))) {
        BIO_set_retry_read(bio);
        return false;
    }
    memcpy(to, received->data, *size);
    *received = bytes_slice(*received, *size, received->size);
    return true;
}

static int write_records(BIO *bio, const char *data, size_t size, size_t *written)
{
    buffer_append(&((struct tls *)BIO_get_data(bio))->records, (struct bytes){data, size});
    *written = size;
    return true;
}

static long answer_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method;

static void create_bio_method(void)
{
    bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "session");
    ASSERT(bio_method);
    BIO_meth_set_read_ex(bio_method, read_received);
    BIO_meth_set_write_ex(bio_method, write_records);
    BIO_meth_set_ctrl(bio_method, answer_control);
}

static void fail(struct tls *tls, const char *problem)
{
    tls->problem = problem;
    tls->state = TLS_FAILED;
}

/* Follows a call of OpenSSL that has returned `result` and no text. */
static void take_stock(struct tls *tls, int result)
{
    int outcome = SSL_get_error(tls->ssl, result);

    if (outcome == SSL_ERROR_WANT_READ) {
        if (tls->state == TLS_IN_HANDSHAKE && SSL_is_init_finished(tls->ssl)) tls->state = TLS_OPEN;
    } else if (outcome == SSL_ERROR_ZERO_RETURN && SSL_is_init_finished(tls->ssl)) {
        tls->state = TLS_ENDED;
    } else {
        const char *error = tls_take_error();
        long verdict = SSL_get_verify_result(tls->ssl);
        fail(tls, verdict == X509_V_OK ? error : X509_verify_cert_error_string(verdict));
    }
}

struct tls *tls_open(const struct tls_context *context, enum tls_role role)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct tls *tls = mem_zalloc(sizeof *tls);

    pthread_once(&once, create_bio_method);
    mutex_init_spinning(&tls->lock);
    tls->handshake_due_us = clock_steady_us() + context->handshake_ms * 1000;
    tls->ssl = SSL_new(context->by_role[role]);

    BIO *bio = BIO_new(bio_method);
    ASSERT(tls->ssl && bio);
    BIO_set_data(bio, tls);
    SSL_set_bio(tls->ssl, bio, bio);
    if (role == TLS_DIALS)
        take_stock(tls, SSL_connect(tls->ssl));
    else
        SSL_set_accept_state(tls->ssl);
    return tls;
}

void tls_free(struct tls *tls)
{
    if (!tls) return;
    SSL_free(tls->ssl);
    buffer_free(&tls->records);
    pthread_mutex_destroy(&tls->lock);
    mem_free(tls);
}

enum tls_state tls_state(const struct tls *tls) { return tls->state; }

const char *tls_problem(const struct tls *tls) { return tls->problem; }

int64_t tls_handshake_due_us(const struct tls *tls)
{
    return tls->state == TLS_IN_HANDSHAKE ? tls->handshake_due_us : INT64_MAX;
}

bool tls_is_overdue(struct tls *tls, int64_t now_us)
{
    if (now_us < tls_handshake_due_us(tls)) return false;
    fail(tls, "the handshake has taken too long");
    return true;
}

void tls_unseal(struct tls *tls, struct bytes received, struct buffer *plain)
{
    enum { RECORD_MAX = SSL3_RT_MAX_PLAIN_LENGTH };
    size_t size;

    pthread_mutex_lock(&tls->lock);
    tls->received = received;
    if (tls->state <= TLS_OPEN) {
        while (SSL_read_ex(tls->ssl, buffer_reserve(plain, RECORD_MAX), RECORD_MAX, &size)) plain->size += size;
        take_stock(tls, 0);
    }
    tls->received = (struct bytes){0};
    pthread_mutex_unlock(&tls->lock);
}

static bool can_encrypt(const struct tls *tls) { return tls->state == TLS_OPEN || tls->state == TLS_ENDED; }

static size_t encrypt_some(struct tls *tls, const struct iovec *vectors, size_t count)
{
    size_t total = 0;

    for (size_t i = 0; i < count && total < TLS_STEP_BYTES && can_encrypt(tls); i++) {
        size_t size = MIN(vectors[i].iov_len, TLS_STEP_BYTES - total);

        buffer_reserve(&tls->records, size + size / 128 + 64); /* So that it grows once, not for each record. */
        if (!size || SSL_write_ex(tls->ssl, vectors[i].iov_base, size, &size))
            total += size;
        else
            fail(tls, tls_take_error());
    }
    return total;
}

size_t tls_seal(struct tls *tls, const struct iovec *vectors, size_t count, struct buffer *records)
{
    size_t total = 0;

    pthread_mutex_lock(&tls->lock);
    if (tls->sends_itself) {
        while (count) total += vectors[--count].iov_len;
    } else {
        total = encrypt_some(tls, vectors, count);
        SWAP(*records, tls->records);
        buffer_drop_front(records, tls->records_sent);
        tls->records_sent = 0;
    }
    pthread_mutex_unlock(&tls->lock);
    return total;
}

/* Returns an errno, or 0 if nothing waits any more. */
static int send_records(struct tls *tls, int fd)
{
    struct buffer *records = &tls->records;

    if (!records->size) return 0;

    ssize_t size = send(fd, records->data + tls->records_sent, records->size - tls->records_sent, MSG_NOSIGNAL);
    if (size < 0) return errno;
    if ((tls->records_sent += (size_t)size) < records->size) return EAGAIN;
    buffer_free(records);
    tls->records_sent = 0;
    return 0;
}

ssize_t tls_send(struct tls *tls, int fd, const struct iovec *vectors, size_t count)
{
    ssize_t result = -1;

    pthread_mutex_lock(&tls->lock);
    tls->sends_itself = true;
    if (!tls->unreported) tls->unreported = encrypt_some(tls, vectors, count);

    int error = send_records(tls, fd);
    if (!error && !can_encrypt(tls)) error = EAGAIN;
    if (tls->state == TLS_FAILED) error = EPROTO;
    if (!error) {
        result = (ssize_t)tls->unreported;
        tls->unreported = 0;
    }
    pthread_mutex_unlock(&tls->lock);
    errno = error;
    return result;
}

bool tls_has_records(struct tls *tls)
{
    pthread_mutex_lock(&tls->lock);
    bool has_records = tls->records.size;
    pthread_mutex_unlock(&tls->lock);
    return has_records;
}

void tls_flush(struct tls *tls, int fd)
{
    pthread_mutex_lock(&tls->lock);
    send_records(tls, fd);
    pthread_mutex_unlock(&tls->lock);
}

void tls_finish(struct tls *tls, int fd)
{
    pthread_mutex_lock(&tls->lock);
    if (can_encrypt(tls) && SSL_shutdown(tls->ssl) < 0) tls_take_error();
    send_records(tls, fd);
    pthread_mutex_unlock(&tls->lock);
}
