#include "server/messaging/post.h"

#include <pthread.h>

#include "net/memory.h"
#include "net/thread.h"
#include "server/front/client.h"
#include "server/shard/batch.h"
#include "server/worker.h"

enum { CONGESTION_BYTES = 1 << 20 };

struct post {
    pthread_mutex_t lock; /* Held while a sack goes into its mailboxes. */
    _Atomic size_t bytes_under_way;
};

struct sack {
    struct mail mail; /* Its place in the outbox. */
    struct node *node;
    struct buffer letters, text;
    uint64_t workers;
    size_t copied_bytes;
    struct mail *replies;
    _Atomic int unopened;
    struct stop {
        struct mail mail;
        struct sack *sack;
    } stops[]; /* By worker. */
};

struct post *post_create(void)
{
    struct post *post = mem_zalloc_isolated(sizeof *post);

    mutex_init_spinning(&post->lock);
    return post;
}

static struct letter *letters_of(const struct sack *sack) { return (void *)sack->letters.data; }

static size_t letter_count(const struct sack *sack) { return sack->letters.size / sizeof(struct letter); }

static void finish_sack(struct sack *sack)
{
    for (size_t i = 0; i < letter_count(sack); i++) {
        const struct letter *letter = &letters_of(sack)[i];
        if (letter->client) client_release(letter->client);
        if (letter->blob) blob_release(letter->blob);
    }
    sack->node->post->bytes_under_way -= sack->copied_bytes;
    if (sack->replies) mail_post(sack->replies);
    buffer_free(&sack->letters);
    buffer_free(&sack->text);
    mem_free(sack);
}

static void open_sack(struct mail *mail)
{
    struct sack *sack = CONTAINER_OF(mail, struct stop, mail)->sack;
    const struct letter *letters = letters_of(sack);

    for (size_t i = 0, count = letter_count(sack); i < count; i++) {
        if (!(letters[i].workers >> mail->to->index & 1)) continue;
        size_t text_end = i + 1 < count ? letters[i + 1].text_start : sack->text.size;
        letters[i].open(&letters[i], bytes_slice(buffer_bytes(&sack->text), letters[i].text_start, text_end), mail->to);
    }
    if (--sack->unopened == 0) finish_sack(sack);
}

static void send_sack(struct mail *mail)
{
    struct sack *sack = CONTAINER_OF(mail, struct sack, mail);
    struct node *node = sack->node;

    sack->unopened = __builtin_popcountll(sack->workers);
    node->post->bytes_under_way += sack->copied_bytes;
    pthread_mutex_lock(&node->post->lock);
    FOR_EACH_BIT(i, sack->workers) {
        sack->stops[i] = (struct stop){{.to = node->workers[i], .deliver = open_sack}, sack};
        mail_post(&sack->stops[i].mail);
    }
    pthread_mutex_unlock(&node->post->lock);
}

static struct sack *last_sack(const struct mail_list *outbox)
{
    return outbox->last && outbox->last->deliver == send_sack ? CONTAINER_OF(outbox->last, struct sack, mail) : NULL;
}

struct buffer *post_add(struct node *node, struct mail_list *outbox, struct letter letter, size_t copied_bytes)
{
    struct sack *sack = last_sack(outbox);

    if (!sack || sack->replies) {
        sack = mem_alloc(sizeof *sack + node->worker_count * sizeof *sack->stops);
        *sack = (struct sack){.mail = {.deliver = send_sack}, .node = node};
        mail_list_append(outbox, &sack->mail);
    }
    letter.text_start = sack->text.size;
    buffer_append(&sack->letters, BYTES_OF_OBJECT(letter));
    sack->workers |= letter.workers;
    sack->copied_bytes += sizeof letter + copied_bytes;
    return &sack->text;
}

void post_replies(struct mail_list *outbox, struct batch *batch)
{
    struct sack *sack = last_sack(outbox);

    if (UNLIKELY(sack) && batch->client && !sack->replies &&
        sack->node->post->bytes_under_way + sack->copied_bytes > CONGESTION_BYTES) {
        sack->replies = &batch->mail;
        sack->mail.answers = batch->client;
    } else {
        mail_list_append(outbox, &batch->mail);
    }
}
