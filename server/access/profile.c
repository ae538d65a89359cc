#include "server/access/profile.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "net/memory.h"
#include "net/number.h"
#include "net/words.h"
#include "server/access/secrets.h"

enum { HASH_DIGITS = 2 * SHA256_DIGEST_LENGTH };

/* Passwords */

static struct bytes hash_password(struct bytes password, char digits[HASH_DIGITS])
{
    unsigned char sum[SHA256_DIGEST_LENGTH];

    ASSERT(SHA256((const unsigned char *)password.data, password.size, sum));
    bytes_to_hex(digits, (struct bytes){(const char *)sum, sizeof sum});
    return (struct bytes){digits, HASH_DIGITS};
}

static bool is_hash(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isxdigit((unsigned char)text.data[i]) || isupper((unsigned char)text.data[i])) return false;
    return text.size == HASH_DIGITS;
}

static bool is_about_password(struct bytes rule) { return rule.size && rule.data[0] && strchr("><#!", rule.data[0]); }

static const char *apply_password_rule(struct profile *profile, struct bytes rule)
{
    char mark = rule.data[0], digits[HASH_DIGITS];
    struct bytes given = bytes_slice(rule, 1, rule.size);
    struct bytes hash = mark == '>' || mark == '<' ? hash_password(given, digits) : given;

    if (!is_hash(hash))
        return "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters";
    if (mark == '>' || mark == '#') {
        terms_add(&profile->passwords, hash);
        profile->takes_any_password = false;
        return NULL;
    }
    struct term *password = terms_find(&profile->passwords, hash);
    if (!password) return "The password you are trying to remove from the user does not exist";
    terms_remove(&profile->passwords, password);
    return NULL;
}

bool profile_admits(const struct profile *profile, struct bytes password)
{
    char digits[HASH_DIGITS];
    bool is_known = false;

    hash_password(password, digits);
    if (!profile) return false;
    CHAIN_FOR_EACH(link, &profile->passwords.in_order)
        is_known |= CRYPTO_memcmp(term_of(link)->text, digits, HASH_DIGITS) == 0;
    return profile->is_enabled && (is_known || profile->takes_any_password);
}

/* Building */

static struct selector *add_selector(struct profile *profile, const struct settings *settings)
{
    profile->selectors = mem_realloc(profile->selectors, (profile->selector_count + 1) * sizeof *profile->selectors);

    struct selector *selector = &profile->selectors[profile->selector_count++];
    *selector = (struct selector){.has_all_channels = settings->new_users_have_all_channels};
    return selector;
}

static void keep_selectors(struct profile *profile, size_t count)
{
    while (profile->selector_count > count) selector_clear(&profile->selectors[--profile->selector_count]);
}

static void reset(struct profile *profile, const struct settings *settings)
{
    terms_clear(&profile->passwords);
    keep_selectors(profile, 0);
    *profile = (struct profile){.selectors = profile->selectors};
    add_selector(profile, settings);
}

static struct profile *copy_of(const struct profile *base)
{
    struct profile *profile = mem_duplicate(base, sizeof *base);

    profile->passwords = terms_copy(&base->passwords);
    profile->selectors = mem_alloc(base->selector_count * sizeof *base->selectors);
    for (size_t i = 0; i < base->selector_count; i++) profile->selectors[i] = selector_copy(&base->selectors[i]);
    return profile;
}

void profile_free(struct profile *profile)
{
    terms_clear(&profile->passwords);
    keep_selectors(profile, 0);
    mem_free(profile->selectors);
    mem_free(profile);
}

static const char *apply_rule(struct profile *profile, struct bytes rule, const struct settings *settings)
{
    if (bytes_is(rule, "on") || bytes_is(rule, "off")) {
        profile->is_enabled = bytes_is(rule, "on");
    } else if (bytes_is(rule, "skip-sanitize-payload") || bytes_is(rule, "sanitize-payload")) {
        profile->skips_payload_checks = bytes_is(rule, "skip-sanitize-payload");
    } else if (bytes_is(rule, "nopass") || bytes_is(rule, "resetpass")) {
        profile->takes_any_password = bytes_is(rule, "nopass");
        terms_clear(&profile->passwords);
    } else if (bytes_is(rule, "clearselectors")) {
        keep_selectors(profile, 1);
    } else if (bytes_is(rule, "reset")) {
        reset(profile, settings);
    } else if (rule.size) {
        return is_about_password(rule) ? apply_password_rule(profile, rule) : selector_apply(profile->selectors, rule);
    }
    return NULL;
}

static bool closes_selector(struct bytes rule) { return rule.size && rule.data[rule.size - 1] == ')'; }

/* Takes one of the arguments that a selector spans, without the parentheses around that. */
static const char *apply_to_selector(struct selector *selector, struct bytes rules)
{
    for (struct bytes rule; (rule = take_word(&rules)).size;) {
        /* Read back from a file, such a rule would end its selector. */
        const char *problem = closes_selector(rule) ? RULE_IS_MALFORMED : selector_apply(selector, rule);
        if (problem) return problem;
    }
    return NULL;
}

static bool may_hold_password(struct bytes rules)
{
    if (bytes_start_with(rules, BYTES("("))) rules = bytes_slice(rules, 1, rules.size);
    for (struct bytes rule; (rule = take_word(&rules)).size;)
        if (is_about_password(rule)) return true;
    return false;
}

void rule_fault_show(const struct rule_fault *fault, struct buffer *text)
{
    for (size_t i = 0; i < fault->count; i++) {
        if (i) buffer_append_char(text, ' ');
        bool is_secret = may_hold_password(fault->words[i]);
        buffer_append(text, is_secret ? BYTES(REDACTED) : fault->words[i]);
        if (is_secret) break;
    }
}

static bool fail(struct rule_fault *fault, const char *problem, const struct bytes *words, size_t count)
{
    *fault = (struct rule_fault){problem, words, count};
    return false;
}

static bool apply_rules(struct profile *profile, const struct bytes *rules, size_t count,
                        const struct settings *settings, struct rule_fault *fault)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        if (!bytes_start_with(rules[first], BYTES("("))) {
            const char *problem = apply_rule(profile, rules[first], settings);
            if (problem) return fail(fault, problem, &rules[first], 1);
            continue;
        }
        while (!closes_selector(rules[last]))
            if (++last == count) return fail(fault, NULL, &rules[first], 1);

        struct selector *selector = add_selector(profile, settings);
        for (size_t i = first; i <= last; i++) {
            const char *problem =
                apply_to_selector(selector, bytes_slice(rules[i], i == first, rules[i].size - (i == last)));
            if (problem) return fail(fault, problem, &rules[first], last - first + 1);
        }
    }
    return true;
}

struct profile *profile_derive(const struct profile *base, const struct bytes *rules, size_t count,
                               const struct settings *settings, struct rule_fault *fault)
{
    struct profile *profile = base ? copy_of(base) : mem_zalloc(sizeof *profile);

    if (!base) reset(profile, settings);
    if (!apply_rules(profile, rules, count, settings, fault)) {
        profile_free(profile);
        return NULL;
    }
    profile->allows_everything = selector_allows_everything(profile->selectors);
    return profile;
}

/* Using */

struct verdict profile_judge(const struct profile *profile, const struct request *request, bool reads_any_key)
{
    struct verdict furthest = {DENIED_COMMAND, 0};

    if (profile->allows_everything) return (struct verdict){NOT_DENIED, 0};
    for (size_t i = 0; i < profile->selector_count; i++) {
        if (reads_any_key && !selector_reads_all_keys(&profile->selectors[i])) continue;

        struct verdict verdict = selector_judge(&profile->selectors[i], request);
        if (verdict.reason == NOT_DENIED) return verdict;
        if (verdict.reason > furthest.reason || (verdict.reason == furthest.reason && verdict.index > furthest.index))
            furthest = verdict;
    }
    return furthest;
}

bool profile_allows_channel(const struct profile *profile, struct bytes name, bool is_pattern)
{
    for (size_t i = 0; i < profile->selector_count; i++)
        if (selector_allows_channel(&profile->selectors[i], name, is_pattern)) return true;
    return false;
}

size_t profile_flags(const struct profile *profile, const char *flags[PROFILE_FLAGS_MAX])
{
    size_t count = 0;

    flags[count++] = profile->is_enabled ? "on" : "off";
    if (profile->takes_any_password) flags[count++] = "nopass";
    flags[count++] = profile->skips_payload_checks ? "skip-sanitize-payload" : "sanitize-payload";
    return count;
}

void profile_describe(const struct profile *profile, struct buffer *text)
{
    const char *flags[PROFILE_FLAGS_MAX];

    for (size_t i = 0, count = profile_flags(profile, flags); i < count; i++) buffer_printf(text, " %s", flags[i]);
    CHAIN_FOR_EACH(link, &profile->passwords.in_order) buffer_printf(text, " #%.*s", HASH_DIGITS, term_of(link)->text);
    selector_describe(profile->selectors, text);
    for (size_t i = 1; i < profile->selector_count; i++) {
        buffer_append_char(text, ' ');
        size_t start = text->size;
        selector_describe(&profile->selectors[i], text);
        text->data[start] = '('; /* In place of the first rule's space. */
        buffer_append_char(text, ')');
    }
}
