/* Users and their rules, as the ACL file has them. */
#include "net/words.h"
#include "server/access/user_file.h"
#include "tests/fuzz/fuzz.h"

static struct settings settings;
static struct users *users;

static void set_up(void)
{
    settings_init(&settings);
    users = users_create(&settings);
    setting_store(setting_named(BYTES("aclfile")), &settings, BYTES("users.acl"));
}

static bool load(struct bytes text)
{
    struct buffer problem = {0};

    write_file(settings.aclfile, text);
    bool is_loaded = user_file_load(users, &settings, &problem);
    ASSERT(is_loaded == !problem.size);
    buffer_free(&problem);

    /* No client is left to review. */
    CHAIN_FOR_EACH(link, &users->retired) profile_free(CONTAINER_OF(link, struct profile, link));
    users->retired = (struct chain){0};
    return is_loaded;
}

/* Appends the users' rules, and what those make of some requests. */
static void describe(struct buffer *rules, struct buffer *verdicts)
{
    static const char *const lines[] = {"GET a",       "SET a:1 b GET", "SORT a BY b* STORE c",
                                        "PUBLISH a b", "PSUBSCRIBE a*", "CONFIG GET a",
                                        "SELECT 0",    "EVAL a 1 b"};
    struct arena arena = {0};

    users_describe(users, rules);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct request request;

        split_words(bytes_of(lines[i]), &arena, &request.argv, &request.argc);
        request.command = command_find(request.argv, request.argc);
        for (size_t j = 0; j < users->count; j++)
            buffer_printf(verdicts, "%d ", profile_judge(users->sorted[j]->profile, &request, false).reason);
    }
    arena_free(&arena);
}

/* ACL SAVE and ACL LOAD change nobody's rights, and neither does a file that is refused. */
static void run(struct bytes text)
{
    struct buffer rules[2] = {0}, verdicts[2] = {0};

    ASSERT(load(BYTES("user a on +get")));
    describe(&rules[0], &verdicts[0]);
    if (load(text)) {
        rules[0].size = verdicts[0].size = 0;
        describe(&rules[0], &verdicts[0]);
        ASSERT(load(buffer_bytes(&rules[0])));
    }
    describe(&rules[1], &verdicts[1]);
    ASSERT_SAME(buffer_bytes(&rules[0]), buffer_bytes(&rules[1]));
    ASSERT_SAME(buffer_bytes(&verdicts[0]), buffer_bytes(&verdicts[1]));
    for (size_t i = 0; i < COUNT_OF(rules); i++) buffer_free(&rules[i]), buffer_free(&verdicts[i]);
}

FUZZ_TARGET(acl, .size_max = 512, .set_up = set_up, .run = run);
