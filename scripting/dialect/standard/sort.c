/* table.sort is not stable, so the order of equal elements depends on the method. This is the quicksort of 5.1,
 * with the median of the first, middle and last element as the pivot; 5.4 picks other pivots in long lists. */
#include "scripting/dialect/pace.h"
#include "scripting/dialect/standard/standard.h"

enum { LIST = 1, COMPARATOR, PIVOT }; /* Places on the stack. */

struct sort {
    struct pace pace;
    struct lua_table *list;
    bool has_comparator;
};

/* Stands for the pivot where a position is expected. */
static const lua_Integer THE_PIVOT = LUA_MININTEGER;

static inline const struct lua_value *operand_at(const struct sort *sort, lua_Integer position)
{
    return position == THE_PIVOT ? value_at(sort->pace.lua, PIVOT) : element_at(sort->list, position);
}

static void push_operand(const struct sort *sort, lua_Integer position)
{
    lua_State *lua = sort->pace.lua;

    position == THE_PIVOT ? push_value(lua, value_at(lua, PIVOT)) : (void)push_element(lua, sort->list, position);
}

static bool ask_lua(const struct sort *sort, lua_Integer a, lua_Integer b)
{
    lua_State *lua = sort->pace.lua;

    if (sort->has_comparator) push_value(lua, value_at(lua, COMPARATOR));
    push_operand(sort, a);
    push_operand(sort, b);
    if (sort->has_comparator) lua_call(lua, 2, 1);
    bool less =
        sort->has_comparator ? lua_toboolean(lua, -1) : luaV_lessthan(lua, value_at(lua, -2), value_at(lua, -1));
    drop(lua, stack_size(lua) - PIVOT);
    return less;
}

static inline bool precedes(struct sort *sort, lua_Integer a, lua_Integer b)
{
    pace_add(&sort->pace, 10);
    if (sort->has_comparator) return ask_lua(sort, a, b);

    const struct lua_value *left = operand_at(sort, a), *right = operand_at(sort, b);
    return left->tag == TAG_REAL && right->tag == TAG_REAL ? left->real < right->real : ask_lua(sort, a, b);
}

static void swap(const struct sort *sort, lua_Integer a, lua_Integer b)
{
    lua_State *lua = sort->pace.lua;

    push_element(lua, sort->list, a);
    push_element(lua, sort->list, b);
    pop_element(lua, LIST, a);
    pop_element(lua, LIST, b);
}

/* Returns whether the two had to change places. */
static bool order(struct sort *sort, lua_Integer earlier, lua_Integer later)
{
    bool reversed = precedes(sort, later, earlier);

    if (reversed) swap(sort, earlier, later);
    return reversed;
}

/* Splits a range around its middle element, and returns where that ends up. */
static lua_Integer partition(struct sort *sort, lua_Integer first, lua_Integer middle, lua_Integer last)
{
    lua_State *lua = sort->pace.lua;
    lua_Integer low = first, high = last - 1;

    drop(lua, 1);
    push_element(lua, sort->list, middle);
    swap(sort, middle, last - 1);
    for (;;) {
        while (precedes(sort, ++low, THE_PIVOT))
            if (low > last) RAISE(lua, "invalid order function for sorting");
        while (precedes(sort, THE_PIVOT, --high))
            if (high < first) RAISE(lua, "invalid order function for sorting");
        if (high < low) break;
        swap(sort, low, high);
    }
    swap(sort, last - 1, low);
    return low;
}

/* Recurses into the shorter part only, so the depth is logarithmic. */
static void sort_range(struct sort *sort, lua_Integer first, lua_Integer last)
{
    while (first < last) {
        lua_Integer middle = (first + last) / 2;

        order(sort, first, last);
        if (last - first == 1) return;
        if (!order(sort, first, middle)) order(sort, middle, last);
        if (last - first == 2) return;

        lua_Integer split = partition(sort, first, middle, last);
        if (split - first < last - split) {
            sort_range(sort, first, split - 1);
            first = split + 1;
        } else {
            sort_range(sort, split + 1, last);
            last = split - 1;
        }
    }
}

int table_sort(lua_State *lua)
{
    struct sort sort = {
        .pace.lua = lua, .list = check_table(lua, LIST), .has_comparator = !lua_isnoneornil(lua, COMPARATOR)};

    if (sort.has_comparator) luaL_checktype(lua, COMPARATOR, LUA_TFUNCTION);
    lua_settop(lua, PIVOT);
    sort_range(&sort, 1, (int)lua_rawlen(lua, LIST));
    return 0;
}
