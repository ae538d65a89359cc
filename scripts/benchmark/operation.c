#include "scripts/benchmark/operation.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "net/memory.h"
#include "net/number.h"
#include "net/random.h"

static size_t read_number(FILE *input)
{
    char digits[INTEGER_TEXT_MAX + 1];
    uint64_t number;

    if (fscanf(input, "%20s%*c", digits) != 1 || !bytes_to_u64(bytes_of(digits), &number)) errx(2, "malformed input");
    return number;
}

static struct operation read_operation(FILE *input)
{
    size_t replies = read_number(input), size = read_number(input);
    char *text = mem_alloc(2 * size), *mask = text + size;
    struct buffer blanks = {0};

    if (fread(text, size, 2, input) != 2) errx(2, "the input ends too soon");
    for (size_t start = 0, end = 0; start < size; start = end) {
        while (end < size && mask[end] == mask[start]) end++;

        struct blank blank = {start, end - start, mask[start]};
        if (blank.kind == '@' || blank.kind == '&' || blank.kind == '#')
            buffer_append(&blanks, (struct bytes){(const char *)&blank, sizeof blank});
    }
    return (struct operation){{text, size}, replies, (struct blank *)blanks.data, blanks.size / sizeof(struct blank)};
}

struct repertoire repertoire_read(FILE *input)
{
    struct repertoire repertoire = {.count = read_number(input)};

    if (repertoire.count) repertoire.operations = mem_alloc(repertoire.count * sizeof(struct operation));
    for (size_t i = 0; i < repertoire.count; i++) repertoire.operations[i] = read_operation(input);
    return repertoire;
}

size_t repertoire_append(const struct repertoire *repertoire, uint64_t key, struct dice *dice, struct buffer *to)
{
    if (!repertoire->count) return 0;

    const struct operation *operation = &repertoire->operations[random_next(&dice->state) % repertoire->count];
    size_t start = to->size;

    buffer_append(to, operation->text);
    for (size_t i = 0; i < operation->blank_count; i++) {
        const struct blank *blank = &operation->blanks[i];
        char *digits = to->data + start + blank->offset;
        uint64_t number = blank->kind == '@' ? key : blank->kind == '&' ? dice_key(dice) : random_next(&dice->state);

        for (size_t place = blank->size; place--; number /= 10) digits[place] = (char)('0' + number % 10);
    }
    return operation->replies;
}

double dice_fraction(struct dice *dice) { return (double)(random_next(&dice->state) >> 11) * 0x1p-53; }

uint64_t dice_key(struct dice *dice)
{
    if (!dice->is_skewed) return random_next(&dice->state) % dice->keys;
    return ((uint64_t)pow((double)dice->keys + 1, dice_fraction(dice)) - 1) % dice->keys;
}
