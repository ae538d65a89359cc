#include "server/front/output_limit.h"

#include "net/clock.h"
#include "net/log.h"
#include "net/words.h"
#include "server/front/connection.h"
#include "server/worker.h"

enum { WORDS_PER_CLASS = 4 };

static const struct output_limit *limit_of(const struct connection *connection)
{
    return &node_of(connection)->settings->output_limits[client_class(&connection->client)];
}

static bool reaches(size_t unsent, int64_t limit)
{
    return limit && unsent > OUTPUT_ALWAYS_ALLOWED && unsent >= (size_t)limit;
}

void output_limit_note_progress(struct connection *connection, size_t unsent)
{
    if (!reaches(unsent, limit_of(connection)->soft_bytes)) connection->over_soft_limit_since_us = 0;
}

static bool has_overstayed(struct connection *connection, size_t unsent)
{
    const struct output_limit *limit = limit_of(connection);
    int64_t *since_us = &connection->over_soft_limit_since_us;

    if (!reaches(unsent, limit->soft_bytes)) {
        *since_us = 0;
        return false;
    }
    int64_t now_us = clock_steady_us();
    if (*since_us && (now_us - *since_us) / 1000000 >= limit->soft_seconds) return true;
    if (!*since_us) *since_us = now_us;
    /* No further output may come to prompt the next look. */
    idle_expect(&connection->client.worker->front.idle, clock_unix_ms());
    return false;
}

bool output_limit_is_passed(struct connection *connection, size_t unsent)
{
    bool is_hard =
        reaches(unsent, connection->client.is_stranger ? OUTPUT_ALWAYS_ALLOWED : limit_of(connection)->hard_bytes);

    if (!is_hard && !has_overstayed(connection, unsent)) return false;
    log_line(LOG_WARNING, "Closing client %lu, which passed the %s client-output-buffer-limit with %zu bytes unsent",
             connection->client.id, is_hard ? "hard" : "soft", unsent);
    counter_add(&connection->client.worker->stats.counts[STAT_OUTPUT_LIMIT_CLOSES], 1);
    return true;
}

static const char *read_class(const struct bytes *words, struct output_limit *limits)
{
    enum client_class class = client_class_named(words[0]);
    int64_t hard_bytes, soft_bytes, soft_seconds;

    if ((int)class >= LIMITED_CLIENT_CLASSES) return "Invalid client class specified in buffer limit configuration.";
    if (!setting_read_bytes(words[1], &hard_bytes) || !setting_read_bytes(words[2], &soft_bytes) ||
        !bytes_to_i64(words[3], &soft_seconds) || soft_seconds < 0)
        return "Error in hard, soft or soft_seconds setting in buffer limit configuration.";
    limits[class].hard_bytes = hard_bytes;
    limits[class].soft_bytes = soft_bytes;
    limits[class].soft_seconds = soft_seconds;
    return NULL;
}

static const char *read_classes(struct bytes text, struct output_limit *limits)
{
    struct arena arena = {0};
    struct bytes *words;
    int count = 0;
    const char *error = NULL;

    if (!split_words(text, &arena, &words, &count) || count % WORDS_PER_CLASS)
        error = "Wrong number of arguments in buffer limit configuration.";
    for (int i = 0; !error && i < count; i += WORDS_PER_CLASS) error = read_class(words + i, limits);
    arena_free(&arena);
    return error;
}

const char *output_limits_check(struct bytes text, UNUSED int64_t *unused)
{
    return read_classes(text, (struct output_limit[LIMITED_CLIENT_CLASSES]){0});
}

void output_limits_store(struct settings *settings, struct bytes text) { read_classes(text, settings->output_limits); }

void output_limits_show(const struct settings *settings, struct buffer *text)
{
    static const char *const names[] = {
        [CLIENT_NORMAL] = "normal", [CLIENT_REPLICA] = " slave", [CLIENT_PUBSUB] = " pubsub"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct output_limit *limit = &settings->output_limits[i];
        buffer_printf(text, "%s %ld %ld %ld", names[i], limit->hard_bytes, limit->soft_bytes, limit->soft_seconds);
    }
}
