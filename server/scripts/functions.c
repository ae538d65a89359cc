#include "server/scripts/functions.h"
#include "server/commands/reply.h"

#include "net/memory.h"
#include "scripting/library.h"
#include "server/rdb/codec.h"
#include "server/scripts/scripts.h"

/* Catalogs */

static struct bytes library_key(const void *library) { return ((const struct library *)library)->name; }
static struct bytes function_key(const void *function) { return ((const struct function *)function)->lower_name; }
static struct library *library_at(struct link *link) { return CONTAINER_OF(link, struct library, link); }
static struct function *function_at(struct link *link) { return CONTAINER_OF(link, struct function, link); }

static struct library *find_library(const struct catalog *catalog, struct bytes name)
{
    return table_find(&catalog->libraries, table_hash(name), name, library_key);
}

static struct function *find_function(const struct catalog *catalog, struct bytes lower_name)
{
    return table_find(&catalog->functions, table_hash(lower_name), lower_name, function_key);
}

static void catalog_add(struct catalog *catalog, struct library *library)
{
    table_insert(&catalog->libraries, table_hash(library->name), library, library_key);
    chain_append(&catalog->in_order, &library->link);
    CHAIN_FOR_EACH(link, &library->functions)
        table_insert(&catalog->functions, table_hash(function_at(link)->lower_name), function_at(link), function_key);
}

static void catalog_remove(struct catalog *catalog, struct library *library)
{
    table_remove(&catalog->libraries, table_hash(library->name), library);
    chain_remove(&catalog->in_order, &library->link);
    CHAIN_FOR_EACH(link, &library->functions)
        table_remove(&catalog->functions, table_hash(function_at(link)->lower_name), function_at(link));
}

/* Whether the library's functions are free in the catalog, once that has lost the namesakes of those in `incoming`. */
static bool has_free_names(const struct catalog *catalog, const struct library *library, const struct catalog *incoming,
                           struct buffer *error)
{
    CHAIN_FOR_EACH(link, &library->functions) {
        const struct function *taken = find_function(catalog, function_at(link)->lower_name);

        if (!taken || (incoming && find_library(incoming, taken->library->name))) continue;
        buffer_printf(error, "ERR Function %.*s already exists", BYTES_IN_FULL(function_at(link)->name));
        return false;
    }
    return true;
}

/* Lookups */

/* A name that is too long is cut to a size that no function's has. */
static struct bytes to_lower(struct bytes name, char storage[static FUNCTION_NAME_MAX + 1])
{
    size_t size = MIN(name.size, FUNCTION_NAME_MAX + 1);

    for (size_t i = 0; i < size; i++)
        storage[i] = (char)(name.data[i] | ((unsigned char)(name.data[i] - 'A') < 26) << 5);
    return (struct bytes){storage, size};
}

const struct function *functions_find(const struct functions *functions, struct bytes name)
{
    const struct function *function = find_function(&functions->catalog, name);
    char storage[FUNCTION_NAME_MAX + 1];

    return function ? function : find_function(&functions->catalog, to_lower(name, storage));
}

const struct library *functions_find_library(const struct functions *functions, struct bytes name)
{
    return find_library(&functions->catalog, name);
}

enum reach functions_reach(struct functions *functions, struct bytes name)
{
    char storage[FUNCTION_NAME_MAX + 1];
    uint64_t hash = table_hash(to_lower(name, storage));
    enum reach reach = hints_find(&functions->hints, hash);

    if (LIKELY(reach != REACH_UNKNOWN)) return reach;
    pthread_mutex_lock(&functions->lock);
    const struct function *function = functions_find(functions, name);
    if (function) reach = hints_put(&functions->hints, hash, reach_of(function->flags));
    pthread_mutex_unlock(&functions->lock);
    return reach;
}

void functions_dump(struct functions *functions, struct buffer *records)
{
    pthread_mutex_lock(&functions->lock);
    CHAIN_FOR_EACH(link, &functions->catalog.in_order) {
        buffer_append_char(records, (char)RDB_FUNCTION);
        rdb_write_string(records, library_at(link)->source);
    }
    pthread_mutex_unlock(&functions->lock);
}

/* Building a library in every shard */

struct build {
    struct library *library;
    unsigned shard, shard_count;
    struct link *next_function;
};

static struct bytes place(char **at, struct bytes bytes)
{
    struct bytes placed = {*at, bytes.size};

    *at = bytes_copy(*at, bytes);
    return placed;
}

static struct function *create_function(const struct registration *registration, unsigned shard_count)
{
    size_t text_size = 2 * registration->name.size + registration->description.size;
    struct function *function = mem_zalloc(sizeof *function + shard_count * sizeof(int) + text_size);
    char *text = (char *)(function->routines + shard_count), storage[FUNCTION_NAME_MAX + 1];

    function->name = place(&text, registration->name);
    function->lower_name = place(&text, to_lower(registration->name, storage));
    if (registration->description.data) function->description = place(&text, registration->description);
    function->flags = registration->flags;
    return function;
}

/* The first shard tells what the functions are, and the others must follow it. */
static bool on_function(const struct registration *registration, void *context)
{
    struct build *build = context;
    struct function *function;

    if (build->shard == 0) {
        function = create_function(registration, build->shard_count);
        function->library = build->library;
        chain_append(&build->library->functions, &function->link);
    } else {
        if (!build->next_function) return false;
        function = function_at(build->next_function);
        if (!bytes_equal(function->name, registration->name)) return false;
        build->next_function = function->link.next;
    }
    function->routines[build->shard] = registration->routine;
    return true;
}

static void destroy_library(struct node *node, struct library *library)
{
    CHAIN_FOR_EACH(link, &library->functions) {
        struct function *function = function_at(link);

        for (unsigned i = 0; i < node->map.shard_count && function->routines[i] != NO_ROUTINE; i++)
            engine_forget(node->scripts->interpreters[i].engines[ENGINE_FOR_FUNCTIONS], function->routines[i]);
        mem_free(function);
    }
    mem_free(library);
}

static bool load_everywhere(const struct call *call, struct library *library, struct buffer *error)
{
    struct build build = {.library = library, .shard_count = call->node->map.shard_count};
    struct buffer code = {0};
    bool loaded = true;

    for (; loaded && build.shard < build.shard_count; build.shard++) {
        struct interpreter *interpreter = &call->node->scripts->interpreters[build.shard];
        struct engine *engine = interpreter_engine(interpreter, ENGINE_FOR_FUNCTIONS, call->settings);

        build.next_function = library->functions.first;
        loaded =
            library_load(engine, library->source, build.shard_count > 1 ? &code : NULL, on_function, &build, error);
        interpreter_measure(interpreter, ENGINE_FOR_FUNCTIONS);
        if (loaded && build.next_function) buffer_append(error, BYTES(ERR_LIBRARY_VARIES));
        if (build.next_function) loaded = false;
    }
    buffer_free(&code);
    return loaded;
}

static struct library *create_library(struct bytes source, struct buffer *error)
{
    struct library *library = NULL;
    struct buffer name = {0};

    if (shebang_parse_library(source, &name, error)) {
        library = mem_zalloc(sizeof *library + name.size + source.size);
        char *text = (char *)(library + 1);
        library->name = place(&text, buffer_bytes(&name));
        library->source = place(&text, source);
        library->fingerprint = rdb_checksum(0, source) | 1;
    }
    buffer_free(&name);
    return library;
}

static bool is_in_the_way(const struct catalog *catalog, const struct library *library, enum install_policy policy)
{
    const struct library *namesake = find_library(catalog, library->name);

    return namesake &&
           (policy == INSTALL_APPEND || (policy == INSTALL_REPEAT && !bytes_equal(namesake->source, library->source)));
}

/* Adds a library to `incoming`, unless that has one of its name, or the policy protects the node's. */
static struct library *stage(const struct call *call, struct bytes source, struct catalog *incoming,
                             enum install_policy policy, struct buffer *error)
{
    struct library *library = create_library(source, error);

    if (!library) return NULL;
    if (find_library(incoming, library->name) ||
        is_in_the_way(&call->node->scripts->functions.catalog, library, policy)) {
        buffer_printf(error, "ERR Library '%.*s' already exists", BYTES_IN_FULL(library->name));
    } else if (load_everywhere(call, library, error) && has_free_names(incoming, library, NULL, error)) {
        catalog_add(incoming, library);
        return library;
    }
    destroy_library(call->node, library);
    return NULL;
}

/* Changes */

static struct functions *begin_change(struct node *node)
{
    pthread_mutex_lock(&node->scripts->functions.lock);
    node->scripts->functions.touched.size = 0;
    return &node->scripts->functions;
}

static void touch(struct functions *functions, const struct library *library)
{
    buffer_append(&functions->touched, library->name);
    buffer_append_char(&functions->touched, ' ');
}

static void touch_all(struct functions *functions, const struct catalog *catalog)
{
    CHAIN_FOR_EACH(link, &catalog->in_order) touch(functions, library_at(link));
}

static void end_change(struct functions *functions)
{
    counter_set(&functions->library_count, (int64_t)table_count(&functions->catalog.libraries));
    counter_set(&functions->function_count, (int64_t)table_count(&functions->catalog.functions));
    functions->serial++;
    pthread_mutex_unlock(&functions->lock);
}

static void discard(struct node *node, struct catalog *catalog, struct library *library)
{
    CHAIN_FOR_EACH(link, &library->functions)
        hints_forget(&node->scripts->functions.hints, table_hash(function_at(link)->lower_name));
    catalog_remove(catalog, library);
    destroy_library(node, library);
}

static void discard_all(struct node *node, struct catalog *catalog)
{
    CHAIN_FOR_EACH(link, &catalog->in_order) discard(node, catalog, library_at(link));
    table_clear(&catalog->libraries, NULL);
    table_clear(&catalog->functions, NULL);
}

static bool can_install(const struct catalog *catalog, const struct catalog *incoming, enum install_policy policy,
                        struct buffer *error)
{
    if (policy == INSTALL_FLUSH) return true;
    CHAIN_FOR_EACH(link, &incoming->in_order) {
        const struct library *library = library_at(link);

        if (is_in_the_way(catalog, library, policy)) {
            buffer_printf(error, "ERR Library %.*s already exists", BYTES_IN_FULL(library->name));
            return false;
        }
        if (!has_free_names(catalog, library, incoming, error)) return false;
    }
    return true;
}

/* Installs all of `incoming` if it is complete and fits, and else none of it. */
static bool settle(struct node *node, struct catalog *incoming, bool is_complete, enum install_policy policy,
                   struct buffer *error)
{
    struct functions *functions = begin_change(node);
    struct catalog *catalog = &functions->catalog;
    bool installs = is_complete && can_install(catalog, incoming, policy, error);

    if (installs) {
        touch_all(functions, incoming);
        if (policy == INSTALL_FLUSH) {
            touch_all(functions, catalog);
            discard_all(node, catalog);
        }
        CHAIN_FOR_EACH(link, &incoming->in_order) {
            struct library *replaced = find_library(catalog, library_at(link)->name);
            if (replaced) discard(node, catalog, replaced);
        }
        CHAIN_FOR_EACH(link, &incoming->in_order) {
            catalog_remove(incoming, library_at(link));
            catalog_add(catalog, library_at(link));
        }
    }
    discard_all(node, incoming);
    end_change(functions);
    return installs;
}

const struct library *functions_load(const struct call *call, struct bytes source, enum install_policy policy,
                                     struct buffer *error)
{
    struct catalog incoming = {0};
    const struct library *library = stage(call, source, &incoming, policy, error);

    return settle(call->node, &incoming, library, policy, error) ? library : NULL;
}

/* Returns an error, or NULL. */
static const char *read_record(struct bytes *records, struct buffer *scratch, struct bytes *source)
{
    uint8_t type = 0;

    rdb_read_byte(records, &type);
    if (type == RDB_FUNCTION_PRE_RELEASE) return "ERR Pre-GA function format not supported";
    if (type != RDB_FUNCTION) return "ERR given type is not a function";
    return rdb_read_string(records, scratch, source) ? NULL : "ERR Failed loading library payload";
}

bool functions_restore(const struct call *call, struct bytes records, enum install_policy policy, struct buffer *error)
{
    struct catalog incoming = {0};
    struct buffer scratch = {0};
    bool is_valid = true;

    while (is_valid && records.size) {
        struct bytes source;
        const char *complaint = read_record(&records, &scratch, &source);

        if (complaint) buffer_append(error, bytes_of(complaint));
        is_valid = !complaint && stage(call, source, &incoming, INSTALL_REPLACE, error);
    }
    buffer_free(&scratch);
    return settle(call->node, &incoming, is_valid, policy, error);
}

bool functions_delete(struct node *node, struct bytes library_name)
{
    struct functions *functions = begin_change(node);
    struct library *library = find_library(&functions->catalog, library_name);
    bool exists = library;

    if (exists) {
        touch(functions, library);
        discard(node, &functions->catalog, library);
    }
    end_change(functions);
    return exists;
}

void functions_flush(struct node *node, bool at_once)
{
    struct functions *functions = begin_change(node);

    touch_all(functions, &functions->catalog);
    discard_all(node, &functions->catalog);
    end_change(functions);
    for (unsigned i = 0; i < node->map.shard_count; i++)
        interpreter_reset(&node->scripts->interpreters[i], ENGINE_FOR_FUNCTIONS, at_once);
}
