/* mail.h: how anything reaches a worker from another thread. Mail from one sender arrives in the order sent.
 *
 * Thread:   any thread posts; the addressee's thread delivers.
 * Lifetime: a mail lives in what it carries, and belongs to the addressee once it is posted. */
#pragma once

#include "net/base.h"

struct client;
struct worker;

struct mail {
    struct mail *next;
    struct worker *to; /* In a list, NULL has mail_post_all call `deliver` itself when the mail's turn comes. */
    void (*deliver)(struct mail *mail);
    struct client *answers; /* If it carries replies, whose. */
};

/* Mail in order. Zeroed, it is empty. */
struct mail_list {
    struct mail *first, *last;
};

static inline void mail_list_append(struct mail_list *list, struct mail *mail)
{
    mail->next = NULL;
    *(list->last ? &list->last->next : &list->first) = mail;
    list->last = mail;
}

/* Moves all of `from` to the end of `list`. */
static inline void mail_list_take(struct mail_list *list, struct mail_list *from)
{
    if (!from->first) return;
    *(list->last ? &list->last->next : &list->first) = from->first;
    list->last = from->last;
    *from = (struct mail_list){0};
}

/* NULL if the list is empty. */
static inline struct mail *mail_list_pop(struct mail_list *list)
{
    struct mail *mail = list->first;
    if (mail && !(list->first = mail->next)) list->last = NULL;
    return mail;
}

void mail_post(struct mail *mail);

/* Empties the list. Neighbours with one addressee go in one step. */
void mail_post_all(struct mail_list *list);

void mail_deliver_all(struct worker *worker);
