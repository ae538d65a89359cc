"""The servers that slotd exchanges data with.

REDIS_SERVER   Redis 8.8, as in server.py
VALKEY_SERVER  Valkey 9.1; by default valkey-server on PATH

Redis 7.0 is the redis-check-rdb of Debian 12's redis-tools, which is the whole server under another name.
"""
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from harness.server import reference_binary

REDIS_7, REDIS_8, VALKEY = PEERS = "redis-7.0", "redis-8.8", "valkey-9.1"


def with_version(command: list[str | Path], version: str) -> list[str | Path] | None:
    return command if f" v={version}." in subprocess.check_output([*command, "--version"], text=True) else None


@cache
def peer_command(peer: str) -> list[str | Path] | None:
    """None if that peer is not installed."""
    if peer == REDIS_8:
        return [binary] if (binary := reference_binary()) else None
    if peer == VALKEY:
        found = shutil.which(os.environ.get("VALKEY_SERVER") or "valkey-server")
        return with_version([Path(found).absolute()], "9.1") if found else None
    found = shutil.which("redis-check-rdb", path="/usr/bin")
    return with_version(["bash", "-c", 'exec -a redis-server "$@"', "-", found], "7.0") if found else None
