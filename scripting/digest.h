/* digest.h: the SHA-1 by which Redis names a script, in lower-case hexadecimal. */
#pragma once

#include "net/bytes.h"

enum { DIGEST_SIZE = 40 };

struct digest {
    char text[DIGEST_SIZE];
};

struct digest digest_of(struct bytes content);

/* Takes either letter case. False if the size is wrong. */
bool digest_parse(struct bytes text, struct digest *digest);

static inline struct bytes digest_bytes(const struct digest *digest)
{
    return (struct bytes){digest->text, DIGEST_SIZE};
}
