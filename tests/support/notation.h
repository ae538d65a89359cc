/* notation.h: commands and replies as tests and transcripts write them.
 *
 * Commands:   words with the shell's quoting; <NL> stands for a line feed.
 * Replies:    +status  -error  :integer  "bulk"  [array, array]  nil  nil-array
 * RESP3 adds: _  ,double  #t  (bignum  ="verbatim"  {key: value}  ~[set]  >[push]
 * A bulk is quoted as in JSON, and a byte that is not UTF-8 reads \\xNN. */
#pragma once

#include "net/buffer.h"

/* Splits a line into words, appends each with a terminator, and returns their number. */
size_t split_shell_words(const char *line, struct buffer *words);

/* Appends the command in RESP. */
void encode_command(const char *line, struct buffer *encoded);

/* Appends the notation of the first reply in `*input`, and drops that reply from it. False if it is incomplete. */
bool describe_reply(struct bytes *input, struct buffer *text);

/* If `wanted` ends in "...", the reply need only start with what comes before. */
bool reply_matches(const char *got, const char *wanted);
