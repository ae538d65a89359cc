#include "scripting/digest.h"

#include <ctype.h>

/* OpenSSL 3's newer interface allocates and takes a lock for each digest, and every EVAL needs one. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "net/number.h"

struct digest digest_of(struct bytes content)
{
    unsigned char sum[SHA_DIGEST_LENGTH];
    struct digest digest;
    SHA_CTX context;

    SHA1_Init(&context);
    SHA1_Update(&context, content.data, content.size);
    SHA1_Final(sum, &context);
    bytes_to_hex(digest.text, (struct bytes){(const char *)sum, sizeof sum});
    return digest;
}

bool digest_parse(struct bytes text, struct digest *digest)
{
    if (text.size != DIGEST_SIZE) return false;
    for (size_t i = 0; i < DIGEST_SIZE; i++) digest->text[i] = (char)tolower((unsigned char)text.data[i]);
    return true;
}
