#include "net/words.h"

#include <ctype.h>
#include <stdlib.h>

static bool is_space(char character) { return isspace((unsigned char)character); }

/* `*at` is just past a backslash inside double quotes, and before `end`. */
static char read_escape(const char **at, const char *end)
{
    static const char letters[] = "nrtba", meanings[] = "\n\r\t\b\a";
    const char *from = (*at)++, *letter = memchr(letters, *from, sizeof letters - 1);

    if (*from == 'x' && end - from > 2 && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
        *at += 2;
        return (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
    }
    return *(letter ? meanings + (letter - letters) : from);
}

/* Returns the end of the word in the line, or NULL if its quotes are wrong. */
static const char *read_word(const char *at, const char *end, char **to)
{
    while (at < end && !is_space(*at) && *at != '"' && *at != '\'') *(*to)++ = *at++;
    if (at == end || is_space(*at)) return at;

    for (char quote = *at++; at < end;) {
        char character = *at++;
        if (character == quote) return at == end || is_space(*at) ? at : NULL;
        if (character == '\\' && at < end && quote == '"')
            character = read_escape(&at, end);
        else if (character == '\\' && at < end && *at == '\'')
            character = *at++;
        *(*to)++ = character;
    }
    return NULL;
}

bool split_words(struct bytes line, struct arena *arena, struct bytes **words, int *count)
{
    const char *at = line.data, *end = line.data + line.size;
    char *to = arena_alloc(arena, line.size);
    size_t spaces = 0;

    for (size_t i = 0; i < line.size; i++) spaces += is_space(line.data[i]);
    *words = arena_alloc(arena, (spaces + 1) * sizeof **words);
    for (*count = 0;;) {
        while (at < end && is_space(*at)) at++;
        if (at == end) return true;

        const char *word = to;
        if (!(at = read_word(at, end, &to))) return false;
        (*words)[(*count)++] = (struct bytes){word, (size_t)(to - word)};
    }
}
