#include "tests/fuzz/grammar.h"

#include "net/random.h"
#include "net/words.h"
#include "server/commands/catalog/syntax.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stand_ins/rig.h"

/* A text that is being changed, and one line of it to go by. */
struct draft {
    struct buffer out;
    struct arena arena;
    struct bytes *words;
    int count;
    const struct command *command; /* The line's, if it has one. */
};

static bool one_in(uint64_t count) { return !random_below(count); }

/* Picks one of the words, which end with a space each. */
static struct bytes pick(const char *words)
{
    struct bytes picked = {0};

    for (size_t seen = 1; *words; words = strchr(words, ' ') + 1)
        if (one_in(seen++)) picked = (struct bytes){words, strcspn(words, " ")};
    return picked;
}

#define SMALL "0 0 1 1 1 2 2 3 5 10 100 -1 -1 -2 "
#define EXTREME                                                                                                      \
    "127 128 255 4096 65535 65536 524287 2147483647 2147483648 4294967295 4294967296 -2147483648 -2147483649 "       \
    "281474976710655 9007199254740993 4611686018427387904 9223372036854775 9223372036854775806 9223372036854775807 " \
    "-9223372036854775807 -9223372036854775808 18446744073709551615 0.5 -0 1e308 -1e308 5e-324 1e4932 inf -inf nan " \
    "\"\" "

/* Of version 10, without a checksum. */
#define PAYLOAD(value) "\"" value "\\x0a\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\" "

/* By a part of an argument's name. */
// clang-format off
static const struct {
    const char *names, *values;
} vocabulary[] = {
    {"numkeys numfields ", "1 1 1 2 "},
    {"serialized ", PAYLOAD("\\x00\\x01a") PAYLOAD("\\x01\\x01\\x01a") PAYLOAD("\\x04\\x01\\x01a\\x01b")},
    {"unix-time ", "1 1800000000 1800000001 1800000000000 1800000000001 1800000000500 4000000000000 "},
    {"key source destination ", "{k}a {k}a {k}b {k}c other "},
    {"path ", "$ $ . $.a $..* $[0] $..a $.* .a $[-1] $[?(@>1)] $..[0,0] $[::-1] "},
    {"json value ", "1 a 1.5 '\"text\"' [1,[2],{}] '{\"a\":[1,{\"a\":2}],\"b\":\"c\"}' null true 9223372036854775807 "},
    {"min max start end ", "- + -inf +inf (1 [a (b 0 -1 1 2 (1-1 "},
    {"id ", "* * 1-1 1-2 2-* 0 $ > + 5 18446744073709551615-18446744073709551615 1800000000000-0 "},
    {"group consumer member field element pivot channel user ", "a a b c g 1 2 -70000 "
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa "},
    {"pattern ", "* a* {k}* # {k}*->a [a-c]? "},
    {"encoding ", "u1 i8 u63 i64 "},
    {"longitude latitude ", "0 13.4 -180 180 85.05112878 -85.05112878 "},
    {"rule ", "on nopass +@all -@write ~* %R~{k}a &a* (+get~*) reset "},
};
// clang-format on

static bool mentions(struct bytes name, const char *parts)
{
    for (; *parts; parts = strchr(parts, ' ') + 1)
        if (memmem(name.data, name.size, parts, strcspn(parts, " "))) return true;
    return false;
}

static void write_plain(struct draft *draft, struct bytes word)
{
    buffer_append(&draft->out, word);
    buffer_append_char(&draft->out, ' ');
}

static void write_word(struct draft *draft, struct bytes word)
{
    bool is_plain = word.size;

    for (size_t i = 0; i < word.size; i++) is_plain &= word.data[i] > ' ' && !strchr("\"'", word.data[i]);
    if (!is_plain) quote_word(word, &draft->out);
    write_plain(draft, is_plain ? word : BYTES(""));
}

static void write_value(struct draft *draft, struct bytes name)
{
    const char *values = one_in(4) ? EXTREME : SMALL;

    if (bytes_is(name, "key") && draft->command && draft->count > 1 + draft->command->is_subcommand && !one_in(4))
        return write_word(draft, draft->words[1 + draft->command->is_subcommand]);
    if (draft->count > 1 && one_in(8)) return write_word(draft, draft->words[1 + random_below(draft->count - 1)]);
    if (bytes_is(name, "parameter")) {
        size_t count = 0;
        while (rig_free_settings[count]) count++;
        return write_plain(draft, bytes_of(rig_free_settings[random_below(count)]));
    }
    for (size_t i = COUNT_OF(vocabulary); i--;)
        if (mentions(name, vocabulary[i].names) && !one_in(16)) values = vocabulary[i].values;
    write_plain(draft, pick(values));
}

static void write_argument(struct draft *draft, const struct argument *argument)
{
    const struct argument *chosen = NULL;
    size_t seen = 1;

    if (argument->optional && one_in(2)) return;
    for (bool is_first = true; is_first || (argument->multiple && one_in(2)); is_first = false) {
        if (argument->token.size && (is_first || argument->multiple_token)) write_plain(draft, argument->token);
        if (argument->kind == ARGUMENT_VALUE) write_value(draft, argument->name);
        for (const struct argument *part = argument->parts; part; part = part->next) {
            if (argument->kind == ARGUMENT_BLOCK) write_argument(draft, part);
            if (argument->kind == ARGUMENT_CHOICE && one_in(seen++)) chosen = part;
        }
        if (chosen) write_argument(draft, chosen);
        seen = 1;
    }
}

/* Mostly one of the same group as the line, or one for keys of any type. */
static const struct command *pick_command(const struct draft *draft)
{
    const char *group = !draft->command || one_in(5) ? NULL : one_in(5) ? "generic" : draft->command->group;

    for (int tries = 0;; tries++) {
        const struct command *command = command_at(random_below(command_count()));
        bool suits = !group || tries > 1000 || strcmp(command->group, group) == 0;

        if (command->run && suits && rig_allows(command)) return command;
    }
}

static void write_command(struct draft *draft)
{
    const struct command *command = pick_command(draft);

    for (const char *at = command->name; *at; at++) buffer_append_char(&draft->out, *at == '|' ? ' ' : *at);
    buffer_append_char(&draft->out, ' ');
    for (const struct argument *each = syntax_parse(command->docs.syntax ?: "", &draft->arena); each; each = each->next)
        write_argument(draft, each);
    buffer_append_char(&draft->out, '\n');
}

static void write_with_other_word(struct draft *draft)
{
    int changed = (int)random_below((uint64_t)draft->count);
    struct buffer word = {0};

    for (int i = 0; i < draft->count; i++) {
        if (i != changed) {
            write_word(draft, draft->words[i]);
        } else if (i && one_in(2)) {
            write_plain(draft, pick(one_in(3) ? SMALL : EXTREME));
        } else {
            buffer_append(&word, draft->words[i]);
            mutate_bytes(&word, word.size + 32);
            write_word(draft, buffer_bytes(&word));
        }
    }
    buffer_append_char(&draft->out, '\n');
    buffer_free(&word);
}

/* Many elements take a value past its packed form. */
static void write_with_more_words(struct draft *draft)
{
    uint64_t first = random_below(100), step = 1 + random_below(3);

    for (int i = 0; i < draft->count; i++) write_word(draft, draft->words[i]);
    for (uint64_t i = 0, count = 2 * random_below(150); i < count; i++)
        buffer_printf(&draft->out, "%lu ", first + i * step);
    buffer_append_char(&draft->out, '\n');
}

static void write_line(struct draft *draft, struct bytes line)
{
    buffer_append(&draft->out, line);
    buffer_append_char(&draft->out, '\n');
}

/* The line, and some after it, become a transaction that mostly fails at its end. */
static void write_transaction(struct draft *draft, struct bytes line, struct bytes *rest)
{
    write_line(draft, one_in(4) ? BYTES("MULTI") : BYTES("MULTI ATOMIC"));
    write_line(draft, line);
    while (!one_in(3)) one_in(2) ? write_command(draft) : write_line(draft, cut_line(rest));
    write_line(draft, one_in(4) ? BYTES("EXEC") : BYTES("PING too many\nEXEC"));
}

static void change_line(struct draft *draft, struct bytes line, struct bytes *rest)
{
    uint64_t choice = random_below(32);

    if (choice < 8 && draft->count) return write_with_other_word(draft);
    if (choice == 8) return write_with_more_words(draft);
    if (choice == 9 || choice == 10) return write_transaction(draft, line, rest);
    if (choice == 11 || choice == 12) return;
    write_line(draft, line);
    if (choice == 13) return write_line(draft, line);
    if (choice == 14 || choice == 15) return write_line(draft, pick("@a @b @c ! ~1 ~1000 ~100000 "));
    do write_command(draft);
    while (one_in(2));
}

bool grammar_mutate(struct buffer *text)
{
    struct bytes rest = buffer_bytes(text), line;
    struct draft draft = {0};
    size_t place = random_below(text->size + 1);

    if (one_in(8)) return false;
    write_line(&draft, cut_line(&rest));
    while (line = cut_line(&rest), rest.size && text->size - rest.size < place) write_line(&draft, line);
    if (!split_words(line, &draft.arena, &draft.words, &draft.count)) draft.count = 0;
    if (draft.count) draft.command = command_find(draft.words, draft.count);
    change_line(&draft, line, &rest);
    buffer_append(&draft.out, rest);
    SWAP(*text, draft.out);
    buffer_free(&draft.out);
    arena_free(&draft.arena);
    return true;
}
