#include "server/commands/command.h"

#include <stdlib.h>

#include "net/number.h"
#include "server/node.h"

/* The linker defines these around the section that COMMAND_FAMILY fills. */
// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*)
extern const struct command_family *const __start_command_families[], *const __stop_command_families[];

enum { BUCKET_BITS = 11, BUCKET_COUNT = 1 << BUCKET_BITS, NAME_MAX_SIZE = 48 };

/* A name of up to 16 bytes, whole and in lower case; of a longer one, both ends. */
struct fingerprint {
    uint64_t head, tail;
    size_t size;
};

static struct command *sorted[COMMANDS_MAX];
static size_t total;
static struct bucket {
    struct fingerprint fingerprint;
    const struct command *command;
} buckets[BUCKET_COUNT];

/* Lowers eight letters at once: a byte is a capital if adding two offsets carries into its top bit differently. */
static inline uint64_t to_lower(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t low_bits = word & 0x7f * ones;
    uint64_t capitals = ((low_bits + (0x80 - 'A') * ones) ^ (low_bits + (0x7f - 'Z') * ones)) & ~word & 0x80 * ones;
    return word | capitals >> 2;
}

static inline struct fingerprint fingerprint_of(struct bytes name)
{
    const uint8_t *at = (const uint8_t *)name.data;
    size_t size = name.size;

    if (size > 8) return (struct fingerprint){to_lower(load_u64(at)), to_lower(load_u64(at + size - 8)), size};
    if (size >= 4)
        return (struct fingerprint){to_lower(load_u32(at) | (uint64_t)load_u32(at + size - 4) << 32), 0, size};
    return (struct fingerprint){size ? to_lower((uint64_t)(at[0] | at[size / 2] << 8 | at[size - 1] << 16)) : 0, 0,
                                size};
}

/* The name's bucket, or the empty one where it would go. */
static inline struct bucket *bucket_of(struct bytes name)
{
    struct fingerprint wanted = fingerprint_of(name);

    for (size_t i = (wanted.head + 3 * wanted.tail) * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);; i++) {
        struct bucket *bucket = &buckets[i % BUCKET_COUNT];
        struct fingerprint found = bucket->fingerprint;
        if (found.head == wanted.head && found.tail == wanted.tail && found.size == wanted.size &&
            (name.size <= 16 || bytes_is(name, bucket->command->name)))
            return bucket;
        if (!bucket->command) return bucket;
    }
}

static int compare_names(const void *one, const void *other)
{
    return strcmp((*(struct command *const *)one)->name, (*(struct command *const *)other)->name);
}

void commands_index(void)
{
    for (const struct command_family *const *family = __start_command_families; family != __stop_command_families;
         family++) {
        for (size_t i = 0; i < (*family)->count; i++) {
            ASSERT(total < COMMANDS_MAX);
            sorted[total] = &(*family)->commands[i];
            sorted[total++]->group = (*family)->group;
        }
    }
    qsort(sorted, total, sizeof(struct command *), compare_names);
    for (unsigned id = 0; id < total; id++) {
        struct bytes name = bytes_of(sorted[id]->name);
        struct bucket *bucket = bucket_of(name);
        const char *bar = strchr(name.data, '|');

        ASSERT(!bucket->command && name.size <= NAME_MAX_SIZE);
        *bucket = (struct bucket){fingerprint_of(name), sorted[id]};
        sorted[id]->id = id;
        if (!bar) continue;
        const struct command *parent = command_named(bytes_slice(name, 0, (size_t)(bar - name.data)));
        ASSERT(parent);
        sorted[parent->id]->has_subcommands = true;
        sorted[id]->is_subcommand = true;
    }
}

size_t command_count(void) { return total; }

const struct command *command_at(size_t id) { return sorted[id]; }

const struct command *command_named(struct bytes name) { return bucket_of(name)->command; }

static const struct command *find_subcommand(struct bytes parent, struct bytes word)
{
    char name[NAME_MAX_SIZE];

    if (parent.size + 1 + word.size > sizeof name) return NULL;
    char *end = bytes_copy(bytes_copy(bytes_copy(name, parent), BYTES("|")), word);
    return command_named((struct bytes){name, (size_t)(end - name)});
}

const struct command *command_find(const struct bytes *argv, int argc)
{
    const struct command *command = bucket_of(argv[0])->command;

    if (UNLIKELY(!command || command->is_subcommand)) return NULL;
    return UNLIKELY(command->has_subcommands) && argc > 1 ? find_subcommand(argv[0], argv[1]) : command;
}

struct key_range key_spec_counted_range(const struct key_spec *spec, const struct bytes *argv, int argc)
{
    int64_t count;

    if (spec->count_at >= argc || !bytes_to_i64(argv[spec->count_at], &count) || count < 1 ||
        count > (argc - 1 - spec->count_at) / spec->step)
        return (struct key_range){1, 0, 1};
    return (struct key_range){spec->count_at + 1, spec->count_at + 1 + ((int)count - 1) * spec->step, spec->step};
}

unsigned request_key_use(const struct request *request, const struct key_spec *spec)
{
    if (!(spec->use & KEY_VARIABLE_FLAGS)) return spec->use;
    return request->command->lesser_use(request) ?: spec->use & ~(unsigned)KEY_VARIABLE_FLAGS;
}

bool request_has_word(const struct request *request, int first, const char *word)
{
    for (int i = first; i < request->argc; i++)
        if (bytes_is(request->argv[i], word)) return true;
    return false;
}

void request_visit_keys(const struct request *request, key_visitor *visit, void *context)
{
    const struct key_spec *specs[] = {&request->command->keys, &request->command->more_keys};

    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        const struct key_spec *spec = specs[i];
        struct key_range keys = key_spec_range(spec, request->argv, request->argc);

        for (int at = keys.first; at <= keys.last; at += keys.step) visit(context, request->argv[at], spec);
        for (int at = 0; spec->next && (at = spec->next(request->argv, request->argc, at));)
            visit(context, request->argv[at], spec);
    }
}

static inline bool join_slots(const struct node *node, const struct request *request, const struct key_spec *spec,
                              int *slot)
{
    struct key_range keys = key_spec_range(spec, request->argv, request->argc);

    for (int i = keys.first; i <= keys.last; i += keys.step) {
        int of_key = node_slot_of(node, request->argv[i]);
        if (*slot != NO_SLOT && *slot != of_key) return false;
        *slot = of_key;
    }
    return true;
}

bool request_route(struct node *node, const struct request *request, struct route *route)
{
    const struct command *command = request->command;

    *route = (struct route){.scope = command->scope, .slot = NO_SLOT};
    if (command->keys.use && !(command->keys.use & KEY_UNROUTED) &&
        !join_slots(node, request, &command->keys, &route->slot))
        return false;
    if (command->more_keys.use && !join_slots(node, request, &command->more_keys, &route->slot)) return false;
    if (command->reroute) command->reroute(node, request->argv, request->argc, route);
    return true;
}
