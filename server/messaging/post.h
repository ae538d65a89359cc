/* post.h: carries messages from the shard that makes them to the workers whose clients are to hear them.
 *
 * A message is encoded once, as a letter. Letters that follow each other in an outbox share a sack, which reaches each
 * addressed worker as one mail. All workers get the sacks in one order.
 *
 * Thread: the outbox's owner adds letters; each addressed worker opens them. */
#pragma once

#include "net/blob.h"
#include "net/buffer.h"
#include "server/mail.h"

struct batch;
struct client;
struct node;

struct letter {
    uint64_t workers;
    void (*open)(const struct letter *letter, struct bytes text, struct worker *worker);
    /* The letter takes over a share of each of these two that is not NULL. */
    struct client *client;
    struct blob *blob;
    /* Free for `open`. */
    uint64_t number;
    uint32_t name_size;
    uint8_t kind;
    size_t text_start; /* The post's own. */
};

struct post *post_create(void);

/* Returns the buffer to which the caller appends the letter's text. `copied_bytes` is about how much output the letter
 * will make for all its readers together. */
struct buffer *post_add(struct node *node, struct mail_list *outbox, struct letter letter, size_t copied_bytes);

/* Appends a finished batch behind the messages that it caused: once a client has its reply, they are ahead of anything
 * that follows. If the post is congested, the batch waits until they are opened, so that no publisher outruns the
 * workers that serve its readers. */
void post_replies(struct mail_list *outbox, struct batch *batch);
