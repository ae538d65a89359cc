/* LCS: the longest common subsequence of two strings.
 *
 * In the usual table of its lengths for each pair of prefixes, a row rises by at most one from column to column. So a
 * cell takes one bit, and one addition computes 64 of them (Crochemore, Iliopoulos, Pinzon and Reid, 2001). */
#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/shard/gate.h"

enum { STRIP_COLUMNS = 64, REDIS_CELL_SIZE = 4 };

struct lcs {
    struct bytes a, b; /* A byte of `a` is a row, and one of `b` a column. */
    uint64_t *levels;  /* Strip after strip, a word for each row: a bit is set where the length does not rise. */
    bool wants_length, wants_ranges, wants_range_lengths;
    int64_t least_range;
};

static bool rises_at(const struct lcs *lcs, size_t row, size_t column)
{
    return !(lcs->levels[column / STRIP_COLUMNS * lcs->a.size + row] >> column % STRIP_COLUMNS & 1);
}

static bool read_operands(struct call *call, struct lcs *lcs)
{
    const struct entry *a = key_read(call, call->argv[1]), *b = key_read(call, call->argv[2]);

    if ((a && a->type != TYPE_STRING) || (b && b->type != TYPE_STRING))
        return reply_error(call, "ERR The specified keys must contain string values");
    lcs->a = a ? entry_string(a) : BYTES("");
    lcs->b = b ? entry_string(b) : BYTES("");
    return true;
}

static bool parse_options(struct call *call, struct lcs *lcs)
{
    for (int i = 3; i < call->argc; i++) {
        if (arg_is(call, i, "idx"))
            lcs->wants_ranges = true;
        else if (arg_is(call, i, "len"))
            lcs->wants_length = true;
        else if (arg_is(call, i, "withmatchlen"))
            lcs->wants_range_lengths = true;
        else if (!arg_is(call, i, "minmatchlen") || i + 1 == call->argc)
            return reply_error(call, ERR_SYNTAX);
        else if (!arg_i64(call, ++i, &lcs->least_range))
            return false;
    }
    if (lcs->wants_ranges && lcs->wants_length)
        return reply_error(call, "ERR If you want both the length and indexes, please just use IDX.");
    if ((__uint128_t)(lcs->a.size + 1) * (lcs->b.size + 1) * REDIS_CELL_SIZE >
        (uint64_t)call->settings->proto_max_bulk_len)
        return reply_error(call, "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
    return true;
}

/* Returns the length of the subsequence. */
static size_t fill_levels(struct lcs *lcs)
{
    const uint8_t *a = (const uint8_t *)lcs->a.data, *b = (const uint8_t *)lcs->b.data;
    size_t rows = lcs->a.size, columns = lcs->b.size, length = 0;
    if (!rows || !columns) return 0;

    uint64_t *to = lcs->levels = mem_alloc(howmany(columns, STRIP_COLUMNS) * rows * sizeof *to);
    uint64_t columns_of_byte[UINT8_MAX + 1] = {0};
    uint8_t *carries = mem_zalloc(rows);

    for (size_t first = 0; first < columns; first += STRIP_COLUMNS) {
        size_t end = MIN(first + STRIP_COLUMNS, columns);
        uint64_t level = UINT64_MAX;

        for (size_t j = first; j < end; j++) columns_of_byte[b[j]] |= (uint64_t)1 << (j - first);
        for (size_t i = 0; i < rows; i++) {
            uint64_t matches = level & columns_of_byte[a[i]];
            __uint128_t sum = (__uint128_t)level + matches + carries[i];
            carries[i] = (uint8_t)(sum >> 64);
            *to++ = level = (uint64_t)sum | (level & ~matches);
        }
        for (size_t j = first; j < end; j++) columns_of_byte[b[j]] = 0;
        length += (size_t)__builtin_popcountll(~level);
    }
    mem_free(carries);
    return length;
}

/* Walks back from prefixes of `*i` and `*j` bytes over the next run of matches, and returns its length, or 0. */
static size_t previous_run(const struct lcs *lcs, size_t *i, size_t *j)
{
    size_t run = 0;

    while (*i && *j && lcs->a.data[*i - 1] != lcs->b.data[*j - 1]) --*(rises_at(lcs, *i - 1, *j - 1) ? i : j);
    for (; *i && *j && lcs->a.data[*i - 1] == lcs->b.data[*j - 1]; run++) --*i, --*j;
    return run;
}

static void reply_span(struct call *call, size_t first, size_t length)
{
    reply_array(call, 2);
    reply_integer(call, (int64_t)first);
    reply_integer(call, (int64_t)(first + length - 1));
}

static void reply_ranges(struct call *call, const struct lcs *lcs, size_t length)
{
    reply_map(call, 2);
    reply_text(call, "matches");

    size_t mark = reply_open(call), count = 0;
    for (size_t i = lcs->a.size, j = lcs->b.size, run; (run = previous_run(lcs, &i, &j));) {
        if ((int64_t)run < lcs->least_range) continue;
        reply_array(call, 2 + lcs->wants_range_lengths);
        reply_span(call, i, run);
        reply_span(call, j, run);
        if (lcs->wants_range_lengths) reply_integer(call, (int64_t)run);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
    reply_text(call, "len");
    reply_integer(call, (int64_t)length);
}

static void reply_subsequence(struct call *call, const struct lcs *lcs, size_t length)
{
    char *text = mem_alloc(length + 1), *at = text + length;

    for (size_t i = lcs->a.size, j = lcs->b.size, run; (run = previous_run(lcs, &i, &j));)
        memcpy(at -= run, lcs->a.data + i, run);
    reply_bulk(call, (struct bytes){text, length});
    mem_free(text);
}

static void cmd_lcs(struct call *call)
{
    struct lcs lcs = {0};

    if (!read_operands(call, &lcs) || !parse_options(call, &lcs)) return;

    size_t length = fill_levels(&lcs);
    if (lcs.wants_length)
        reply_integer(call, (int64_t)length);
    else if (lcs.wants_ranges)
        reply_ranges(call, &lcs, length);
    else
        reply_subsequence(call, &lcs, length);
    mem_free(lcs.levels);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "lcs", .run = cmd_lcs, .arity = -3, .keys = {.first = 1, .last = 2, .step = 1, .use = KEY_RO | KEY_ACCESS},
        .flags = CMD_READONLY, .acl = ACL_STRING,
        .docs = {.since = "7.0.0", .complexity = "O(N*M) in the two lengths",
                 .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
                 .summary = "Finds the longest common subsequence of two strings."},
    },
};
// clang-format on
COMMAND_FAMILY("string", commands);
