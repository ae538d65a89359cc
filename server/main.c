#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "net/log.h"
#include "server/access/certificates.h"
#include "server/admin/footprint.h"
#include "server/admin/startup.h"
#include "server/front/listener.h"
#include "server/node.h"
#include "server/persist/save_rules.h"
#include "server/persist/saver.h"
#include "server/persist/shutdown.h"
#include "server/replication/replication.h"
#include "server/worker.h"

/* Read by jemalloc. Its own thread returns memory to the system, so that no shard waits for that. */
const char *malloc_conf = "background_thread:true,max_background_threads:1";

/* Blocks the signals that stop the server in every thread to come, and returns a descriptor that reports them. */
static int catch_stop_signals(void)
{
    sigset_t signals;

    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (fd < 0) log_fatal("signalfd: %m");
    return fd;
}

static void log_start(const struct node *node)
{
    const struct settings *settings = node->settings;
    const char *mode = !node->is_clustered                                                    ? "standalone"
                       : node->cluster.peer_count || settings->cluster_enabled == CLUSTER_YES ? "a cluster node"
                                                                                              : "a one-node cluster";

    log_line(LOG_NOTICE, "slotd %s: %s, %u threads on %s", SLOTD_VERSION, mode, node->worker_count,
             node->workers[0]->backend == LOOP_EPOLL ? "epoll" : "io_uring");
    startup_log_ignored();
    if (!settings->appendonly && !save_rules_exist(settings))
        log_line(LOG_WARNING, "Data is in memory only, and is lost when the server stops");
}

static void become_daemon(void)
{
    if (daemon(true, false)) log_fatal("Cannot go into the background: %m");
    footprint_resume_after_fork();
}

static int next_signal(int fd)
{
    struct signalfd_siginfo info;

    if (read(fd, &info, sizeof info) < 0) log_fatal("signalfd: %m");
    return (int)info.ssi_signo;
}

static void write_pid_file(const char *path)
{
    FILE *file = fopen(path, "we");
    bool was_written = file && fprintf(file, "%d\n", getpid()) > 0;

    if (!file || fclose(file) || !was_written) log_line(LOG_WARNING, "Cannot write the pidfile %s: %m", path);
}

int main(int argc, char **argv)
{
    static struct settings settings;
    static struct listener listener;

    startup_read_settings(&settings, argc, argv);
    if (chdir(settings.dir)) log_fatal("Cannot enter the directory %s: %m", settings.dir);
    if (settings.logfile[0] && !log_set_file(settings.logfile))
        log_fatal("Cannot write the logfile %s: %m", settings.logfile);
    certificates_load(&settings);
    int stop_fd = catch_stop_signals();
    listener_open(&listener, &settings);
    if (settings.daemonize && !getenv("NOTIFY_SOCKET")) become_daemon();

    struct node *node = node_start(&settings);
    cluster_open(node);
    if (settings.pidfile[0]) write_pid_file(settings.pidfile);
    log_start(node);
    saver_start(node);
    replication_start(node->replication);
    cluster_start(node);
    do listener_run(&listener, node, stop_fd);
    while (!shutdown_on_signal(node, next_signal(stop_fd)));

    cluster_stop(node);
    listener_close(&listener, &settings);
    replication_stop(node->replication);
    node_stop(node);
    if (settings.pidfile[0]) unlink(settings.pidfile);
    replication_leave_bookmark(node->replication);
    log_line(LOG_NOTICE, "Stopped");
    return EXIT_SUCCESS;
}
