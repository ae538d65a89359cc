/* scan_reply.h: the options and the reply that SCAN, HSCAN, SSCAN and ZSCAN share. A false result has sent the error.
 *
 *     scan_parse_cursor, look up the key, scan_parse_options, scan_add for each match, scan_finish */
#pragma once

#include "server/commands/call.h"

enum scan_extra { SCAN_ALLOWS_TYPE = 1, SCAN_ALLOWS_NOVALUES = 2 };

struct scan {
    struct call *call;
    uint64_t cursor;
    size_t count;
    struct bytes pattern, type; /* Without data if they were not given. */
    bool no_values;
    size_t mark, added;
};

/* Sends no error. */
bool scan_read_cursor(struct bytes text, uint64_t *cursor);
bool scan_parse_cursor(struct scan *scan, struct call *call, int index);
bool scan_parse_options(struct scan *scan, int first_index, unsigned extras);
bool scan_matches(const struct scan *scan, struct bytes name);
void scan_add(struct scan *scan, struct bytes element);
/* Instead of scan_finish, for a reply without a cursor. */
void scan_close_elements(struct scan *scan);
/* Also answers for a missing key, straight after scan_parse_cursor. */
void scan_finish(struct scan *scan, uint64_t next_cursor);
