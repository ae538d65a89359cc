/* state.h: the inside of a debugger, for the files of this folder. */
#pragma once

#include "scripting/debugger/debugger.h"
#include "scripting/debugger/transcript.h"

struct source_line {
    struct bytes text;
    bool has_breakpoint;
};

struct debugger {
    struct engine *engine;
    struct console *console;
    struct transcript transcript;

    struct source_line *lines; /* From index 1. */
    int line_count, current_line;

    bool is_stepping;        /* Commands are shown only while stepping. */
    bool is_stopped;         /* What runs meanwhile is the user's `eval`. */
    const char *stop_reason; /* If set, the script stops at its next line. */
    int64_t resumed_us;
};

#define ERR_ABORTED "ERR script aborted for user request"

/* Whether the frame, filled in with "S", runs the source being debugged, and not text given to loadstring. */
bool frame_is_in_source(const lua_Debug *frame);

void debugger_show_line(struct debugger *debugger, int line);
void debugger_show_command(struct debugger *debugger, const struct bytes *argv, int argc, const char *reply);

/* Carries out one command of the user, with the script stopped in `lua`. Some clear is_stopped. */
void debugger_obey(struct debugger *debugger, lua_State *lua, struct bytes *argv, int argc);
