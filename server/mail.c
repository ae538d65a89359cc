#include "server/mail.h"

#include "server/worker.h"

/* A mailbox is a lock-free stack, so it holds the newest mail first. */
static void push(struct mail *newest, struct mail *oldest)
{
    struct worker *to = newest->to;

    oldest->next = atomic_load_explicit(&to->mailbox, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&to->mailbox, &oldest->next, newest)) continue;
    worker_wake(to);
}

void mail_post(struct mail *mail) { push(mail, mail); }

void mail_post_all(struct mail_list *list)
{
    for (struct mail *oldest; (oldest = mail_list_pop(list));) {
        struct mail *newest = oldest;
        if (!oldest->to) {
            oldest->deliver(oldest);
            continue;
        }
        while (list->first && list->first->to == oldest->to) {
            struct mail *newer = mail_list_pop(list);
            newer->next = newest;
            newest = newer;
        }
        push(newest, oldest);
    }
}

void mail_deliver_all(struct worker *worker)
{
    struct mail *oldest = NULL, *next;

    if (!atomic_load_explicit(&worker->mailbox, memory_order_acquire)) return;
    for (struct mail *mail = atomic_exchange(&worker->mailbox, NULL); mail; mail = next) {
        next = mail->next;
        mail->next = oldest;
        oldest = mail;
    }
    for (struct mail *mail = oldest; mail; mail = next) {
        next = mail->next;
        mail->deliver(mail);
    }
}
