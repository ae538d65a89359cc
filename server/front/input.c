#include "server/front/input.h"

/* A request with more arguments is not searched for a long one. */
enum { LONG_ARGUMENT_MIN = 32 * 1024, ARGUMENTS_SEARCHED = 64 };

/* An announced length gets its room only once this share of it is here, so that a header alone takes no memory. */
enum { EARNEST_DIVISOR = 16 };

/* A piece this large is seldom the last. Taking more room than usual for those to come saves moving what is here. */
enum { BURST_PIECE_MIN = 16 * 1024, BURST_ROOM_MAX = 512 * 1024 };

/* Returns the bytes that follow the argument. */
static struct bytes fill(struct long_argument *argument, struct bytes bytes)
{
    size_t size = MIN(bytes.size, argument->missing_size);
    char *end = argument->blob->data + argument->blob->size;

    if (bytes.data != end) bytes_copy(end, bytes_slice(bytes, 0, size));
    argument->blob->size += size;
    argument->missing_size -= size;
    return bytes_slice(bytes, size, bytes.size);
}

void input_add(struct input *input, struct bytes bytes, bool is_in_use)
{
    struct buffer *buffer = is_in_use ? &input->arrived : &input->current;

    if (UNLIKELY(input->aside.missing_size)) bytes = fill(&input->aside, bytes);
    if (UNLIKELY(bytes.size >= BURST_PIECE_MIN) && buffer->capacity - buffer->size <= bytes.size)
        buffer_grow(buffer, bytes.size + MIN(3 * (buffer->size + bytes.size), BURST_ROOM_MAX));
    buffer_append(buffer, bytes);
    input->may_hold_request = true;
}

void input_set_aside(struct input *input, size_t size_max)
{
    struct bytes request = input_unparsed(input);

    if (LIKELY(request.size < LONG_ARGUMENT_MIN / EARNEST_DIVISOR) || input->aside.blob) return;
    struct request_excess found = resp_excess(request, ARGUMENTS_SEARCHED, LONG_ARGUMENT_MIN - 1);
    struct bytes begun = bytes_slice(request, found.offset, request.size);
    if (found.kind != TOO_LONG_AN_ARGUMENT || found.size > size_max) return;
    if (begun.size >= found.size || begun.size < found.size / EARNEST_DIVISOR) return;

    struct buffer rest = {0};
    buffer_append(&rest, bytes_slice(request, 0, found.header_offset));
    buffer_append(&rest, BYTES("$0\r\n"));
    struct long_argument aside = {.blob = blob_create_with_room(begun, found.size),
                                  .missing_size = found.size - begun.size,
                                  .dropped_digits = found.offset - rest.size,
                                  .index = found.index};
    input_free(input);
    *input = (struct input){.current = rest, .aside = aside, .may_hold_request = true};
}

static void drop_aside(struct input *input)
{
    blob_release(input->aside.blob);
    input->aside = (struct long_argument){0};
}

void input_recycle(struct input *input)
{
    struct bytes unparsed = input_unparsed(input);

    if (UNLIKELY(input->aside.blob) && input->parsed) drop_aside(input);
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
    if (input->aside.blob) drop_aside(input);
    buffer_free(&input->current);
    buffer_free(&input->arrived);
    *input = (struct input){0};
}
