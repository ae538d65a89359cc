/* Two sides move slots over a link that loses messages, and crash at random. */
#include <criterion/criterion.h>

#include "net/random.h"
#include "slots/transfer.h"

enum { SEEDS = 20000, ROUGH_STEPS = 120, CALM_STEPS = 2000, LINK_SIZE = 8 };

struct side {
    struct transfer transfer;
    enum transfer_stage stored;
    bool is_spoilt;
    struct transfer_message inbox[LINK_SIZE];
    size_t inbox_size;
};

struct world {
    uint64_t random_state;
    bool is_rough;
    struct side source, target;
    bool source_owns, target_owns;
    uint64_t written, copied; /* Bytes of data that the source has acknowledged, and that the target has. */
};

static bool one_in(struct world *world, uint64_t count) { return random_next(&world->random_state) % count == 0; }

static void post(struct world *world, struct side *to, struct transfer_message message)
{
    if (to->inbox_size < LINK_SIZE && !(world->is_rough && one_in(world, 30))) to->inbox[to->inbox_size++] = message;
}

static void enter(struct world *world, struct side *side, enum transfer_stage stage)
{
    side->transfer.stage = stage;
    if (transfer_stores(stage) || stage == TRANSFER_OVER) side->stored = stage;
    if (stage == TRANSFER_DECIDED) world->target_owns = true;
    if (stage == TRANSFER_DISCARDING) world->copied = 0;
    if (stage == TRANSFER_RELEASED) world->source_owns = false;
}

static void hear(struct world *world, struct side *side, struct side *peer)
{
    struct transfer_message message = side->inbox[0];

    memmove(side->inbox, side->inbox + 1, --side->inbox_size * sizeof *side->inbox);
    if (side->transfer.stage != TRANSFER_OVER) {
        if (transfer_hear(&side->transfer, &message)) world->copied += message.body.size;
    } else if (message.stage == TRANSFER_ASKING && world->source_owns) {
        side->transfer = (struct transfer){.stage = TRANSFER_SENDING, .attempt = random_next(&world->random_state) | 1};
        side->is_spoilt = false;
    } else if (message.stage != TRANSFER_OVER) {
        post(world, peer, (struct transfer_message){.stage = TRANSFER_OVER});
    }
}

static void tell(struct world *world, struct side *side, struct side *peer)
{
    struct transfer *transfer = &side->transfer;
    bool sends = (transfer->stage == TRANSFER_SENDING || transfer->stage == TRANSFER_PAUSING) &&
                 transfer->position < world->written;

    if (transfer->stage == TRANSFER_OVER || transfer->stage == TRANSFER_CLEARING) return;
    post(world, peer, transfer_tell(transfer, (struct bytes){"x", sends}));
    transfer->position += sends;
}

static void act(struct world *world, struct side *side, struct side *peer)
{
    struct transfer *transfer = &side->transfer;

    while (side->inbox_size && !one_in(world, 4)) hear(world, side, peer);
    if (one_in(world, 2)) tell(world, side, peer);

    bool is_done = one_in(world, 2) && (transfer->stage != TRANSFER_PAUSING || transfer->position == world->written);
    enum transfer_stage next = transfer_next(transfer, (struct transfer_facts){is_done, side->is_spoilt, false});
    if (next != transfer->stage) enter(world, side, next);
    if (!world->is_rough) return;
    side->is_spoilt |= one_in(world, 100);
    if (!one_in(world, 40)) return;
    *side = (struct side){.transfer.stage = TRANSFER_OVER, .stored = side->stored};
    enter(world, side, transfer_resumed(side->stored));
}

static bool source_takes_writes(const struct world *world)
{
    enum transfer_stage stage = world->source.transfer.stage;
    return world->source_owns && stage != TRANSFER_PAUSING && stage != TRANSFER_SEALED;
}

static bool is_over(const struct world *world)
{
    return world->source.transfer.stage == TRANSFER_OVER && world->target.transfer.stage == TRANSFER_OVER;
}

/* Returns whether the slots have moved. */
static bool simulate(uint64_t seed)
{
    struct world world = {seed, .source = {.transfer.stage = TRANSFER_OVER, .stored = TRANSFER_OVER},
                          .source_owns = true, .written = 1};

    enter(&world, &world.target, TRANSFER_CLEARING);
    for (int step = 0; step < ROUGH_STEPS + CALM_STEPS && !is_over(&world); step++) {
        world.is_rough = step < ROUGH_STEPS;
        one_in(&world, 2) ? act(&world, &world.source, &world.target) : act(&world, &world.target, &world.source);
        world.written += source_takes_writes(&world) && one_in(&world, 8);
        if (world.target_owns && (source_takes_writes(&world) || world.copied != world.written))
            cr_assert_fail("seed %lu: the target owns slots whose writes it lacks", seed);
    }
    if (!is_over(&world) || world.source_owns == world.target_owns || (world.source_owns && world.copied))
        cr_assert_fail("seed %lu: the transfer does not end with one owner", seed);
    return world.target_owns;
}

Test(transfer, ends_with_one_owner_that_has_every_write)
{
    int moves = 0;

    for (uint64_t seed = 0; seed < SEEDS; seed++) moves += simulate(seed);
    cr_assert(moves > SEEDS / 10 && moves < SEEDS - SEEDS / 10, "both outcomes should be common, but %d moved", moves);
}

Test(transfer, decodes_what_it_encodes_and_nothing_shorter)
{
    struct transfer_message message = {node_id_draw(&(uint64_t){1}), TRANSFER_SEALED, 1, 2, 3, BYTES("")}, decoded;
    struct buffer payload = {0};

    transfer_encode(&message, &payload);
    for (size_t size = 0; size < payload.size; size++)
        cr_assert_not(transfer_decode((struct bytes){payload.data, size}, &decoded));
    cr_assert(transfer_decode(buffer_bytes(&payload), &decoded));
    cr_assert(node_id_equal(&decoded.id, &message.id) && decoded.stage == TRANSFER_SEALED && decoded.attempt == 1 &&
              decoded.position == 2 && decoded.snapshot_size == 3);
    buffer_free(&payload);
}
