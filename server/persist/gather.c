#include "server/persist/gather.h"

#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "slots/hash_slot.h"

static void move_key(struct call *from, struct call *to, struct bytes key)
{
    struct entry *entry = from->slot == to->slot ? NULL : key_edit(from, key);
    if (entry) key_move(from, entry, to, key, NULL);
}

static void fetch_key(void *call, struct bytes key, UNUSED const struct key_spec *spec)
{
    struct call home = *(struct call *)call;

    call_move_to_slot(&home, key_slot(key));
    move_key(&home, call, key);
}

static void return_key(void *call, struct bytes key, UNUSED const struct key_spec *spec)
{
    struct call home = *(struct call *)call;

    call_move_to_slot(&home, key_slot(key));
    move_key(call, &home, key);
}

void call_run_gathered(struct call *call)
{
    request_visit_keys(REQUEST_OF(call), fetch_key, call);
    call_run(call);
    request_visit_keys(REQUEST_OF(call), return_key, call);
}
