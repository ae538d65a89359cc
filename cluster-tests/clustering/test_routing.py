"""Where a command is sent, and what becomes of the clients and keys of a slot that moves."""
from harness.cluster import SLOTS, TAGS, address, ask, await_in_sync, node_id, require, restart, settle
from harness.resp import items_of
from harness.server import wait_until

SLOT = SLOTS[0]
HERE, GONE, OTHER = (f"{{{TAGS[0]}}}:{name}" for name in ("here", "gone", "other"))


def replies(connection, *commands):
    connection.send(commands)
    return [connection.receive() for _ in commands]


def key_served_by(node):
    return next(key for key in range(100) if ask(node, "EXISTS", key) == 0)


def take_slot(thief):
    require(thief, "CLUSTER", "SETSLOT", SLOT, "NODE", node_id(thief))


def test_commands_transactions_and_scripts_are_sent_to_the_owner(start_cluster, connect):
    owner, other = start_cluster(2)
    client, moved = connect(other), f"-MOVED {SLOT} {address(owner)}"
    for command in ["GET", HERE], ["WATCH", HERE], ["EVAL", "return 1", 1, HERE], ["SSUBSCRIBE", HERE]:
        assert client.ask(*command) == moved
    assert replies(client, ["MULTI"], ["SET", HERE, 1], ["EXEC"])[1:] == [
        moved, "-EXECABORT Transaction discarded because of previous errors."]
    assert replies(client, ["MULTI"], ["PUBLISH", "news", 1], ["EXEC", "NX", HERE])[-1] == moved
    assert "CROSSSLOT" in replies(client, ["MULTI"], ["SET", key_served_by(other), 1], ["EXEC", "NX", HERE])[-1]
    assert "non local key" in client.ask("EVAL", f"return redis.call('SET', '{HERE}', 1)", 0)
    assert client.ask("EVAL", "return 1", 0) == 1
    assert client.ask("EVAL", "#!lua flags=allow-cross-slot-keys\nreturn 1", 1, HERE) == moved

    require(owner, "CONFIG", "SET", "cluster-announce-hostname", "owner.example", "cluster-announce-port", 1234)
    require(other, "CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname")
    wait_until(lambda: client.ask("GET", HERE) == f"-MOVED {SLOT} owner.example:1234", "the new name")


def test_an_open_slot_is_served_by_whichever_side_has_the_keys(start_cluster, connect):
    source, target = start_cluster(2)
    require(source, "SET", HERE, 1)
    require(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", node_id(source))
    require(source, "CLUSTER", "SETSLOT", SLOT, "MIGRATING", node_id(target))
    asked, moved = f"-ASK {SLOT} {address(target)}", f"-MOVED {SLOT} {address(source)}"
    again = "-TRYAGAIN Multiple keys request during rehashing of slot"

    assert replies(connect(source), ["GET", HERE], ["SET", GONE, 2], ["MGET", HERE, GONE], ["WATCH", GONE],
                   ["MULTI"], ["INCR", HERE], ["INCR", GONE], ["EXEC"], ["GET", HERE]) == [
        b"1", asked, again, asked, "+OK", "+QUEUED", "+QUEUED", again, b"1"]
    assert replies(connect(target), ["SET", GONE, 2], ["ASKING"], ["SET", GONE, 2], ["GET", GONE],
                   ["ASKING"], ["MGET", GONE, OTHER]) == [moved, "+OK", "+OK", moved, "+OK", again]
    assert items_of(replies(connect(target), ["ASKING"], ["MULTI"], ["INCR", GONE], ["INCR", GONE], ["EXEC"])[-1]) == (
        3, 4)
    assert "still hold keys" in ask(source, "CLUSTER", "SETSLOT", SLOT, "NODE", node_id(target))

    target.kill()
    restart(target)
    wait_until(lambda: replies(connect(target), ["ASKING"], ["GET", GONE]) == ["+OK", b"4"], "the import to go on")
    take_slot(target)
    settle([source, target])
    assert ask(target, "GET", GONE) == b"4"


def test_a_watch_that_is_redirected_binds_the_connection_to_no_slot(start_cluster, connect):
    source, target = start_cluster(2)
    require(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", node_id(source))
    require(source, "CLUSTER", "SETSLOT", SLOT, "MIGRATING", node_id(target))
    client, asked = connect(source), f"-ASK {SLOT} {address(target)}"
    staying = key_served_by(source)

    assert client.ask("WATCH", GONE) == asked
    assert items_of(replies(client, ["WATCH", staying], ["MULTI"], ["INCR", staying], ["EXEC"])[-1]) == (1,)
    assert replies(client, ["MULTI"], ["EXEC", "NX", GONE])[-1] == asked


def test_a_watch_of_an_absent_key_fails_once_the_key_could_be_created_on_the_target(start_cluster, connect):
    source, target = start_cluster(2)
    require(source, "SET", HERE, 1)
    of_absent, of_present = connect(source), connect(source)
    of_absent.require("WATCH", GONE)
    of_present.require("WATCH", HERE)
    require(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", node_id(source))
    require(source, "CLUSTER", "SETSLOT", SLOT, "MIGRATING", node_id(target))
    assert replies(connect(target), ["ASKING"], ["SET", GONE, 1]) == ["+OK", "+OK"]

    assert replies(of_absent, ["MULTI"], ["INCR", HERE], ["EXEC"])[-1] == "*-1"
    assert items_of(replies(of_present, ["MULTI"], ["INCR", HERE], ["EXEC"])[-1]) == (2,)


def test_the_clients_of_a_lost_slot_are_turned_away(start_cluster, connect):
    loser, thief = start_cluster(2)
    watcher, queuer, waiter, subscriber = (connect(loser) for _ in range(4))
    watcher.require("WATCH", HERE)
    replies(queuer, ["MULTI"], ["SET", HERE, 1])
    subscriber.require("SSUBSCRIBE", HERE)
    waiter.send([["BLPOP", HERE, OTHER, 0]])
    wait_until(lambda: loser.info("clients")["blocked_clients"] == "1", "a client to block")

    take_slot(thief)
    assert waiter.receive() == queuer.ask("EXEC") == f"-MOVED {SLOT} {address(thief)}"
    assert items_of(subscriber.receive()) == (b"sunsubscribe", HERE.encode(), 0)
    take_slot(loser)
    assert replies(watcher, ["MULTI"], ["SET", HERE, 1], ["EXEC"])[-1] == "*-1"


def test_the_keys_of_a_lost_slot_leave_the_node_its_log_and_its_replica(start_cluster):
    loser, thief, replica = start_cluster(2, 1)
    require(loser, "EVAL", "for i = 1, 3000 do redis.call('SET', KEYS[1] .. i, i) end", 1, HERE)
    require(loser, "SET", TAGS[1], "in a slot that stays")
    take_slot(thief)
    wait_until(lambda: ask(loser, "DBSIZE") == ask(replica, "DBSIZE") == 1, "the keys to go")
    await_in_sync(replica)
    assert sum(path.read_bytes().count(b"\nDEL\r") for path in loser.directory.glob("appendonlydir/*.aof")) == 3000


def test_a_cluster_that_lacks_an_owner_serves_what_its_settings_say(start_cluster):
    first, _, third = start_cluster(3)
    require(first, "SET", HERE, 1)
    third.kill()
    wait_until(lambda: ask(first, "GET", HERE) == "-CLUSTERDOWN The cluster is down", "the cluster to be down")
    assert ask(first, "SPUBLISH", HERE, "news") == 0
    require(first, "CONFIG", "SET", "cluster-allow-reads-when-down", "yes")
    assert ask(first, "GET", HERE) == b"1"
    assert ask(first, "INCR", HERE) == "-CLUSTERDOWN The cluster is down and only accepts read commands"
    require(first, "CONFIG", "SET", "cluster-require-full-coverage", "no")
    assert ask(first, "INCR", HERE) == 2


def test_messages_reach_every_node_once_and_in_order(start_cluster, connect):
    nodes = primary, _, replica = start_cluster(2, 1)
    listeners = [connect(node) for node in nodes]
    for listener in listeners:
        listener.require("SUBSCRIBE", "news")
    shard_listener = connect(replica)
    shard_listener.require("SSUBSCRIBE", HERE)

    messages = [b"%d" % number for number in range(1000)] + [b"long" * 100_000]
    replies(connect(primary), *[["PUBLISH", "news", message] for message in messages], ["SPUBLISH", HERE, "last"])
    for listener in listeners:
        assert [items_of(listener.receive())[2] for _ in messages] == messages
    assert items_of(shard_listener.receive()) == (b"smessage", HERE.encode(), b"last")
