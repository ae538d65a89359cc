#include "net/random.h"

#include <stdlib.h>

uint64_t random_u64(void)
{
    static _Thread_local uint64_t state;
    if (UNLIKELY(!state)) arc4random_buf(&state, sizeof state);
    return random_next(&state);
}

void random_hex(char *to, size_t size)
{
    for (size_t i = 0; i < size; i++) to[i] = "0123456789abcdef"[arc4random_uniform(16)];
    to[size] = '\0';
}
