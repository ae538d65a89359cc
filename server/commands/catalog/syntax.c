#include "server/commands/catalog/syntax.h"

#include <ctype.h>

enum { SEQUENCE_MAX = 32 };

struct parser {
    const char *at;
    struct arena *arena;
};

/* Arguments that stand side by side, with the place where the text of each starts. */
struct sequence {
    struct argument *items[SEQUENCE_MAX];
    const char *starts[SEQUENCE_MAX];
    size_t count;
};

static struct argument *parse_group(struct parser *parser);

static struct argument *new_argument(struct parser *parser, enum argument_kind kind, struct bytes name)
{
    struct argument *argument = arena_alloc(parser->arena, sizeof *argument);

    *argument = (struct argument){.kind = kind, .name = name};
    return argument;
}

/* A lone part needs no wrapper. */
static struct argument *wrap(struct parser *parser, enum argument_kind kind, struct argument *parts)
{
    ASSERT(parts);
    if (!parts->next) return parts;

    struct argument *wrapper = new_argument(parser, kind, parts->token.size ? parts->token : parts->name);
    wrapper->parts = parts;
    return wrapper;
}

static bool skip(struct parser *parser, const char *text)
{
    parser->at += strspn(parser->at, " ");
    if (strncmp(parser->at, text, strlen(text)) != 0) return false;
    parser->at += strlen(text);
    return true;
}

static struct argument *parse_word(struct parser *parser)
{
    struct bytes word = {parser->at, strcspn(parser->at, " []<>|")};

    parser->at += word.size;
    for (size_t i = 0; i < word.size; i++)
        if (islower((unsigned char)word.data[i])) return new_argument(parser, ARGUMENT_VALUE, word);

    struct argument *token = new_argument(parser, ARGUMENT_TOKEN, word);
    token->token = word;
    return token;
}

/* Takes the items from `first` on out of the sequence, as a list in which a token has joined what it announces. */
static struct argument *take_items(struct sequence *sequence, size_t first)
{
    struct argument *list = NULL;

    while (sequence->count > first) {
        struct argument *item = sequence->items[--sequence->count];
        bool is_plain_token = item->kind == ARGUMENT_TOKEN && !item->optional && !item->multiple;

        if (is_plain_token && list && !list->token.size && !list->optional) {
            list->token = item->token;
        } else {
            item->next = list;
            list = item;
        }
    }
    return list;
}

static void make_multiple(struct argument *argument)
{
    argument->multiple = true;
    argument->multiple_token = argument->token.size && argument->kind != ARGUMENT_TOKEN;
}

/* At "[a b ...]" after "a b", makes those two one repeatable block. */
static bool parse_repetition(struct parser *parser, struct sequence *sequence)
{
    static const char ending[] = "...]";

    if (*parser->at != '[') return false;
    for (size_t first = 0; first < sequence->count; first++) {
        size_t size = (size_t)(parser->at - sequence->starts[first]);
        const char *inside = parser->at + 1;

        if (strncmp(inside, sequence->starts[first], size) != 0 || strncmp(inside + size, ending, strlen(ending)) != 0)
            continue;
        struct argument *repeated = wrap(parser, ARGUMENT_BLOCK, take_items(sequence, first));
        make_multiple(repeated);
        sequence->items[sequence->count++] = repeated;
        parser->at = inside + size + strlen(ending);
        return true;
    }
    return false;
}

static bool sequence_ends(struct parser *parser)
{
    parser->at += strspn(parser->at, " ");
    return strchr("|]>", *parser->at) || strncmp(parser->at, "...", 3) == 0;
}

static struct argument *parse_sequence(struct parser *parser)
{
    struct sequence sequence = {.count = 0};

    while (!sequence_ends(parser)) {
        if (parse_repetition(parser, &sequence)) continue;
        ASSERT(sequence.count < SEQUENCE_MAX);
        sequence.starts[sequence.count] = parser->at;
        sequence.items[sequence.count++] = strchr("[<", *parser->at) ? parse_group(parser) : parse_word(parser);
    }
    return take_items(&sequence, 0);
}

static struct argument *parse_group(struct parser *parser)
{
    bool optional = *parser->at++ == '[';
    struct argument *choices = NULL, **last = &choices;

    do {
        *last = wrap(parser, ARGUMENT_BLOCK, parse_sequence(parser));
        last = &(*last)->next;
    } while (skip(parser, "|"));

    struct argument *group = wrap(parser, ARGUMENT_CHOICE, choices);
    group->optional |= optional;
    if (skip(parser, "...")) make_multiple(group);
    bool closed = skip(parser, optional ? "]" : ">");
    ASSERT(closed);
    return group;
}

struct argument *syntax_parse(const char *syntax, struct arena *arena)
{
    struct parser parser = {syntax ? syntax : "", arena};
    struct argument *arguments = parse_sequence(&parser);

    ASSERT(!*parser.at);
    return arguments;
}
