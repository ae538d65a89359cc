#include "server/debugger/session.h"

#include <time.h>

#include "net/memory.h"
#include "net/thread.h"
#include "scripting/ticks.h"
#include "server/commands/reply.h"
#include "server/debugger/scratch.h"
#include "server/debugger/subject.h"
#include "server/front/connection.h"
#include "server/scripts/scripts.h"
#include "server/shard/execute.h"
#include "server/worker.h"

enum { SCRATCH_SESSIONS_MAX = 16, PATIENCE_DEFAULT_MS = 5000 };

/* A sync session waits on the very thread that must read the next command. A scratch one only has to notice a hang-up.
 */
enum { SYNC_WAIT_NS = 1000 * 1000, SCRATCH_WAIT_NS = 100 * 1000 * 1000 };

struct debug_session {
    struct console console;
    struct client *client;
    struct scratch *scratch; /* NULL in sync mode. */
    struct job job;

    /* What the client asked for, and how it stood then. */
    struct subject subject;
    struct request request;
    int database_index;
    enum resp_version version;
    unsigned atomic_flag;

    /* The client's thread fills this in and posts; the script's thread may read it until it has answered. */
    struct bytes *_Atomic words; /* Atomic because ThreadSanitizer does not see the order that sem_clockwait gives. */
    int word_count;
    sem_t has_command;
};

struct answer {
    struct mail mail;
    struct debug_session *session;
    struct output output;
    bool is_last;
};

/* In one allocation, that of argv. */
static struct request copy_request(const struct request *request)
{
    size_t size = (size_t)request->argc * sizeof *request->argv;

    for (int i = 0; i < request->argc; i++) size += request->argv[i].size;
    struct bytes *argv = mem_alloc(size);
    char *text = (char *)(argv + request->argc);
    for (int i = 0; i < request->argc; i++) {
        argv[i] = (struct bytes){text, request->argv[i].size};
        text = bytes_copy(text, request->argv[i]);
    }
    return (struct request){request->command, argv, request->argc};
}

/* On the client's thread */

void debug_session_command(struct debug_session *session, const struct request *request)
{
    mem_free(session->words);
    session->word_count = request->argc;
    session->words = copy_request(request).argv;
    client_suspend(session->client);
    sem_post(&session->has_command);
}

static void free_session(struct debug_session *session)
{
    connection_of(session->client)->debug_session = NULL;
    client_release(session->client);
    subject_free(&session->subject);
    mem_free(session->request.argv);
    mem_free(session->words);
    sem_destroy(&session->has_command);
    mem_free(session);
}

static void deliver(struct mail *mail)
{
    struct answer *answer = CONTAINER_OF(mail, struct answer, mail);
    struct debug_session *session = answer->session;

    connection_of(session->client)->is_suspended = false;
    if (answer->is_last) client_close_after_reply(session->client);
    connection_push(connection_of(session->client), &answer->output, false);
    if (answer->is_last) free_session(session);
    output_free(&answer->output);
    mem_free(answer);
}

/* On the script's thread */

static struct debug_session *session_of(struct console *console)
{
    return CONTAINER_OF(console, struct debug_session, console);
}

static struct answer *create_answer(struct debug_session *session, bool is_last)
{
    struct answer *answer = mem_alloc(sizeof *answer);

    *answer = (struct answer){{.to = session->client->worker, .deliver = deliver}, session, .is_last = is_last};
    return answer;
}

static void console_send(struct console *console, struct buffer *resp)
{
    struct answer *answer = create_answer(session_of(console), false);

    answer->output.buffer = *resp;
    mail_post(&answer->mail);
}

static int console_receive(struct console *console, struct bytes **argv)
{
    enum { NS_PER_SECOND = 1000 * 1000 * 1000 };
    struct debug_session *session = session_of(console);
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    long ns = until.tv_nsec + (session->scratch ? SCRATCH_WAIT_NS : SYNC_WAIT_NS);
    until = (struct timespec){until.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    if (sem_clockwait(&session->has_command, CLOCK_MONOTONIC, &until)) return 0;
    *argv = session->words;
    return session->word_count;
}

static bool console_is_closed(struct console *console) { return session_of(console)->client->is_gone; }

/* Runs the script on the node that `base` holds. Returns the last answer, whose delivery frees the session. */
static struct mail *run(struct debug_session *session, const struct call *base)
{
    struct answer *answer = create_answer(session, true);
    struct call call = call_child(base, session->request);

    call.client = session->client;
    call.flags |= session->atomic_flag;
    call.reply = (struct resp_writer){.output = &answer->output, .version = session->version};
    call_select(&call, session->database_index);
    subject_debug(&session->subject, &call, &session->console);
    call_count(&call);
    call_finish_unit(&call);
    return &answer->mail;
}

static void run_in_sync(struct job *job, struct call *call)
{
    worker_send(call->worker, run(CONTAINER_OF(job, struct debug_session, job), call));
}

static void *run_on_scratch(void *argument)
{
    struct debug_session *session = argument;
    struct call call = scratch_call(session->scratch);
    struct mail *last_answer = run(session, &call);

    scratch_destroy(session->scratch);
    ticks_leave_thread();
    mem_settle();
    last_answer->to->node->scripts->scratch_session_count--;
    mail_post(last_answer);
    return NULL;
}

/* The start */

static bool has_room(struct call *call)
{
    _Atomic int *count = &call->node->scripts->scratch_session_count;

    if (++*count <= SCRATCH_SESSIONS_MAX) return true;
    --*count;
    return reply_error(call, "ERR Too many debugging sessions are open");
}

void debug_session_start(struct call *call)
{
    struct client *client = call->client;
    bool is_sync = client->debug_mode == DEBUG_SYNC;
    struct subject subject = {0};

    if (!subject_find(&subject, call) || (!is_sync && !has_room(call))) {
        subject_free(&subject);
        call_count(call);
        return;
    }

    struct debug_session *session = connection_of(client)->debug_session = mem_alloc(sizeof *session);
    *session = (struct debug_session){
        .console = {console_send, console_receive, console_is_closed,
                    call->settings->busy_reply_threshold_ms ?: PATIENCE_DEFAULT_MS},
        .client = client_retain(client),
        .scratch = is_sync ? NULL : scratch_create(call->worker),
        .job.run = run_in_sync,
        .subject = subject,
        .request = copy_request(&(struct request){call->command, call->argv, call->argc}),
        .database_index = call->database_index,
        .atomic_flag = call->flags & CALL_ATOMIC,
        .version = call->reply.version,
    };
    sem_init(&session->has_command, 0, 0);
    client_suspend(client);
    if (is_sync)
        job_submit(call->worker, &session->job);
    else
        thread_start("debugger", run_on_scratch, session);
}
