"""A server close to its memory limit."""
from harness.server import Server


def leave_room(server: Server, size: int) -> None:
    """Has the server evict once it uses `size` bytes more than now."""
    with server.connect() as connection:
        connection.require("CONFIG", "SET", "maxmemory-policy", "allkeys-lru",
                           "maxmemory", int(server.info()["used_memory"]) + size)


def churn(server: Server, key: str, megabytes: int) -> None:
    """Makes that many megabytes of changes, which leave one small value."""
    with server.connect() as connection:
        for _ in range(20 * megabytes):
            connection.require("SET", key, bytes(50_000))
