#include "server/access/selector.h"

#include <ctype.h>

#include "net/glob.h"
#include "server/commands/catalog/traits.h"

#define RULE_NAMES_NOTHING "Unknown command or category name in ACL"

enum { MAY_READ = 1, MAY_WRITE = 2, MAY_READ_AND_WRITE = MAY_READ | MAY_WRITE };

bool is_one_word(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || isspace((unsigned char)text.data[i])) return false;
    return text.size;
}

/* Rules about commands */

static void set_command(struct selector *selector, const struct command *command, bool is_allowed)
{
    uint64_t *word = &selector->commands[command->id / 64], bit = 1ULL << command->id % 64;

    *word = is_allowed ? *word | bit : *word & ~bit;
    CHAIN_FOR_EACH(link, &selector->first_arguments.in_order)
        if (term_of(link)->tag == command->id) terms_remove(&selector->first_arguments, term_of(link));
}

static void set_all_commands(struct selector *selector, bool is_allowed)
{
    for (size_t id = 0; id < command_count(); id++) set_command(selector, command_at(id), is_allowed);
    selector->began_with_all_commands = is_allowed;
    terms_clear(&selector->command_rules);
}

static const char *set_category(struct selector *selector, struct bytes name, bool is_allowed)
{
    size_t category = category_named(name);

    if (category == category_count()) return RULE_NAMES_NOTHING;
    for (size_t id = 0; id < command_count(); id++)
        if (command_in_category(command_at(id), category)) set_command(selector, command_at(id), is_allowed);
    return NULL;
}

static const char *allow_first_argument(struct selector *selector, struct bytes name)
{
    const char *bar = memrchr(name.data, '|', name.size);
    const struct command *command = bar ? command_named(bytes_slice(name, 0, (size_t)(bar - name.data))) : NULL;

    if (!command) return RULE_NAMES_NOTHING;
    if (command->is_subcommand) return "Allowing first-arg of a subcommand is not supported";
    if (bar + 1 == name.data + name.size || !is_one_word(name)) return RULE_IS_MALFORMED;
    if (command->has_subcommands) return RULE_NAMES_NOTHING;
    terms_add(&selector->first_arguments, name)->tag = command->id;
    return NULL;
}

static const char *set_named(struct selector *selector, struct bytes name, bool is_allowed)
{
    if (bytes_start_with(name, BYTES("@"))) return set_category(selector, bytes_slice(name, 1, name.size), is_allowed);

    const struct command *named = command_named(name);
    if (!named) return is_allowed ? allow_first_argument(selector, name) : RULE_NAMES_NOTHING;
    for (const struct command *command = named; command; command = command_next_subcommand(named, command))
        set_command(selector, command, is_allowed);
    return NULL;
}

static void forget_rules_below(struct terms *rules, struct bytes name)
{
    CHAIN_FOR_EACH(link, &rules->in_order) {
        struct bytes rule = term_text(term_of(link));
        if (rule.size > name.size && rule.data[name.size] == '|' && bytes_start_with(rule, name))
            terms_remove(rules, term_of(link));
    }
}

/* A rule makes earlier ones about the same name, or about its subcommands, pointless. */
static void note_command_rule(struct selector *selector, char sign, struct bytes name)
{
    struct terms *rules = &selector->command_rules;
    struct term *earlier = terms_find(rules, name);

    if (earlier) terms_remove(rules, earlier);
    if (!memchr(name.data, '|', name.size)) forget_rules_below(rules, name);
    terms_add(rules, name)->tag = (unsigned)sign;
}

static const char *apply_command_rule(struct selector *selector, struct bytes rule)
{
    struct buffer name = {0};

    for (size_t i = 1; i < rule.size; i++) buffer_append_char(&name, (char)tolower((unsigned char)rule.data[i]));
    const char *problem = set_named(selector, buffer_bytes(&name), rule.data[0] == '+');
    if (!problem) note_command_rule(selector, rule.data[0], buffer_bytes(&name));
    buffer_free(&name);
    return problem;
}

/* Rules about keys and channels */

static const char *add_key_pattern(struct selector *selector, struct bytes rule)
{
    const char *tilde = memchr(rule.data, '~', rule.size);
    unsigned rights = tilde == rule.data ? MAY_READ_AND_WRITE : 0;

    if (selector->has_all_keys)
        return "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any "
               "effect. Try 'resetkeys' to start with an empty list of patterns";
    if (!tilde || !is_one_word(rule)) return RULE_IS_MALFORMED;
    for (const char *at = rule.data + 1; at < tilde; at++) {
        unsigned right = *at == 'R' || *at == 'r' ? MAY_READ : *at == 'W' || *at == 'w' ? MAY_WRITE : 0;
        if (!right || rights & right) return RULE_IS_MALFORMED;
        rights |= right;
    }
    if (!rights) return RULE_IS_MALFORMED;

    struct term *pattern = terms_add(&selector->keys, bytes_slice(rule, (size_t)(tilde + 1 - rule.data), rule.size));
    pattern->tag |= rights;
    /* This is told as ~*, after which no pattern could be read back. */
    selector->has_all_keys = pattern->tag == MAY_READ_AND_WRITE && bytes_equal(term_text(pattern), BYTES("*"));
    if (selector->has_all_keys) terms_clear(&selector->keys);
    return NULL;
}

static const char *add_channel_pattern(struct selector *selector, struct bytes rule)
{
    if (selector->has_all_channels)
        return "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any "
               "effect. Try 'resetchannels' to start with an empty list of channels";
    if (!is_one_word(rule)) return RULE_IS_MALFORMED;
    terms_add(&selector->channels, bytes_slice(rule, 1, rule.size));
    return NULL;
}

const char *selector_apply(struct selector *selector, struct bytes rule)
{
    if (bytes_is(rule, "allkeys") || bytes_is(rule, "~*") || bytes_is(rule, "resetkeys")) {
        selector->has_all_keys = !bytes_is(rule, "resetkeys");
        terms_clear(&selector->keys);
    } else if (bytes_is(rule, "allchannels") || bytes_is(rule, "&*") || bytes_is(rule, "resetchannels")) {
        selector->has_all_channels = !bytes_is(rule, "resetchannels");
        terms_clear(&selector->channels);
    } else if (bytes_is(rule, "allcommands") || bytes_is(rule, "+@all")) {
        set_all_commands(selector, true);
    } else if (bytes_is(rule, "nocommands") || bytes_is(rule, "-@all")) {
        set_all_commands(selector, false);
    } else {
        char mark = rule.data[0];
        return mark == '+' || mark == '-'   ? apply_command_rule(selector, rule)
               : mark == '~' || mark == '%' ? add_key_pattern(selector, rule)
               : mark == '&'                ? add_channel_pattern(selector, rule)
                                            : RULE_IS_MALFORMED;
    }
    return NULL;
}

struct selector selector_copy(const struct selector *selector)
{
    struct selector copy = *selector;

    copy.first_arguments = terms_copy(&selector->first_arguments);
    copy.keys = terms_copy(&selector->keys);
    copy.channels = terms_copy(&selector->channels);
    copy.command_rules = terms_copy(&selector->command_rules);
    return copy;
}

void selector_clear(struct selector *selector)
{
    terms_clear(&selector->first_arguments);
    terms_clear(&selector->keys);
    terms_clear(&selector->channels);
    terms_clear(&selector->command_rules);
    *selector = (struct selector){0};
}

/* Judging */

static bool has_command(const struct selector *selector, size_t id)
{
    return selector->commands[id / 64] >> id % 64 & 1;
}

static bool allows_command(const struct selector *selector, const struct request *request)
{
    const struct command *command = request->command;

    if (has_command(selector, command->id) || command->flags & CMD_NO_AUTH) return true;
    if (request->argc < 2) return false;

    struct bytes given = request->argv[1];
    size_t start = strlen(command->name) + 1;
    CHAIN_FOR_EACH(link, &selector->first_arguments.in_order) {
        const struct term *term = term_of(link);
        if (term->tag == command->id && term->size == start + given.size &&
            strncasecmp(term->text + start, given.data, given.size) == 0)
            return true;
    }
    return false;
}

static bool allows_key(const struct selector *selector, struct bytes key, unsigned rights)
{
    CHAIN_FOR_EACH(link, &selector->keys.in_order)
        if ((term_of(link)->tag & rights) == rights && glob_matches(term_text(term_of(link)), key)) return true;
    return false;
}

/* These two return the index of the first argument that is not allowed, or 0. */

static int find_barred_key(const struct selector *selector, const struct request *request, const struct key_spec *spec)
{
    if (selector->has_all_keys || !spec->use || spec->use & KEY_NOT_KEY) return 0;

    struct key_range keys = key_spec_range(spec, request->argv, request->argc);
    unsigned use = request_key_use(request, spec);
    unsigned rights =
        (use & KEY_ACCESS ? MAY_READ : 0) | (use & (KEY_UPDATE | KEY_INSERT | KEY_DELETE) ? MAY_WRITE : 0);

    for (int i = keys.first; i <= keys.last; i += keys.step)
        if (!allows_key(selector, request->argv[i], rights)) return i;
    for (int i = 0; spec->next && (i = spec->next(request->argv, request->argc, i));)
        if (!allows_key(selector, request->argv[i], rights)) return i;
    return 0;
}

static int find_barred_channel(const struct selector *selector, const struct request *request)
{
    if (!(request->command->flags & CMD_PUBSUB)) return 0;

    struct bytes name = bytes_of(request->command->name);
    bool takes_patterns = bytes_is(name, "psubscribe");
    bool subscribes = takes_patterns || bytes_is(name, "subscribe") || bytes_is(name, "ssubscribe");
    int last = subscribes ? request->argc - 1 : request->command->flags & CMD_MAY_PUBLISH ? 1 : 0;

    for (int i = 1; i <= last; i++)
        if (!selector_allows_channel(selector, request->argv[i], takes_patterns)) return i;
    return 0;
}

struct verdict selector_judge(const struct selector *selector, const struct request *request)
{
    if (!allows_command(selector, request)) return (struct verdict){DENIED_COMMAND, 0};

    int index = find_barred_key(selector, request, &request->command->keys)
                    ?: find_barred_key(selector, request, &request->command->more_keys);
    if (index) return (struct verdict){DENIED_KEY, index};
    index = find_barred_channel(selector, request);
    return (struct verdict){index ? DENIED_CHANNEL : NOT_DENIED, index};
}

bool selector_allows_channel(const struct selector *selector, struct bytes name, bool is_pattern)
{
    if (selector->has_all_channels) return true;
    if (is_pattern) return terms_find(&selector->channels, name);
    CHAIN_FOR_EACH(link, &selector->channels.in_order)
        if (glob_matches(term_text(term_of(link)), name)) return true;
    return false;
}

bool selector_reads_all_keys(const struct selector *selector)
{
    const struct term *star = terms_find(&selector->keys, BYTES("*"));
    return selector->has_all_keys || (star && star->tag & MAY_READ);
}

bool selector_allows_everything(const struct selector *selector)
{
    for (size_t id = 0; id < command_count(); id++)
        if (!has_command(selector, id)) return false;
    return selector->has_all_keys && selector->has_all_channels;
}

/* Describing */

static void append_rule(struct buffer *text, const char *start, struct link *link)
{
    buffer_printf(text, " %s", start);
    buffer_append(text, term_text(term_of(link)));
}

void selector_describe_commands(const struct selector *selector, struct buffer *text)
{
    buffer_printf(text, " %c@all", selector->began_with_all_commands ? '+' : '-');
    CHAIN_FOR_EACH(link, &selector->command_rules.in_order)
        append_rule(text, term_of(link)->tag == '+' ? "+" : "-", link);
}

void selector_describe_keys(const struct selector *selector, struct buffer *text)
{
    static const char *const starts[] = {[MAY_READ] = "%R~", [MAY_WRITE] = "%W~", [MAY_READ_AND_WRITE] = "~"};

    if (selector->has_all_keys) buffer_append(text, BYTES(" ~*"));
    CHAIN_FOR_EACH(link, &selector->keys.in_order) append_rule(text, starts[term_of(link)->tag], link);
}

void selector_describe_channels(const struct selector *selector, struct buffer *text)
{
    if (selector->has_all_channels) buffer_append(text, BYTES(" &*"));
    CHAIN_FOR_EACH(link, &selector->channels.in_order) append_rule(text, "&", link);
}

void selector_describe(const struct selector *selector, struct buffer *text)
{
    selector_describe_keys(selector, text);
    if (!selector->has_all_channels) buffer_append(text, BYTES(" resetchannels"));
    selector_describe_channels(selector, text);
    selector_describe_commands(selector, text);
}
