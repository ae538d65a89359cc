/* layout.h: what lies behind Lua 5.4's public interface, as far as the dialect needs it.
 *
 * Each struct is the start of one of Lua's. The build runs self_test/main.c, which fails if the installed Lua no
 * longer fits them. Code outside this folder goes through values.h. */
#pragma once

#include <lua.h>

#include "net/bytes.h"

_Static_assert(LUA_VERSION_NUM == 504, "the layouts below are those of Lua 5.4");

/* A tag's low bits are one of LUA_TNIL and its kin. */
enum {
    TAG_TYPE = 0x0f,
    TAG_COLLECTABLE = 0x40,
    TAG_INTEGER = LUA_TNUMBER,
    TAG_REAL = LUA_TNUMBER | 0x10,
    TAG_SHORT_STRING = LUA_TSTRING | TAG_COLLECTABLE,
    TAG_TABLE = LUA_TTABLE | TAG_COLLECTABLE,
};

enum { MARK_BLACK = 0x20 }; /* The collector has been through the object, and must hear of what is stored in it. */

/* How every collectable object starts. */
#define OBJECT_HEADER \
    void *next;       \
    uint8_t tag, marks

/* Lua keeps other things in the padding, so a value is stored with value_copy. */
struct lua_value {
    union {
        struct lua_string *string;
        struct lua_table *table;
        struct lua_closure *closure;
        struct lua_c_closure *c_closure;
        void *pointer;
        lua_CFunction function;
        lua_Integer integer;
        lua_Number real;
    };
    uint8_t tag;
};

struct lua_string {
    OBJECT_HEADER;
    uint8_t keyword, short_size;
    unsigned hash;
    size_t long_size;
    char text[];
};

struct lua_table {
    OBJECT_HEADER;
    uint8_t absent_events, node_count_log;
    unsigned array_size; /* At least so many. */
    struct lua_value *array;
    void *nodes, *free_node; /* The second is NULL if the table is all array. */
    struct lua_table *metatable;
};

struct lua_closure {
    OBJECT_HEADER;
    void *gray;
    struct lua_prototype *prototype;
};

struct lua_c_closure {
    OBJECT_HEADER;
    void *gray;
    lua_CFunction function;
    struct lua_value upvalues[];
};

struct lua_upvalue {
    struct lua_string *name;
    uint8_t is_in_stack, index, kind;
};

struct lua_local {
    struct lua_string *name;
    int start, end; /* The instructions during which it has a register. */
};

struct lua_prototype {
    OBJECT_HEADER;
    uint8_t parameter_count, is_variadic, register_count;
    int upvalue_count, constant_count, code_size, line_count, inner_count, local_count;
    int absolute_line_count, first_line, last_line;
    struct lua_value *constants;
    uint32_t *code;
    struct lua_prototype **inner;
    struct lua_upvalue *upvalues;
    void *lines, *absolute_lines;
    struct lua_local *locals;
};

struct lua_frame {
    struct lua_value *function; /* Its arguments follow. */
};

struct lua_thread {
    OBJECT_HEADER;
    struct lua_value *top;
    void *shared;
    struct lua_frame *frame;
};

struct lua_string *luaS_newlstr(lua_State *lua, const char *text, size_t size);
int luaV_tonumber_(const struct lua_value *value, lua_Number *number);
int luaV_lessthan(lua_State *lua, const struct lua_value *a, const struct lua_value *b);
int luaO_rawarith(lua_State *lua, int operation, const struct lua_value *a, const struct lua_value *b,
                  struct lua_value *result);
unsigned luaH_realasize(const struct lua_table *table);
const struct lua_value *luaH_getint(struct lua_table *table, lua_Integer key);
/* Replaces `key[0]` with the next key and puts its value in `key[1]`, unless it was the last. */
int luaH_next(lua_State *lua, struct lua_table *table, struct lua_value *key);

static inline struct lua_thread *thread_of(lua_State *lua) { return (struct lua_thread *)lua; }

static inline int value_type(const struct lua_value *value) { return value->tag & TAG_TYPE; }

static inline void value_copy(struct lua_value *to, const struct lua_value *from)
{
    to->integer = from->integer;
    to->tag = from->tag;
}

static inline void value_set_real(struct lua_value *value, double real)
{
    value->real = real;
    value->tag = TAG_REAL;
}

/* For a number. */
static inline double value_real(const struct lua_value *value)
{
    return LIKELY(value->tag == TAG_REAL) ? value->real : (double)value->integer;
}

/* For a string. */
static inline struct bytes value_bytes(const struct lua_value *value)
{
    const struct lua_string *string = value->string;

    return (struct bytes){string->text, value->tag == TAG_SHORT_STRING ? string->short_size : string->long_size};
}

static inline bool is_in_array(const struct lua_table *table, lua_Integer position)
{
    return (lua_Unsigned)position - 1 < table->array_size;
}

/* The element at a position, which may be nil. It lasts until the table changes. */
static inline const struct lua_value *element_at(struct lua_table *table, lua_Integer position)
{
    return LIKELY(is_in_array(table, position)) ? &table->array[position - 1] : luaH_getint(table, position);
}
