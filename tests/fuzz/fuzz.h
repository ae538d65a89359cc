/* fuzz.h: a fuzz target, and what targets share. A broken promise is a failed ASSERT.
 *
 * Thread:    there is only one. Time and chance are made up and start anew with each input, so an input always does
 *            the same.
 * Invariant: no target opens a socket, or a file outside the directory that it is started in. */
#pragma once

#include "net/buffer.h"

struct fuzz_target {
    const char *name;
    size_t size_max;
    void (*set_up)(void); /* Optional. Runs once. */
    void (*run)(struct bytes input);
    /* Optional. Changes the input with knowledge of its form, or returns false to have its bytes changed blindly. */
    bool (*mutate)(struct buffer *input);
};

/* Ends a target's file. */
#define FUZZ_TARGET(id, ...)                                                  \
    static const struct fuzz_target id##_target = {.name = #id, __VA_ARGS__}; \
    __attribute__((used, section("fuzz_targets"))) static const struct fuzz_target *const id##_link = &id##_target

/* Shows both sides if they differ. */
#define ASSERT_SAME(one, other) assert_same(one, other, #one " to equal " #other, __FILE__, __LINE__)
void assert_same(struct bytes one, struct bytes other, const char *claim, const char *file, int line);

/* These two cut off the front of an input. One that is used up gives zeros and empty lines. */
uint8_t cut_byte(struct bytes *input);
struct bytes cut_line(struct bytes *input);

/* A copy with nothing readable on either side. */
struct bytes exact_copy(struct bytes bytes);
void exact_copy_free(struct bytes copy);

/* Cuts one reply off the front, which must be whole and well-formed RESP. */
struct bytes cut_reply(struct bytes *replies);

/* Replaces a file in the current directory. */
void write_file(const char *name, struct bytes content);

/* libFuzzer's own mutation. */
void mutate_bytes(struct buffer *bytes, size_t size_max);

/* stand_ins/machine.c */
void machine_restart(uint64_t seed);
void machine_pass_ms(int64_t duration_ms);
