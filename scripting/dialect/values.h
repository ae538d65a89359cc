/* values.h: a C function's arguments and results.
 *
 * Each call into Lua's library costs about as much as a whole small function should. These do what their namesakes
 * there do, inline in the usual case. */
#pragma once

#include <lauxlib.h>

#include "scripting/dialect/layout.h"
#include "scripting/dialect/numbers.h"

/* luaL_error, for the compiler to know that it does not return. */
#define RAISE(lua, ...) (luaL_error(lua, __VA_ARGS__), __builtin_unreachable())

/* Reading */

static inline int stack_size(lua_State *lua)
{
    return (int)(thread_of(lua)->top - thread_of(lua)->frame->function - 1);
}

/* Takes any index but the registry's. A missing argument is nil. The result lasts until the stack grows. */
static inline const struct lua_value *value_at(lua_State *lua, int index)
{
    static const struct lua_value nil;
    const struct lua_value *function = thread_of(lua)->frame->function, *top = thread_of(lua)->top;

    if (index > 0) return LIKELY(index < top - function) ? function + index : &nil;
    return index > LUA_REGISTRYINDEX ? top + index : &function->c_closure->upvalues[lua_upvalueindex(1) - index];
}

static inline int type_at(lua_State *lua, int index) { return value_type(value_at(lua, index)); }

/* Turns a number into text in place. The result has no data for any other value that is not a string. */
static inline struct bytes to_bytes(lua_State *lua, int index)
{
    if (UNLIKELY(type_at(lua, index) != LUA_TSTRING) && !lua_tostring(lua, index)) return (struct bytes){0};
    return value_bytes(value_at(lua, index));
}

static inline struct bytes check_bytes(lua_State *lua, int argument)
{
    if (UNLIKELY(type_at(lua, argument) != LUA_TSTRING)) luaL_checkstring(lua, argument);
    return value_bytes(value_at(lua, argument));
}

static inline double check_number(lua_State *lua, int argument)
{
    const struct lua_value *value = value_at(lua, argument);

    return LIKELY(value_type(value) == LUA_TNUMBER) ? value_real(value) : luaL_checknumber(lua, argument);
}

static inline lua_Integer check_integer(lua_State *lua, int argument)
{
    return number_to_i64(check_number(lua, argument));
}

static inline lua_Integer optional_integer(lua_State *lua, int argument, lua_Integer absent)
{
    return type_at(lua, argument) == LUA_TNIL ? absent : check_integer(lua, argument);
}

/* 5.1 narrows most integer arguments to an int, which also keeps sums of them from overflowing. */
static inline lua_Integer check_int(lua_State *lua, int argument) { return (int)check_integer(lua, argument); }

static inline lua_Integer optional_int(lua_State *lua, int argument, lua_Integer absent)
{
    return type_at(lua, argument) == LUA_TNIL ? absent : check_int(lua, argument);
}

static inline struct lua_table *check_table(lua_State *lua, int argument)
{
    if (UNLIKELY(value_at(lua, argument)->tag != TAG_TABLE)) luaL_checktype(lua, argument, LUA_TTABLE);
    return value_at(lua, argument)->table;
}

static inline bool is_table_with_metatable(lua_State *lua, int index)
{
    return value_at(lua, index)->tag == TAG_TABLE && value_at(lua, index)->table->metatable;
}

/* False only for a table that surely has no keys but positions. */
static inline bool may_have_fields(lua_State *lua, int table) { return value_at(lua, table)->table->free_node; }

/* Writing */

static inline void drop(lua_State *lua, int count) { thread_of(lua)->top -= count; }

static inline void push_value(lua_State *lua, const struct lua_value *value)
{
    value_copy(thread_of(lua)->top++, value);
}

static inline void push_number(lua_State *lua, double number) { value_set_real(thread_of(lua)->top++, number); }

static inline void push_bytes(lua_State *lua, struct bytes bytes) { lua_pushlstring(lua, bytes.data, bytes.size); }

/* lua_rawgeti. */
static inline int push_element(lua_State *lua, struct lua_table *table, lua_Integer position)
{
    const struct lua_value *element = element_at(table, position);
    int type = value_type(element);

    push_value(lua, type == LUA_TNIL ? &(struct lua_value){0} : element); /* Tables have nils of their own. */
    return type;
}

/* lua_rawseti. */
static inline void pop_element(lua_State *lua, int index, lua_Integer position)
{
    struct lua_table *table = value_at(lua, index)->table;

    if (LIKELY(is_in_array(table, position) && !(table->marks & MARK_BLACK)))
        value_copy(&table->array[position - 1], --thread_of(lua)->top);
    else
        lua_rawseti(lua, index, position);
}

static inline void add_bytes(luaL_Buffer *buffer, struct bytes bytes)
{
    if (UNLIKELY(bytes.size > buffer->size - buffer->n)) luaL_prepbuffsize(buffer, bytes.size);
    bytes_copy(luaL_buffaddr(buffer) + luaL_bufflen(buffer), bytes);
    luaL_addsize(buffer, bytes.size);
}

/* luaL_addvalue. */
static inline void add_top(luaL_Buffer *buffer)
{
    const struct lua_value *value = value_at(buffer->L, -1);

    if (LIKELY(value_type(value) == LUA_TSTRING && value_bytes(value).size <= buffer->size - buffer->n)) {
        add_bytes(buffer, value_bytes(value));
        drop(buffer->L, 1);
    } else {
        luaL_addvalue(buffer);
    }
}
