/* The calling thread finds where each record ends and which shard it belongs to. The shards do the rest; but rather
 * than wait for them, it decodes values too, which nearly halves the time where there is only one shard. */
#include "server/persist/rdb_load.h"

#include <ctype.h>
#include <inttypes.h>

#include "net/log.h"
#include "net/memory.h"
#include "net/number.h"
#include "net/words.h"
#include "server/node.h"
#include "server/persist/notes.h"
#include "server/rdb/words.h"
#include "server/scripts/functions.h"
#include "server/shard/effects.h"
#include "server/shard/errand.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"

enum {
    PARCEL_RECORDS = 2048, /* Either is about a millisecond of work. */
    PARCEL_BYTES = 256 * 1024,
    PREFETCH_DISTANCE = 8,
    CHECKSUM_STEP = 256 * 1024, /* Still in the cache. */
    FIRST_VERSION_WITH_CHECKSUM = 5,
};

struct record {
    size_t offset, end; /* It begins with its type. */
    uint64_t hash;
    struct rdb_key_facts facts;
    int database, slot;
    struct rdb_value value; /* Unless it is a string, this has been decoded already. */
};

/* Records on their way to one shard. */
struct parcel {
    struct errand errand;
    struct load *load;
    size_t count, size;
    struct record records[PARCEL_RECORDS];
};

/* For whoever holds one shard. */
struct decoder {
    _Alignas(CACHE_LINE) struct rdb_reader reader;
    struct buffer key, payload;
    int64_t key_count;
};

struct load {
    struct node *node;
    struct bytes file;
    const _Atomic bool *is_called_off; /* Set for an import. */
    _Atomic bool has_failed;
    pthread_mutex_t lock; /* Guards the problem that lies earliest in the file. */
    size_t problem_offset;
    struct buffer problem;
    struct decoder decoders[THREADS_MAX];

    /* The calling thread's. */
    struct decoder scanner;
    struct rdb_reader ahead;
    struct rdb_summary *summary;
    struct errand_line line;
    struct parcel *parcels[THREADS_MAX];
    unsigned version;
    uint64_t database;
    struct rdb_key_facts facts;     /* Of the next key. */
    struct buffer functions, notes; /* As they are in the file. */
    size_t functions_offset, summed_size;
    uint64_t checksum;
};

/* Problems */

static void append_quoted(struct buffer *text, struct bytes key)
{
    enum { SHOWN_MAX = 128 };

    quote_word(bytes_slice(key, 0, MIN(key.size, SHOWN_MAX)), text);
    if (key.size > SHOWN_MAX) buffer_append(text, BYTES("..."));
}

/* `key` may be NULL. Returns false. */
PRINTF_LIKE(4) static bool fail(struct load *load, size_t offset, const struct bytes *key, const char *format, ...)
{
    va_list arguments;

    pthread_mutex_lock(&load->lock);
    if (!load->has_failed || offset < load->problem_offset) {
        load->has_failed = true;
        load->problem_offset = offset;
        load->problem.size = 0;
        buffer_printf(&load->problem, key ? "at offset %zu, key " : "at offset %zu", offset);
        if (key) append_quoted(&load->problem, *key);
        buffer_append(&load->problem, BYTES(": "));
        va_start(arguments, format);
        buffer_vprintf(&load->problem, format, arguments);
        va_end(arguments);
    }
    pthread_mutex_unlock(&load->lock);
    return false;
}

/* On the shards */

static void state_restore(const struct load *load, struct buffer *payload, struct call *call,
                          const struct record *record, struct bytes key, struct bytes value)
{
    int64_t deadline_unix_ms = record->facts.deadline_unix_ms;

    payload->size = 0;
    buffer_append_char(payload, load->file.data[record->offset]);
    buffer_append(payload, value);
    rdb_seal_payload_as(payload, (uint8_t)payload->data[0] == RDB_HASH_DEADLINES ? RDB_VERSION_FIELD_DEADLINES
                                                                                 : RDB_VERSION_WRITTEN);
    EFFECT(call, BYTES("RESTORE"), key, I64_BYTES(deadline_unix_ms == NO_DEADLINE ? 0 : deadline_unix_ms),
           buffer_bytes(payload), BYTES("REPLACE"), BYTES("ABSTTL"));
    call_made_progress(call);
    call_finish_unit(call);
}

static bool load_record(struct load *load, struct call *call, struct record *record)
{
    struct decoder *decoder = &load->decoders[call->shard->index];
    struct rdb_reader *reader = &decoder->reader;
    struct bytes key;

    reader->input = bytes_slice(load->file, record->offset + 1, load->file.size);
    ASSERT(rdb_read_string(&reader->input, &decoder->key, &key));
    if (call->database_index != record->database) call_select(call, record->database);
    call->slot = record->slot;
    if (table_find(keyspace_table(&call->database->keyspace, call->slot), record->hash, key, keyspace_key_of))
        return fail(load, record->offset, &key, "the key occurs twice");

    struct bytes encoded = bytes_slice(load->file, load->file.size - reader->input.size, record->end);
    struct rdb_value value = {.type = TYPE_STRING};
    SWAP(value, record->value);
    if (value.type == TYPE_STRING && !rdb_read_value(reader, (uint8_t)load->file.data[record->offset], &value))
        return reader->failure == RDB_EMPTY || fail(load, record->offset, &key, "%s", reader->reason);
    rdb_install(call, key, &value, record->facts);
    if (load->is_called_off) state_restore(load, &decoder->payload, call, record, key, encoded);
    decoder->key_count++;
    return true;
}

static const struct table *table_of(const struct shard *shard, const struct record *record)
{
    return keyspace_table(&shard->databases[record->database].keyspace, record->slot);
}

static bool may_import(struct load *load, const struct call *call, size_t offset)
{
    if (*load->is_called_off) return fail(load, offset, NULL, "it is no longer wanted");
    eviction_run_slice(call);
    return !eviction_is_outrun(load->node) || fail(load, offset, NULL, "the node is over maxmemory");
}

static void load_parcel(struct errand *errand, struct call *call)
{
    struct parcel *parcel = CONTAINER_OF(errand, struct parcel, errand);
    struct load *load = parcel->load;
    struct call own = *call;

    if (load->is_called_off && !may_import(load, call, parcel->records->offset)) return;
    own.flags |= CALL_REPLAYED | (load->is_called_off ? 0 : CALL_UNRECORDED);
    for (struct record *record = parcel->records, *end = record + parcel->count; record < end; record++) {
        if (end - record > 2 * PREFETCH_DISTANCE) {
            const struct record *near = record + PREFETCH_DISTANCE, *far = near + PREFETCH_DISTANCE;
            __builtin_prefetch(table_of(own.shard, far));
            __builtin_prefetch(load->file.data + near->offset);
            table_prefetch(table_of(own.shard, near), near->hash);
        }
        if (!load_record(load, &own, record)) return;
    }
}

static void free_parcel(struct errand *errand)
{
    struct parcel *parcel = CONTAINER_OF(errand, struct parcel, errand);

    for (size_t i = 0; parcel->load->has_failed && i < parcel->count; i++) rdb_value_free(&parcel->records[i].value);
    mem_free(parcel);
}

static void load_notes(struct call *call, void *context)
{
    struct load *load = context;

    for (struct bytes rest = buffer_bytes(&load->notes), text; rdb_read_string(&rest, NULL, &text);)
        note_load(call, text);
}

static void load_functions(struct call *call, void *context)
{
    struct load *load = context;
    struct buffer error = {0};

    if (!functions_restore(call, buffer_bytes(&load->functions), INSTALL_APPEND, &error))
        fail(load, load->functions_offset, NULL, "a function library does not load: %.*s", (int)error.size, error.data);
    buffer_free(&error);
}

/* On the calling thread */

static size_t offset_of(const struct load *load) { return load->file.size - load->scanner.reader.input.size; }

/* A value that fails here fails again on the shard, which reports it. */
static void decode_ahead(struct load *load, struct record *record)
{
    struct rdb_reader *reader = &load->ahead;
    uint8_t type = (uint8_t)load->file.data[record->offset];

    if (type == RDB_STRING || record->value.type != TYPE_STRING) return;
    reader->input = bytes_slice(load->file, record->offset + 1, load->file.size);
    if (!rdb_skip_string(&reader->input) || !rdb_read_value(reader, type, &record->value))
        record->value.type = TYPE_STRING;
}

static void send_parcel(struct load *load, unsigned shard)
{
    struct parcel *parcel = load->parcels[shard];

    for (size_t i = 0; i < parcel->count && errand_line_is_full(&load->line); i++)
        decode_ahead(load, &parcel->records[i]);
    errand_submit(&load->line, shard, &parcel->errand);
    load->parcels[shard] = NULL;
}

static void send_record(struct load *load, size_t offset, struct bytes key)
{
    int slot = node_slot_of(load->node, key);
    unsigned shard = shard_map_owner(&load->node->map, slot);
    struct parcel *parcel = load->parcels[shard];

    if (!parcel) {
        parcel = load->parcels[shard] = mem_alloc(sizeof *parcel);
        parcel->errand = (struct errand){.run = load_parcel, .done = free_parcel};
        parcel->load = load;
        parcel->count = parcel->size = 0;
    }
    struct record *record = &parcel->records[parcel->count++];

    *record = (struct record){offset, offset_of(load),      table_hash(key), load->facts, (int)load->database,
                              slot,   {.type = TYPE_STRING}};
    parcel->size += record->end - offset;
    if (load->is_called_off && record->end - offset >= PARCEL_BYTES) decode_ahead(load, record);
    if (parcel->count == PARCEL_RECORDS || parcel->size >= PARCEL_BYTES) send_parcel(load, shard);
}

static bool refuse_database(struct load *load, size_t offset, struct bytes key)
{
    const char *advice = load->node->is_clustered ? "a cluster has only database 0; start with --cluster-enabled no"
                                                  : "this server has fewer; raise the setting `databases`";
    return fail(load, offset, &key, "the key is in database %" PRIu64 ", but %s", load->database, advice);
}

static bool scan_record(struct load *load, size_t offset, uint8_t type)
{
    struct rdb_reader *reader = &load->scanner.reader;
    struct bytes key;

    if (!rdb_read_string(&reader->input, &load->scanner.key, &key) || key.size > UINT32_MAX)
        return fail(load, offset, NULL, "a key is malformed, or the file ends too soon");
    if (!rdb_skip_value(reader, type)) return fail(load, offset, &key, "%s", reader->reason);
    if (load->database >= (uint64_t)load->node->database_count) return refuse_database(load, offset, key);
    send_record(load, offset, key);
    load->facts = RDB_NO_KEY_FACTS;
    return true;
}

static bool read_aux(struct load *load, struct bytes *input)
{
    struct bytes name, value;
    int64_t number;

    if (!rdb_read_string(input, &load->scanner.key, &name)) return false;
    if (!rdb_read_string(input, &load->scanner.reader.scratch, &value)) return false;
    if (bytes_is(name, "repl-stream-db") && bytes_to_i64(value, &number) && number == (int)number)
        load->summary->stream_database = (int)number;
    if (bytes_is(name, NOTE_TAG) && is_note_text(value)) rdb_write_string(&load->notes, value);
    return true;
}

static bool read_deadline(struct load *load, struct bytes *input, size_t size, int64_t unit_ms)
{
    int64_t time;

    if (!rdb_read_signed(input, size, &time)) return false;
    load->facts.deadline_unix_ms = MIN(MAX(time, 0) * unit_ms, NO_DEADLINE - 1);
    return true;
}

static bool read_function(struct load *load, struct bytes *input, size_t offset)
{
    if (!rdb_skip_string(input)) return false;
    if (!load->functions.size) load->functions_offset = offset;
    buffer_append(&load->functions, bytes_slice(load->file, offset, offset_of(load)));
    return true;
}

/* Redis 8 comes with modules that write some of this into every file. */
static bool skip_module_aux(struct bytes *input)
{
    char name[RDB_MODULE_NAME_SIZE + 1];
    uint64_t id;

    if (!rdb_read_length(input, &id) || !rdb_skip_module_items(input)) return false;
    rdb_module_name(id, name);
    log_line(LOG_WARNING, "Ignoring what the module type %s has stored outside of keys", name);
    return true;
}

/* Returns false if it is malformed. */
static bool read_opcode(struct load *load, size_t offset, uint8_t opcode)
{
    struct bytes *input = &load->scanner.reader.input;
    uint64_t number = 0;
    bool is_valid;

    switch (opcode) {
    case RDB_DEADLINE_MS: return read_deadline(load, input, RDB_TIME_SIZE, 1);
    case RDB_DEADLINE_SECONDS: return read_deadline(load, input, sizeof(int32_t), 1000);
    case RDB_DATABASE: return rdb_read_length(input, &load->database);
    case RDB_DATABASE_SIZES: return rdb_skip_lengths(input, 2);
    case RDB_SLOT_SIZES: return rdb_skip_lengths(input, 3);
    case RDB_AUX: return read_aux(load, input);
    case RDB_FUNCTION: return read_function(load, input, offset);
    case RDB_MODULE_AUX: return skip_module_aux(input);
    case RDB_IDLE_TIME:
        is_valid = rdb_read_length(input, &number);
        load->facts.idle_seconds = (int32_t)MIN(number, INT32_MAX);
        return is_valid;
    case RDB_FREQUENCY:
        is_valid = rdb_read_fixed(input, 1, &number);
        load->facts.frequency = (int32_t)number;
        return is_valid;
    default: return fail(load, offset, NULL, "RDB opcode %u is not supported", opcode);
    }
}

static bool read_magic(struct load *load)
{
    struct rdb_reader *reader = &load->scanner.reader;
    struct bytes magic;

    if (!rdb_read_bytes(&reader->input, RDB_MAGIC_SIZE, &magic)) return fail(load, 0, NULL, "the file ends too soon");
    bool is_valkey = bytes_start_with(magic, BYTES("VALKEY"));
    bool is_rdb = is_valkey || bytes_start_with(magic, BYTES("REDIS"));
    for (size_t i = is_valkey ? 6 : 5; i < magic.size; i++) {
        is_rdb &= isdigit((unsigned char)magic.data[i]) != 0;
        load->version = 10 * load->version + (magic.data[i] & 15);
    }
    if (!is_rdb) return fail(load, 0, NULL, "this is not an RDB file");
    if (is_valkey ? load->version != RDB_VERSION_VALKEY : !load->version || load->version > RDB_VERSION_NEWEST_REDIS)
        return fail(load, 0, NULL, "the format %.*s is not supported", BYTES_PRINTF(magic));

    reader->dialect = is_valkey ? RDB_FOR_VALKEY : RDB_FOR_REDIS;
    load->ahead = (struct rdb_reader){.dialect = reader->dialect, .settings = load->node->settings};
    for (unsigned i = 0; i < load->node->map.shard_count; i++) load->decoders[i].reader = load->ahead;
    return true;
}

static void sum_up_to(struct load *load, size_t offset)
{
    load->checksum = rdb_checksum(load->checksum, bytes_slice(load->file, load->summed_size, offset));
    load->summed_size = offset;
}

static bool read_checksum(struct load *load)
{
    size_t offset = offset_of(load);
    uint64_t checksum = 0; /* Which says that none was computed. */

    sum_up_to(load, offset);
    if (load->version >= FIRST_VERSION_WITH_CHECKSUM &&
        !rdb_read_fixed(&load->scanner.reader.input, RDB_CHECKSUM_SIZE, &checksum))
        return fail(load, offset, NULL, "the file ends too soon");
    return !checksum || checksum == load->checksum || fail(load, offset, NULL, "the checksum is wrong");
}

static bool scan(struct load *load, _Atomic int64_t *bytes_loaded)
{
    for (uint8_t code; rdb_read_byte(&load->scanner.reader.input, &code);) {
        size_t offset = offset_of(load) - 1;

        if (code == RDB_END) return read_checksum(load);
        if (code < RDB_FIRST_OPCODE) {
            if (!scan_record(load, offset, code)) return false;
        } else if (!read_opcode(load, offset, code)) {
            return fail(load, offset, NULL, "opcode %u is malformed, or the file ends too soon", code);
        }
        if (offset - load->summed_size < CHECKSUM_STEP) continue;
        if (load->has_failed) return false;
        sum_up_to(load, offset);
        *bytes_loaded = (int64_t)offset;
    }
    return fail(load, load->file.size, NULL, "the file ends too soon");
}

static void free_decoder(struct decoder *decoder)
{
    rdb_reader_free(&decoder->reader);
    buffer_free(&decoder->key);
    buffer_free(&decoder->payload);
}

static bool load_file(struct node *node, struct bytes file, const _Atomic bool *is_called_off,
                      _Atomic int64_t *bytes_loaded, struct rdb_summary *summary, struct buffer *problem)
{
    struct load load = {.node = node,
                        .file = file,
                        .is_called_off = is_called_off,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .scanner.reader.input = file,
                        .summary = summary,
                        .facts = RDB_NO_KEY_FACTS};

    *summary = (struct rdb_summary){.stream_database = -1};
    errand_line_init(&load.line, node);
    bool is_whole = read_magic(&load) && scan(&load, bytes_loaded);
    for (unsigned i = 0; i < node->map.shard_count; i++)
        if (load.parcels[i]) send_parcel(&load, i);
    errand_line_drain(&load.line);
    /* Code runs only once the checksum has vouched for it. */
    if (is_whole && !load.has_failed && load.functions.size) errand_run_node_wide(node, load_functions, &load);
    if (is_whole && !load.has_failed && load.notes.size) errand_run_node_wide(node, load_notes, &load);

    summary->size = offset_of(&load);
    *bytes_loaded = (int64_t)summary->size;
    for (unsigned i = 0; i < node->map.shard_count; i++) {
        summary->key_count += load.decoders[i].key_count;
        free_decoder(&load.decoders[i]);
    }
    free_decoder(&load.scanner);
    rdb_reader_free(&load.ahead);
    buffer_free(&load.functions);
    buffer_free(&load.notes);
    if (load.has_failed) buffer_append(problem, buffer_bytes(&load.problem));
    buffer_free(&load.problem);
    return !load.has_failed;
}

bool rdb_load(struct node *node, struct bytes file, _Atomic int64_t *bytes_loaded, struct rdb_summary *summary,
              struct buffer *problem)
{
    return load_file(node, file, NULL, bytes_loaded, summary, problem);
}

bool rdb_import(struct node *node, struct bytes file, const _Atomic bool *is_called_off, struct buffer *problem)
{
    _Atomic int64_t bytes_loaded;

    return load_file(node, file, is_called_off, &bytes_loaded, &(struct rdb_summary){0}, problem);
}
