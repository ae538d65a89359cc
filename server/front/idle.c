#include "server/front/idle.h"

#include "net/clock.h"
#include "net/log.h"
#include "server/front/budget.h"
#include "server/front/connection.h"
#include "server/worker.h"

void idle_expect(struct idle_watch *watch, int64_t unix_ms)
{
    int64_t rounded_unix_ms = (unix_ms / 1000 + 1) * 1000;
    if (!watch->due_unix_ms || rounded_unix_ms < watch->due_unix_ms) watch->due_unix_ms = rounded_unix_ms;
}

static bool has_reason_to_be_silent(const struct connection *connection)
{
    return connection->window.pending || connection->is_ready || connection->is_unflushed || connection->is_blocked ||
           connection->is_suspended || connection->client.is_monitor ||
           client_class(&connection->client) != CLIENT_NORMAL;
}

static void review(struct idle_watch *watch, struct connection *connection, int64_t now_unix_ms)
{
    int64_t due_unix_ms = counter_get(&connection->client.view.last_active_unix_ms) + watch->timeout_s * 1000;

    if (watch->timeout_s && !has_reason_to_be_silent(connection)) {
        if (due_unix_ms >= now_unix_ms) {
            idle_expect(watch, due_unix_ms);
        } else {
            log_line(LOG_VERBOSE, "Closing client %lu, which is idle", connection->client.id);
            connection->client.is_gone = true;
            connection_kill(connection);
        }
    }
    if (connection->over_soft_limit_since_us) connection_check_output(connection);
}

static void follow_budget(struct worker *worker, int64_t budget)
{
    worker->front.idle.budget = budget;
    CHAIN_FOR_EACH(link, &worker->front.idle.connections)
        budget_charge(CONTAINER_OF(link, struct connection, idle_link));
    budget_enforce(worker);
}

void idle_review(struct worker *worker)
{
    struct idle_watch *watch = &worker->front.idle;
    int64_t timeout_s = worker->node->settings->timeout, budget = budget_of(worker->node->settings);

    if (UNLIKELY(budget != watch->budget)) follow_budget(worker, budget);
    if (LIKELY(!watch->due_unix_ms && !timeout_s)) return;
    int64_t now_unix_ms = clock_unix_ms();
    if (timeout_s == watch->timeout_s && now_unix_ms < watch->due_unix_ms) return;

    watch->timeout_s = timeout_s;
    watch->due_unix_ms = 0;
    if (timeout_s) idle_expect(watch, now_unix_ms + timeout_s * 1000); /* For those that fall silent from now on. */
    CHAIN_FOR_EACH(link, &watch->connections)
        review(watch, CONTAINER_OF(link, struct connection, idle_link), now_unix_ms);
}
