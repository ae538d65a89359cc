#include "scripting/redis_table.h"

#include "net/log.h"
#include "net/real.h"
#include "scripting/convert.h"
#include "scripting/debugger/debugger.h"
#include "scripting/digest.h"
#include "scripting/errors.h"
#include "scripting/state.h"

/* The newest Redis whose commands slotd has, as in INFO. */
#define REDIS_VERSION "7.4.0"
enum { REDIS_VERSION_NUMBER = 0x070400 };

/* Commands */

enum { FEW_WORDS = 16 };

/* A command's words. Strings stay on Lua's stack; numbers need text of their own. */
struct words {
    struct bytes *argv;
    int argc;
    struct bytes few[FEW_WORDS];
    char few_numbers[FEW_WORDS][DOUBLE_TEXT_MAX];
};

/* Reads all of a Lua function's arguments. Returns an error, or NULL. */
static inline const char *read_words(lua_State *lua, struct words *words)
{
    int count = words->argc = stack_size(lua);
    char *numbers = (char *)words->few_numbers;

    words->argv = words->few;
    if (!count) return "ERR Please specify at least one argument for this redis lib call";
    if (count > FEW_WORDS) {
        words->argv = lua_newuserdatauv(lua, (size_t)count * (sizeof *words->argv + DOUBLE_TEXT_MAX), 0);
        numbers = (char *)(words->argv + count);
    }
    for (int i = 0; i < count; i++) {
        int type = type_at(lua, i + 1);

        if (type == LUA_TSTRING) {
            words->argv[i] = to_bytes(lua, i + 1);
        } else if (type == LUA_TNUMBER) {
            /* Adding zero turns -0 into 0. */
            words->argv[i] = double_to_bytes(numbers, check_number(lua, i + 1) + 0.0);
            numbers += DOUBLE_TEXT_MAX;
        } else {
            return "ERR Lua redis lib command arguments must be strings or integers";
        }
    }
    return NULL;
}

/* Pushes the reply, and returns false if it is an error. */
static bool run_command(lua_State *lua)
{
    struct script_host *host = engine_of(lua)->host;
    struct words words;
    const char *error = read_words(lua, &words);

    if (error) {
        push_error(lua, bytes_of(error));
        return false;
    }
    const char *reply = host->call(host, words.argv, words.argc);
    struct debugger *debugger = engine_of(lua)->debugger;
    if (UNLIKELY(debugger)) debugger_on_command(debugger, words.argv, words.argc, reply);
    push_reply(lua, reply);
    return *reply != '-';
}

static int redis_call(lua_State *lua) { return run_command(lua) ? 1 : lua_error(lua); }

static int redis_pcall(lua_State *lua)
{
    run_command(lua);
    return 1;
}

static int redis_acl_check_cmd(lua_State *lua)
{
    struct script_host *host = engine_of(lua)->host;
    struct words words;
    const char *error = read_words(lua, &words);

    if (error) raise_error(lua, error);

    enum command_check check = host->check(host, words.argv, words.argc);
    if (check == COMMAND_UNKNOWN) raise_error(lua, "ERR Invalid command passed to redis.acl_check_cmd()");
    if (check == COMMAND_WRONG_ARITY) raise_error(lua, "ERR Wrong number of args for redis.acl_check_cmd()");
    lua_pushboolean(lua, check == COMMAND_ALLOWED);
    return 1;
}

static int redis_setresp(lua_State *lua)
{
    if (lua_gettop(lua) != 1) raise_error(lua, "ERR redis.setresp() requires one argument.");

    lua_Integer version = lua_tointeger(lua, 1);
    if (version != RESP2 && version != RESP3) raise_error(lua, "ERR RESP version must be 2 or 3.");
    engine_of(lua)->host->version = (enum resp_version)version;
    return 0;
}

static int redis_set_repl(lua_State *lua)
{
    if (lua_gettop(lua) != 1) raise_error(lua, "ERR redis.set_repl() requires one argument.");

    lua_Integer targets = lua_tointeger(lua, 1);
    if (targets < 0 || targets > EFFECTS_TO_ALL)
        raise_error(lua, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    engine_of(lua)->host->effect_targets = (unsigned)targets;
    return 0;
}

/* Scripts are always replicated by their effects. */
static int redis_replicate_commands(lua_State *lua)
{
    lua_pushboolean(lua, true);
    return 1;
}

/* Replies */

static bool has_one_string(lua_State *lua)
{
    if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING) return true;
    push_error(lua, BYTES("ERR wrong number or type of arguments"));
    return false;
}

static int redis_status_reply(lua_State *lua)
{
    if (has_one_string(lua)) wrap_in_table(lua, "ok");
    return 1;
}

/* The first word is the error's code, unless it is the only one. */
static int redis_error_reply(lua_State *lua)
{
    if (!has_one_string(lua)) return 1;

    struct bytes text = to_bytes(lua, 1);
    if (text.size && text.data[0] == '-') text = bytes_slice(text, 1, text.size);
    while (text.size && (text.data[text.size - 1] == '\r' || text.data[text.size - 1] == '\n')) text.size--;
    lua_pushstring(lua, memchr(text.data, ' ', text.size) ? "" : "ERR ");
    push_bytes(lua, text);
    lua_concat(lua, 2);
    wrap_in_table(lua, "err");
    return 1;
}

/* The rest */

static int redis_sha1hex(lua_State *lua)
{
    if (lua_gettop(lua) != 1) raise_error(lua, "ERR wrong number of arguments");

    struct digest digest = digest_of(to_bytes(lua, 1));
    push_bytes(lua, digest_bytes(&digest));
    return 1;
}

static int redis_log(lua_State *lua)
{
    int count = lua_gettop(lua);
    lua_Integer level = lua_tointeger(lua, 1);
    luaL_Buffer line;

    if (count < 2) raise_error(lua, "ERR redis.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1)) raise_error(lua, "ERR First argument must be a number (log level).");
    if (level < LOG_DEBUG || level > LOG_WARNING) raise_error(lua, "ERR Invalid log level.");
    luaL_buffinit(lua, &line);
    for (int i = 2; i <= count; i++) {
        struct bytes text = to_bytes(lua, i);

        if (!text.data) continue;
        if (i > 2) luaL_addchar(&line, ' ');
        luaL_addlstring(&line, text.data, text.size);
    }
    luaL_pushresult(&line);
    log_line((enum log_level)level, "%s", lua_tostring(lua, -1));
    return 0;
}

static void set_number(lua_State *lua, const char *name, int value)
{
    lua_pushnumber(lua, value);
    lua_setfield(lua, -2, name);
}

void push_redis_basics(lua_State *lua)
{
    lua_pushcfunction(lua, redis_log);
    wrap_in_table(lua, "log");
    set_number(lua, "LOG_DEBUG", LOG_DEBUG);
    set_number(lua, "LOG_VERBOSE", LOG_VERBOSE);
    set_number(lua, "LOG_NOTICE", LOG_NOTICE);
    set_number(lua, "LOG_WARNING", LOG_WARNING);
    set_number(lua, "REDIS_VERSION_NUM", REDIS_VERSION_NUMBER);
    lua_pushliteral(lua, REDIS_VERSION);
    lua_setfield(lua, -2, "REDIS_VERSION");
}

void push_redis_table(lua_State *lua, enum engine_kind kind)
{
    static const luaL_Reg functions[] = {
        {"acl_check_cmd", redis_acl_check_cmd},
        {"breakpoint", debugger_breakpoint},
        {"call", redis_call},
        {"debug", debugger_debug},
        {"error_reply", redis_error_reply},
        {"pcall", redis_pcall},
        {"set_repl", redis_set_repl},
        {"setresp", redis_setresp},
        {"sha1hex", redis_sha1hex},
        {"status_reply", redis_status_reply},
        {NULL, NULL},
    };

    push_redis_basics(lua);
    luaL_setfuncs(lua, functions, 0);
    set_number(lua, "REPL_NONE", 0);
    set_number(lua, "REPL_AOF", EFFECTS_TO_LOG);
    set_number(lua, "REPL_REPLICA", EFFECTS_TO_REPLICAS);
    set_number(lua, "REPL_SLAVE", EFFECTS_TO_REPLICAS);
    set_number(lua, "REPL_ALL", EFFECTS_TO_ALL);
    if (kind != ENGINE_FOR_EVAL) return;
    lua_pushcfunction(lua, redis_replicate_commands);
    lua_setfield(lua, -2, "replicate_commands");
}
