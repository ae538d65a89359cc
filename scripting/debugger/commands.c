/* The commands that the user gives while the script is stopped. */
#include "scripting/convert.h"
#include "scripting/debugger/describe.h"
#include "scripting/debugger/state.h"
#include "scripting/dialect/dialect.h"
#include "scripting/state.h"

enum { LIST_CONTEXT = 5, VALUE_SIZE_MIN = 60 };
enum { LEVELS_MAX = 1000 }; /* Finding a level of the stack takes time in proportion to its depth. */

struct order {
    struct debugger *debugger;
    struct transcript *transcript;
    lua_State *lua;
    struct bytes *arguments;
    int count;
};

/* An optional argument. What is not a number in range counts as absent. */
static int64_t number_or(const struct order *order, int index, int64_t absent)
{
    int64_t number;

    if (index >= order->count || !bytes_to_i64(order->arguments[index], &number)) return absent;
    return number >= 0 && number <= INT_MAX ? number : absent;
}

/* Going on */

static void do_continue(const struct order *order)
{
    order->debugger->is_stopped = order->debugger->is_stepping = false;
}

static void do_step(const struct order *order)
{
    order->debugger->is_stopped = false;
    order->debugger->is_stepping = true;
}

static void do_abort(const struct order *order) { order->debugger->engine->stop_error = ERR_ABORTED; }

/* The source */

static void show_around(struct debugger *debugger, int64_t line, int64_t context)
{
    for (int64_t i = MAX(line - context, 1); i <= MIN(line + context, debugger->line_count); i++)
        debugger_show_line(debugger, (int)i);
}

static void do_list(const struct order *order)
{
    int64_t line = number_or(order, 0, 0);

    show_around(order->debugger, line ? line : order->debugger->current_line, number_or(order, 1, LIST_CONTEXT));
}

static void do_whole(const struct order *order) { show_around(order->debugger, 1, INT_MAX); }

static void do_trace(const struct order *order)
{
    const char *relation = "In";
    lua_Debug frame, caller;

    for (int level = 0; level < LEVELS_MAX && lua_getstack(order->lua, level, &frame); level++) {
        lua_getinfo(order->lua, "Snl", &frame);
        if (!frame_is_in_source(&frame)) continue;

        bool is_outermost = *frame.what == 'm' || !lua_getstack(order->lua, level + 2, &caller);
        transcript_say(order->transcript, "%s %s:", relation, frame.name ?: is_outermost ? "top level" : "a function");
        debugger_show_line(order->debugger, frame.currentline);
        relation = "From";
    }
}

/* Breakpoints */

static void show_breakpoints(const struct order *order)
{
    struct debugger *debugger = order->debugger;
    int count = 0;

    for (int line = 1; line <= debugger->line_count; line++) count += debugger->lines[line].has_breakpoint;
    if (count)
        transcript_say(order->transcript, "%d breakpoints set:", count);
    else
        transcript_say(order->transcript, "No breakpoints set. Use 'b <line>' to add one.");
    for (int line = 1; line <= debugger->line_count; line++)
        if (debugger->lines[line].has_breakpoint) debugger_show_line(debugger, line);
}

static void change_breakpoint(const struct order *order, int64_t line)
{
    struct debugger *debugger = order->debugger;

    if (line > debugger->line_count) {
        transcript_say(order->transcript, "Wrong line number.");
    } else if (line > 0) {
        debugger->lines[line].has_breakpoint = true;
        show_around(debugger, line, 1);
    } else if (line == 0) {
        for (int i = 1; i <= debugger->line_count; i++) debugger->lines[i].has_breakpoint = false;
        transcript_say(order->transcript, "All breakpoints removed.");
    } else if (line >= -debugger->line_count && debugger->lines[-line].has_breakpoint) {
        debugger->lines[-line].has_breakpoint = false;
        transcript_say(order->transcript, "Breakpoint removed.");
    } else {
        transcript_say(order->transcript, "No breakpoint in the specified line.");
    }
}

static void do_break(const struct order *order)
{
    if (!order->count) show_breakpoints(order);
    for (int i = 0; i < order->count; i++) {
        int64_t line;

        if (bytes_to_i64(order->arguments[i], &line))
            change_breakpoint(order, line);
        else
            transcript_say(order->transcript, "Invalid argument:'%.*s'", BYTES_PRINTF(order->arguments[i]));
    }
}

/* Values */

/* Shows and pops the value on top of the stack. */
static void show_value(const struct order *order, const char *label)
{
    buffer_append(&order->transcript->line, bytes_of(label));
    describe_value(order->transcript, order->lua);
    transcript_end_value(order->transcript);
}

static void show_locals(const struct order *order)
{
    bool has_any = false;
    const char *name;
    lua_Debug frame;

    lua_getstack(order->lua, 0, &frame);
    for (int i = 1; (name = lua_getlocal(order->lua, &frame, i)); i++) {
        if (*name == '(') { /* One of Lua's own, such as the state of a loop. */
            lua_pop(order->lua, 1);
            continue;
        }
        buffer_printf(&order->transcript->line, "<value> %s", name);
        show_value(order, " = ");
        has_any = true;
    }
    if (!has_any) transcript_say(order->transcript, "No local variables in the current context.");
}

/* Pushes what the name means to the code of one frame: its latest local of that name, or else an upvalue. */
static bool push_variable_of(lua_State *lua, lua_Debug *frame, struct bytes wanted)
{
    const char *name;
    int latest = 0;

    for (int i = 1; (name = lua_getlocal(lua, frame, i)); i++, lua_pop(lua, 1))
        if (bytes_equal(bytes_of(name), wanted) && *name != '(') latest = i;
    if (latest) return lua_getlocal(lua, frame, latest);

    lua_getinfo(lua, "f", frame);
    for (int i = 1; (name = lua_getupvalue(lua, -1, i)); i++, lua_pop(lua, 1))
        if (bytes_equal(bytes_of(name), wanted) && *name) return true;
    lua_pop(lua, 1);
    return false;
}

static bool push_variable(const struct order *order, struct bytes name)
{
    lua_Debug frame;

    for (int level = 0; level < LEVELS_MAX && lua_getstack(order->lua, level, &frame); level++)
        if (push_variable_of(order->lua, &frame, name)) return true;

    bool is_keys = bytes_equal(name, BYTES("KEYS"));
    if (order->debugger->engine->kind != ENGINE_FOR_EVAL || !(is_keys || bytes_equal(name, BYTES("ARGV"))))
        return false;
    lua_getglobal(order->lua, is_keys ? "KEYS" : "ARGV");
    return true;
}

static void do_print(const struct order *order)
{
    if (!order->count)
        show_locals(order);
    else if (push_variable(order, order->arguments[0]))
        show_value(order, "<value> ");
    else
        transcript_say(order->transcript, "No such variable.");
}

static void do_maxlen(const struct order *order)
{
    struct transcript *transcript = order->transcript;

    if (order->count) {
        int64_t size = number_or(order, 0, 0);
        transcript->value_size_max = size ? (size_t)MIN(MAX(size, VALUE_SIZE_MIN), LINE_SIZE_MAX) : LINE_SIZE_MAX;
        transcript->knows_of_trimming = true;
    }
    if (transcript->value_size_max == LINE_SIZE_MAX)
        transcript_say(transcript, "<value> replies are unlimited.");
    else
        transcript_say(transcript, "<value> replies are truncated at %zu bytes.", transcript->value_size_max);
}

/* Running more */

/* Compiles the arguments as an expression, or else as statements. Pushes the function or an error. */
static bool compile(const struct order *order)
{
    struct bytes prefix = BYTES("return");
    struct buffer code = {0};

    buffer_append(&code, prefix);
    for (int i = 0; i < order->count; i++) {
        buffer_append_char(&code, ' ');
        buffer_append(&code, order->arguments[i]);
    }
    int status = dialect_load(order->lua, buffer_bytes(&code), "@ldb_eval");
    if (status != LUA_OK)
        status = dialect_load(order->lua, bytes_slice(buffer_bytes(&code), prefix.size, code.size), "@ldb_eval");
    buffer_free(&code);
    return status == LUA_OK;
}

static void show_error(const struct order *order)
{
    lua_State *lua = order->lua;

    if (lua_istable(lua, -1)) push_field(lua, lua_gettop(lua), "err", LUA_TSTRING);
    if (lua_isstring(lua, -1))
        transcript_say(order->transcript, "<error> %s", lua_tostring(lua, -1));
    else
        show_value(order, "<error> ");
}

/* The stopped script is inside a hook, where Lua calls no other. In a coroutine the code stays within reach of ticks.
 */
static void do_eval(const struct order *order)
{
    lua_State *lua = order->lua, *coroutine = lua_newthread(lua);
    int result_count;

    if (!compile(order)) {
        show_error(order);
        return;
    }
    lua_xmove(lua, coroutine, 1);
    bool succeeded = lua_resume(coroutine, lua, 0, &result_count) == LUA_OK;
    if (succeeded || !lua_gettop(coroutine)) lua_settop(coroutine, 1);
    lua_xmove(coroutine, lua, 1);
    succeeded ? show_value(order, "<retval> ") : show_error(order);
}

static void do_redis(const struct order *order)
{
    struct script_host *host = order->debugger->engine->host;

    debugger_show_command(order->debugger, order->arguments, order->count,
                          host->call(host, order->arguments, order->count));
}

/* The table */

static void do_help(const struct order *order);

/* Each also answers to its first letter. */
static const struct {
    const char *name;
    void (*run)(const struct order *order);
    const char *syntax, *summary;
} commands[] = {
    {"help", do_help, "", "Show these lines."},
    {"step", do_step, "", "Run up to the next line."},
    {"next", do_step, "", "The same as step."},
    {"continue", do_continue, "", "Run up to the next breakpoint."},
    {"list", do_list, "[line [n]]", "Show n lines on each side of a line; 0 is the current one."},
    {"whole", do_whole, "", "Show all the source."},
    {"print", do_print, "[name]", "Show one variable, or all the locals."},
    {"break", do_break, "[line ...]", "Show or set breakpoints; -line removes one, 0 removes all."},
    {"trace", do_trace, "", "Show the calls that led here."},
    {"eval", do_eval, "code", "Run Lua code, which sees the globals but no locals."},
    {"redis", do_redis, "command ...", "Run a command as the script would."},
    {"maxlen", do_maxlen, "[bytes]", "Show or set where values are trimmed; 0 for nowhere."},
    {"abort", do_abort, "", "End the script. In sync mode its writes stay."},
};

static void do_help(const struct order *order)
{
    enum { USAGE_WIDTH = 20 };

    transcript_say(order->transcript, "Lua debugger commands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *name = commands[i].name;
        transcript_say(order->transcript, "[%c]%s %-*s%s", *name, name + 1, USAGE_WIDTH - (int)strlen(name),
                       commands[i].syntax, commands[i].summary);
    }
    transcript_say(order->transcript, "In a script, redis.debug(...) shows values and redis.breakpoint() stops.");
}

void debugger_obey(struct debugger *debugger, lua_State *lua, struct bytes *argv, int argc)
{
    struct order order = {debugger, &debugger->transcript, lua, argv + 1, argc - 1};
    int top = lua_gettop(lua);

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        bool is_named = bytes_is(argv[0], commands[i].name) || bytes_is(argv[0], (char[]){*commands[i].name, '\0'});
        bool needs_arguments = *commands[i].syntax && *commands[i].syntax != '[';

        if (!is_named || (needs_arguments && !order.count)) continue;
        commands[i].run(&order);
        lua_settop(lua, top);
        return;
    }
    transcript_say(order.transcript, "<error> Unknown Redis Lua debugger command or wrong number of arguments.");
}
