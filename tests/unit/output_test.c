#include <criterion/criterion.h>

#include "net/output.h"

static void add_text(struct output *output, const char *text) { buffer_append(&output->buffer, bytes_of(text)); }

/* Reads as a socket would that takes `step` bytes and two vectors at a time. */
static void assert_sends_in_steps(const struct output *output, size_t step, const char *wanted)
{
    struct output_cursor cursor = {0};
    struct buffer sent = {0};
    struct iovec vectors[2];

    for (size_t count; (count = output_gather(output, cursor, vectors, COUNT_OF(vectors)));) {
        size_t before = sent.size;

        for (size_t i = 0; i < count; i++)
            buffer_append(&sent, (struct bytes){vectors[i].iov_base, vectors[i].iov_len});
        sent.size = MIN(sent.size, before + step);
        output_advance(output, &cursor, sent.size - before);
    }
    cr_assert(bytes_equal(buffer_bytes(&sent), bytes_of(wanted)), "Sent %.*s", BYTES_PRINTF(sent));
    buffer_free(&sent);
}

static void assert_sends(const struct output *output, const char *wanted)
{
    cr_assert_eq(output_size(output), strlen(wanted));
    for (size_t step = 1; step <= strlen(wanted); step++) assert_sends_in_steps(output, step, wanted);
}

static struct blob *blob;
static struct output output;

static void fill(void)
{
    blob = blob_create(BYTES("BLOB"));
    for (int i = 0; i < 2; i++) {
        add_text(&output, "<");
        output_splice(&output, blob);
        add_text(&output, ">");
    }
}

static void release(void)
{
    output_free(&output);
    blob_release(blob);
}

TestSuite(output, .init = fill, .fini = release);

Test(output, sends_text_and_blobs_in_order_however_little_the_socket_takes)
{
    for (int i = 0; i < 9; i++) output_splice(&output, blob);
    assert_sends(&output, "<BLOB><BLOB>BLOBBLOBBLOBBLOBBLOBBLOBBLOBBLOBBLOB");
}

Test(output, a_gap_moves_the_blobs_after_it)
{
    memcpy(output_insert(&output, 2, 2), "--", 2);
    assert_sends(&output, "<BLOB>--<BLOB>");
}

Test(output, truncating_gives_up_the_blobs_that_it_drops)
{
    output_truncate(&output, 2);
    assert_sends(&output, "<BLOB>");
    cr_assert_eq(blob->owners, 2);
}

Test(output, parts_of_it_interleave_with_other_replies)
{
    struct output merged = {0};
    struct output_cursor cursor = {0};

    output_append_part(&merged, &output, &cursor, 2);
    add_text(&merged, "+");
    output_append_part(&merged, &output, &cursor, 4);
    output_take(&merged, &output);
    assert_sends(&merged, "<BLOB>+<BLOB><BLOB><BLOB>");
    assert_sends(&output, "");
    output_free(&merged);
    cr_assert_eq(blob->owners, 1);
}
