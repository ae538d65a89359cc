#include "server/persist/save_rules.h"

#include "net/number.h"
#include "net/words.h"

/* Returns false if the text is no list of rules. */
static bool apply(struct bytes text, int64_t seconds, int64_t changes, bool *is_due)
{
    struct arena arena = {0};
    struct bytes *words;
    int count;
    bool is_valid = split_words(text, &arena, &words, &count) && count % 2 == 0;

    for (int i = 0; is_valid && i < count; i += 2) {
        int64_t least_seconds, least_changes;
        is_valid = bytes_to_i64(words[i], &least_seconds) && least_seconds >= 1 &&
                   bytes_to_i64(words[i + 1], &least_changes) && least_changes >= 0;
        *is_due |= is_valid && seconds >= least_seconds && changes >= least_changes;
    }
    arena_free(&arena);
    return is_valid;
}

const char *save_rules_check(struct bytes text, UNUSED int64_t *unused)
{
    return apply(text, 0, 0, &(bool){false}) ? NULL : "Invalid save parameters";
}

bool save_rules_ask(const struct settings *settings, int64_t seconds, int64_t changes)
{
    struct buffer text = {0};
    bool is_due = false;

    setting_read_text(&settings->save, &text);
    apply(buffer_bytes(&text), seconds, changes, &is_due);
    buffer_free(&text);
    return is_due;
}
