/* The linker sends each call to NAME between the object files of liblua to __wrap_NAME here, and __real_NAME is the
 * original. CMakeLists.txt lists the names. */
#include "scripting/dialect/internals.h"

#include <lauxlib.h>
#include <math.h>
#include <string.h>

#include "scripting/dialect/messages.h"
#include "scripting/dialect/numbers.h"
#include "scripting/dialect/wrap.h"

_Static_assert(LUA_VERSION_NUM == 504, "the layouts below are those of Lua 5.4");

/* The start of every collectable object, and the rest of a string's header. */
struct object {
    struct object *next;
    uint8_t tag, marks;
    uint8_t keyword, short_size;
    unsigned hash;
    size_t long_size;
    char text[];
};

struct value {
    union {
        struct object *object;
        lua_Integer integer;
        lua_Number real;
    };
    uint8_t tag;
};

enum { TAG_TYPE = 0x0f, TAG_INTEGER = LUA_TNUMBER, TAG_REAL = LUA_TNUMBER | 0x10, TAG_COLLECTABLE = 0x40 };
enum { EVENT_LEN = 4, EVENT_ADD = 6 }; /* The arithmetic events follow in the order of LUA_OPADD and its kin. */

struct object *luaS_newlstr(lua_State *lua, const char *text, size_t size);
int luaV_tonumber_(const struct value *value, lua_Number *number);
int luaO_rawarith(lua_State *lua, int operation, const struct value *a, const struct value *b, struct value *result);
unsigned luaH_realasize(const struct object *table);
const struct value *luaH_getint(struct object *table, lua_Integer key);

void internals_unreserve(lua_State *lua, const char *keyword)
{
    CONTAINER_OF(lua_pushstring(lua, keyword), struct object, text)->keyword = 0;
    lua_pop(lua, 1);
}

/* Numbers are doubles */

WRAP(void, lua_pushinteger, lua_State *lua, lua_Integer integer) { lua_pushnumber(lua, (lua_Number)integer); }

void internals_push_index(lua_State *lua, lua_Integer index) { __real_lua_pushinteger(lua, index); }

WRAP(lua_Integer, lua_tointegerx, lua_State *lua, int index, int *is_number)
{
    return number_to_i64(lua_tonumberx(lua, index, is_number));
}

WRAP(size_t, luaO_str2num, const char *text, struct value *result)
{
    size_t size = strlen(text);
    double number;

    if (text[0] == '0' && !strncmp(text, INDEX_NUMERAL_PREFIX, strlen(INDEX_NUMERAL_PREFIX)))
        return __real_luaO_str2num(text, result);
    if (!number_parse(text, &number)) return 0;
    result->real = number;
    result->tag = TAG_REAL;
    return size + 1;
}

WRAP(void, luaO_tostring, lua_State *lua, struct value *value)
{
    char text[NUMBER_TEXT_MAX];
    char *end = number_write(text, value->tag == TAG_INTEGER ? (double)value->integer : value->real);

    value->object = luaS_newlstr(lua, text, (size_t)(end - text));
    value->tag = value->object->tag | TAG_COLLECTABLE;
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

static bool as_real(const struct value *value, struct value *real)
{
    real->tag = TAG_REAL;
    if (value->tag != TAG_REAL) return luaV_tonumber_(value, &real->real);
    real->real = value->real;
    return true;
}

static bool calculate(lua_State *lua, const struct value *a, const struct value *b, struct value *result, int event)
{
    struct value x, y;

    return as_real(a, &x) && as_real(b, &y) && luaO_rawarith(lua, event - EVENT_ADD + LUA_OPADD, &x, &y, result);
}

WRAP(void, luaT_trybinTM, lua_State *lua, const struct value *a, const struct value *b, struct value *result, int event)
{
    if (!calculate(lua, a, b, result, event)) __real_luaT_trybinTM(lua, a, b, result, event);
}

WRAP(void, luaT_trybinassocTM, lua_State *lua, const struct value *a, const struct value *b, int flipped,
     struct value *result, int event)
{
    __wrap_luaT_trybinTM(lua, flipped ? b : a, flipped ? a : b, result, event);
}

WRAP(void, luaG_opinterror, lua_State *lua, const struct value *a, const struct value *b, const char *operation)
{
    struct value real;
    const struct value *culprit = as_real(a, &real) ? b : a;

    __real_luaG_opinterror(lua, culprit, culprit, operation);
}

/* Tables */

WRAP(const struct value *, luaT_gettm, struct object *metatable, int event, struct object *name)
{
    return event == EVENT_LEN ? NULL : __real_luaT_gettm(metatable, event, name);
}

/* A script's finalizer would run with hooks off, in the middle of some other script. */
WRAP(void, luaC_checkfinalizer, lua_State *lua, struct object *object, struct object *metatable)
{
    if (object->tag != LUA_TTABLE) __real_luaC_checkfinalizer(lua, object, metatable);
}

static bool holds(struct object *table, lua_Integer index) { return luaH_getint(table, index)->tag & TAG_TYPE; }

/* A list with holes has several lengths, and 5.1 finds its one by bisection. Scripts come to depend on that in
 * short lists, such as a command's optional arguments; long ones keep the constant time of 5.4. */
WRAP(lua_Unsigned, luaH_getn, struct object *table)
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

WRAP(void, luaT_tryconcatTM, lua_State *lua)
{
    if (!luaL_getmetafield(lua, -2, "__concat") && !luaL_getmetafield(lua, -1, "__concat")) {
        __real_luaT_tryconcatTM(lua);
        return;
    }

    /* The operands are on top, and Lua keeps five spare slots above them. */
    lua_State *handler = lua_newthread(lua);
    lua_insert(lua, -2);
    lua_pushvalue(lua, -4);
    lua_pushvalue(lua, -4);
    lua_xmove(lua, handler, 3);

    int results, status = lua_resume(handler, lua, 2, &results);
    if (status == LUA_YIELD) luaL_error(lua, MESSAGE_CANNOT_YIELD);
    if (status == LUA_OK) lua_settop(handler, 1);
    lua_xmove(handler, lua, 1);
    if (status != LUA_OK) lua_error(lua);
    lua_replace(lua, -4);
    lua_pop(lua, 1);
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
