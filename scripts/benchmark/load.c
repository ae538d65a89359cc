/* load.c: the benchmark's load generator. Repeats operations against a server on this machine, and prints its figures.
 *
 *     bench-load ADDRESS [NAME=NUMBER...] < repertoires
 *
 * The names are those of struct plan. The input is four repertoires (see operation.h): the callers' greeting and
 * their work, and then the same for the listeners. A caller sends a pipeline and waits for all its replies.
 * A listener takes what the callers cause: it sends its work, if it has any, again after each reply. */
#include <err.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/memory.h"
#include "net/number.h"
#include "scripts/benchmark/link.h"
#include "scripts/benchmark/operation.h"

enum { EVENTS_MAX = 64, SETTLE_US = 1000 };

struct plan {
    uint64_t pid; /* Whose processor time is measured. */
    uint64_t callers, pipeline, listeners;
    uint64_t keys, skewed, seed;
    uint64_t milliseconds; /* With 0, each key is used once, in order. */
    uint64_t rate;         /* Pipelines a second, at random times, however fast the server is. 0 for a closed loop. */
    uint64_t deliveries;   /* To listeners, for each operation. Callers then go in waves, and never run ahead. */
    uint64_t churn;        /* Whether each pipeline has a new connection. */
    uint64_t tls, allows_nil;
};

struct role {
    struct repertoire greeting, work;
};

struct client {
    struct link link;
    const struct role *role;
    size_t replies_due;
    int64_t due_at_ns;
};

struct load {
    struct plan plan;
    struct target target;
    struct role caller, listener;
    struct dice dice;
    int poller;
    struct buffer request;

    struct client *clients, **idle;
    size_t idle_count;
    int64_t end_ns, next_due_ns;
    uint64_t operations, aborted, delivered;
    struct buffer round_trips_ns; /* Of int64_t. */
};

static void take_option(struct plan *plan, char *option)
{
#define OPTION(name)       \
    {                      \
#name, &plan->name \
    }
    const struct {
        const char *name;
        uint64_t *value;
    } options[] = {OPTION(pid),    OPTION(callers), OPTION(pipeline),     OPTION(listeners), OPTION(keys),
                   OPTION(skewed), OPTION(seed),    OPTION(milliseconds), OPTION(rate),      OPTION(deliveries),
                   OPTION(churn),  OPTION(tls),     OPTION(allows_nil)};
#undef OPTION
    const char *name = strsep(&option, "=");

    for (size_t i = 0; option && i < sizeof options / sizeof *options; i++)
        if (strcmp(name, options[i].name) == 0 && bytes_to_u64(bytes_of(option), options[i].value)) return;
    errx(2, "bad option %s", name);
}

static size_t send_one(struct load *load, struct client *client, const struct repertoire *repertoire)
{
    load->request.size = 0;

    size_t replies = repertoire_append(repertoire, dice_key(&load->dice), &load->dice, &load->request);
    link_send(&client->link, buffer_bytes(&load->request));
    return replies;
}

static void connect_client(struct load *load, struct client *client)
{
    link_open(&client->link, &load->target);
    epoll_ctl(load->poller, EPOLL_CTL_ADD, client->link.socket,
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = client});
}

/* The greetings are answered before the clock starts, so accepting and handshakes do not count. */
static void connect_clients(struct load *load)
{
    size_t count = load->plan.callers + load->plan.listeners;

    load->clients = mem_zalloc(count * sizeof(struct client));
    load->idle = mem_zalloc(count * sizeof(struct client *));
    for (size_t i = 0; i < count; i++) {
        struct client *client = &load->clients[i];

        client->role = i < load->plan.callers ? &load->caller : &load->listener;
        connect_client(load, client);
        client->replies_due = send_one(load, client, &client->role->greeting);
    }
    for (struct client *client = load->clients; client < load->clients + count; client++) {
        while (client->replies_due) client->replies_due -= link_receive(&client->link).replies;
        if (client->role == &load->caller)
            load->idle[load->idle_count++] = client;
        else
            send_one(load, client, &load->listener.work);
    }
}

static void send_pipeline(struct load *load, struct client *caller, int64_t due_at_ns)
{
    const struct plan *plan = &load->plan;
    uint64_t count = plan->milliseconds ? plan->pipeline : MIN(plan->pipeline, plan->keys - load->operations);

    if (plan->churn) {
        link_close(&caller->link);
        connect_client(load, caller);
    }
    load->request.size = 0;
    for (; count--; load->operations++) {
        uint64_t key = plan->milliseconds ? dice_key(&load->dice) : load->operations;

        caller->replies_due += repertoire_append(&load->caller.work, key, &load->dice, &load->request);
    }
    caller->due_at_ns = due_at_ns;
    link_send(&caller->link, buffer_bytes(&load->request));
}

static bool has_work(const struct load *load)
{
    if (!load->plan.milliseconds) return load->operations < load->plan.keys;
    return !load->operations || (load->plan.rate ? load->next_due_ns : clock_steady_ns()) < load->end_ns;
}

static bool awaits_server(const struct load *load)
{
    return load->idle_count < load->plan.callers || load->delivered < load->operations * load->plan.deliveries;
}

/* At a fixed rate, a round trip counts from when it was due, even if no caller was free then. */
static void send_what_is_due(struct load *load)
{
    if (load->plan.deliveries && awaits_server(load)) return;
    while (load->idle_count && has_work(load)) {
        int64_t now_ns = clock_steady_ns(), due_at_ns = load->plan.rate ? load->next_due_ns : now_ns;

        if (due_at_ns > now_ns) return;
        send_pipeline(load, load->idle[--load->idle_count], due_at_ns);
        if (load->plan.rate)
            load->next_due_ns += (int64_t)(-log(1 - dice_fraction(&load->dice)) * 1e9 / (double)load->plan.rate);
    }
}

static void receive(struct load *load, struct client *client)
{
    struct arrivals arrivals = link_receive(&client->link);

    if (client->role == &load->listener) {
        load->delivered += arrivals.replies + arrivals.pushes;
        if (arrivals.replies) send_one(load, client, &load->listener.work);
        return;
    }
    load->aborted += arrivals.aborts;
    client->replies_due -= arrivals.replies;
    if (client->replies_due || !arrivals.replies) return;

    int64_t round_trip_ns = clock_steady_ns() - client->due_at_ns;
    buffer_append(&load->round_trips_ns, (struct bytes){(const char *)&round_trip_ns, sizeof round_trip_ns});
    load->idle[load->idle_count++] = client;
}

static void run(struct load *load)
{
    struct epoll_event events[EVENTS_MAX];

    for (send_what_is_due(load); awaits_server(load) || has_work(load); send_what_is_due(load)) {
        /* A timer would wake later than a server answers. */
        bool spins = load->plan.rate && load->idle_count && has_work(load);
        int ready = epoll_wait(load->poller, events, EVENTS_MAX, spins ? 0 : PATIENCE_SECONDS * 1000);

        if (!ready && !spins) errx(1, "the server does not answer");
        for (int i = 0; i < ready; i++) {
            receive(load, events[i].data.ptr);
            send_what_is_due(load);
        }
    }
}

/* The kernel adds up another process's time only at a tick, or when it goes to sleep. */
static int64_t server_cpu_ns(const struct load *load)
{
    clockid_t clock;

    if (clock_getcpuclockid((pid_t)load->plan.pid, &clock) != 0) errx(1, "the server is gone");
    usleep(SETTLE_US);
    return clock_read_ns(clock);
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

static void print_figures(struct load *load, int64_t elapsed_ns, int64_t cpu_ns)
{
    int64_t *times = (int64_t *)load->round_trips_ns.data;
    size_t count = load->round_trips_ns.size / sizeof *times;

    qsort(times, count, sizeof *times, compare_times);
    printf("{\"operations\": %lu, \"elapsed_ns\": %ld, \"cpu_ns\": %ld, \"p50_ns\": %ld, \"p99_ns\": %ld}\n",
           load->operations - load->aborted, elapsed_ns, cpu_ns, times[count / 2], times[count * 99 / 100]);
}

/* One key exchange for every server, whatever the system's OpenSSL is set to prefer: it is most of a handshake. */
static SSL_CTX *create_tls_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (!context || !SSL_CTX_set1_groups_list(context, "X25519")) errx(1, "OpenSSL offers no TLS with X25519");
    return context;
}

int main(int argc, char **argv)
{
    static struct load load;
    struct plan *plan = &load.plan;

    for (int i = 2; i < argc; i++) take_option(plan, argv[i]);
    if (!plan->callers || !plan->pipeline || !plan->keys)
        errx(2, "usage: bench-load ADDRESS callers=N pipeline=N keys=N [NAME=NUMBER...] < repertoires");
    load.caller.greeting = repertoire_read(stdin);
    load.caller.work = repertoire_read(stdin);
    load.listener.greeting = repertoire_read(stdin);
    load.listener.work = repertoire_read(stdin);
    load.target = (struct target){argv[1], plan->tls ? create_tls_context() : NULL, plan->allows_nil};
    load.dice = (struct dice){plan->seed, plan->keys, plan->skewed};
    load.poller = epoll_create1(0);
    signal(SIGPIPE, SIG_IGN);
    connect_clients(&load);

    int64_t cpu_before_ns = server_cpu_ns(&load), start_ns = clock_steady_ns();
    load.next_due_ns = start_ns;
    load.end_ns = start_ns + (int64_t)plan->milliseconds * 1000000;
    run(&load);

    int64_t elapsed_ns = clock_steady_ns() - start_ns;
    print_figures(&load, elapsed_ns, server_cpu_ns(&load) - cpu_before_ns);
    return 0;
}
