#include "server/admin/settings.h"

#include <ctype.h>
#include <pthread.h>

#include "net/memory.h"
#include "net/number.h"

static pthread_mutex_t text_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_text(const struct setting *setting)
{
    return setting->kind == SETTING_TEXT || setting->kind == SETTING_WORDS;
}

static void *field_of(const struct setting *setting, const struct settings *settings)
{
    return (char *)settings + setting->offset;
}

void settings_init(struct settings *settings)
{
    for (const struct setting *setting = setting_table; setting->name; setting++)
        setting_store(setting, settings, bytes_of(setting->initial));
}

const struct setting *setting_named(struct bytes name)
{
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (bytes_is(name, setting->name) || (setting->alias && bytes_is(name, setting->alias))) return setting;
    return NULL;
}

static size_t edit_distance(struct bytes typed, const char *name)
{
    enum { TYPED_MAX = 64 };
    size_t size = MIN(typed.size, TYPED_MAX), row[TYPED_MAX + 1];

    for (size_t i = 0; i <= size; i++) row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= size; i++) {
            size_t replacing = diagonal + (tolower((unsigned char)typed.data[i - 1]) != *name);
            size_t adding_or_dropping = MIN(row[i], row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = MIN(replacing, adding_or_dropping);
        }
    }
    return row[size];
}

const struct setting *setting_nearest(struct bytes name)
{
    const struct setting *nearest = setting_table;

    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (edit_distance(name, setting->name) < edit_distance(name, nearest->name)) nearest = setting;
    return nearest;
}

bool setting_read_bytes(struct bytes text, int64_t *value)
{
    static const struct {
        const char *name;
        int64_t size;
    } units[] = {{"", 1},        {"b", 1},        {"k", 1000},       {"kb", 1 << 10},
                 {"m", 1000000}, {"mb", 1 << 20}, {"g", 1000000000}, {"gb", 1 << 30}};
    size_t digits = 0;

    while (digits < text.size && isdigit((unsigned char)text.data[digits])) digits++;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (bytes_is(bytes_slice(text, digits, text.size), units[i].name))
            return bytes_to_i64(bytes_slice(text, 0, digits), value) &&
                   !__builtin_mul_overflow(*value, units[i].size, value);
    return false;
}

static bool read_octal(struct bytes text, int64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '7' || *value > INT32_MAX) return false;
        *value = *value * 8 + (text.data[i] - '0');
    }
    return text.size;
}

static bool read_choice(const struct setting *setting, struct bytes text, int64_t *value, struct buffer *problem)
{
    for (*value = 0; setting->choices[*value]; ++*value)
        if (bytes_is(text, setting->choices[*value])) return true;

    if (*value == 2 && strcmp(setting->choices[0], "no") == 0 && strcmp(setting->choices[1], "yes") == 0) {
        buffer_printf(problem, "argument must be 'yes' or 'no'");
        return false;
    }
    buffer_printf(problem, "argument(s) must be one of the following: ");
    for (size_t i = 0; setting->choices[i]; i++) buffer_printf(problem, "%s%s", i ? ", " : "", setting->choices[i]);
    return false;
}

static bool check_range(const struct setting *setting, int64_t value, struct buffer *problem)
{
    if (value >= setting->least && value <= setting->most) return true;
    buffer_printf(problem,
                  setting->kind == SETTING_OCTAL ? "argument must be between %lo and %lo inclusive"
                                                 : "argument must be between %ld and %ld inclusive",
                  setting->least, setting->most);
    return false;
}

static bool read_value(const struct setting *setting, struct bytes text, int64_t *value, struct buffer *problem)
{
    const char *error;

    if (setting->kind == SETTING_SECRET) return true;
    if (setting->kind == SETTING_CHOICE) return read_choice(setting, text, value, problem);
    if (setting->parse)
        error = setting->parse(text, value);
    else if (is_text(setting))
        error = memchr(text.data, '\0', text.size) ? "argument must not contain a null character" : NULL;
    else if (setting->kind == SETTING_BYTES && !setting_read_bytes(text, value))
        error = "argument must be a memory value";
    else if (setting->kind == SETTING_OCTAL && !read_octal(text, value))
        error = "argument couldn't be parsed as an octal number";
    else if (setting->kind == SETTING_INTEGER && !bytes_to_i64(text, value))
        error = "argument couldn't be parsed into an integer";
    else
        return check_range(setting, *value, problem);
    if (error) buffer_append(problem, bytes_of(error));
    return !error;
}

void setting_join(const struct setting *setting, const struct settings *earlier, const struct bytes *words, int count,
                  struct buffer *value)
{
    if (setting->adds_up && earlier && words[0].size) setting_format(setting, earlier, value);
    for (int i = 0; i < count; i++) {
        if (i || value->size) buffer_append_char(value, ' ');
        buffer_append(value, words[i]);
    }
}

bool setting_check(const struct setting *setting, struct bytes text, struct buffer *problem)
{
    return read_value(setting, text, &(int64_t){0}, problem);
}

void setting_store(const struct setting *setting, struct settings *settings, struct bytes text)
{
    int64_t value = 0;

    ASSERT(read_value(setting, text, &value, &(struct buffer){0}));
    if (setting->store) {
        setting->store(settings, text);
        return;
    }
    if (setting->kind == SETTING_SECRET) {
        struct buffer *field = field_of(setting, settings);
        pthread_mutex_lock(&text_lock);
        field->size = 0;
        buffer_append(field, text);
        pthread_mutex_unlock(&text_lock);
        return;
    }
    if (is_text(setting)) {
        char **field = field_of(setting, settings);
        pthread_mutex_lock(&text_lock);
        *field = mem_realloc(*field, text.size + 1);
        *bytes_copy(*field, text) = '\0';
        pthread_mutex_unlock(&text_lock);
        return;
    }
    *(setting_number *)field_of(setting, settings) = value;
    if (setting->changed) setting->changed(value);
}

void setting_read_text(char *const *field, struct buffer *text)
{
    pthread_mutex_lock(&text_lock);
    buffer_append(text, bytes_of(*field));
    pthread_mutex_unlock(&text_lock);
}

void setting_read_secret(const struct buffer *field, struct buffer *text)
{
    pthread_mutex_lock(&text_lock);
    buffer_append(text, buffer_bytes(field));
    pthread_mutex_unlock(&text_lock);
}

void setting_format(const struct setting *setting, const struct settings *settings, struct buffer *text)
{
    if (setting->show) {
        setting->show(settings, text);
        return;
    }
    if (setting->kind == SETTING_SECRET) {
        setting_read_secret(field_of(setting, settings), text);
        return;
    }
    if (is_text(setting)) {
        setting_read_text(field_of(setting, settings), text);
        return;
    }
    int64_t value = *(setting_number *)field_of(setting, settings);
    if (setting->format)
        setting->format(value, text);
    else if (setting->choices)
        buffer_append(text, bytes_of(setting->choices[value]));
    else
        buffer_printf(text, setting->kind == SETTING_OCTAL ? "%lo" : "%ld", value);
}
