/* The linker sends each call to NAME between the object files of liblua to __wrap_NAME here, and __real_NAME is the
 * original. CMakeLists.txt lists the names. */
#include "scripting/dialect/internals.h"

#include <math.h>
#include <string.h>

#include "scripting/dialect/messages.h"
#include "scripting/dialect/values.h"
#include "scripting/dialect/wrap.h"

enum { EVENT_LEN = 4, EVENT_ADD = 6 }; /* The arithmetic events follow in the order of LUA_OPADD and its kin. */

/* Under this address the registry has a weak list of one: the thread of the last __concat handler. */
static const char spare_thread_key;

void internals_prepare(lua_State *lua)
{
    CONTAINER_OF(lua_pushliteral(lua, "goto"), struct lua_string, text)->keyword = 0;
    lua_pop(lua, 1);

    lua_createtable(lua, 1, 0);
    lua_createtable(lua, 0, 1);
    lua_pushliteral(lua, "v");
    lua_setfield(lua, -2, "__mode");
    lua_setmetatable(lua, -2);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &spare_thread_key);
}

/* Numbers are doubles */

WRAP(void, lua_pushinteger, lua_State *lua, lua_Integer integer) { push_number(lua, (lua_Number)integer); }

WRAP(lua_Integer, lua_tointegerx, lua_State *lua, int index, int *is_number)
{
    return number_to_i64(lua_tonumberx(lua, index, is_number));
}

WRAP(size_t, luaO_str2num, const char *text, struct lua_value *result)
{
    size_t size = strlen(text);
    double number;

    if (text[0] == '0' && !strncmp(text, INDEX_NUMERAL_PREFIX, strlen(INDEX_NUMERAL_PREFIX)))
        return __real_luaO_str2num(text, result);
    if (!number_parse(text, &number)) return 0;
    value_set_real(result, number);
    return size + 1;
}

WRAP(void, luaO_tostring, lua_State *lua, struct lua_value *value)
{
    char text[NUMBER_TEXT_MAX];
    char *end = number_write(text, value_real(value));

    value->string = luaS_newlstr(lua, text, (size_t)(end - text));
    value->tag = value->string->tag | TAG_COLLECTABLE;
}

WRAP(const char *, luaL_tolstring, lua_State *lua, int index, size_t *size)
{
    if (lua_type(lua, index) != LUA_TNUMBER) return __real_luaL_tolstring(lua, index, size);
    lua_pushvalue(lua, index);
    return lua_tolstring(lua, -1, size);
}

/* Stands in for fmod in Lua's `%` alone. It rounds differently, which shows in fractions and beyond 2^53. */
REDIRECTED(double, dialect_modulo, double a, double b) { return a - floor(a / b) * b; }

/* Text takes part in arithmetic, without metamethods */

static bool as_real(const struct lua_value *value, struct lua_value *real)
{
    real->tag = TAG_REAL;
    if (value->tag != TAG_REAL) return luaV_tonumber_(value, &real->real);
    real->real = value->real;
    return true;
}

static bool calculate(lua_State *lua, const struct lua_value *a, const struct lua_value *b, struct lua_value *result,
                      int event)
{
    struct lua_value x, y;

    return as_real(a, &x) && as_real(b, &y) && luaO_rawarith(lua, event - EVENT_ADD + LUA_OPADD, &x, &y, result);
}

WRAP(void, luaT_trybinTM, lua_State *lua, const struct lua_value *a, const struct lua_value *b,
     struct lua_value *result, int event)
{
    if (!calculate(lua, a, b, result, event)) __real_luaT_trybinTM(lua, a, b, result, event);
}

WRAP(void, luaT_trybinassocTM, lua_State *lua, const struct lua_value *a, const struct lua_value *b, int flipped,
     struct lua_value *result, int event)
{
    __wrap_luaT_trybinTM(lua, flipped ? b : a, flipped ? a : b, result, event);
}

WRAP(void, luaG_opinterror, lua_State *lua, const struct lua_value *a, const struct lua_value *b, const char *operation)
{
    struct lua_value real;
    const struct lua_value *culprit = as_real(a, &real) ? b : a;

    __real_luaG_opinterror(lua, culprit, culprit, operation);
}

/* Tables */

/* Lua expects a position to be one of its integers, and takes a long way for a double. */
WRAP(const struct lua_value *, luaH_get, struct lua_table *table, const struct lua_value *key)
{
    if (key->tag == TAG_REAL && LIKELY(number_is_i64(key->real))) return element_at(table, number_to_i64(key->real));
    return __real_luaH_get(table, key);
}

WRAP(int, luaV_flttointeger, lua_Number number, lua_Integer *integer, int rounding)
{
    if (rounding) return __real_luaV_flttointeger(number, integer, rounding);
    *integer = number_to_i64(number);
    return number_is_i64(number);
}

WRAP(const struct lua_value *, luaT_gettm, struct lua_table *metatable, int event, struct lua_string *name)
{
    return event == EVENT_LEN ? NULL : __real_luaT_gettm(metatable, event, name);
}

/* A script's finalizer would run with hooks off, in the middle of some other script. */
WRAP(void, luaC_checkfinalizer, lua_State *lua, struct lua_table *object, struct lua_table *metatable)
{
    if (object->tag != LUA_TTABLE) __real_luaC_checkfinalizer(lua, object, metatable);
}

static bool holds(struct lua_table *table, lua_Integer index) { return value_type(element_at(table, index)); }

/* A list with holes has several lengths, and 5.1 finds its one by bisection. Scripts come to depend on that in
 * short lists, such as a command's optional arguments; long ones keep the constant time of 5.4. */
WRAP(lua_Unsigned, luaH_getn, struct lua_table *table)
{
    enum { SHORT_LIST = 64 };
    unsigned present = 0, absent = luaH_realasize(table);

    if (!absent || absent > SHORT_LIST || holds(table, absent)) return __real_luaH_getn(table);
    while (absent - present > 1) {
        unsigned middle = (present + absent) / 2;
        *(holds(table, middle) ? &present : &absent) = middle;
    }
    return present;
}

/* Only lua_newstate calls this, to draw a hash seed. With a fixed one, equal tables are walked, and so encoded, in
 * the same order on every shard and after a restart. */
WRAP(unsigned, luaS_hash, UNUSED const char *text, UNUSED size_t size, UNUSED unsigned seed) { return 0; }

/* Concatenation
 *
 * Debian's 5.4.4 keeps a pointer into the stack while a __concat handler runs, so the stack must not move: the
 * handler gets a stack of its own, and the collector leaves stacks at their size. */

WRAP(void, luaD_shrinkstack, UNUSED lua_State *lua) {}

static lua_State *push_idle_thread(lua_State *lua)
{
    lua_Debug activation;

    lua_rawgetp(lua, LUA_REGISTRYINDEX, &spare_thread_key);
    push_element(lua, check_table(lua, -1), 1);
    lua_State *thread = lua_tothread(lua, -1);
    if (!thread || lua_status(thread) != LUA_OK || lua_getstack(thread, 0, &activation) || stack_size(thread)) {
        drop(lua, 1);
        thread = lua_newthread(lua);
        push_value(lua, value_at(lua, -1));
        lua_rawseti(lua, -3, 1);
    }
    lua_copy(lua, -1, -2);
    drop(lua, 1);
    return thread;
}

/* The operands are on top, and Lua keeps five spare slots above them. */
WRAP(void, luaT_tryconcatTM, lua_State *lua)
{
    if (!luaL_getmetafield(lua, -2, "__concat") && !luaL_getmetafield(lua, -1, "__concat")) {
        __real_luaT_tryconcatTM(lua);
        return;
    }
    enum { LEFT = -4, RIGHT, HANDLER };
    lua_State *thread = push_idle_thread(lua);
    push_value(thread, value_at(lua, HANDLER));
    push_value(thread, value_at(lua, LEFT));
    push_value(thread, value_at(lua, RIGHT));

    int results, status = lua_resume(thread, lua, 2, &results);
    if (status == LUA_YIELD) luaL_error(lua, MESSAGE_CANNOT_YIELD);
    push_value(lua, value_at(thread, status == LUA_OK ? 1 : -1));
    if (status != LUA_OK) lua_error(lua);
    drop(thread, results);
    lua_copy(lua, -1, LEFT - 1);
    drop(lua, 3);
}

/* Buffers
 *
 * At the memory limit Lua collects garbage and tries again, except for a luaL_Buffer, which calls the allocator itself.
 */

static void *reallocate_buffer(void *lua, void *block, size_t old_size, size_t new_size);

WRAP(lua_Alloc, lua_getallocf, lua_State *lua, void **context)
{
    *context = lua;
    return reallocate_buffer;
}

static void *reallocate_buffer(void *lua, void *block, size_t old_size, size_t new_size)
{
    void *heap;
    lua_Alloc reallocate = __real_lua_getallocf(lua, &heap);
    void *moved = reallocate(heap, block, old_size, new_size);

    if (moved || !new_size) return moved;
    lua_gc(lua, LUA_GCCOLLECT);
    return reallocate(heap, block, old_size, new_size);
}

/* Error texts */

WRAP(const char *, luaO_pushvfstring, lua_State *lua, const char *format, va_list arguments)
{
    char storage[MESSAGE_MAX];
    const char *reworded = messages_reword_runtime_error(storage, format, arguments);

    return reworded ? lua_pushstring(lua, reworded) : __real_luaO_pushvfstring(lua, format, arguments);
}
