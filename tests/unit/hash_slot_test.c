#include <criterion/criterion.h>

#include "net/glob.h"
#include "net/random.h"
#include "slots/shard_map.h"

Test(hash_slot, the_crc_is_xmodem_at_every_length)
{
    char text[40];
    uint64_t seed = 1;
    unsigned crc = 0;

    cr_assert_eq(crc16(BYTES("123456789")), 0x31c3);
    for (size_t size = 0; size < sizeof text; size++) {
        cr_assert_eq(crc16((struct bytes){text, size}), crc);
        text[size] = (char)random_next(&seed);
        crc ^= (unsigned char)text[size] << 8;
        for (int bit = 0; bit < 8; bit++) crc = (crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
    }
}

Test(hash_slot, only_the_first_tag_counts_and_only_if_it_is_not_empty)
{
    static const char *const cases[][2] = {
        {"{user}:1", "user"}, {"a{b}{c}", "b"}, {"a{{b}}", "{b"}, {"a{}{b}", "a{}{b}"},
        {"a{b", "a{b"},       {"}a{b}", "b"},   {"", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_eq(key_slot(bytes_of(cases[i][0])), crc16(bytes_of(cases[i][1])) % SLOT_COUNT, "%s", cases[i][0]);
}

Test(hash_slot, a_pattern_has_a_slot_only_if_all_that_it_matches_are_in_it)
{
    uint64_t seed = 1;

    cr_assert_eq(pattern_slot(BYTES("cart:{user}:*")), key_slot(BYTES("user")));
    for (int round = 0; round < 50000; round++) {
        char pattern[6] = "", key[6] = "";

        for (size_t i = 0; i < sizeof key - 1; i++) {
            key[i] = "{}a"[random_next(&seed) % 3];
            pattern[i] = (char)(random_next(&seed) % 4 ? key[i] : "*?[\\"[random_next(&seed) % 4]);
        }
        int slot = pattern_slot(bytes_of(pattern));
        if (slot != NO_SLOT && glob_matches(bytes_of(pattern), bytes_of(key)) && key_slot(bytes_of(key)) != slot)
            cr_assert_fail("%s matches %s, which is in another slot", pattern, key);
    }
}

Test(hash_slot, the_shard_map_divides_exactly_for_every_thread_count)
{
    for (unsigned count = 1; count <= 64; count++) {
        struct shard_map map = shard_map_of(count);

        for (int slot = 0; slot < SLOT_COUNT; slot++)
            if (shard_map_owner(&map, slot) != slot % count || shard_map_position(&map, slot) != slot / count)
                cr_assert_fail("Slot %d among %u shards", slot, count);
    }
}
