/* stream.h: how RDB stores a stream's entries: in nodes, each a base ID and a listpack.
 *
 *     live count | deleted count | name count | shared names | 0 | entry | entry | ...
 *
 * An entry is its flags, the two parts of its ID less those of the base, either a value for each shared name or a
 * count of fields with their names and values, and last the number of these elements. */
#pragma once

enum { RDB_ENTRY_DELETED = 1, RDB_ENTRY_SHARES_NAMES = 2 };
enum { RDB_ENTRY_HEAD_COUNT = 3, RDB_STREAM_ID_SIZE = 16 };

/* Type 19 has a consumer for every delivery. Those that XNACK has released are given to one that was never seen, and
 * whose name starts with this. */
#define RDB_NOBODY "released-"
