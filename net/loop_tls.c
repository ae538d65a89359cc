/* TLS between a wire's owner and its back end, which carries records as it does any other bytes. */
#include "net/clock.h"
#include "net/loop_backend.h"
#include "net/memory.h"

enum { VECTORS_PER_STEP = 64 };

static struct sealing *sealing_at(struct link *link) { return CONTAINER_OF(link, struct sealing, in_handshake); }

void wire_use_tls(struct wire *wire, struct tls *tls)
{
    struct sealing *sealing = wire->sealing = mem_alloc(sizeof *sealing);

    *sealing = (struct sealing){.wire = wire, .tls = tls, .is_in_handshake = true};
    chain_append(&wire->loop->handshakes, &sealing->in_handshake);
}

static void leave_handshake(struct sealing *sealing)
{
    if (sealing->is_in_handshake) chain_remove(&sealing->wire->loop->handshakes, &sealing->in_handshake);
    sealing->is_in_handshake = false;
}

static void drop_plain(struct wire *wire)
{
    output_free(&wire->sealing->plain);
    wire->unsealed_size = 0;
}

/* A send that is under way fails too, so that nobody waits for it. */
static void break_off(struct wire *wire)
{
    wire->is_broken = true;
    leave_handshake(wire->sealing);
    drop_plain(wire);
    shutdown(wire->fd, SHUT_RDWR);
}

void sealing_end(struct wire *wire)
{
    if (wire->sealing->is_in_handshake) break_off(wire);
}

bool sealing_receive(struct wire *wire, struct bytes received)
{
    struct tls *tls = wire->sealing->tls;
    struct buffer *plain = &wire->loop->unsealed;
    bool was_in_handshake = wire->sealing->is_in_handshake;

    plain->size = 0;
    tls_unseal(tls, received, plain);
    /* Not by the back end: the handshake's last record must have left before another thread may take over sending. */
    if (!wire->sending_left) tls_flush(tls, wire->fd);

    enum tls_state state = tls_state(tls);
    if (state == TLS_FAILED) {
        break_off(wire);
        return false;
    }
    if (state != TLS_IN_HANDSHAKE) leave_handshake(wire->sealing);
    if (plain->size) wire->loop->handlers->received(wire, buffer_bytes(plain));
    if (was_in_handshake) wire_flush(wire);
    return state != TLS_ENDED;
}

void sealing_load(struct wire *wire)
{
    struct sealing *sealing = wire->sealing;
    struct iovec vectors[VECTORS_PER_STEP];

    if (wire->is_broken || wire->is_closing) {
        drop_plain(wire);
        return;
    }
    do {
        if (!wire->unsealed_size) {
            output_take(&sealing->plain, &wire->output);
            sealing->sealed = (struct output_cursor){0};
            wire->unsealed_size = output_size(&sealing->plain);
        }
        size_t count = output_gather(&sealing->plain, sealing->sealed, vectors, COUNT_OF(vectors));
        size_t size = tls_seal(sealing->tls, vectors, count, &wire->sending.buffer);

        output_advance(&sealing->plain, &sealing->sealed, size);
        if (!(wire->unsealed_size -= size)) drop_plain(wire);
        if (tls_state(sealing->tls) == TLS_FAILED) break_off(wire);
        if (!size) break;
    } while (!wire->sending.buffer.size && wire->unsealed_size);
}

void sealing_free(struct wire *wire)
{
    if (!wire->is_broken && !wire->sealing->is_cut_short) tls_finish(wire->sealing->tls, wire->fd);
    leave_handshake(wire->sealing);
    drop_plain(wire);
    mem_free(wire->sealing);
    wire->sealing = NULL;
}

int64_t handshakes_review(struct loop *loop, int64_t timeout_ms)
{
    struct sealing *oldest = sealing_at(loop->handshakes.first);
    int64_t now_us = clock_steady_us(), left_ms = howmany(tls_handshake_due_us(oldest->tls) - now_us, 1000);

    if (!tls_is_overdue(oldest->tls, now_us)) return timeout_ms < 0 ? left_ms : MIN(timeout_ms, left_ms);
    break_off(oldest->wire); /* The back end then reports the end. */
    return 0;
}
