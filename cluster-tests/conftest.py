"""Fixtures that start servers. Each is stopped when its test ends, and must exit with status 0."""
from contextlib import ExitStack

import pytest

from harness.server import REFERENCE_VERSION, reference_binary, running_peer, running_slotd


def pytest_addoption(parser):
    group = parser.getgroup("differential test")
    group.addoption("--commands", type=int, default=60_000, help="how many random commands to send in all")
    group.addoption("--seed", type=int, default=1, help="the same seed sends the same commands")
    group.addoption("--families", default="", help="modules of differential/families, with commas; by default all")
    parser.addoption("--crashes", type=int, default=6, help="how often to kill a server under load")
    parser.addoption("--soak-minutes", type=float, default=0, help="how long to run the long soak; by default not")
    parser.addoption("--transactions", type=int, default=1000, help="the least length of each recorded history")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_slotd(cleanup):
    """start_slotd({"maxmemory": "10mb"}) gives a running server."""
    return lambda settings=(): cleanup.enter_context(running_slotd(dict(settings)))


@pytest.fixture
def start_redis(cleanup):
    """The same for the reference. Skips the test if there is none."""
    if not (binary := reference_binary()):
        pytest.skip(f"needs Redis {REFERENCE_VERSION}: put its redis-server on PATH, or name it in REDIS_SERVER")
    return lambda settings=(): cleanup.enter_context(running_peer([binary], dict(settings)))


@pytest.fixture
def slotd(start_slotd):
    """A server with the default settings."""
    return start_slotd()
