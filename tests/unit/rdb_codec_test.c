#include <criterion/criterion.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/rdb/codec.h"

static bool reads_as(struct bytes input, struct bytes expected)
{
    struct buffer scratch = {0};
    struct bytes string;
    bool same = rdb_read_string(&input, &scratch, &string) && bytes_equal(string, expected) && !input.size;

    buffer_free(&scratch);
    return same;
}

Test(rdb_codec, checksum_is_crc64_jones_and_can_be_continued)
{
    cr_assert_eq(rdb_checksum(0, BYTES("123456789")), 0xe9c6d914c4b8d9ca);
    cr_assert_eq(rdb_checksum(rdb_checksum(0, BYTES("1234")), BYTES("56789")), 0xe9c6d914c4b8d9ca);
}

Test(rdb_codec, lengths_take_the_shortest_form_and_read_back)
{
    static const struct {
        uint64_t length;
        size_t size;
    } cases[] = {{0, 1}, {63, 1}, {64, 2}, {16383, 2}, {16384, 5}, {UINT32_MAX, 5}, {1ULL << 32, 9}, {UINT64_MAX, 9}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer buffer = {0};
        uint64_t length;

        rdb_write_length(&buffer, cases[i].length);
        struct bytes whole = buffer_bytes(&buffer), cut = bytes_slice(whole, 0, whole.size - 1);
        cr_assert_eq(whole.size, cases[i].size);
        cr_assert_not(rdb_read_length(&cut, &length));
        cr_assert(rdb_read_length(&whole, &length) && length == cases[i].length && !whole.size);
        buffer_free(&buffer);
    }
}

Test(rdb_codec, reads_every_form_of_string)
{
    cr_assert(reads_as(BYTES("\003abc"), BYTES("abc")));
    cr_assert(reads_as(BYTES("\xc0\xff"), BYTES("-1")));
    cr_assert(reads_as(BYTES("\xc1\x39\x30"), BYTES("12345")));
    cr_assert(reads_as(BYTES("\xc2\x00\x00\x00\x80"), BYTES("-2147483648")));
    cr_assert_not(reads_as(BYTES("\xc3\x05\x0c\001ab\xe0\x01"), BYTES("abababababab")));
    cr_assert(reads_as(BYTES("\xc3\x06\x0c\001ab\xe0\x01\x01"), BYTES("abababababab")));
}

Test(rdb_codec, refuses_a_compressed_string_that_announces_an_impossible_size)
{
    struct bytes input = BYTES("\xc3\x02\x80\x7f\xff\xff\xff\000a"), string;
    struct buffer scratch = {0};

    cr_assert_not(rdb_read_string(&input, &scratch, &string));
    cr_assert_eq(scratch.capacity, 0);
}

Test(rdb_codec, random_input_never_leads_outside_itself)
{
    struct buffer scratch = {0};
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        size_t size = 1 + random_next(&seed) % 24;
        char *data = mem_alloc(size);
        struct bytes input = {data, size}, string;

        for (size_t i = 0; i < size; i++) data[i] = (char)(random_next(&seed) % (round % 2 ? 256 : 16));
        if (round % 3 == 0) data[0] = '\xc3';
        if (rdb_read_string(&input, &scratch, &string) && input.data + input.size != data + size) cr_assert_fail();
        mem_free(data);
    }
    buffer_free(&scratch);
}

Test(rdb_codec, a_payload_opens_until_any_byte_of_it_changes)
{
    struct buffer payload = {0};
    struct bytes content;
    unsigned version;

    buffer_append(&payload, BYTES("content"));
    rdb_seal_payload(&payload);
    cr_assert(rdb_open_payload(buffer_bytes(&payload), &content, &version));
    cr_assert(bytes_equal(content, BYTES("content")) && version == RDB_VERSION_WRITTEN);
    for (size_t i = 0; i < payload.size; i++) {
        payload.data[i] ^= 1;
        cr_assert_not(rdb_open_payload(buffer_bytes(&payload), &content, &version));
        payload.data[i] ^= 1;
    }
    buffer_free(&payload);
}
