/* Lua: source text, and data for the two codecs that are written here. */
#include "scripting/dialect/source.h"
#include "scripting/shebang.h"
#include "scripting/state.h"
#include "tests/fuzz/fuzz.h"

enum { MEMORY_LIMIT = 2 << 20 };

/* The size of the first word picks the reply. */
static const char *answer(UNUSED struct script_host *host, struct bytes *argv, UNUSED int argc)
{
    static const char *const replies[] = {
        "*3\r\n:-1\r\n$-1\r\n*-1\r\n",  "-ERR no\r\n", "%1\r\n,1.5\r\n~2\r\n#t\r\n_\r\n", "$1\r\n7\r\n", "+OK\r\n",
        "*2\r\n(12\r\n=5\r\ntxt:a\r\n",
    };
    return replies[argv[0].size % COUNT_OF(replies)];
}

static enum command_check judge(UNUSED struct script_host *host, struct bytes *argv, UNUSED int argc)
{
    return argv[0].size % (COMMAND_WRONG_ARITY + 1);
}

static const char *go_on(UNUSED struct script_host *host) { return NULL; }

static struct engine *start_engine(void)
{
    struct engine *engine = engine_create(ENGINE_FOR_EVAL);

    engine_limit_memory(engine, MEMORY_LIMIT);
    return engine;
}

/* Returns the script's error, which is empty if it has replied. */
static struct bytes invoke(struct engine *engine, int routine, const struct bytes words[2], enum resp_version version)
{
    struct output output = {0};
    struct script_host host = {.call = answer, .check = judge, .tick = go_on, .version = RESP2};
    struct invocation invocation = {
        routine, BYTES("fuzzed"), words, words, 2, 2, &(struct resp_writer){.output = &output, .version = version}};
    struct script_failure failure = engine_run(engine, &invocation, &host);
    struct bytes reply = buffer_bytes(&output.buffer);

    if (!failure.error.data) cut_reply(&reply);
    ASSERT(!reply.size);
    output_free(&output);
    return failure.error;
}

static size_t count_lines(struct bytes text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++) count += text.data[i] == '\n';
    return count;
}

static void check_translation(lua_State *lua, struct bytes source)
{
    source_push_translation(lua, source);
    ASSERT(count_lines(to_bytes(lua, -1)) == count_lines(source));
    lua_pop(lua, 1);
}

/* What a script would have changed if it had got out of the sandbox. */
static const char witness[] =
    "assert(rawget(_G, 'a') == nil and rawget(string, 'a') == nil and not pcall(function() return a end))\n"
    "assert(not pcall(function() a = 1 end) and not pcall(function() table.a = 1 end))\n"
    "assert(('a'):rep(2) == 'aa' and redis.call('get') == '7' and math.floor(1.5) == 1 and type(unpack) == "
    "'function')\n"
    "assert(getmetatable(1) == nil and getmetatable(nil) == nil and getmetatable(type) == nil)";

static void run_source(struct bytes source)
{
    const struct bytes words[] = {BYTES("key"), BYTES("12")};
    struct engine *engine = start_engine();
    struct buffer error = {0}, name = {0};

    check_translation(engine->lua, source);
    shebang_parse_script(source, &(unsigned){0}, &error);
    shebang_parse_library(source, &name, &error);

    int routine = engine_compile(engine, shebang_skip(source), &error);
    if (routine != NO_ROUTINE) {
        invoke(engine, routine, words, source.size % 2 ? RESP2 : RESP3);
        engine_limit_memory(engine, SIZE_MAX);
        ASSERT_SAME(invoke(engine, engine_compile(engine, bytes_of(witness), &error), words, RESP2), BYTES(""));
    }
    buffer_free(&error);
    buffer_free(&name);
    engine_destroy(engine);
}

FUZZ_TARGET(lua, .size_max = 2048, .run = run_source);

/* Each codec has a script that asserts its promises, and one engine for all inputs. */

static struct engine *codec_engine;
static int codec_routine;

static void set_up_codec(const char *script)
{
    codec_engine = engine_create(ENGINE_FOR_EVAL);
    codec_routine = engine_compile(codec_engine, bytes_of(script), &(struct buffer){0});
    ASSERT(codec_routine != NO_ROUTINE);
}

static void run_codec(struct bytes first, struct bytes second)
{
    struct bytes error = invoke(codec_engine, codec_routine, (struct bytes[]){first, second}, RESP2);

    if (!bytes_start_with(error, BYTES("ERR stopped"))) ASSERT_SAME(error, BYTES(""));
}

/* One round may lose something, such as tables that nest too deep. A second may not. */
static void set_up_cmsgpack(void)
{
    set_up_codec("local function repack(data) return cmsgpack.pack(true, cmsgpack.unpack(data)):sub(2) end\n"
                 "local data, limit = ARGV[1], #ARGV[1] % 4\n"
                 "pcall(cmsgpack.unpack_limit, data, limit, data:byte(-1))\n"
                 "local is_valid, packed = pcall(repack, data)\n"
                 "if not is_valid then return end\n"
                 "local offset = #data > 0 and 0 or -1\n"
                 "while offset >= 0 do offset = cmsgpack.unpack_one(data, offset) end\n"
                 "is_valid, packed = pcall(repack, packed)\n"
                 "assert(not is_valid or #repack(packed) == #packed)");
}

static void run_cmsgpack(struct bytes input) { run_codec(input, BYTES("")); }

FUZZ_TARGET(cmsgpack, .size_max = 8192, .set_up = set_up_cmsgpack, .run = run_cmsgpack);

static void set_up_struct(void)
{
    set_up_codec("local format, data = ARGV[1], ARGV[2]\n"
                 "local has_size, size = pcall(struct.size, format)\n"
                 "pcall(struct.unpack, format, data, tonumber(data:match('^%S*')))\n"
                 "pcall(struct.pack, format, data, data, -2^63, 2^64, 0/0, data)\n"
                 "local values = {pcall(struct.unpack, format, data)}\n"
                 "if not has_size then return pcall(struct.pack, format, unpack(values, 2)) end\n"
                 "assert(values[1] == (size <= #data), values[2])\n"
                 "if not values[1] then return end\n"
                 "local packed = struct.pack(format, unpack(values, 2))\n"
                 "assert(#packed == size and values[#values] == size + 1)\n"
                 "for i, value in ipairs({true, struct.unpack(format, packed)}) do\n"
                 "    assert(value == values[i] or value ~= value or math.abs(values[i]) >= 2^53)\n"
                 "end");
}

/* A format on the first line, and data after it. */
static void run_struct(struct bytes input)
{
    struct bytes format = cut_line(&input);
    run_codec(format, input);
}

FUZZ_TARGET(struct, .size_max = 512, .set_up = set_up_struct, .run = run_struct);
