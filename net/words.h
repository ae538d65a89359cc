/* words.h: splits a line as inline commands and configuration files do: at white space, with "double quotes" that
 * take \n, \r, \t, \b, \a and \xHH, and 'single quotes' that take only \'. */
#pragma once

#include "net/arena.h"
#include "net/buffer.h"

/* Returns false if a quote is left open, or is closed in the middle of a word. */
bool split_words(struct bytes line, struct arena *arena, struct bytes **words, int *count);

/* Appends a word in double quotes, as printable ASCII that split_words turns back into it. */
void quote_word(struct bytes word, struct buffer *text);
