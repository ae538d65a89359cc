import subprocess
from contextlib import contextmanager

import pytest

from harness.resp import PATIENCE_SECONDS
from harness.server import claimed_port, flags_of, running_slotd, slotd_binary, wait_until


class Directory:
    """A data directory, which one server after another uses."""

    def __init__(self, path, cleanup):
        self.path, self.cleanup = path, cleanup
        self.log = path / "appendonlydir"

    def start(self, settings=(), with_faults=False):
        library = slotd_binary().parent / "libfaults.so"
        # The loader only warns of a missing one, and a test that writes until the disk is full would then fill it.
        assert library.exists() or not with_faults, "build the target `faults` first"
        preload = ["env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0"]
        chosen = {"dir": self.path, "save": "", **dict(settings)}
        return self.cleanup.enter_context(running_slotd(chosen, preload if with_faults else []))

    def connect(self, server):
        return self.cleanup.enter_context(server.connect())

    def contents(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}

    def refusal(self, settings=()):
        """What a server says as it refuses to start. It must leave the files as they are."""
        before = self.contents()
        with claimed_port() as port:
            flags = flags_of({"dir": self.path, "port": port, "threads": 2, **dict(settings)})
            result = subprocess.run([slotd_binary(), *flags], capture_output=True, text=True, timeout=PATIENCE_SECONDS,
                                    env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert result.returncode == 1, result.stdout + result.stderr
        assert self.contents() == before
        return result.stdout + result.stderr

    def increment(self):
        return max(self.log.glob("*.incr.aof"), key=lambda path: int(path.name.split(".")[2]))

    @contextmanager
    def failing(self, *faults):
        for fault in faults:
            (self.path / f"fail-{fault}").touch()
        try:
            yield
        finally:
            for fault in faults:
                (self.path / f"fail-{fault}").unlink()

    @staticmethod
    def await_status(server, **wanted):
        wait_until(lambda: wanted.items() <= server.info("persistence").items(), f"INFO to show {wanted}")


@pytest.fixture
def data(tmp_path, cleanup):
    return Directory(tmp_path, cleanup)
