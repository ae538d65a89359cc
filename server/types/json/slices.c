#include "server/types/json/slices.h"

/* What is written in one step. */
enum { STEP_WEIGHT = 256, STEP_TEXT_SIZE = 2048 };

void json_slices_begin(struct json_slices *slices, const struct json *root)
{
    slices->step = JSON_AT_VALUE;
    slices->depth = 0;
    slices->path[0] = root;
}

static void begin_text(struct json_slices *slices, struct buffer *to, struct bytes text, bool is_name)
{
    buffer_append_char(to, '"');
    slices->text = text;
    slices->step = is_name ? JSON_IN_NAME : JSON_IN_STRING;
}

static void continue_text(struct json_slices *slices, struct buffer *to)
{
    size_t size = MIN(slices->text.size, STEP_TEXT_SIZE);
    bool is_name = slices->step == JSON_IN_NAME;

    json_write_escaped(to, bytes_slice(slices->text, 0, size));
    slices->text = bytes_slice(slices->text, size, slices->text.size);
    if (slices->text.size) return;
    buffer_append(to, is_name ? BYTES("\":") : BYTES("\""));
    slices->step = is_name ? JSON_AT_VALUE : JSON_AFTER_VALUE;
}

/* Goes on to the child after `previous`, which is NULL at the start of a container, or else closes the container. */
static void advance(struct json_slices *slices, struct buffer *to, const struct json *previous)
{
    struct json container = *slices->path[slices->depth - 1];
    const struct json *child = json_next(container, previous);

    if (!child) {
        buffer_append_char(to, json_is_object(container) ? '}' : ']');
        slices->depth--;
        slices->step = JSON_AFTER_VALUE;
        return;
    }
    if (previous) buffer_append_char(to, ',');
    slices->path[slices->depth] = child;
    slices->step = JSON_AT_VALUE;
    if (json_is_object(container)) begin_text(slices, to, json_member_name(child), true);
}

static void begin_value(struct json_slices *slices, struct buffer *to, const struct json *value)
{
    if (json_weight(*value, STEP_WEIGHT) < STEP_WEIGHT) {
        json_write(to, *value);
        slices->step = JSON_AFTER_VALUE;
    } else if (json_is_container(*value)) {
        buffer_append_char(to, json_is_object(*value) ? '{' : '[');
        slices->depth++;
        advance(slices, to, NULL);
    } else {
        begin_text(slices, to, json_text(value), false);
    }
}

bool json_slices_write(struct json_slices *slices, struct buffer *to, size_t limit)
{
    while (slices->step != JSON_AFTER_VALUE || slices->depth) {
        if (to->size >= limit) return false;
        switch (slices->step) {
        case JSON_AT_VALUE: begin_value(slices, to, slices->path[slices->depth]); break;
        case JSON_AFTER_VALUE: advance(slices, to, slices->path[slices->depth]); break;
        default: continue_text(slices, to);
        }
    }
    return true;
}
