/* characters.h: the classes of the C locale as bits, so that one look-up tests for any union of them. */
#pragma once

#include "net/base.h"

enum {
    CLASS_LOWER = 1 << 0,
    CLASS_UPPER = 1 << 1,
    CLASS_DIGIT = 1 << 2,
    CLASS_HEX = 1 << 3,
    CLASS_SPACE = 1 << 4,
    CLASS_CONTROL = 1 << 5,
    CLASS_PUNCTUATION = 1 << 6,
    CLASS_UNDERSCORE = 1 << 7,
    CLASS_ZERO = 1 << 8,
    CLASS_LETTER = CLASS_LOWER | CLASS_UPPER,
    CLASS_NAME = CLASS_LETTER | CLASS_DIGIT | CLASS_UNDERSCORE,
};

static inline bool character_is(char character, unsigned classes)
{
    static const uint16_t classes_of[UINT8_MAX + 1] = {
        [0] = CLASS_CONTROL | CLASS_ZERO,
        [1 ... '\b'] = CLASS_CONTROL,
        ['\t' ... '\r'] = CLASS_CONTROL | CLASS_SPACE,
        ['\r' + 1 ... ' ' - 1] = CLASS_CONTROL,
        [' '] = CLASS_SPACE,
        ['!' ... '/'] = CLASS_PUNCTUATION,
        ['0' ... '9'] = CLASS_DIGIT | CLASS_HEX,
        [':' ... '@'] = CLASS_PUNCTUATION,
        ['A' ... 'F'] = CLASS_UPPER | CLASS_HEX,
        ['G' ... 'Z'] = CLASS_UPPER,
        ['[' ... '^'] = CLASS_PUNCTUATION,
        ['_'] = CLASS_PUNCTUATION | CLASS_UNDERSCORE,
        ['`'] = CLASS_PUNCTUATION,
        ['a' ... 'f'] = CLASS_LOWER | CLASS_HEX,
        ['g' ... 'z'] = CLASS_LOWER,
        ['{' ... '~'] = CLASS_PUNCTUATION,
        [0x7f] = CLASS_CONTROL,
    };

    return classes_of[(unsigned char)character] & classes;
}
