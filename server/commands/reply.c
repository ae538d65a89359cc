#include "server/commands/reply.h"

#include <ctype.h>

#include "server/worker.h"

bool reply_error_bytes(struct call *call, struct bytes text)
{
    resp_write_error(&call->reply, text);
    stats_count_error(&call->worker->stats, text);
    call->failed = true;
    return false;
}

bool reply_error(struct call *call, const char *text) { return reply_error_bytes(call, bytes_of(text)); }

bool reply_errorf(struct call *call, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    reply_error_bytes(call, buffer_bytes(&text));
    buffer_free(&text);
    return false;
}

void reply_integer_field(struct call *call, const char *name, int64_t value)
{
    reply_text(call, name);
    reply_integer(call, value);
}

void reply_bulk_field(struct call *call, const char *name, struct bytes value)
{
    reply_text(call, name);
    reply_bulk(call, value);
}

void reply_text_field(struct call *call, const char *name, const char *value)
{
    reply_bulk_field(call, name, bytes_of(value));
}

bool reply_arity_error(struct call *call)
{
    return reply_errorf(call, "ERR wrong number of arguments for '%s' command", call->command->name);
}

/* Turns "config|get" into "CONFIG GET". */
static void append_as_typed(struct buffer *text, struct bytes name)
{
    for (size_t i = 0; i < name.size; i++)
        buffer_append_char(text, (char)(name.data[i] == '|' ? ' ' : toupper((unsigned char)name.data[i])));
}

static bool reply_about_subcommand(struct call *call, const char *complaint)
{
    struct buffer parent = {0};

    append_as_typed(&parent, call->argv[0]);
    reply_errorf(call, "ERR %s '%.*s'. Try %.*s HELP.", complaint, BYTES_PRINTF(call->argv[1]), BYTES_PRINTF(parent));
    buffer_free(&parent);
    return false;
}

bool reply_subcommand_syntax_error(struct call *call)
{
    return reply_about_subcommand(call, "unknown subcommand or wrong number of arguments for");
}

bool reply_unacceptable(struct call *call)
{
    enum { SHOWN_MAX = 128 };
    const struct command *parent = command_named(call->argv[0]);
    struct buffer shown = {0};

    if (call->command) return reply_arity_error(call);
    if (parent && parent->has_subcommands) return reply_about_subcommand(call, "unknown subcommand");

    for (int i = 1; i < call->argc && shown.size < SHOWN_MAX; i++)
        buffer_printf(&shown, "'%.*s' ", (int)MIN(call->argv[i].size, SHOWN_MAX - shown.size), call->argv[i].data);
    reply_errorf(call, "ERR unknown command '%.*s'%s%.*s", BYTES_PRINTF(call->argv[0]),
                 shown.size ? ", with args beginning with: " : "", (int)shown.size, buffer_bytes(&shown).data);
    buffer_free(&shown);
    return false;
}

static void reply_line(struct call *call, struct buffer *line)
{
    resp_write_status(&call->reply, buffer_bytes(line));
    line->size = 0;
}

void cmd_help(struct call *call)
{
    size_t prefix_size = call->argv[0].size + 1, mark = reply_open(call), lines = 1;
    struct buffer line = {0};

    append_as_typed(&line, call->argv[0]);
    buffer_append(&line, BYTES(" <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    reply_line(call, &line);
    for (size_t id = 0; id < command_count(); id++) {
        const struct command *row = command_at(id);
        if (strncmp(row->name, call->command->name, prefix_size) != 0) continue;
        append_as_typed(&line, bytes_of(row->name + prefix_size));
        if (row->docs.syntax && row->docs.syntax[0]) buffer_printf(&line, " %s", row->docs.syntax);
        reply_line(call, &line);
        buffer_printf(&line, "    %s", row->docs.summary);
        reply_line(call, &line);
        lines += 2;
    }
    reply_close(call, mark, RESP_ARRAY, lines);
    buffer_free(&line);
}
