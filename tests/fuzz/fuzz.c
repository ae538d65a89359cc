/* The entry points of libFuzzer, which passes over flags that start with two dashes: fuzzer --target=resp corpus/ */
#include "tests/fuzz/fuzz.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/log.h"
#include "net/number.h"
#include "net/words.h"
#include "server/commands/command.h"
#include "server/persist/files.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *data, size_t size);
size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(char *data, size_t size, size_t size_max);

extern const struct fuzz_target *const __start_fuzz_targets[], *const __stop_fuzz_targets[];

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    static const char flag[] = "--target=";
    const char *name =
        *argc > 1 && bytes_start_with(bytes_of((*argv)[1]), BYTES("--target=")) ? (*argv)[1] + strlen(flag) : "";

    for (const struct fuzz_target *const *each = __start_fuzz_targets; each < __stop_fuzz_targets; each++) {
        if (!name[0]) puts((*each)->name);
        if (strcmp((*each)->name, name) == 0) target = *each;
    }
    if (!name[0]) exit(EXIT_SUCCESS);
    if (!target)
        errx(EXIT_FAILURE, "There is no target %s. Without arguments, the fuzzer lists those that it has", name);
    commands_index();
    if (target->set_up) target->set_up();
    log_set_level(LOG_NOTHING);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    machine_restart(1);
    target->run((struct bytes){data, size});
    return 0;
}

void mutate_bytes(struct buffer *bytes, size_t size_max)
{
    buffer_reserve(bytes, size_max);
    bytes->size = LLVMFuzzerMutate(bytes->data, MIN(bytes->size, size_max), size_max);
}

size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t size_max, unsigned seed)
{
    struct buffer input = {0};

    size_max = MIN(size_max, target->size_max);
    machine_restart(seed);
    buffer_append(&input, (struct bytes){data, size});
    if (!target->mutate || !target->mutate(&input)) mutate_bytes(&input, MIN(size_max, 2 * size + 64));
    size = MIN(input.size, size_max);
    bytes_copy(data, bytes_slice(buffer_bytes(&input), 0, size));
    buffer_free(&input);
    return size;
}

void assert_same(struct bytes one, struct bytes other, const char *claim, const char *file, int line)
{
    struct buffer text = {0};

    if (bytes_equal(one, other)) return;
    quote_word(one, &text);
    buffer_append_char(&text, '\n');
    quote_word(other, &text);
    fprintf(stderr, "%.*s\n", (int)text.size, text.data);
    assertion_failed(claim, file, line);
}

uint8_t cut_byte(struct bytes *input)
{
    if (!input->size) return 0;
    input->size--;
    return (uint8_t)*input->data++;
}

struct bytes cut_line(struct bytes *input)
{
    const char *end = memchr(input->data, '\n', input->size);
    struct bytes line = bytes_slice(*input, 0, end ? (size_t)(end - input->data) : input->size);

    *input = bytes_slice(*input, line.size + (end != NULL), input->size);
    return line;
}

struct bytes exact_copy(struct bytes bytes)
{
    char *copy = malloc(bytes.size);

    bytes_copy(copy, bytes);
    return (struct bytes){copy, bytes.size};
}

void exact_copy_free(struct bytes copy) { free((void *)copy.data); }

void write_file(const char *name, struct bytes content) { ASSERT(file_replace(name, content)); }

struct bytes cut_reply(struct bytes *replies)
{
    const char *start = replies->data;

    for (int64_t left = 1, size; left; left--) {
        struct bytes line = cut_line(replies);

        ASSERT(line.size >= 2 && memchr(line.data, '\r', line.size) == line.data + line.size - 1);
        ASSERT(line.data[0] && strchr("+-:$*_,#(=%~>", line.data[0]));
        if (!strchr(":$=*%~>", line.data[0])) continue;
        ASSERT(bytes_to_i64(bytes_slice(line, 1, line.size - 1), &size));
        if (line.data[0] == ':' || size == -1) continue;
        ASSERT(size >= 0 && (size_t)size <= replies->size);
        if (strchr("$=", line.data[0])) {
            ASSERT(bytes_start_with(bytes_slice(*replies, (size_t)size, replies->size), BYTES("\r\n")));
            *replies = bytes_slice(*replies, (size_t)size + 2, replies->size);
        } else {
            left += line.data[0] == '%' ? 2 * size : size;
        }
    }
    return (struct bytes){start, (size_t)(replies->data - start)};
}
