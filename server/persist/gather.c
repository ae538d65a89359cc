#include "server/persist/gather.h"

#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "slots/hash_slot.h"

static void move_keys(struct call *call, const struct key_spec *spec, bool goes_home)
{
    struct key_range keys = key_spec_range(spec, call->argv, call->argc);

    for (int i = keys.first; i <= keys.last; i += keys.step) {
        struct call home = *call, *from = goes_home ? call : &home, *to = goes_home ? &home : call;

        call_move_to_slot(&home, key_slot(call->argv[i]));
        struct entry *entry = home.slot == call->slot ? NULL : key_edit(from, call->argv[i]);
        if (entry) key_move(from, entry, to, call->argv[i], NULL);
    }
}

static void move_all_keys(struct call *call, bool goes_home)
{
    move_keys(call, &call->command->keys, goes_home);
    move_keys(call, &call->command->more_keys, goes_home);
}

void call_run_gathered(struct call *call)
{
    move_all_keys(call, false);
    call_run(call);
    move_all_keys(call, true);
}
