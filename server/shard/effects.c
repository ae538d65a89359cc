#include "server/shard/effects.h"

#include "net/resp_parser.h"
#include "server/node.h"
#include "server/shard/spool.h"
#include "server/worker.h"

bool effects_wanted(const struct call *call) { return call->node->records_effects && !(call->flags & CALL_UNRECORDED); }

static inline void append_header(struct buffer *commands, size_t argc)
{
    resp_append_header(spool_reserve(commands, RESP_HEADER_MAX), RESP_ARRAY, (int64_t)argc);
}

static inline void append_word(struct buffer *commands, struct bytes word)
{
    resp_append_bulk(spool_reserve(commands, RESP_HEADER_MAX + word.size + 2), word);
}

void effects_select(struct buffer *commands, int database_index)
{
    append_header(commands, 2);
    append_word(commands, BYTES("SELECT"));
    append_word(commands, I64_BYTES(database_index));
}

void effect_begin(struct call *call, size_t argc)
{
    struct effects *effects = &call->worker->effects;

    call->effects_stated = true;
    if (!effects_wanted(call)) return;
    if (!effects->commands.size)
        effects->first_database = call->database_index;
    else if (effects->database != call->database_index)
        effects_select(&effects->commands, call->database_index);
    effects->database = call->database_index;
    effects->unit_length++;
    append_header(&effects->commands, argc);
}

void effect_word(struct call *call, struct bytes word)
{
    if (effects_wanted(call)) append_word(&call->worker->effects.commands, word);
}

void effect_state(struct call *call, const struct bytes *argv, size_t argc)
{
    effect_begin(call, argc);
    if (!effects_wanted(call)) return;
    for (size_t i = 0; i < argc; i++) append_word(&call->worker->effects.commands, argv[i]);
}

struct request effects_take(struct bytes *commands, struct arena *arena)
{
    struct frame frame;

    ASSERT(resp_parse(&(struct resp_parser){0}, *commands, INT64_MAX, arena, &frame) == PARSE_DONE);
    *commands = bytes_slice(*commands, frame.size, commands->size);
    return (struct request){command_find(frame.argv, frame.argc), frame.argv, frame.argc};
}

static void enclose_unit(struct effects *effects)
{
    struct bytes opening = BYTES("*1\r\n$5\r\nMULTI\r\n");
    struct buffer *commands = &effects->commands;

    spool_reserve(commands, opening.size);
    char *unit = commands->data + effects->unit_start;
    memmove(unit + opening.size, unit, commands->size - effects->unit_start);
    bytes_copy(unit, opening);
    commands->size += opening.size;
    spool_append(commands, BYTES("*1\r\n$4\r\nEXEC\r\n"));
}

void effects_end_unit(struct effects *effects)
{
    if (!effects->unit_length) return;
    if (effects->unit_length > 1) enclose_unit(effects);
    effects->unit_length = 0;
    effects->unit_start = effects->commands.size;
    effects->unit_database = effects->database;
    effects->has_news = true;
}

bool effects_unit_is_full(const struct call *call)
{
    const struct effects *effects = &call->worker->effects;
    size_t size = effects->commands.size - effects->unit_start;

    return UNLIKELY(size > (size_t)call->settings->client_query_buffer_limit) && !(call->flags & CALL_REPLAYED);
}
