#include "server/debugger/subject.h"

#include "scripting/library.h"
#include "server/commands/reply.h"
#include "server/scripts/run.h"
#include "server/scripts/scripts.h"

#define ERR_NO_FUNCTION "ERR Function not found"

static bool find_function(struct subject *subject, struct call *call)
{
    struct functions *functions = &call->node->scripts->functions;

    pthread_mutex_lock(&functions->lock);
    const struct function *function = functions_find(functions, call->argv[1]);
    if (function) buffer_append(&subject->source, function->library->source);
    pthread_mutex_unlock(&functions->lock);

    subject->kind = ENGINE_FOR_FUNCTIONS;
    buffer_append(&subject->name, call->argv[1]);
    return function || reply_error(call, ERR_NO_FUNCTION);
}

static bool is_library(struct bytes source)
{
    struct buffer name = {0}, error = {0};
    bool parsed = shebang_parse_library(source, &name, &error);

    buffer_free(&name);
    buffer_free(&error);
    return parsed;
}

/* `redis-cli --ldb` can only send EVAL. So that takes a library too, and the first argument names the function. */
static bool take_source(struct subject *subject, struct call *call)
{
    int first_argument = SCRIPT_KEYS_AT + subject->key_count;

    buffer_append(&subject->source, call->argv[1]);
    if (!is_library(call->argv[1])) {
        struct digest digest = digest_of(call->argv[1]);
        buffer_append(&subject->name, digest_bytes(&digest));
        return true;
    }
    if (first_argument == call->argc)
        return reply_error(call, "ERR To debug a library, give a function's name as the first argument");
    subject->kind = ENGINE_FOR_FUNCTIONS;
    subject->is_named_by_argument = true;
    buffer_append(&subject->name, call->argv[first_argument]);
    return true;
}

bool subject_find(struct subject *subject, struct call *call)
{
    const char *command = call->command->name;

    if (strstr(command, "evalsha")) return reply_error(call, "ERR Please use EVAL instead of EVALSHA for debugging");
    if (!parse_key_count(call, ERR_NOT_INTEGER, &subject->key_count)) return false;
    return strstr(command, "fcall") ? find_function(subject, call) : take_source(subject, call);
}

static bool on_function(const struct registration *registration, void *context)
{
    struct runnable *wanted = context;
    struct bytes name = registration->name;

    if (name.size == wanted->name.size && !strncasecmp(name.data, wanted->name.data, name.size)) {
        wanted->routine = registration->routine;
        wanted->flags = registration->flags;
    }
    return true;
}

/* Fills in the routine and its flags, or appends an error reply's text. */
static void compile(struct engine *engine, struct bytes source, struct runnable *runnable, struct buffer *error)
{
    if (runnable->kind == ENGINE_FOR_EVAL) {
        if (shebang_parse_script(source, &runnable->flags, error))
            runnable->routine = engine_compile(engine, shebang_skip(source), error);
    } else if (library_load(engine, source, NULL, on_function, runnable, error) && runnable->routine == NO_ROUTINE) {
        buffer_append(error, BYTES(ERR_NO_FUNCTION));
    }
}

static void drop_first_argument(struct call *call, int key_count)
{
    struct bytes *arguments = call->argv + SCRIPT_KEYS_AT + key_count;

    call->argc--;
    memmove(arguments, arguments + 1, (size_t)(call->argv + call->argc - arguments) * sizeof *arguments);
}

void subject_debug(const struct subject *subject, struct call *call, struct console *console)
{
    struct interpreter interpreter = {0};
    struct engine *engine = interpreter_engine(&interpreter, subject->kind, call->settings);
    struct runnable runnable = {.kind = subject->kind, .name = buffer_bytes(&subject->name)};
    struct buffer error = {0}, last_lines = {0};

    if (subject->is_named_by_argument) drop_first_argument(call, subject->key_count);
    compile(engine, buffer_bytes(&subject->source), &runnable, &error);

    struct debugger *debugger = debugger_attach(engine, buffer_bytes(&subject->source), console);
    if (error.size)
        reply_and_free_error(call, &error);
    else
        script_run_in(&interpreter, call, runnable, subject->key_count);
    debugger_detach(debugger, &last_lines);

    bytes_copy(output_insert(call->reply.output, 0, last_lines.size), buffer_bytes(&last_lines));
    buffer_free(&last_lines);
    output_free(&interpreter.command_reply);
    interpreter_reset(&interpreter, subject->kind, true);
}

void subject_free(struct subject *subject)
{
    buffer_free(&subject->source);
    buffer_free(&subject->name);
}
