"""Whatever commands made the data, the log and a snapshot taken in their midst give the same data back."""
import shutil
from dataclasses import replace

import pytest

from differential.family import load_families
from differential.keyspace import keyspace_steps
from differential.pair import STEPS_PER_WRITE, Pair
from differential.scenario import read_stream_in_full
from differential.steps import StepMaker


@pytest.mark.parametrize("mode", ["auto", "no"])
def test_the_log_replays_to_the_same_data(data, mode, pytestconfig, tmp_path_factory):
    families = load_families([])
    families["streams"] = replace(families["streams"], readers={"stream": read_stream_in_full})
    settings = {name: value for family in families.values() for name, value in family.settings.items()}
    settings |= {"cluster-enabled": mode}
    server = data.start(settings)
    live = data.connect(server)
    batches = StepMaker(families, f"{pytestconfig.getoption('seed')} {mode}",
                        clustered=mode == "auto").batches(STEPS_PER_WRITE)

    for _ in range(max(1, pytestconfig.getoption("commands") // 40_000)):
        for number in range(10):
            commands = [["BGREWRITEAOF"]] * (number == 2) + [command.words
                                                             for step in next(batches) for command in step]
            live.send(commands)
            for _ in commands:
                live.receive()
        data.await_status(server, aof_rewrite_in_progress="0")
        copy = tmp_path_factory.mktemp("copy")
        shutil.copytree(data.log, copy / data.log.name)
        restarted = data.start({**settings, "dir": copy, "threads": 3})
        difference = Pair(data.connect(restarted), live).run(keyspace_steps(live, families))
        assert not difference, str(difference).split("\n\n")[-1]
        restarted.stop()
