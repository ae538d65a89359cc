#include "slots/hash_slot.h"

enum { POLYNOMIAL = 0x1021, STRIDE = 4 };

/* remainders[n][byte] is the CRC of `byte` followed by n zeros, so that four bytes are looked up at once. */
static uint16_t remainders[STRIDE][256];

__attribute__((constructor)) static void fill_remainders(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        unsigned crc = byte << 8;
        for (int zeros = 0; zeros < STRIDE; zeros++) {
            for (int bit = 0; bit < 8; bit++) crc = crc << 1 ^ (crc & 0x8000 ? POLYNOMIAL : 0);
            remainders[zeros][byte] = (uint16_t)crc;
        }
    }
}

uint16_t crc16(struct bytes bytes)
{
    const uint8_t *at = (const uint8_t *)bytes.data;
    size_t left = bytes.size;
    uint16_t crc = 0;

    for (; left >= STRIDE; left -= STRIDE, at += STRIDE)
        crc = remainders[3][at[0] ^ crc >> 8] ^ remainders[2][at[1] ^ (crc & 255)] ^ remainders[1][at[2]] ^
              remainders[0][at[3]];
    for (; left; left--, at++) crc = (uint16_t)(crc << 8 ^ remainders[0][*at ^ crc >> 8]);
    return crc;
}

/* The key's hash tag, or else the key. */
static struct bytes hashed_part(struct bytes key)
{
    const char *open = memchr(key.data, '{', key.size);
    if (!open) return key;

    const char *tag = open + 1, *close = memchr(tag, '}', (size_t)(key.data + key.size - tag));
    return close && close > tag ? (struct bytes){tag, (size_t)(close - tag)} : key;
}

int key_slot(struct bytes key) { return crc16(hashed_part(key)) % SLOT_COUNT; }

int pattern_slot(struct bytes pattern)
{
    struct bytes part = hashed_part(pattern);

    /* A wildcard before the tag's end could match a brace, and so move the tag. */
    for (const char *at = pattern.data; at < part.data + part.size; at++)
        if (*at == '*' || *at == '?' || *at == '[' || *at == '\\') return NO_SLOT;
    return crc16(part) % SLOT_COUNT;
}
