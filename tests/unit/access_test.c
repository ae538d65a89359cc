/* What no client on the loopback interface can show: protected mode, and which arguments are secret. */
#include <criterion/criterion.h>

#include "net/words.h"
#include "server/access/login.h"
#include "server/access/secrets.h"
#include "server/access/users.h"
#include "server/node.h"

static struct settings settings;
static struct node node = {.settings = &settings};

static void set_up(void)
{
    commands_index();
    settings_init(&settings);
    node.users = users_create(&settings);
}

TestSuite(access, .init = set_up);

static bool is_turned_away(struct endpoint peer) { return login_protection(&node, &peer) != NULL; }

Test(access, protected_mode_admits_only_local_clients_until_there_is_a_password)
{
    struct endpoint remote = {"192.0.2.1", 1};

    cr_assert(is_turned_away(remote));
    cr_assert(is_turned_away((struct endpoint){"::10", 1}));
    cr_assert_not(is_turned_away((struct endpoint){"127.0.0.2", 1}));
    cr_assert_not(is_turned_away((struct endpoint){"::1", 1}));
    cr_assert_not(is_turned_away((struct endpoint){0}));
    cr_assert_not(login_passes(&(struct client){.peer = remote}, OPEN_TO_LOCAL));

    settings.protected_mode = false;
    cr_assert_not(is_turned_away(remote));
    settings.protected_mode = true;
    setting_store(setting_named(BYTES("requirepass")), &settings, BYTES("pw"));
    users_put(node.users, DEFAULT_USER, users_default_profile(&settings));
    cr_assert_not(is_turned_away(remote));
}

Test(access, the_secret_arguments_are_those_in_capitals)
{
    static const char *const lines[] = {
        "auth U P",
        "hello 3 auth U P setname n",
        "acl setuser U ON P",
        /* A word that is no setting may be a misplaced password. */
        "config set maxclients 1 requirepass P primaryauth P Pasword P",
        "migrate auth 1 auth 0 0 copy auth P auth2 U P keys auth k",
        "set auth v",
    };

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct arena arena = {0};
        struct request request;

        cr_assert(split_words(bytes_of(lines[i]), &arena, &request.argv, &request.argc));
        request.command = command_find(request.argv, request.argc) ?: &(struct command){.name = "migrate"};
        for (int j = 0; j < request.argc; j++)
            cr_assert_eq(argument_is_secret(&request, j), strchr("OPU", request.argv[j].data[0]) != NULL, "%s: %d",
                         lines[i], j);
        arena_free(&arena);
    }
}
