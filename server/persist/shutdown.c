#include "server/persist/shutdown.h"

#include <signal.h>
#include <unistd.h>

#include "net/log.h"
#include "net/memory.h"
#include "server/front/client.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/save_rules.h"
#include "server/persist/saver.h"

struct shutdown {
    struct saver_task task;
    bool must_save, is_forced;
    struct client *client;
};

static void let_exit(struct saver *saver)
{
    saver->may_exit = true;
    kill(getpid(), SIGTERM);
}

static bool log_has_everything(const struct saver *saver) { return saver->is_log_on && !saver->node->journal->faults; }

static bool save_all(struct saver *saver, bool must_save)
{
    const struct settings *settings = saver->node->settings;
    bool needs_log = settings->appendonly && (!saver->log.is_on || saver->node->journal->faults & JOURNAL_SYNC_FAILED);

    if (needs_log && saver_rewrite(saver)) return false;
    if (!must_save && !save_rules_exist(settings)) return true;
    return !saver_dump(saver, NULL, NULL) || (!must_save && log_has_everything(saver));
}

static void run_shutdown(struct saver_task *task, struct saver *saver)
{
    struct shutdown *shutdown = CONTAINER_OF(task, struct shutdown, task);

    node_set_bar(saver->node, BAR_STOPPING, true);
    saver->is_cancelled = false;
    if (save_all(saver, shutdown->must_save) || shutdown->is_forced) {
        let_exit(saver);
    } else {
        log_line(LOG_WARNING, "Not stopping, because data would be lost. SHUTDOWN NOSAVE stops all the same");
        node_set_bar(saver->node, BAR_STOPPING, false);
        if (shutdown->client) client_resume(shutdown->client, BYTES("-ERR Errors trying to SHUTDOWN. Check logs.\r\n"));
    }
    if (shutdown->client) client_release(shutdown->client);
    mem_free(shutdown);
}

void shutdown_begin(struct node *node, enum last_save last_save, bool is_forced, struct client *client)
{
    struct saver *saver = node->saver;

    /* Half-loaded data must never be saved, and a snapshot would wait for a script that may never end. */
    bool is_spared = last_save == SAVE_BY_RULES && node->stalled_workers &&
                     (log_has_everything(saver) || !save_rules_exist(node->settings));
    if (last_save == SAVE_NEVER || node->is_loading || is_spared) {
        let_exit(saver);
        return;
    }
    struct shutdown *shutdown = mem_alloc(sizeof *shutdown);
    *shutdown = (struct shutdown){
        {.run = run_shutdown}, last_save == SAVE_ALWAYS, is_forced, client ? client_retain(client) : NULL};
    if (!(node->write_bars & BAR_STOPPING)) saver->is_cancelled = true; /* An earlier shutdown's save goes on. */
    saver_add_task(saver, &shutdown->task);
}

bool shutdown_on_signal(struct node *node, int signal_number)
{
    struct saver *saver = node->saver;

    if (saver->may_exit) return true;
    if (node->write_bars & BAR_STOPPING || saver->is_cancelled)
        return signal_number == SIGINT; /* A second Ctrl-C insists. */
    log_line(LOG_NOTICE, "Stopping on %s", signal_number == SIGINT ? "SIGINT" : "SIGTERM");
    shutdown_begin(node, SAVE_BY_RULES, false, NULL);
    return false;
}
