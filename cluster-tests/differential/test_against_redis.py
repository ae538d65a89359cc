import pytest

from differential.family import load_families
from differential.keyspace import keyspace_steps
from differential.pair import STEPS_PER_WRITE, Pair
from differential.steps import StepMaker

# (protocol, mode, share of the commands)
RUNS = [(2, "cluster", 0.35), (3, "cluster", 0.35), (2, "standalone", 0.15), (3, "standalone", 0.15)]
BATCHES_PER_KEYSPACE_CHECK = 5
BATCHES_PER_FLUSH = 40


@pytest.mark.parametrize("protocol, mode, share", RUNS, ids=[f"resp{protocol}-{mode}" for protocol, mode, _ in RUNS])
def test_random_commands_get_the_replies_of_redis(protocol, mode, share, start_slotd, start_redis, cleanup, request):
    options = request.config.option
    families = load_families(filter(None, options.families.split(",")))
    settings = {name: value for family in families.values() for name, value in family.settings.items()}
    if mode == "standalone":
        settings["cluster-enabled"] = "no"
    pair = Pair(*(cleanup.enter_context(start(settings).connect()) for start in (start_slotd, start_redis)))
    for connection in pair.ours, pair.theirs:
        connection.require("HELLO", protocol)

    def check(steps):
        if difference := pair.run(steps):
            flags = " ".join(f"--{name} {value}" for name, value in settings.items())
            pytest.fail(f"With --seed {options.seed}. To replay, start a server with: {flags or 'no flags'}\n"
                        f"and feed this to redis-cli -{protocol}:\n\n{pair.shrink(difference)}", pytrace=False)

    maker = StepMaker(families, f"{options.seed} {protocol} {mode}", clustered=mode == "cluster")
    unsent = options.commands * share
    for number, batch in enumerate(maker.batches(STEPS_PER_WRITE), 1):
        check(batch)
        unsent -= sum(map(len, batch))
        if unsent <= 0 or number % BATCHES_PER_KEYSPACE_CHECK == 0:
            check(keyspace_steps(pair.theirs, families))
        if unsent <= 0:
            break
        if number % BATCHES_PER_FLUSH == 0:
            pair.flush()
