#include "scripting/debugger/debugger.h"

#include "net/clock.h"
#include "net/memory.h"
#include "scripting/debugger/describe.h"
#include "scripting/debugger/state.h"
#include "scripting/state.h"
#include "scripting/ticks.h"

enum { VALUE_SIZE_DEFAULT = 256, WORDS_SHOWN_MAX = 10 };

#define REASON_STEP "step over"
#define REASON_TIMEOUT "timeout reached, infinite loop?"

static void split_lines(struct debugger *debugger, struct bytes source)
{
    const char *at = source.data, *end = at + source.size;

    while (end > at && (end[-1] == '\n' || end[-1] == '\r')) end--;
    debugger->line_count = 1;
    for (const char *each = at; each < end; each++) debugger->line_count += *each == '\n';
    debugger->lines = mem_zalloc(((size_t)debugger->line_count + 1) * sizeof *debugger->lines);
    for (int line = 1; line <= debugger->line_count; line++) {
        const char *line_end = line < debugger->line_count ? rawmemchr(at, '\n') : end;

        debugger->lines[line].text = (struct bytes){at, (size_t)(line_end - at)};
        at = line_end + 1;
    }
}

struct debugger *debugger_attach(struct engine *engine, struct bytes source, struct console *console)
{
    struct debugger *debugger = engine->debugger = mem_zalloc(sizeof *debugger);

    debugger->engine = engine;
    debugger->console = console;
    debugger->transcript.value_size_max = VALUE_SIZE_DEFAULT;
    debugger->is_stepping = true;
    debugger->resumed_us = clock_steady_us();
    split_lines(debugger, source);
    return debugger;
}

void debugger_detach(struct debugger *debugger, struct buffer *resp)
{
    debugger->transcript.line.size = 0; /* An error may have cut it short. */
    transcript_say(&debugger->transcript, "<endsession>");
    transcript_flush(&debugger->transcript, resp);
    transcript_free(&debugger->transcript);
    debugger->engine->debugger = NULL;
    mem_free(debugger->lines);
    mem_free(debugger);
}

bool frame_is_in_source(const lua_Debug *frame)
{
    return !strcmp(frame->source, "@user_script") || !strcmp(frame->source, "@user_function");
}

static bool has_line(const struct debugger *debugger, int line) { return line >= 1 && line <= debugger->line_count; }

void debugger_show_line(struct debugger *debugger, int line)
{
    struct source_line shown =
        has_line(debugger, line) ? debugger->lines[line] : (struct source_line){BYTES(""), false};

    buffer_printf(&debugger->transcript.line, "%s%c%-3d ", line == debugger->current_line ? "->" : "  ",
                  shown.has_breakpoint ? '#' : ' ', line);
    buffer_append(&debugger->transcript.line, shown.text);
    transcript_end_line(&debugger->transcript);
}

void debugger_show_command(struct debugger *debugger, const struct bytes *argv, int argc, const char *reply)
{
    struct transcript *transcript = &debugger->transcript;

    buffer_append(&transcript->line, BYTES("<redis>"));
    for (int i = 0; i < MIN(argc, WORDS_SHOWN_MAX); i++) {
        buffer_append_char(&transcript->line, ' ');
        buffer_append(&transcript->line, bytes_slice(argv[i], 0, MIN(argv[i].size, transcript->value_size_max)));
    }
    if (argc > WORDS_SHOWN_MAX) buffer_printf(&transcript->line, " ... (%d more)", argc - WORDS_SHOWN_MAX);
    transcript_end_line(transcript);

    if (*reply == '-') transcript_say(transcript, "<error> %.*s", (int)strcspn(reply, "\r"), reply);
    buffer_append(&transcript->line, BYTES("<reply> "));
    describe_reply(transcript, reply);
    transcript_end_value(transcript);
}

/* Returns 0 if the script has to end instead. The host gets its turns meanwhile, so the timer can rest. */
static int await_command(struct debugger *debugger, struct bytes **argv)
{
    struct engine *engine = debugger->engine;
    lua_State *running = ticks_begin(NULL);
    int argc = 0;

    while (!engine->stop_error && !(argc = debugger->console->receive(debugger->console, argv)))
        engine->stop_error = engine->host->tick(engine->host) ?: debugger_on_tick(debugger);
    ticks_end(running);
    debugger->resumed_us = clock_steady_us();
    return argc;
}

/* Obeys the user until told to go on. */
static void converse(struct debugger *debugger, lua_State *lua)
{
    debugger->is_stopped = true;
    while (debugger->is_stopped && !debugger->engine->stop_error) {
        struct buffer resp = {0};
        struct bytes *argv = NULL;

        transcript_flush(&debugger->transcript, &resp);
        debugger->console->send(debugger->console, &resp);
        int argc = await_command(debugger, &argv);
        if (argc) debugger_obey(debugger, lua, argv, argc);
    }
    debugger->stop_reason = NULL;
    ticks_poll(lua);
}

void debugger_on_line(struct debugger *debugger, lua_State *lua, lua_Debug *frame)
{
    int line = frame->currentline;
    const char *reason = debugger->stop_reason;

    if (debugger->is_stopped || debugger->engine->stop_error) return;
    if (!reason && has_line(debugger, line) && debugger->lines[line].has_breakpoint) reason = "break point";
    if (!reason && debugger->is_stepping) reason = REASON_STEP;
    if (!reason || !lua_getinfo(lua, "S", frame) || !frame_is_in_source(frame)) return;

    debugger->current_line = line;
    transcript_say(&debugger->transcript, "* Stopped at %d, stop reason = %s", line, reason);
    debugger_show_line(debugger, line);
    converse(debugger, lua);
}

void debugger_on_command(struct debugger *debugger, const struct bytes *argv, int argc, const char *reply)
{
    if (debugger->is_stepping && !debugger->is_stopped) debugger_show_command(debugger, argv, argc, reply);
}

const char *debugger_on_tick(struct debugger *debugger)
{
    if ((clock_steady_us() - debugger->resumed_us) / 1000 >= debugger->console->patience_ms)
        debugger->stop_reason = REASON_TIMEOUT;
    return debugger->console->is_closed(debugger->console) ? ERR_ABORTED : NULL;
}

int debugger_breakpoint(lua_State *lua)
{
    struct debugger *debugger = engine_of(lua)->debugger;

    if (debugger) debugger->stop_reason = "redis.breakpoint() called";
    lua_pushboolean(lua, debugger != NULL);
    return 1;
}

int debugger_debug(lua_State *lua)
{
    struct debugger *debugger = engine_of(lua)->debugger;
    lua_Debug caller = {0};

    if (!debugger) return 0;
    if (lua_getstack(lua, 1, &caller)) lua_getinfo(lua, "l", &caller);
    buffer_printf(&debugger->transcript.line, "<debug> line %d: ", caller.currentline);
    for (int i = 1, count = lua_gettop(lua); i <= count; i++) {
        if (i > 1) buffer_append(&debugger->transcript.line, BYTES(", "));
        lua_pushvalue(lua, i);
        describe_value(&debugger->transcript, lua);
    }
    transcript_end_value(&debugger->transcript);
    return 0;
}
