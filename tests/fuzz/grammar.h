/* grammar.h: changes lines of commands with the help of the command table, whose syntax lines say what may follow. */
#pragma once

#include "net/buffer.h"

/* Keeps the first line. Returns false if it has left the text alone. */
bool grammar_mutate(struct buffer *text);
