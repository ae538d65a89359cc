#include "server/admin/percentiles.h"

#include "net/real.h"
#include "net/words.h"

#define NAME "latency-tracking-info-percentiles"

static const char *percentiles_read(struct bytes text, struct percentiles *percentiles)
{
    struct arena arena = {0};
    struct bytes *words;
    int count = 0;
    bool is_list = split_words(text, &arena, &words, &count) && count <= PERCENTILES_MAX;
    const char *error = is_list ? NULL : "Invalid " NAME " parameters";

    for (percentiles->count = 0; !error && percentiles->count < (size_t)count; percentiles->count++) {
        double *value = &percentiles->values[percentiles->count];
        if (!bytes_to_double(words[percentiles->count], value))
            error = "Invalid " NAME " parameters";
        else if (!(*value >= 0 && *value <= 100))
            error = NAME " parameters should sit between [0.0,100.0]";
    }
    arena_free(&arena);
    return error;
}

const char *percentiles_check(struct bytes text, UNUSED int64_t *unused)
{
    return percentiles_read(text, &(struct percentiles){0});
}

struct percentiles percentiles_of(const struct settings *settings)
{
    struct percentiles percentiles = {0};
    struct buffer text = {0};

    setting_read_text(&settings->latency_percentiles, &text);
    percentiles_read(buffer_bytes(&text), &percentiles);
    buffer_free(&text);
    return percentiles;
}

void percentiles_show(const struct settings *settings, struct buffer *text)
{
    struct percentiles percentiles = percentiles_of(settings);
    for (size_t i = 0; i < percentiles.count; i++) buffer_printf(text, "%s%.10g", i ? " " : "", percentiles.values[i]);
}
