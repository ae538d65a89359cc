/* The configuration file, a file named "more" that it may include, and changes for CONFIG REWRITE to put into it. Form
 * feeds stand between the three. */
#include "net/log.h"
#include "net/words.h"
#include "server/access/users.h"
#include "server/admin/directives.h"
#include "server/admin/rewrite.h"
#include "server/admin/startup.h"
#include "tests/fuzz/fuzz.h"

static struct settings running, restarted;
static struct users *users;

static void set_up(void)
{
    settings_init(&running);
    users = users_create(&running);
    startup_places = (struct startup_places){.directory = ".", .config_file = "./slotd.conf"};
}

static struct bytes cut_part(struct bytes *input)
{
    const char *end = memchr(input->data, '\f', input->size);
    struct bytes part = bytes_slice(*input, 0, end ? (size_t)(end - input->data) : input->size);

    *input = bytes_slice(*input, part.size + (end != NULL), input->size);
    return part;
}

static bool start(struct settings *settings)
{
    struct directives directives = {.settings = settings};

    settings_init(settings);
    bool is_read = directives_read_file(&directives, startup_places.config_file);
    ASSERT(is_read == !directives.problem.size);
    startup_settle_defaults(settings);
    directives_free(&directives);
    log_set_level(LOG_NOTHING);
    return is_read;
}

static void change(struct bytes line)
{
    struct arena arena = {0};
    struct buffer problem = {0};
    struct bytes *words;
    int count;

    if (split_words(line, &arena, &words, &count) && count == 2) {
        const struct setting *setting = setting_named(words[0]);
        struct bytes value = exact_copy(words[1]);

        if (setting && setting_check(setting, value, &problem) && !setting->is_fixed)
            setting_store(setting, &running, value);
        exact_copy_free(value);
    }
    buffer_free(&problem);
    arena_free(&arena);
}

static void assert_same_settings(void)
{
    struct buffer before = {0}, after = {0};

    for (const struct setting *setting = setting_table; setting->name; setting++) {
        before.size = after.size = 0;
        setting_format(setting, &running, &before);
        setting_format(setting, &restarted, &after);
        ASSERT_SAME(buffer_bytes(&before), buffer_bytes(&after));
    }
    buffer_free(&before);
    buffer_free(&after);
}

static void run(struct bytes input)
{
    write_file("slotd.conf", cut_part(&input));
    write_file("more", cut_part(&input));
    if (!start(&running)) return;
    while (input.size) change(cut_line(&input));
    ASSERT(settings_rewrite(&running, users) && start(&restarted));
    assert_same_settings();
}

FUZZ_TARGET(config, .size_max = 2048, .set_up = set_up, .run = run);
