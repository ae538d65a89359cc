#include "tests/support/wire.h"

#include <criterion/options.h>

/* Wire tests mostly wait, so more of them run at once than there are cores. */
enum { DEFAULT_JOBS = 6 };

void wire_clean_up(void)
{
    servers_free_all();
    clients_free_all();
}

void check_reply(const char *got, const char *wanted, const char *subject, const char *file, int line)
{
    if (!reply_matches(got, wanted))
        cr_assert_fail("%s:%d: %.200s\n  want %.2000s\n  got  %.2000s", file, line, subject, wanted, got);
}

int main(int argc, char **argv)
{
    struct criterion_test_set *tests = criterion_initialize();

    criterion_options.jobs = DEFAULT_JOBS;
    bool passed = !criterion_handle_args(argc, argv, true) || criterion_run_all_tests(tests);
    criterion_finalize(tests);
    return !passed;
}
