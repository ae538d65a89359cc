#include "server/persist/manifest.h"

#include <ctype.h>
#include <stdio.h>

#include "net/memory.h"
#include "net/number.h"
#include "net/words.h"

void manifest_add(struct manifest *manifest, const struct log_part *part)
{
    size_t place = part->is_base ? 0 : manifest->count;

    manifest->parts = mem_realloc(manifest->parts, (manifest->count + 1) * sizeof *part);
    memmove(&manifest->parts[place + 1], &manifest->parts[place], (manifest->count++ - place) * sizeof *part);
    manifest->parts[place] = *part;
}

static int64_t last_sequence(const struct manifest *manifest, bool is_base)
{
    int64_t last = 0;

    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->parts[i].is_base == is_base) last = manifest->parts[i].sequence;
    return last;
}

static const char *add_line(struct manifest *manifest, const struct bytes *words, int count)
{
    struct bytes name = {0}, type = {0};
    struct log_part part = {0};

    /* Newer versions of Redis add pairs of their own. */
    for (int i = 0; i + 1 < count; i += 2) {
        if (bytes_is(words[i], "file")) name = words[i + 1];
        if (bytes_is(words[i], "type")) type = words[i + 1];
        if (bytes_is(words[i], "seq") && !bytes_to_i64(words[i + 1], &part.sequence)) return "seq is not a number";
    }
    if (count % 2 || !name.size || !type.size || part.sequence < 1 || part.sequence == INT64_MAX)
        return "expected 'file NAME seq NUMBER type b|i|h'";
    if (name.size > NAME_MAX || memchr(name.data, '/', name.size) || memchr(name.data, '\0', name.size))
        return "the file's name is not a plain name";
    if (bytes_is(type, "h")) return NULL; /* History: a file that waits to be deleted. */
    if (!(part.is_base = bytes_is(type, "b")) && !bytes_is(type, "i")) return "the type is not b, i or h";
    if (part.is_base && last_sequence(manifest, true)) return "there is a second base";
    if (part.sequence <= last_sequence(manifest, part.is_base)) return "the increments are out of order";
    bytes_copy(part.name, name);
    manifest_add(manifest, &part);
    return NULL;
}

const char *manifest_parse(struct manifest *manifest, struct bytes text, int *line_number)
{
    struct arena arena = {0};
    const char *problem = NULL;

    for (*line_number = 0; text.size && !problem;) {
        struct bytes line = take_line(&text), *words;
        int count;

        ++*line_number;
        if (bytes_start_with(line, BYTES("#"))) continue;
        if (!split_words(line, &arena, &words, &count))
            problem = "unbalanced quotes";
        else if (count)
            problem = add_line(manifest, words, count);
    }
    arena_free(&arena);
    return problem || manifest->count ? problem : "no file is listed";
}

static bool is_plain(char character) { return isgraph((unsigned char)character) && !strchr("\"'\\", character); }

static void format_name(const char *name, struct buffer *text)
{
    const char *quote = "";

    for (const char *at = name; *at; at++) quote = is_plain(*at) ? quote : "\"";
    buffer_printf(text, "%s", quote);
    for (const char *at = name; *at; at++) buffer_printf(text, is_plain(*at) ? "%c" : "\\x%02x", (unsigned char)*at);
    buffer_printf(text, "%s", quote);
}

void manifest_format(const struct manifest *manifest, struct buffer *text)
{
    for (const struct log_part *part = manifest->parts; part < manifest->parts + manifest->count; part++) {
        buffer_printf(text, "file ");
        format_name(part->name, text);
        buffer_printf(text, " seq %ld type %c\n", part->sequence, part->is_base ? 'b' : 'i');
    }
}

struct log_part manifest_next(const struct manifest *manifest, const char *stem, bool is_base)
{
    struct log_part part = {.sequence = last_sequence(manifest, is_base), .is_base = is_base};

    do {
        snprintf(part.name, sizeof part.name, "%s.%ld.%s", stem, ++part.sequence, is_base ? "base.rdb" : "incr.aof");
    } while (manifest_lists(manifest, part.name));
    return part;
}

bool manifest_lists(const struct manifest *manifest, const char *name)
{
    for (size_t i = 0; i < manifest->count; i++)
        if (strcmp(manifest->parts[i].name, name) == 0) return true;
    return false;
}

bool is_part_name(const char *name, const char *stem)
{
    size_t stem_size = strlen(stem);

    if (strncmp(name, stem, stem_size) != 0 || name[stem_size] != '.') return false;
    const char *digits = name + stem_size + 1, *kind = digits + strspn(digits, "0123456789");
    return kind > digits && (!strcmp(kind, ".base.rdb") || !strcmp(kind, ".base.aof") || !strcmp(kind, ".incr.aof"));
}

void manifest_free(struct manifest *manifest)
{
    mem_free(manifest->parts);
    *manifest = (struct manifest){0};
}
