#include <ctype.h>

#include "net/glob.h"
#include "server/commands/catalog/describe.h"
#include "server/commands/catalog/syntax.h"
#include "server/commands/catalog/traits.h"
#include "server/commands/reply.h"

/* A value's name tells its type; the first match counts, and no match means a string. */
static const struct {
    const char *type, *names[24];
} value_types[] = {
    {"key", {"key", "key[12]", "newkey", "destkey", "sourcekey", "source", "destination", "src", "dst"}},
    {"unix-time", {"unix-time-*"}},
    {"pattern", {"*pattern"}},
    {"double", {"score", "longitude", "latitude", "radius", "width", "height"}},
    {"integer",
     {"*count", "num*", "*seconds", "*slot", "*-db", "db", "*index*", "offset", "cursor", "limit", "len", "rank", "bit",
      "decrement", "protover", "client-id", "entries-*", "min-match-len"}},
};

struct page {
    struct call *call;
    const struct command *command;
    struct arena arena;
    int keys_seen;
};

static const char *type_of(const struct argument *argument, const struct command *command)
{
    if (argument->kind == ARGUMENT_TOKEN) return "pure-token";
    if (argument->kind != ARGUMENT_VALUE) return argument->kind == ARGUMENT_BLOCK ? "block" : "oneof";

    size_t first_type = command->keys.use ? 0 : 1;
    for (size_t i = first_type; i < COUNT_OF(value_types); i++)
        for (const char *const *name = value_types[i].names; *name; name++)
            if (glob_matches(bytes_of(*name), argument->name)) return value_types[i].type;
    return "string";
}

static struct bytes lower_case(struct bytes text, struct arena *arena)
{
    char *lower = arena_alloc(arena, text.size);

    for (size_t i = 0; i < text.size; i++) lower[i] = (char)tolower((unsigned char)text.data[i]);
    return (struct bytes){lower, text.size};
}

/* These return the number of fields that they wrote: none if there is nothing to say. */
static size_t reply_bulk_if_any(struct call *call, const char *name, struct bytes value)
{
    if (!value.size) return 0;
    reply_bulk_field(call, name, value);
    return 1;
}

static size_t reply_text_if_any(struct call *call, const char *name, const char *value)
{
    return value ? reply_bulk_if_any(call, name, bytes_of(value)) : 0;
}

static size_t reply_flags_field(struct call *call, const struct argument *argument)
{
    size_t count = (size_t)argument->optional + argument->multiple + argument->multiple_token;

    if (!count) return 0;
    reply_text(call, "flags");
    reply_set(call, count);
    if (argument->optional) reply_status(call, "optional");
    if (argument->multiple) reply_status(call, "multiple");
    if (argument->multiple_token) reply_status(call, "multiple_token");
    return 1;
}

static void reply_argument(struct page *page, const struct argument *argument);

static size_t reply_arguments_field(struct page *page, const struct argument *arguments)
{
    if (!arguments) return 0;
    reply_text(page->call, "arguments");

    size_t mark = reply_open(page->call), count = 0;
    for (; arguments; arguments = arguments->next, count++) reply_argument(page, arguments);
    reply_close(page->call, mark, RESP_ARRAY, count);
    return 1;
}

static void reply_argument(struct page *page, const struct argument *argument)
{
    struct call *call = page->call;
    struct bytes name = lower_case(argument->name, &page->arena);
    const char *type = type_of(argument, page->command);
    size_t mark = reply_open(call), fields = reply_bulk_if_any(call, "name", name);

    fields += reply_text_if_any(call, "type", type);
    if (!argument->parts) fields += reply_bulk_if_any(call, "display_text", name);
    if (strcmp(type, "key") == 0) {
        reply_integer_field(call, "key_spec_index", page->keys_seen++ && page->command->more_keys.use);
        fields++;
    }
    fields += reply_bulk_if_any(call, "token", argument->token);
    fields += reply_flags_field(call, argument);
    fields += reply_arguments_field(page, argument->parts);
    reply_close(call, mark, RESP_MAP, fields);
}

static size_t reply_subcommands_field(struct call *call, const struct command *parent)
{
    if (!parent->has_subcommands) return 0;
    reply_text(call, "subcommands");

    size_t mark = reply_open(call), count = 0;
    for (const struct command *command = parent; (command = command_next_subcommand(parent, command)); count++)
        reply_command_docs(call, command);
    reply_close(call, mark, RESP_MAP, count);
    return 1;
}

void reply_command_docs(struct call *call, const struct command *command)
{
    struct page page = {.call = call, .command = command};

    reply_text(call, command->name);
    size_t mark = reply_open(call), fields = reply_text_if_any(call, "summary", command->docs.summary);
    fields += reply_text_if_any(call, "since", command->docs.since);
    fields += reply_text_if_any(call, "group", command->group);
    fields += reply_text_if_any(call, "complexity", command->docs.complexity);
    fields += reply_arguments_field(&page, syntax_parse(command->docs.syntax, &page.arena));
    fields += reply_subcommands_field(call, command);
    reply_close(call, mark, RESP_MAP, fields);
    arena_free(&page.arena);
}
