#include "server/persist/replay.h"

#include "net/memory.h"
#include "net/resp_parser.h"
#include "server/node.h"
#include "server/persist/gather.h"
#include "server/persist/notes.h"
#include "server/shard/execute.h"
#include "server/shard/prefetch.h"
#include "server/shard/shard.h"

enum { ROUND_STEPS_PER_SHARD = 1024, STEPS_FOR_ONE_WORKER = 512 };

struct step {
    struct op op; /* First, so that a chain of operations is one of steps. */
    int64_t offset;
    bool ends_unit, spans_slots;
};

struct steps {
    struct step *first, *last;
};

struct share {
    struct errand errand;
    struct round *round;
    struct steps steps;
};

/* What is handed to the shards in one step. */
struct round {
    struct replay *replay;
    struct arena arena;
    size_t step_count;
    uint64_t shards;
    _Atomic int shares_left;
    struct steps node_wide; /* Follows the shares, and takes every unit after its first. */
    struct share shares[];
};

/* The unit that is being read. */
struct unit {
    struct steps steps;
    size_t step_count;
    uint64_t shards;
    int database_index;
    bool is_open, is_node_wide;
};

void replay_init(struct replay *replay, struct node *node, unsigned call_flags)
{
    *replay = (struct replay){.call_flags = call_flags | CALL_REPLAYED};
    errand_line_init(&replay->line, node);
}

PRINTF_LIKE(3) static bool fail(struct replay *replay, int64_t offset, const char *format, ...)
{
    va_list arguments;

    if (atomic_exchange(&replay->has_failed, true)) return false;
    buffer_printf(&replay->problem, "at offset %ld, ", offset);
    va_start(arguments, format);
    buffer_vprintf(&replay->problem, format, arguments);
    va_end(arguments);
    return false;
}

/* On the shards */

static void run_step(struct replay *replay, const struct call *base, const struct step *step)
{
    struct call call = call_child(base, step->op.first.request);
    struct buffer *reply = &call.reply.output->buffer;

    call.database_index = step->op.database_index;
    call_move_to_slot(&call, step->op.slot);
    if (UNLIKELY(step->spans_slots))
        call_run_gathered(&call);
    else
        call_run(&call);
    if (UNLIKELY(call.failed && !call.changed))
        fail(replay, step->offset, "%s of '%.*s' fails: %.*s%s", call.command->name,
             BYTES_PRINTF(call.argv[call.argc > 1]), (int)MIN(reply->size - 3, 256), reply->data + 1,
             call.node->is_clustered ? " (a standalone server's data may need --cluster-enabled no)" : "");
    reply->size = 0;
    if (step->ends_unit) call_finish_unit(&call);
}

static void run_steps(struct replay *replay, struct call *base, const struct step *step)
{
    struct output reply = {0};
    size_t prefetched = base->flags & CALL_HOLDS_NODE ? SIZE_MAX : 0;

    base->flags |= replay->call_flags;
    base->reply = (struct resp_writer){.output = &reply, .version = RESP2, .copies_blobs = true};
    for (bool may_stop = true; step && !(may_stop && replay->has_failed); prefetched--) {
        if (!prefetched) prefetched = prefetch_ahead(base->shard, &step->op, NULL);
        run_step(replay, base, step);
        may_stop = step->ends_unit;
        step = (const struct step *)step->op.next;
    }
    output_free(&reply);
}

static void run_share(struct errand *errand, struct call *call)
{
    struct share *share = CONTAINER_OF(errand, struct share, errand);
    run_steps(share->round->replay, call, share->steps.first);
}

static void run_node_wide(struct call *call, void *context)
{
    struct round *round = context;
    run_steps(round->replay, call, round->node_wide.first);
}

static void release_round(struct round *round)
{
    if (--round->shares_left) return;
    arena_free(&round->arena);
    mem_free(round);
}

static void finish_share(struct errand *errand) { release_round(CONTAINER_OF(errand, struct share, errand)->round); }

/* On the reading thread */

static void open_round(struct replay *replay)
{
    replay->round = mem_zalloc(sizeof(struct round) + replay->line.node->map.shard_count * sizeof(struct share));
    replay->round->replay = replay;
}

static void submit_round(struct replay *replay)
{
    struct round *round = replay->round;
    struct errand *errands[THREADS_MAX];

    replay->round = NULL;
    round->shares_left = __builtin_popcountll(round->shards) + 1;
    FOR_EACH_BIT(i, round->shards) {
        round->shares[i].round = round;
        round->shares[i].errand = (struct errand){.run = run_share, .done = finish_share};
        errands[i] = &round->shares[i].errand;
    }
    errands_submit(&replay->line, round->shards, errands, round->step_count <= STEPS_FOR_ONE_WORKER);
    if (round->node_wide.first) errand_run_node_wide(replay->line.node, run_node_wide, round);
    release_round(round);
}

static void append(struct steps *steps, struct steps more)
{
    if (steps->last)
        steps->last->op.next = &more.first->op;
    else
        steps->first = more.first;
    steps->last = more.last;
}

static void close_unit(struct replay *replay, const struct unit *unit)
{
    struct round *round = replay->round;

    replay->database_index = unit->database_index;
    if (!unit->step_count) return;
    unit->steps.last->ends_unit = true;
    round->step_count += unit->step_count;
    if (round->node_wide.first || unit->is_node_wide || unit->shards & (unit->shards - 1)) {
        append(&round->node_wide, unit->steps);
    } else {
        append(&round->shares[__builtin_ctzll(unit->shards)].steps, unit->steps);
        round->shards |= unit->shards;
    }
}

static bool take_select(struct replay *replay, struct unit *unit, struct bytes number, int64_t offset)
{
    const struct node *node = replay->line.node;
    int64_t index;

    if (!bytes_to_i64(number, &index) || index < 0) return fail(replay, offset, "SELECT has no valid number");
    if (index >= node->database_count)
        return fail(replay, offset, "there is data for database %ld; %s", index,
                    node->is_clustered ? "start with --cluster-enabled no" : "raise the setting databases");
    unit->database_index = (int)index;
    return true;
}

/* The commands that give the stream its form. */
static bool take_framing(struct replay *replay, struct unit *unit, const struct request *request, int64_t offset)
{
    struct bytes name = request->argv[0];

    if (bytes_is(name, "select")) return take_select(replay, unit, request->argv[1], offset);
    if (bytes_is(name, "ping")) return true;
    if (!bytes_is(name, unit->is_open ? "exec" : "multi"))
        return fail(replay, offset, "%s is out of place", request->command->name);
    unit->is_open = !unit->is_open;
    return true;
}

/* Redis 8's commands for what XADD's IDMP remembers, which slotd does not keep. */
static bool concerns_producers(struct bytes name) { return bytes_is(name, "xcfgset") || bytes_is(name, "xidmprecord"); }

static inline bool take_command(struct replay *replay, struct unit *unit, const struct frame *frame, int64_t offset)
{
    struct request request = {command_find(frame->argv, frame->argc), frame->argv, frame->argc};
    struct node *node = replay->line.node;
    struct route route;

    if (UNLIKELY(replay->intercept) && replay->intercept(replay, frame->argv, frame->argc)) return true;
    if (UNLIKELY(!request.command) && concerns_producers(frame->argv[0])) return true;
    if (!request.command || !command_accepts(request.command, request.argc))
        return fail(replay, offset, "slotd has no command '%.*s' with %d arguments", BYTES_PRINTF(frame->argv[0]),
                    frame->argc - 1);
    if (request.command->scope == SCOPE_CONNECTION || request.command->scope == SCOPE_ANYWHERE) {
        if (request.argc != 2 || !is_note_text(request.argv[1])) return take_framing(replay, unit, &request, offset);
        request.command = note_command();
    }

    struct step *step = arena_alloc(&replay->round->arena, sizeof *step);
    bool spans_slots = !request_route(node, &request, &route);
    int slot = route.slot == NO_SLOT ? 0 : route.slot;

    *step = (struct step){
        .op = {.first.request = request, .slot = (uint16_t)slot, .database_index = (uint16_t)unit->database_index},
        .offset = offset,
        .spans_slots = spans_slots,
    };
    append(&unit->steps, (struct steps){step, step});
    unit->step_count++;
    unit->shards |= 1ULL << shard_map_owner(&node->map, slot);
    unit->is_node_wide |= spans_slots || route.scope == SCOPE_NODE || route.is_provisional;
    return true;
}

/* Returns the size of the command or annotation at the start of `rest`; 0 if it is incomplete, or at fault. */
static size_t take_record(struct replay *replay, struct unit *unit, struct bytes rest, int64_t offset)
{
    struct frame frame;

    if (UNLIKELY(rest.data[0] == '#' || rest.data[0] == '\n')) {
        const char *line_end = memchr(rest.data, '\n', rest.size);
        return line_end ? (size_t)(line_end + 1 - rest.data) : 0;
    }
    if (UNLIKELY(rest.data[0] != '*')) return fail(replay, offset, "a command should begin, but does not");

    enum parse_result result = resp_parse(&(struct resp_parser){0}, rest, UINT32_MAX, &replay->round->arena, &frame);
    if (result == PARSE_INCOMPLETE) return 0;
    if (result == PARSE_MALFORMED || !frame.argc)
        return fail(replay, offset, "a command is malformed: %s", result == PARSE_DONE ? "it is empty" : frame.error);
    return take_command(replay, unit, &frame, offset) ? frame.size : 0;
}

size_t replay_feed(struct replay *replay, struct bytes stream, size_t enough)
{
    size_t round_steps = (size_t)ROUND_STEPS_PER_SHARD * replay->line.node->map.shard_count, taken = 0;
    struct unit unit = {.database_index = replay->database_index};

    for (size_t at = 0, size; at < stream.size && taken < enough && !replay->has_failed;) {
        if (!replay->round) open_round(replay);
        size = take_record(replay, &unit, bytes_slice(stream, at, stream.size), replay->offset + (int64_t)at);
        if (!size) break;
        at += size;
        if (unit.is_open) continue;
        close_unit(replay, &unit);
        unit = (struct unit){.database_index = replay->database_index};
        taken = at;
        if (replay->round->step_count >= (replay->round->node_wide.first ? ROUND_STEPS_PER_SHARD : round_steps))
            submit_round(replay);
    }
    if (replay->round) submit_round(replay);
    replay->offset += (int64_t)taken;
    return taken;
}

bool replay_finish(struct replay *replay)
{
    errand_line_drain(&replay->line);
    return !replay->has_failed;
}
