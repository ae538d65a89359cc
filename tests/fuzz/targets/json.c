/* A JSONPath on the first line, and a document after it. */
#include "server/types/json/path.h"
#include "tests/fuzz/fuzz.h"

static bool parse(struct bytes text, struct json *value)
{
    struct bytes copy = exact_copy(text);
    bool is_valid = json_parse(copy, value, &(struct json_error){0});

    exact_copy_free(copy);
    return is_valid;
}

static void check_round_trip(struct json value)
{
    struct buffer text = {0}, spaced = {0}, again = {0};
    struct json_writer writer = {
        .to = &spaced, .limit = SIZE_MAX, .indent = BYTES("\t"), .newline = BYTES("\n"), .space = BYTES(" ")};
    struct json reread;

    ASSERT(json_depth(value) <= JSON_DEPTH_MAX);
    json_write(&text, value);
    ASSERT(json_utf8_prefix(buffer_bytes(&text)) == text.size);
    json_writer_value(&writer, value);
    ASSERT(parse(buffer_bytes(&spaced), &reread) && json_equal(value, reread));
    json_write(&again, reread);
    ASSERT_SAME(buffer_bytes(&text), buffer_bytes(&again));
    json_free(reread);
    buffer_free(&text);
    buffer_free(&spaced);
    buffer_free(&again);
}

static void remove_matches(const struct json_path *path, struct json *root)
{
    struct json_change change = {0};
    struct json_matches matches;

    json_matches_init(&matches);
    if (json_path_select(path, root, &matches) && !json_path_is_root(path)) {
        ASSERT(!path->is_static || matches.count <= 1);
        json_change_enter(&change, root);
        json_matches_remove(&matches, &change);
        json_change_end(&change);
        if (matches.count) check_round_trip(*root);
        if (path->is_static) json_path_select_parent(path, root, &matches);
    }
    json_matches_free(&matches);
}

static void run(struct bytes input)
{
    struct bytes text = exact_copy(cut_line(&input));
    struct json_path path;
    struct json document;

    if (parse(input, &document))
        check_round_trip(document);
    else
        ASSERT(parse(BYTES("{\"a\":[1,-2.5,\"three\",{\"a\":null,\"b\":[true,[]]}],\"b\":{\"c\":\"a long text\"}}"),
                     &document));
    if (json_path_parse(&path, text))
        remove_matches(&path, &document);
    else
        ASSERT(path.expected && path.error_offset <= text.size);
    json_path_free(&path);
    json_free(document);
    exact_copy_free(text);
}

FUZZ_TARGET(json, .size_max = 2048, .run = run);
