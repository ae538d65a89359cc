"""Whatever commands made the data, the log and a snapshot taken in their midst give the same data back."""
import shutil
from dataclasses import replace

import pytest

from differential.family import load_families
from differential.keyspace import keyspace_steps
from differential.pair import STEPS_PER_WRITE, Pair
from differential.steps import StepMaker
from scenario import read_stream_in_full


def run_batches(connection, batches, count):
    for _ in range(count):
        commands = [command.words for step in next(batches) for command in step]
        connection.send(commands)
        for _ in commands:
            connection.receive()


def assert_same(connection, reference, families):
    difference = Pair(connection, reference).run(keyspace_steps(reference, families))
    assert not difference, str(difference).split("\n\n")[-1]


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
        run_batches(live, batches, 2)
        live.require("BGREWRITEAOF")
        run_batches(live, batches, 8)
        data.await_status(server, aof_rewrite_in_progress="0")
        copy = tmp_path_factory.mktemp("copy")
        shutil.copytree(data.log, copy / data.log.name)
        restarted = data.start({**settings, "dir": copy, "threads": 3})
        assert_same(data.connect(restarted), live, families)
        restarted.stop()


@pytest.mark.parametrize("mode", ["auto", "no"])
def test_no_command_changes_what_a_snapshot_holds(data, mode, pytestconfig, tmp_path_factory):
    """The snapshot is held up after its cut, so every key that a command changes has to be saved out of turn."""
    families = load_families([])
    settings = {name: value for family in families.values() for name, value in family.settings.items()}
    settings |= {"cluster-enabled": mode, "appendonly": "no"}
    server = data.start(settings, with_faults=True)
    live = data.connect(server)
    batches = StepMaker(families, f"{pytestconfig.getoption('seed')} {mode} held",
                        clustered=mode == "auto").batches(STEPS_PER_WRITE)

    def load_snapshot():
        copy = tmp_path_factory.mktemp("copy")
        shutil.copy(data.path / "dump.rdb", copy)
        return data.start({**settings, "dir": copy, "threads": 1})

    for _ in range(max(1, pytestconfig.getoption("commands") // 40_000)):
        run_batches(live, batches, 4)
        live.require("SAVE")
        quiet = load_snapshot()
        with data.failing("pace-snapshot"):
            live.require("BGSAVE")
            run_batches(live, batches, 4)
        data.await_status(server, rdb_bgsave_in_progress="0", rdb_last_bgsave_status="ok")
        disturbed = load_snapshot()
        assert_same(data.connect(disturbed), data.connect(quiet), families)
        quiet.stop()
        disturbed.stop()
