/* words.h: takes text apart, into lines and words. */
#pragma once

#include "net/arena.h"
#include "net/buffer.h"

/* These three take from the front of `rest`. The first two also drop what ends the part that they return. */
struct bytes take_until(struct bytes *rest, char separator);
/* A line ends with LF, CRLF or CR. A byte-order mark at its start is left out. */
struct bytes take_line(struct bytes *rest);
/* Words have white space between them, and quotes mean nothing. Empty at the end. */
struct bytes take_word(struct bytes *rest);

/* Splits a line as inline commands and configuration files do: at white space, with "double quotes" that take \n, \r,
 * \t, \b, \a and \xHH, and 'single quotes' that take only \'. Returns false if a quote is left open, or is closed in
 * the middle of a word. */
bool split_words(struct bytes line, struct arena *arena, struct bytes **words, int *count);

/* Appends a word in double quotes, as printable ASCII that split_words turns back into it. */
void quote_word(struct bytes word, struct buffer *text);
