"""Primaries and replicas, of slotd or of its peers."""
from harness.server import Server, Settings, wait_until

# Standalone, and without the five seconds that a peer waits for further replicas.
PEER_SETTINGS: Settings = {"cluster-enabled": "no", "repl-diskless-sync-delay": 0, "hz": 100}


def replica_of(primary: Server) -> Settings:
    return {"replicaof": f"127.0.0.1 {primary.port}"}


def is_linked(replica: Server) -> bool:
    info = replica.info("replication")
    if "STOPPED" in replica.output():
        raise RuntimeError(info.get("master_link_error"))
    return info.get("master_link_status") == "up"


def catch_up(replica: Server, primary: Server) -> None:
    """Returns when the replica has all that the primary has now."""
    wait_until(lambda: is_linked(replica), "the link")
    goal = int(primary.info("replication")["master_repl_offset"])
    wait_until(lambda: is_linked(replica) and int(replica.info("replication")["master_repl_offset"]) >= goal,
               "the replica to catch up")
