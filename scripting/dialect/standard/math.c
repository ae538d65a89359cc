#include <math.h>

#include "net/random.h"
#include "scripting/dialect/standard/standard.h"

#define RADIANS_PER_DEGREE (M_PI / 180)

static double degrees(double angle) { return angle / RADIANS_PER_DEGREE; }

static double radians(double angle) { return angle * RADIANS_PER_DEGREE; }

static const struct unary {
    const char *name;
    double (*function)(double);
} unary_functions[] = {
    {"abs", fabs},    {"acos", acos},   {"asin", asin}, {"atan", atan},   {"ceil", ceil}, {"cos", cos},
    {"cosh", cosh},   {"deg", degrees}, {"exp", exp},   {"floor", floor}, {"log", log},   {"log10", log10},
    {"rad", radians}, {"sin", sin},     {"sinh", sinh}, {"sqrt", sqrt},   {"tan", tan},   {"tanh", tanh},
};

static int returning(lua_State *lua, double number)
{
    push_number(lua, number);
    return 1;
}

static int math_unary(lua_State *lua)
{
    const struct unary *unary = value_at(lua, lua_upvalueindex(1))->pointer;

    return returning(lua, unary->function(check_number(lua, 1)));
}

static int binary(lua_State *lua, double (*function)(double, double))
{
    double first = check_number(lua, 1);

    return returning(lua, function(first, check_number(lua, 2)));
}

static int math_atan2(lua_State *lua) { return binary(lua, atan2); }

static int math_fmod(lua_State *lua) { return binary(lua, fmod); }

static int math_pow(lua_State *lua) { return binary(lua, pow); }

static int math_ldexp(lua_State *lua)
{
    double fraction = check_number(lua, 1);

    return returning(lua, ldexp(fraction, (int)check_int(lua, 2)));
}

static int math_frexp(lua_State *lua)
{
    int exponent;

    lua_pushnumber(lua, frexp(check_number(lua, 1), &exponent));
    lua_pushinteger(lua, exponent);
    return 2;
}

static int math_modf(lua_State *lua)
{
    double whole, fraction = modf(check_number(lua, 1), &whole);

    lua_pushnumber(lua, whole);
    lua_pushnumber(lua, fraction);
    return 2;
}

static int extreme(lua_State *lua, bool largest)
{
    double best = check_number(lua, 1);

    for (int i = 2, count = stack_size(lua); i <= count; i++) {
        double number = check_number(lua, i);
        if (largest ? number > best : number < best) best = number;
    }
    return returning(lua, best);
}

static int math_max(lua_State *lua) { return extreme(lua, true); }

static int math_min(lua_State *lua) { return extreme(lua, false); }

/* The generator is POSIX's lrand48, so a seed gives the numbers that it gives in Redis. */
static uint64_t *generator_of(lua_State *lua) { return lua_touserdata(lua, lua_upvalueindex(1)); }

static int math_randomseed(lua_State *lua)
{
    *generator_of(lua) = (uint64_t)(uint32_t)check_int(lua, 1) << 16 | 0x330e;
    return 0;
}

static int math_random(lua_State *lua)
{
    uint64_t *state = generator_of(lua);
    int count = stack_size(lua);

    *state = (*state * 0x5deece66d + 11) & ((UINT64_C(1) << 48) - 1);
    double fraction = (double)((*state >> 17) % INT32_MAX) / INT32_MAX;
    if (!count) return returning(lua, fraction);
    if (count > 2) RAISE(lua, "wrong number of arguments");

    lua_Integer low = count == 2 ? check_int(lua, 1) : 1, high = check_int(lua, count);
    luaL_argcheck(lua, low <= high, count, "interval is empty");
    return returning(lua, floor(fraction * (double)(high - low + 1)) + (double)low);
}

int open_math(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"atan2", math_atan2}, {"fmod", math_fmod}, {"frexp", math_frexp}, {"ldexp", math_ldexp}, {"max", math_max},
        {"min", math_min},     {"mod", math_fmod},  {"modf", math_modf},   {"pow", math_pow},     {NULL, NULL},
    };
    static const luaL_Reg random_functions[] = {{"random", math_random}, {"randomseed", math_randomseed}, {NULL, NULL}};

    luaL_newlib(lua, functions);
    for (size_t i = 0; i < COUNT_OF(unary_functions); i++) {
        lua_pushlightuserdata(lua, (void *)&unary_functions[i]);
        lua_pushcclosure(lua, math_unary, 1);
        lua_setfield(lua, -2, unary_functions[i].name);
    }
    *(uint64_t *)lua_newuserdatauv(lua, sizeof(uint64_t), 0) = random_u64();
    luaL_setfuncs(lua, random_functions, 1);
    lua_pushnumber(lua, M_PI);
    lua_setfield(lua, -2, "pi");
    lua_pushnumber(lua, HUGE_VAL);
    lua_setfield(lua, -2, "huge");
    return 1;
}
