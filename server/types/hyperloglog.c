#include "server/types/hyperloglog.h"

#include <endian.h>
#include <math.h>

#include "server/types/vectors.h"

enum { ENCODING_AT = 4, ESTIMATE_AT = 8, ENCODING_DENSE = 0, ENCODING_SPARSE = 1 };
enum { INDEX_BITS = 14, RANK_BITS = 64 - INDEX_BITS, REGISTER_VALUES = 64 };
enum { SHORT_ZEROS_MAX = 64, RUN_VALUE_MAX = 32, RUN_LENGTH_MAX = 4, LONG_ZEROS_TAG = 0x40, VALUE_TAG = 0x80 };

bool hll_is_recognized(struct bytes string)
{
    if (string.size < HLL_HEADER_SIZE || memcmp(string.data, "HYLL", 4) != 0) return false;
    return hll_is_dense(string) ? string.size == HLL_DENSE_SIZE : string.data[ENCODING_AT] == ENCODING_SPARSE;
}

bool hll_is_dense(struct bytes string) { return string.data[ENCODING_AT] == ENCODING_DENSE; }
struct bytes hll_empty(void) { return BYTES("HYLL\1\0\0\0\0\0\0\0\0\0\0\0\x7f\xff"); }

/* Austin Appleby's MurmurHash64A, with the seed that the format fixes. */
static uint64_t murmur_hash(struct bytes bytes)
{
    const uint64_t multiplier = 0xc6a4a7935bd1e995, seed = 0xadc83b19;
    uint64_t hash = seed ^ bytes.size * multiplier, tail = 0;
    size_t at = 0;

    for (; at + 8 <= bytes.size; at += 8) {
        uint64_t word = le64toh(load_u64(bytes.data + at)) * multiplier;
        hash = (hash ^ (word ^ word >> 47) * multiplier) * multiplier;
    }
    if (at < bytes.size) {
        for (size_t i = bytes.size; i > at; i--) tail = tail << 8 | (uint8_t)bytes.data[i - 1];
        hash = (hash ^ tail) * multiplier;
    }
    hash = (hash ^ hash >> 47) * multiplier;
    return hash ^ hash >> 47;
}

struct hll_mark hll_mark_of(struct bytes element)
{
    uint64_t hash = murmur_hash(element);
    return (struct hll_mark){hash % HLL_REGISTERS, 1 + __builtin_ctzll(hash >> INDEX_BITS | UINT64_C(1) << RANK_BITS)};
}

bool hll_cached_estimate(struct bytes string, int64_t *estimate)
{
    *estimate = (int64_t)le64toh(load_u64(string.data + ESTIMATE_AT));
    return *estimate >= 0;
}

void hll_cache_estimate(char *header, int64_t estimate)
{
    memcpy(header + ESTIMATE_AT, &(uint64_t){htole64(estimate)}, sizeof estimate);
}

void hll_forget_estimate(char *header) { header[ESTIMATE_AT + 7] |= (char)0x80; }

/* Dense registers come in groups of four to three bytes. The load starts a byte early so as not to pass the end. */
static uint32_t load_group(const char *string, size_t group)
{
    return le32toh(load_u32(string + HLL_HEADER_SIZE + 3 * group - 1)) >> 8;
}

static void store_group(char *string, size_t group, uint32_t bits)
{
    memcpy(string + HLL_HEADER_SIZE + 3 * group, &(uint32_t){htole32(bits)}, 3);
}

unsigned hll_dense_get(const char *string, unsigned index)
{
    return load_group(string, index / 4) >> index % 4 * 6 & 63;
}

void hll_dense_set(char *string, struct hll_mark mark)
{
    unsigned shift = mark.index % 4 * 6;
    store_group(string, mark.index / 4, (load_group(string, mark.index / 4) & ~(63u << shift)) | mark.value << shift);
}

/* Sixteen registers take twelve bytes. A vector covers the four bytes before them too, so as not to pass the end. */
enum { LANES = sizeof(u8x16), PACKED_LANES = LANES * 6 / 8, FIRST_VECTOR_AT = HLL_HEADER_SIZE - LANES + PACKED_LANES };

static ALWAYS_INLINE u8x16 dense_vector(const char *string, size_t index)
{
    u8x16 bytes = *(const u8x16 *)(string + FIRST_VECTOR_AT + index * PACKED_LANES);
    u16x8 pairs = (u16x8)__builtin_shufflevector(bytes, bytes, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14, 15);

    pairs *= (u16x8){16, 1, 16, 1, 16, 1, 16, 1}; /* Now each has two registers in its top twelve bits. */
    return (u8x16)((pairs >> 4 & 0x003f) | (pairs >> 2 & 0x3f00));
}

/* Goes backwards, so that each vector mends the four bytes that the previous one has spoilt. */
VECTORIZED static void dense_set_all(char *string, const struct hll_registers *registers)
{
    uint32_t end_of_header = load_u32(string + FIRST_VECTOR_AT);

    for (size_t i = HLL_REGISTERS / LANES; i--;) {
        u32x4 bits = ((const u32x4 *)registers->values)[i];

        bits = (bits & 0x003f003f) | (bits >> 2 & 0x0fc00fc0);
        u8x16 bytes = (u8x16)((bits & 0x00000fff) | (bits >> 4 & 0x00fff000));
        *(u8x16 *)(string + FIRST_VECTOR_AT + i * PACKED_LANES) =
            __builtin_shufflevector(bytes, bytes, 0, 0, 0, 0, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14);
    }
    memcpy(string + FIRST_VECTOR_AT, &end_of_header, sizeof end_of_header);
}

VECTORIZED static void merge_dense(struct hll_registers *registers, const char *string)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < HLL_REGISTERS / LANES; i++) {
        u8x16 dense = dense_vector(string, i);
        uint8_t *values = registers->values + i * LANES;

        for (size_t lane = 0; lane < LANES; lane++) values[lane] = MAX(values[lane], dense[lane]);
    }
}

static inline struct hll_run read_run(struct bytes string, size_t offset)
{
    unsigned first = (uint8_t)string.data[offset];

    if (first & VALUE_TAG) return (struct hll_run){(first >> 2 & 31) + 1, (first & 3) + 1, 1};
    if (!(first & LONG_ZEROS_TAG)) return (struct hll_run){0, first + 1, 1};

    unsigned second = offset + 1 < string.size ? (uint8_t)string.data[offset + 1] : 0;
    return (struct hll_run){0, ((first & 63) << 8 | second) + 1, 2};
}

struct hll_run hll_run_at(struct bytes string, size_t offset) { return read_run(string, offset); }

/* Writes nothing for no registers. Returns the end. */
static char *write_run(char *to, unsigned value, unsigned length)
{
    if (!length) return to;
    if (!value && length > SHORT_ZEROS_MAX) *to++ = (char)(LONG_ZEROS_TAG | (length - 1) >> 8);
    *to++ = (char)(value ? VALUE_TAG | (value - 1) << 2 | (length - 1) : length - 1);
    return to;
}

bool hll_merge(struct hll_registers *registers, struct bytes string)
{
    uint8_t *values = registers->values;

    if (hll_is_dense(string)) {
        merge_dense(registers, string.data);
        return true;
    }

    size_t index = 0;
    for (size_t offset = HLL_HEADER_SIZE; offset < string.size;) {
        struct hll_run run = read_run(string, offset);
        if (index + run.length > HLL_REGISTERS) return false;

        for (size_t i = index; run.value && i < index + run.length; i++) values[i] = MAX(values[i], run.value);
        index += run.length;
        offset += run.size;
    }
    return index == HLL_REGISTERS;
}

/* The estimator is the improved raw estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog
 * sketches". His series sigma corrects for empty registers, and tau for saturated ones. */
static double sigma(double x)
{
    if (x == 1) return INFINITY;

    double sum = x, previous = -1;
    for (double weight = 1; sum != previous; weight *= 2) { // NOLINT(*FloatLoopCounter,cert-flp30-c)
        previous = sum;
        x *= x;
        sum += x * weight;
    }
    return sum;
}

static double tau(double x)
{
    if (x == 0 || x == 1) return 0;

    double sum = 1 - x, previous = -1;
    for (double weight = 0.5; sum != previous; weight /= 2) { // NOLINT(*FloatLoopCounter,cert-flp30-c)
        previous = sum;
        x = sqrt(x);
        sum -= (1 - x) * (1 - x) * weight;
    }
    return sum / 3;
}

/* `histogram[v]` counts the registers of value v. */
static int64_t estimate_from(const unsigned *histogram)
{
    const double m = HLL_REGISTERS, alpha = 0.5 / M_LN2;
    double z = m * tau(1 - histogram[RANK_BITS + 1] / m);

    for (int value = RANK_BITS; value >= 1; value--) z = (z + histogram[value]) / 2;
    z += m * sigma(histogram[0] / m);
    return llround(alpha * m * m / z);
}

/* So many that a byte can count what one lane sees. */
enum { TALLY_VECTORS = 128, TALLY_REGISTERS = TALLY_VECTORS * LANES };

static inline unsigned count_equal(const u8x16 *vectors, uint8_t value)
{
    u8x16 tally = {0}, other_tally = {0};
    unsigned count = 0;

#pragma GCC unroll 4
    for (size_t i = 0; i < TALLY_VECTORS; i += 2) {
        tally -= (u8x16)(vectors[i] == value);
        other_tally -= (u8x16)(vectors[i + 1] == value);
    }
    tally += other_tally;
    for (size_t lane = 0; lane < LANES; lane++) count += tally[lane];
    return count;
}

/* Registers have few different values, so a pass of vectors for each value beats counting them one by one. */
VECTORIZED static void fill_histogram(unsigned *histogram, const struct hll_registers *registers)
{
    for (const uint8_t *block = registers->values; block < registers->values + HLL_REGISTERS;
         block += TALLY_REGISTERS) {
        uint8_t value = UINT8_MAX;

        for (size_t i = 0; i < TALLY_REGISTERS; i++) value = MIN(value, block[i]);
        for (unsigned left = TALLY_REGISTERS; left; value++) {
            unsigned count = count_equal((const u8x16 *)block, value);
            histogram[value] += count;
            left -= count;
        }
    }
}

int64_t hll_registers_estimate(const struct hll_registers *registers)
{
    unsigned histogram[REGISTER_VALUES] = {0};

    fill_histogram(histogram, registers);
    return estimate_from(histogram);
}

bool hll_estimate(struct bytes string, int64_t *estimate)
{
    if (hll_is_dense(string)) {
        struct hll_registers registers = {0};
        merge_dense(&registers, string.data);
        *estimate = hll_registers_estimate(&registers);
        return true;
    }

    unsigned histogram[REGISTER_VALUES] = {0}, total = 0;
    for (size_t offset = HLL_HEADER_SIZE; offset < string.size && total <= HLL_REGISTERS;) {
        struct hll_run run = read_run(string, offset);
        histogram[run.value] += run.length;
        total += run.length;
        offset += run.size;
    }
    if (total != HLL_REGISTERS) return false;
    *estimate = estimate_from(histogram);
    return true;
}

bool hll_draft_open(struct hll_draft *draft, struct bytes string)
{
    if (string.size > HLL_MAX_SIZE) return false;

    memcpy(draft->data, string.data, string.size);
    draft->size = string.size;
    draft->resume_offset = HLL_HEADER_SIZE;
    draft->resume_index = 0;
    return true;
}

void hll_draft_set_dense(struct hll_draft *draft, const struct hll_registers *registers)
{
    draft->data[ENCODING_AT] = ENCODING_DENSE;
    draft->size = HLL_DENSE_SIZE;
    dense_set_all(draft->data, registers);
}

bool hll_draft_make_dense(struct hll_draft *draft)
{
    if (hll_is_dense(hll_draft_bytes(draft))) return true;

    struct hll_registers registers = {0};
    if (!hll_merge(&registers, hll_draft_bytes(draft))) return false;
    hll_draft_set_dense(draft, &registers);
    return true;
}

static void splice(struct hll_draft *draft, size_t offset, size_t old_size, struct bytes replacement)
{
    char *at = draft->data + offset;
    memmove(at + replacement.size, at + old_size, draft->size - offset - old_size);
    memcpy(at, replacement.data, replacement.size);
    draft->size += replacement.size - old_size;
}

/* Joins equal neighbours from `offset` on. Which ones are joined decides the bytes, so this looks exactly as far as
 * Redis does. */
static void join_runs(struct hll_draft *draft, size_t offset)
{
    for (int steps = 5; steps && offset + 1 < draft->size; steps--) {
        struct hll_run run = read_run(hll_draft_bytes(draft), offset),
                       next = read_run(hll_draft_bytes(draft), offset + 1);
        char joined;

        if (run.value && run.value == next.value && run.length + next.length <= RUN_LENGTH_MAX) {
            write_run(&joined, run.value, run.length + next.length);
            splice(draft, offset, 2, (struct bytes){&joined, 1});
        } else {
            offset += run.size;
        }
    }
}

static enum hll_outcome raise_as_dense(struct hll_draft *draft, struct hll_mark mark)
{
    if (!hll_draft_make_dense(draft)) return HLL_CORRUPT;
    if (hll_dense_get(draft->data, mark.index) >= mark.value) return HLL_UNCHANGED;
    hll_dense_set(draft->data, mark);
    return HLL_CHANGED;
}

enum hll_outcome hll_draft_raise(struct hll_draft *draft, struct hll_mark mark, size_t sparse_max_size)
{
    struct bytes string = hll_draft_bytes(draft);
    if (hll_is_dense(string) || mark.value > RUN_VALUE_MAX) return raise_as_dense(draft, mark);

    /* The search must pass the run before the mark's, where joining starts. */
    bool resumes =
        draft->resume_index && mark.index >= draft->resume_index + read_run(string, draft->resume_offset).length;
    size_t offset = resumes ? draft->resume_offset : HLL_HEADER_SIZE, previous_offset = offset;
    unsigned index = resumes ? draft->resume_index : 0, previous_index = index;
    struct hll_run run;

    for (;; offset += run.size, index += run.length) {
        if (offset >= string.size) return HLL_CORRUPT;
        run = read_run(string, offset);
        if (mark.index < index + run.length) break;
        previous_offset = offset;
        previous_index = index;
    }
    if (offset + run.size > string.size) return HLL_CORRUPT;
    draft->resume_offset = previous_offset;
    draft->resume_index = previous_index;
    if (run.value >= mark.value) return HLL_UNCHANGED;

    char parts[5], *end = write_run(parts, run.value, mark.index - index);
    end = write_run(end, mark.value, 1);
    end = write_run(end, run.value, index + run.length - 1 - mark.index);

    size_t size = (size_t)(end - parts);
    if (size > run.size && draft->size + size - run.size > MIN(sparse_max_size, HLL_MAX_SIZE))
        return raise_as_dense(draft, mark);

    splice(draft, offset, run.size, (struct bytes){parts, size});
    join_runs(draft, previous_offset);
    return HLL_CHANGED;
}

void hll_draft_raise_all(struct hll_draft *draft, const struct hll_registers *registers, size_t sparse_max_size)
{
    for (unsigned first = 0; first < HLL_REGISTERS; first += sizeof(uint64_t)) {
        if (!load_u64(registers->values + first)) continue;
        if (hll_is_dense(hll_draft_bytes(draft))) break;

        for (unsigned i = first; i < first + sizeof(uint64_t); i++)
            if (registers->values[i])
                hll_draft_raise(draft, (struct hll_mark){i, registers->values[i]}, sparse_max_size);
    }
    if (hll_is_dense(hll_draft_bytes(draft))) hll_draft_set_dense(draft, registers);
}
