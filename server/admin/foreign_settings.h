/* foreign_settings.h: the directives of Redis and Valkey that slotd lacks, so that their files start it all the same.
 *
 * Thread: any. */
#pragma once

#include "net/bytes.h"

struct foreign_setting {
    const char *pattern;
    /* Both NULL if the directive only tunes something that slotd does not have. Otherwise any value but those that
     * `harmless` lists, with spaces between them, asks for something that slotd would silently fail to do. */
    const char *harmless, *reason;
};

/* NULL if no peer has such a directive. */
const struct foreign_setting *foreign_setting_named(struct bytes name);

bool foreign_setting_is_harmless(const struct foreign_setting *setting, struct bytes value);
