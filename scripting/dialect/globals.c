/* Source cannot name _ENV, so the globals appear only in the few sequences that the compiler makes for a global. */
#include "scripting/dialect/globals.h"

#include "scripting/dialect/values.h"

enum { LOAD_CONSTANT = 3, GET_UPVALUE = 9, GET_IN_UPVALUE = 11, GET_IN_TABLE, GET_FIELD = 14, SET_IN_UPVALUE };

static int operation(uint32_t instruction) { return (int)(instruction & 0x7f); }
static int operand_a(uint32_t instruction) { return (int)(instruction >> 7 & 0xff); }
static int operand_b(uint32_t instruction) { return (int)(instruction >> 16 & 0xff); }
static int operand_c(uint32_t instruction) { return (int)(instruction >> 24); }
static int wide_operand(uint32_t instruction) { return (int)(instruction >> 15); }

/* A walk through one function. */
struct walk {
    lua_State *lua;
    int globals;
    const struct lua_prototype *function;
    int locals_seen, locals_alive;
    int local_ends[UINT8_MAX + 1]; /* By register. */
};

/* Locals have the lowest registers. `at` must not go down between calls. */
static bool is_local(struct walk *walk, int register_index, int at)
{
    const struct lua_prototype *function = walk->function;

    while (walk->locals_alive && walk->local_ends[walk->locals_alive - 1] <= at) walk->locals_alive--;
    for (; walk->locals_seen < function->local_count; walk->locals_seen++) {
        const struct lua_local *local = &function->locals[walk->locals_seen];

        if (local->start > at) break;
        if (local->end > at) walk->local_ends[walk->locals_alive++] = local->end;
    }
    return register_index < walk->locals_alive;
}

/* For the instruction that puts a global in a register. */
static enum globals_use use_by_read(struct walk *walk, int at, int name_constant)
{
    const uint32_t *code = walk->function->code + at;
    int target = operand_a(code[0]);

    if (operation(code[1]) == GET_FIELD && operand_b(code[1]) == target && !is_local(walk, target, at + 1))
        return GLOBALS_FIELDS_READ;
    push_value(walk->lua, &walk->function->constants[name_constant]);
    lua_rawget(walk->lua, walk->globals);
    bool is_guarded = is_table_with_metatable(walk->lua, -1);
    drop(walk->lua, 1);
    return is_guarded ? GLOBALS_READ : GLOBALS_FIELDS_READ;
}

/* Every function ends with a return, so each instruction that is matched here has another after it. */
static enum globals_use use_by_instruction(struct walk *walk, int at, int globals_upvalue)
{
    const uint32_t *code = walk->function->code + at;

    switch (operation(code[0])) {
    case SET_IN_UPVALUE: return operand_a(code[0]) == globals_upvalue ? GLOBALS_ASSIGNED : GLOBALS_FIELDS_READ;
    case GET_IN_UPVALUE:
        return operand_b(code[0]) == globals_upvalue ? use_by_read(walk, at, operand_c(code[0])) : GLOBALS_FIELDS_READ;
    case GET_UPVALUE: /* The long way, for a name that is not among the first 256 constants. */
        if (operand_b(code[0]) != globals_upvalue) return GLOBALS_FIELDS_READ;
        if (operation(code[1]) != LOAD_CONSTANT || operation(code[2]) != GET_IN_TABLE ||
            operand_b(code[2]) != operand_a(code[0]) || operand_c(code[2]) != operand_a(code[1]))
            return GLOBALS_ASSIGNED;
        return use_by_read(walk, at + 2, wide_operand(code[1]));
    default: return GLOBALS_FIELDS_READ;
    }
}

static enum globals_use use_by_function(struct walk *walk, const struct lua_prototype *function, int globals_upvalue)
{
    enum globals_use most = GLOBALS_FIELDS_READ;

    walk->function = function;
    walk->locals_seen = walk->locals_alive = 0;
    for (int at = 0; at < function->code_size; at++) {
        enum globals_use use = use_by_instruction(walk, at, globals_upvalue);
        most = MAX(most, use);
    }
    for (int i = 0; i < function->inner_count; i++) {
        const struct lua_prototype *inner = function->inner[i];

        for (int upvalue = 0; upvalue < inner->upvalue_count; upvalue++) {
            if (inner->upvalues[upvalue].is_in_stack || inner->upvalues[upvalue].index != globals_upvalue) continue;
            enum globals_use use = use_by_function(walk, inner, upvalue);
            most = MAX(most, use);
        }
    }
    return most;
}

enum globals_use globals_use_of(lua_State *lua, int chunk, int globals)
{
    struct walk walk = {.lua = lua, .globals = globals};

    return use_by_function(&walk, value_at(lua, chunk)->closure->prototype, 0);
}
