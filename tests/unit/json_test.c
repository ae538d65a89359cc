#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/types/json/path.h"

static struct json parsed(const char *text)
{
    struct json value;
    struct json_error error;

    if (!json_parse(bytes_of(text), &value, &error)) cr_assert_fail("%s: %s", text, error.reason);
    return value;
}

static void expect_text(struct json value, struct bytes expected)
{
    struct buffer text = {0};

    json_write(&text, value);
    if (!bytes_equal(buffer_bytes(&text), expected))
        cr_assert_fail("wrote %.*s, not %.*s", BYTES_PRINTF(text), BYTES_PRINTF(expected));
    buffer_free(&text);
}

Test(json, writes_what_it_read_in_one_spelling)
{
    static const char *const cases[][2] = {
        {" [ 1 , {\"a\" :\tnull}\n] ", "[1,{\"a\":null}]"},
        {"{\"a\":1,\"long name\":2,\"a\":3,\"long name\":[]}", "{\"a\":3,\"long name\":[]}"},
        {"[-9223372036854775808,18446744073709551615]", "[-9223372036854775808,18446744073709551615]"},
        {"[1152921504606846975,1152921504606846976]", "[1152921504606846975,1152921504606846976]"},
        {"[18446744073709551616,-9223372036854775809]", "[1.8446744073709552e19,-9.223372036854776e18]"},
        {"[0.0,-0,3.0,1E2,0.1,1e15,1e16,0.00001,1e-6]",
         "[0.0,-0.0,3.0,100.0,0.1,1000000000000000.0,1e16,0.00001,1e-6]"},
        {"[1.7976931348623157e308,1e-999,1234567890123456789.0]", "[1.7976931348623157e308,0.0,1.2345678901234568e18]"},
        {"\"\\u0000\\u001f\\/\\b\\\"\\u00e9\\ud83d\\ude00\x7f\"", "\"\\u0000\\u001f/\\b\\\"é😀\x7f\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct json value = parsed(cases[i][0]);
        expect_text(value, bytes_of(cases[i][1]));
        json_free(value);
    }
}

Test(json, escapes_a_byte_wherever_it_stands)
{
    for (size_t size = 1; size < 20; size++) {
        for (size_t at = 0; at < size; at++) {
            struct buffer text = {0};

            buffer_printf(&text, "\"%*s\\%c%*s\"", (int)at, "", "n\"\\"[at % 3], (int)(size - at - 1), "");
            buffer_append_char(&text, '\0');
            struct json value = parsed(text.data);
            expect_text(value, bytes_of(text.data));
            json_free(value);
            buffer_free(&text);
        }
    }
}

Test(json, refuses_what_is_not_json)
{
    static const char *const cases[] = {
        "",
        "[1,]",
        "[,1]",
        "{\"a\":1,}",
        "{a:1}",
        "01",
        "1.",
        ".5",
        "+1",
        "1e",
        "-",
        "1e999",
        "nul",
        "NaN",
        "[\"a long string\"] 2",
        "\"a",
        "\"\\x\"",
        "\"\\ud800\"",
        "\"\\udc00\"",
        "{\"a long name\":[\"a long string\",",
        "\"\n\"",
        "\"\xff\"",
        "\"\xc0\x80\"",
        "\"\xed\xa0\x80\"",
        "\"\xf4\x90\x80\x80\"",
        "\"\xe2\x82",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct json value;
        struct json_error error;
        cr_assert_not(json_parse(bytes_of(cases[i]), &value, &error), "%s", cases[i]);
    }
}

/* `[[[...1...]]]`, to be freed. */
static char *nested_arrays(size_t depth)
{
    char *text = mem_zalloc(2 * depth + 2);

    memset(text, '[', depth);
    text[depth] = '1';
    memset(text + depth + 1, ']', depth);
    return text;
}

Test(json, nests_128_deep_and_no_deeper)
{
    char *deepest = nested_arrays(JSON_DEPTH_MAX), *too_deep = nested_arrays(JSON_DEPTH_MAX + 1);
    struct json value = parsed(deepest);
    struct json_error error;

    cr_assert_eq(json_depth(value), JSON_DEPTH_MAX);
    json_free(value);
    cr_assert_not(json_parse(bytes_of(too_deep), &value, &error));
    cr_assert_str_eq(error.reason, "recursion limit exceeded");
    mem_free(deepest);
    mem_free(too_deep);
}

Test(json, doubles_survive_storage_and_text)
{
    static const double edges[] = {0.0,    -0.0, 0x1p-127, 0x1.0000000000001p-127, 0x1p-128, 0x1.fffffffffffffp128,
                                   0x1p129};
    uint64_t seed = 1;

    for (size_t i = 0; i < 6000; i++) {
        uint64_t bits = random_next(&seed);
        double real = (double)(bits >> (11 + i % 50)) / pow(10, (double)(i % 23));
        struct buffer text = {0};

        if (i % 2) memcpy(&real, &bits, sizeof real);
        if (i < COUNT_OF(edges)) real = edges[i];
        if (!isfinite(real)) continue;

        struct json stored = json_double(real);
        json_write(&text, stored);
        buffer_append_char(&text, '\0');
        struct json restored = parsed(text.data);
        double result = json_double_value(restored);
        if (json_type(restored) != JSON_DOUBLE || load_u64(&result) != load_u64(&real) ||
            strtod(text.data, NULL) != real)
            cr_assert_fail("%a became %s", real, text.data);
        json_free(stored);
        json_free(restored);
        buffer_free(&text);
    }
}

enum { MODEL_MAX = 300, ROUNDS = 6000 };

/* A container whose children are known by number. */
struct model {
    unsigned numbers[MODEL_MAX];
    size_t count;
};

/* Some fit in a word and some do not. */
static struct bytes label(char storage[static 32], unsigned number)
{
    return (struct bytes){storage, (size_t)snprintf(storage, 32, number % 2 ? "%u" : "a long label %u", number)};
}

#define LABEL(number) label((char[32]){0}, number)

static void model_splice(struct model *model, size_t index, size_t removed, const unsigned *added, size_t count)
{
    memmove(model->numbers + index + count, model->numbers + index + removed,
            (model->count - index - removed) * sizeof *added);
    for (size_t i = 0; i < count; i++) model->numbers[index + i] = added[i];
    model->count += count - removed;
}

static void expect_model(struct json container, const struct model *model)
{
    size_t i = 0;

    JSON_FOR_EACH(child, container) {
        if (i == model->count || !bytes_equal(json_text(child), LABEL(model->numbers[i])))
            cr_assert_fail("child %zu differs", i);
        if (child != (json_is_array(container) ? json_element(container, i) : json_member(container, json_text(child))))
            cr_assert_fail("child %zu is not found", i);
        i++;
    }
    if (i != model->count || json_count(container) != i) cr_assert_fail("%zu children, not %zu", i, model->count);
}

static void remove_some(struct json *container, struct model *model, uint64_t *seed)
{
    struct json *doomed[MODEL_MAX];
    size_t count = 0, at = 0, odds = 1 + model->count / (1 + random_next(seed) % 3);

    JSON_FOR_EACH(child, *container) {
        if (random_next(seed) % odds) {
            at++;
            continue;
        }
        doomed[count++] = child;
        model_splice(model, at, 1, NULL, 0);
    }
    json_remove(container, doomed, count, NULL);
}

static void splice_some(struct json *array, struct model *model, uint64_t *seed)
{
    size_t index = random_next(seed) % (model->count + 1), removed = random_next(seed) % 3;
    size_t count = random_next(seed) % 5;
    struct json elements[4];
    unsigned numbers[4];

    for (size_t i = 0; i < count; i++) {
        numbers[i] = random_next(seed) % 1000;
        elements[i] = json_string(LABEL(numbers[i]));
    }
    removed = MIN(removed, model->count - index);
    json_splice(array, index, removed, elements, count, NULL);
    model_splice(model, index, removed, numbers, count);
}

static void add_some(struct json *object, struct model *model, uint64_t *seed)
{
    unsigned number = random_next(seed) % 400;
    bool is_known = false;

    for (size_t i = 0; i < model->count; i++) is_known |= model->numbers[i] == number;
    if (is_known != (json_member(*object, LABEL(number)) != NULL)) cr_assert_fail("wrong about %u", number);
    if (is_known) return;
    json_add_member(object, LABEL(number), json_string(LABEL(number)), NULL);
    model_splice(model, model->count, 0, &number, 1);
}

/* Grows and shrinks the container several times over. */
static void follow_model(struct json container, void (*grow)(struct json *, struct model *, uint64_t *))
{
    struct model model = {0};
    uint64_t seed = 2;

    for (int round = 0; round < ROUNDS; round++) {
        bool grows = random_next(&seed) % 10 < (round / 500 % 2 ? 4 : 9) && model.count < MODEL_MAX - 4;

        (grows ? grow : remove_some)(&container, &model, &seed);
        if (round % 4 == 0) expect_model(container, &model);
        if (round % 97) continue;

        struct json copy = json_copy(container);
        if (!json_equal(copy, container)) cr_assert_fail("the copy differs");
        json_free(container);
        container = copy;
    }
    json_free(container);
}

Test(json, an_array_follows_its_model) { follow_model(json_array(NULL, 0), splice_some); }
Test(json, an_object_follows_its_model) { follow_model(json_object(NULL, 0), add_some); }

Test(json, a_string_grows_out_of_its_word)
{
    static const char text[] = "The quick brown fox jumps over the lazy dog";

    for (size_t step = 1; step < 10; step++) {
        struct json string = json_string(BYTES(""));

        for (size_t size = step; size < sizeof text; size += step) {
            json_append_text(&string, (struct bytes){text + size - step, step}, NULL);
            struct json whole = json_string((struct bytes){text, size});
            cr_assert(json_equal(string, whole));
            json_free(whole);
        }
        json_free(string);
    }
}

Test(json, a_large_removed_value_is_left_in_the_trash)
{
    struct json value = json_null();
    struct json_change change = {0};

    for (int i = 0; i < 5000; i++) json_push(&value, json_integer(i));
    json_replace(&value, parsed("[1,2,3]"), &change);
    json_replace(&value, json_null(), &change);
    cr_assert_eq(json_count(change.trash), 1);
    cr_assert_eq(json_count(*json_element(change.trash, 0)), 5000);
    json_free(change.trash);
}

/* Selects with `start`, then `unit` many times, then `closer` as many times. Gives the count, or -1 if refused. */
static int64_t count_matches(const char *document, const char *start, const char *unit, const char *closer, int times)
{
    struct json root = parsed(document);
    struct buffer text = {0};
    struct json_path path;
    struct json_matches matches;

    buffer_append(&text, bytes_of(start));
    for (int i = 0; i < 2 * times; i++) buffer_append(&text, bytes_of(i < times ? unit : closer));
    cr_assert(json_path_parse(&path, buffer_bytes(&text)), "expected %s", path.expected);
    json_matches_init(&matches);
    int64_t count = json_path_select(&path, &root, &matches) ? (int64_t)matches.count : -1;
    json_matches_free(&matches);
    json_path_free(&path);
    buffer_free(&text);
    json_free(root);
    return count;
}

Test(json_path, gives_up_on_exponential_work)
{
    char *deep = nested_arrays(100);

    cr_assert_eq(count_matches(deep, "$", "..*", "", 2), 100 * 99 / 2);
    cr_assert_eq(count_matches(deep, "$", "..*", "", 30), -1);
    cr_assert_eq(count_matches(deep, "$", "[0,0]", "", 10), 1024);
    cr_assert_eq(count_matches(deep, "$", "[0,0]", "", 60), -1);
    cr_assert_eq(count_matches(deep, "$", "..[?@", "]", 20), -1);
    mem_free(deep);
}

Test(json_path, works_out_what_does_not_depend_on_the_element_only_once)
{
    enum { COUNT = 5000 };
    struct buffer list = {0};

    for (int i = 0; i < COUNT; i++) buffer_printf(&list, "%c%d", i ? ',' : '[', i);
    buffer_append(&list, (struct bytes){"]", sizeof "]"});
    cr_assert_eq(count_matches(list.data, "$[?@ == value($[?@ == 7]) || @ == $[?@ > 4997]]", "", "", 0), 3);
    cr_assert_eq(count_matches(list.data, "$[?@ < count($..*) && $[*] == 4999]", "", "", 0), COUNT);
    cr_assert_eq(count_matches(list.data, "$[?$..absent || $[*] == -1]", "", "", 0), 0);
    cr_assert_eq(count_matches("[1,2,3,4]", "$", "[?$", "]", 30), 4);
    buffer_free(&list);
}

Test(json_path, must_be_utf8)
{
    struct json_path path;

    cr_assert_not(json_path_parse(&path, BYTES("$.é\xc3")));
    cr_assert_eq(path.error_offset, 4);
    json_path_free(&path);
}

Test(json_path, regular_expressions_do_not_backtrack)
{
    const char *document = "[\"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!\"]";

    cr_assert_eq(count_matches(document, "$[?@ =~ '^(a+)+$']", "", "", 0), 0);
    cr_assert_eq(count_matches(document, "$[?@ =~ '(a|aa)*!']", "", "", 0), 1);
}

Test(json_path, a_regular_expression_pays_for_the_text_that_it_passes_over)
{
    enum { SIZE = 20000 };
    char *document = mem_zalloc(SIZE + 5);

    memcpy((char *)memset(stpcpy(document, "[\""), 'a', SIZE) + SIZE, "\"]", 2);
    cr_assert_eq(count_matches(document, "$[?@ =~ '^a++$']", "", "", 0), 1);
    cr_assert_eq(count_matches(document, "$[?@ =~ 'a++[bc]']", "", "", 0), -1);
    cr_assert_eq(count_matches(document, "$[?@ =~ 'a{30000}|[bc]']", "", "", 0), -1);
    mem_free(document);
}

static const char *pick(uint64_t *seed, const char *const *choices, size_t count)
{
    return choices[random_next(seed) % count];
}

static void write_random_document(struct buffer *text, uint64_t *seed, int depth)
{
    bool is_object = random_next(seed) % 2;
    size_t count = random_next(seed) % 5;

    if (!depth || random_next(seed) % 5 == 0) {
        buffer_append(text, is_object ? BYTES("\"a long string\"") : BYTES("1"));
        return;
    }
    buffer_append_char(text, is_object ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        if (i) buffer_append_char(text, ',');
        if (is_object) buffer_printf(text, "\"%c\":", 'a' + (int)i);
        write_random_document(text, seed, depth - 1);
    }
    buffer_append_char(text, is_object ? '}' : ']');
}

/* What the document would be without its matches. */
static void write_unmatched(struct json_writer *writer, struct json value, const struct json_matches *matches)
{
    if (!json_is_container(value)) {
        json_writer_value(writer, value);
        return;
    }
    json_writer_open(writer, json_is_object(value) ? '{' : '[');
    JSON_FOR_EACH(child, value) {
        bool is_matched = false;

        for (size_t i = 0; i < matches->count; i++) is_matched |= matches->items[i].value == child;
        if (is_matched) continue;
        if (json_is_object(value))
            json_writer_member(writer, json_member_name(child));
        else
            json_writer_element(writer);
        write_unmatched(writer, *child, matches);
    }
    json_writer_close(writer, json_is_object(value) ? '}' : ']');
}

Test(json_path, removes_exactly_its_matches_however_they_overlap)
{
    static const char *const steps[] = {"..a",    "..*",           "..[0,-1,0]", "[*]",
                                        "[::-2]", "['b','a','b']", "..[?@.a]",   "..[1:]"};
    uint64_t seed = 3;

    for (int round = 0; round < 1500; round++) {
        struct buffer document = {0}, text = {0}, expected = {0};
        struct json_path path;
        struct json_matches matches;

        write_random_document(&document, &seed, 5);
        buffer_append_char(&document, '\0');
        buffer_append_char(&text, '$');
        for (int i = 0; i <= round % 3; i++) buffer_append(&text, bytes_of(pick(&seed, steps, COUNT_OF(steps))));

        struct json root = parsed(document.data);
        json_matches_init(&matches);
        if (!json_path_parse(&path, buffer_bytes(&text)) || !json_path_select(&path, &root, &matches))
            cr_assert_fail("refused %.*s", BYTES_PRINTF(text));
        write_unmatched(&(struct json_writer){.to = &expected, .limit = SIZE_MAX}, root, &matches);
        json_matches_remove(&matches, NULL);
        expect_text(root, buffer_bytes(&expected));

        json_free(root);
        json_matches_free(&matches);
        json_path_free(&path);
        buffer_free(&document);
        buffer_free(&text);
        buffer_free(&expected);
    }
}
