#include "server/commands/scan_reply.h"

#include "net/glob.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"

enum { DEFAULT_COUNT = 10 };

bool scan_read_cursor(struct bytes text, uint64_t *cursor)
{
    /* Unlike other numbers, a cursor may have a plus sign and leading zeros. */
    if (text.size > 1 && text.data[0] == '+') text = bytes_slice(text, 1, text.size);
    while (text.size > 1 && text.data[0] == '0') text = bytes_slice(text, 1, text.size);
    return bytes_to_u64(text, cursor);
}

bool scan_parse_cursor(struct scan *scan, struct call *call, int index)
{
    *scan = (struct scan){.call = call, .count = DEFAULT_COUNT};
    return scan_read_cursor(call->argv[index], &scan->cursor) || reply_error(call, "ERR invalid cursor");
}

bool scan_parse_options(struct scan *scan, int first_index, unsigned extras)
{
    struct call *call = scan->call;

    for (int i = first_index; i < call->argc; i++) {
        bool has_value = i + 1 < call->argc;
        int64_t count;

        if (has_value && arg_is(call, i, "count")) {
            if (!arg_i64(call, ++i, &count)) return false;
            if (count < 1) return reply_error(call, ERR_SYNTAX);
            scan->count = (size_t)count;
        } else if (has_value && arg_is(call, i, "match")) {
            scan->pattern = call->argv[++i];
        } else if (has_value && extras & SCAN_ALLOWS_TYPE && arg_is(call, i, "type")) {
            scan->type = call->argv[++i];
        } else if (arg_is(call, i, "novalues")) {
            if (!(extras & SCAN_ALLOWS_NOVALUES))
                return reply_error(call, "ERR NOVALUES option can only be used in HSCAN");
            scan->no_values = true;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    return true;
}

bool scan_matches(const struct scan *scan, struct bytes name)
{
    return !scan->pattern.data || glob_matches(scan->pattern, name);
}

void scan_add(struct scan *scan, struct bytes element)
{
    if (!scan->added++) scan->mark = reply_open(scan->call);
    reply_bulk(scan->call, element);
}

void scan_close_elements(struct scan *scan)
{
    if (!scan->added) scan->mark = reply_open(scan->call);
    reply_close(scan->call, scan->mark, RESP_ARRAY, scan->added);
}

void scan_finish(struct scan *scan, uint64_t next_cursor)
{
    char digits[INTEGER_TEXT_MAX], storage[3 * RESP_HEADER_MAX + 1];
    struct buffer head = {.data = storage, .capacity = sizeof storage};

    scan_close_elements(scan);
    /* The cursor comes first in the reply, but is known last. */
    resp_append_header(&head, RESP_ARRAY, 2);
    resp_append_bulk(&head, (struct bytes){digits, (size_t)(write_u64(digits, next_cursor) - digits)});
    memcpy(output_insert(scan->call->reply.output, scan->mark, head.size), storage, head.size);
}
