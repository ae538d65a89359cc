"""The log of a peer loads in slotd, and slotd's in a peer: a base and increments, made by random commands."""
import shutil

import pytest

from formats.samples import LIBRARY
from harness.server import wait_until
from scenario import PEERS, Scenario, readers_for, words_to_avoid


@pytest.mark.parametrize("writer_kind, reader_kind, mode, base_is_rdb", [
    *(("slotd", peer, "auto", "yes") for peer in PEERS), *((peer, "slotd", "auto", "no") for peer in PEERS),
    ("redis", "slotd", "no", "yes")])
def test_a_log_carries_all_data(writer_kind, reader_kind, mode, base_is_rdb, request, cleanup, start_slotd, tmp_path):
    scenario = Scenario(request, cleanup, start_slotd)
    scenario.mode = mode
    peer_kind = reader_kind if writer_kind == "slotd" else writer_kind
    ours = {"rdb-dialect": "valkey" if peer_kind == "valkey" else "redis"}
    theirs = {"appendonly": "yes", "aof-use-rdb-preamble": base_is_rdb, "aof-timestamp-enabled": "yes"}

    writer = scenario.start(writer_kind, ours if writer_kind == "slotd" else theirs)
    connection = cleanup.enter_context(writer.connect())
    connection.require("FUNCTION", "LOAD", LIBRARY)
    scenario.write(writer, "base", words_to_avoid(writer_kind, reader_kind, mode, in_snapshot=True))
    connection.require("BGREWRITEAOF")
    wait_until(lambda: writer.info("persistence")["aof_rewrite_in_progress"] == "0", "the rewrite")
    scenario.write(writer, "increment", words_to_avoid(writer_kind, reader_kind, mode, in_snapshot=False))

    def load_copy(kind):
        # A peer deletes the files before the rewrite when it likes.
        shutil.copytree(writer.directory / "appendonlydir", tmp_path / kind / "appendonlydir",
                        ignore=shutil.ignore_patterns("*.1.base.*", "*.1.incr.*"))
        return scenario.start(kind, {**(ours if kind == "slotd" else theirs), "dir": tmp_path / kind})

    # A peer's log leaves some of a stream's state out, so the measure is what the peer itself makes of it.
    slotd, peer = writer if writer_kind == "slotd" else load_copy("slotd"), load_copy(peer_kind)
    scenario.compare(slotd, peer, readers_for(writer_kind, reader_kind))
    assert [cleanup.enter_context(each.connect()).ask("FCALL", "greet", 0) for each in (slotd, peer)] == [b"hello"] * 2
    assert writer_kind != "slotd" or "CRITICAL" not in peer.output()  # A peer skips what fails.
