#include "server/shard/effects.h"

#include "server/node.h"
#include "server/worker.h"

bool effects_wanted(const struct call *call) { return call->node->records_effects && !(call->flags & CALL_UNRECORDED); }

void effects_select(struct buffer *commands, int database_index)
{
    resp_append_header(commands, RESP_ARRAY, 2);
    resp_append_bulk(commands, BYTES("SELECT"));
    resp_append_bulk(commands, I64_BYTES(database_index));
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
    resp_append_header(&effects->commands, RESP_ARRAY, (int64_t)argc);
}

void effect_word(struct call *call, struct bytes word)
{
    if (effects_wanted(call)) resp_append_bulk(&call->worker->effects.commands, word);
}

void effect_state(struct call *call, const struct bytes *argv, size_t argc)
{
    effect_begin(call, argc);
    if (!effects_wanted(call)) return;
    for (size_t i = 0; i < argc; i++) resp_append_bulk(&call->worker->effects.commands, argv[i]);
}

static void enclose_unit(struct effects *effects)
{
    struct bytes opening = BYTES("*1\r\n$5\r\nMULTI\r\n");
    struct buffer *commands = &effects->commands;

    buffer_reserve(commands, opening.size);
    char *unit = commands->data + effects->unit_start;
    memmove(unit + opening.size, unit, commands->size - effects->unit_start);
    bytes_copy(unit, opening);
    commands->size += opening.size;
    buffer_append(commands, BYTES("*1\r\n$4\r\nEXEC\r\n"));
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
