#include "net/words.h"

#include <ctype.h>
#include <stdlib.h>

/* What may follow a backslash, and what it stands for. */
static const char letters[] = "nrtba\"\\", meanings[] = "\n\r\t\b\a\"\\";

static bool is_space(char character) { return isspace((unsigned char)character); }

struct bytes take_until(struct bytes *rest, char separator)
{
    const char *found = memchr(rest->data, separator, rest->size);
    struct bytes taken = bytes_slice(*rest, 0, found ? (size_t)(found - rest->data) : rest->size);

    *rest = bytes_slice(*rest, taken.size + (found != NULL), rest->size);
    return taken;
}

struct bytes take_line(struct bytes *rest)
{
    const struct bytes mark = BYTES("\xef\xbb\xbf");
    size_t start = bytes_start_with(*rest, mark) ? mark.size : 0, end = start;

    while (end < rest->size && rest->data[end] != '\n' && rest->data[end] != '\r') end++;

    struct bytes line = bytes_slice(*rest, start, end), after = bytes_slice(*rest, end, rest->size);
    *rest = bytes_slice(after, bytes_start_with(after, BYTES("\r\n")) ? 2 : after.size > 0, after.size);
    return line;
}

struct bytes take_word(struct bytes *rest)
{
    size_t start = 0, end;

    while (start < rest->size && is_space(rest->data[start])) start++;
    for (end = start; end < rest->size && !is_space(rest->data[end]);) end++;

    struct bytes word = bytes_slice(*rest, start, end);
    *rest = bytes_slice(*rest, end, rest->size);
    return word;
}

/* `*at` is just past a backslash inside double quotes, and before `end`. */
static char read_escape(const char **at, const char *end)
{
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

void quote_word(struct bytes word, struct buffer *text)
{
    static const char digits[] = "0123456789abcdef";

    buffer_append_char(text, '"');
    for (size_t i = 0; i < word.size; i++) {
        unsigned char byte = (unsigned char)word.data[i];
        const char *meaning = memchr(meanings, byte, sizeof meanings - 1);

        if (meaning)
            buffer_append(text, (struct bytes){(char[]){'\\', letters[meaning - meanings]}, 2});
        else if (isprint(byte))
            buffer_append_char(text, (char)byte);
        else
            buffer_append(text, (struct bytes){(char[]){'\\', 'x', digits[byte / 16], digits[byte % 16]}, 4});
    }
    buffer_append_char(text, '"');
}
