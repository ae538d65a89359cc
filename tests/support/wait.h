/* wait.h: tests wait for conditions, never for fixed times. */
#pragma once

#include <criterion/criterion.h>
#include <unistd.h>

#include "net/clock.h"

/* Only a failing test waits this long, so it is generous enough for a sanitizer on a busy machine. */
enum { PATIENCE_MS = 60000, POLL_INTERVAL_US = 2000 };

#define WAIT_UNTIL(condition)                                                                                  \
    for (int64_t give_up_us = clock_steady_us() + PATIENCE_MS * 1000L; !(condition); usleep(POLL_INTERVAL_US)) \
        if (clock_steady_us() > give_up_us) cr_assert_fail("Waited in vain for %s", #condition)
