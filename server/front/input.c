#include "server/front/input.h"

void input_add(struct input *input, struct bytes bytes, bool is_in_use)
{
    buffer_append(is_in_use ? &input->arrived : &input->current, bytes);
    input->may_hold_request = true;
}

void input_recycle(struct input *input)
{
    struct bytes unparsed = input_unparsed(input);

    /* Moving the rest only when it is the smaller part keeps a long pipeline linear, and gives memory back. */
    if (unparsed.size <= input->parsed) {
        struct buffer rest = {0};
        if (unparsed.size) buffer_append(&rest, unparsed);
        buffer_free(&input->current);
        input->current = rest;
        input->parsed = 0;
    }
    if (!input->arrived.size) return;
    if (input->current.size) {
        buffer_append(&input->current, buffer_bytes(&input->arrived));
        buffer_free(&input->arrived);
    } else {
        input->current = input->arrived;
        input->arrived = (struct buffer){0};
    }
}

void input_free(struct input *input)
{
    buffer_free(&input->current);
    buffer_free(&input->arrived);
    *input = (struct input){0};
}
