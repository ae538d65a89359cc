/* profile.h: all that ACL SETUSER says of a user: the switches, the passwords and the selectors.
 *
 * Thread: whoever builds it. Once a user has it, it is constant; a change makes a new one. */
#pragma once

#include "server/access/selector.h"
#include "server/admin/settings.h"

struct profile {
    struct link link; /* Free for its owner. */
    bool is_enabled, takes_any_password, skips_payload_checks;
    bool allows_everything;
    struct terms passwords;     /* SHA-256, in hexadecimal. */
    struct selector *selectors; /* The first is that of the rules outside any parentheses. */
    size_t selector_count;
};

struct rule_fault {
    const char *problem;       /* NULL for a parenthesis that is never closed. */
    const struct bytes *words; /* The rule, or those that a selector spans. */
    size_t count;
};

/* Appends the rule, or what stands in for it if it may hold a password. */
void rule_fault_show(const struct rule_fault *fault, struct buffer *text);

/* Returns what the rules make of `base`, or of a new user if that is NULL. Returns NULL if one of them is wrong. */
struct profile *profile_derive(const struct profile *base, const struct bytes *rules, size_t count,
                               const struct settings *settings, struct rule_fault *fault);
void profile_free(struct profile *profile);

/* Takes as long whichever password matches, and however nearly. The profile may be NULL. */
bool profile_admits(const struct profile *profile, struct bytes password);

/* Of the selectors' denials, gives the one that got furthest. With `reads_any_key`, only selectors that may count. */
struct verdict profile_judge(const struct profile *profile, const struct request *request, bool reads_any_key);
bool profile_allows_channel(const struct profile *profile, struct bytes name, bool is_pattern);

enum { PROFILE_FLAGS_MAX = 3 };

/* Returns how many there are. */
size_t profile_flags(const struct profile *profile, const char *flags[PROFILE_FLAGS_MAX]);

/* Appends the rules that would make the profile, each with a space before it. */
void profile_describe(const struct profile *profile, struct buffer *text);
