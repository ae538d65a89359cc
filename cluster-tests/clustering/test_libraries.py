"""Function libraries belong to the cluster."""
from harness.cluster import TAGS, address, ask, await_primary, meet, redis_cli, require, restart, settle
from harness.resp import items_of
from harness.server import wait_until


def library(name, answer=1, function=None):
    return f"#!lua name={name}\nredis.register_function('{function or name}', function() return {answer} end)"


def sources(server):
    return {items_of(each)[-1].decode() for each in items_of(require(server, "FUNCTION", "LIST", "WITHCODE"))}


def await_everywhere(servers, *libraries):
    wait_until(lambda: all(sources(server) == set(libraries) for server in servers), "the libraries to agree")


def test_each_change_reaches_every_node_and_may_be_repeated_there(start_cluster):
    *primaries, _ = nodes = start_cluster(3, 1)
    require(primaries[1], "FUNCTION", "LOAD", library("one"))
    await_everywhere(nodes, library("one"))
    assert ask(primaries[2], "FCALL", "one", 1, f"{{{TAGS[2]}}}") == 1
    assert ask(primaries[0], "FUNCTION", "LOAD", library("one", 2)) == "-ERR Library 'one' already exists"
    assert ask(primaries[0], "FUNCTION", "DELETE", "never") == "-ERR Library not found"
    dump = require(primaries[0], "FUNCTION", "DUMP")

    for change, result in [(["LOAD", library("two")], ["one", "two"]), (["DELETE", "one"], ["two"]),
                           (["RESTORE", dump], ["one", "two"]), (["RESTORE", dump, "FLUSH"], ["one"]), (["FLUSH"], [])]:
        for primary in primaries:
            require(primary, "FUNCTION", *change)
            await_everywhere(nodes, *map(library, result))


def test_a_node_that_was_down_catches_up_and_brings_nothing_back(start_cluster):
    nodes = first, second, absent, replica = start_cluster(3, 1, {"cluster-require-full-coverage": "no"})
    for name in "kept", "deleted", "replaced":
        require(absent, "FUNCTION", "LOAD", library(name))
    await_everywhere(nodes, library("kept"), library("deleted"), library("replaced"))
    absent.kill()
    require(first, "FUNCTION", "DELETE", "deleted")
    require(first, "FUNCTION", "LOAD", "REPLACE", library("replaced", 2, function="deleted"))
    latest = library("kept"), library("replaced", 2, function="deleted")
    await_everywhere([second, replica], *latest)

    # One node has the versions from its log, one from a snapshot, and one from its primary.
    require(second, "BGREWRITEAOF")
    wait_until(lambda: second.info().items() >= {("aof_rewrites", "1"), ("aof_rewrite_in_progress", "0")}, "a base")
    second.kill()
    first.kill()
    restart(absent)
    restart(second)
    await_everywhere([second, absent], *latest)
    await_primary(replica)
    restart(first)
    await_everywhere(nodes, *latest)


def test_a_joining_node_erases_nothing(start_slotd, start_nodes):
    first = start_slotd()
    added, newcomer = start_nodes(2)
    require(first, "FUNCTION", "LOAD", library("shared"))
    for source in library("shared", 2), library("brought"), library("gone"):
        require(newcomer, "FUNCTION", "LOAD", source)
    require(newcomer, "FUNCTION", "FLUSH")
    for source in library("shared", 2), library("brought"):
        require(newcomer, "FUNCTION", "LOAD", source)

    redis_cli("--cluster", "add-node", address(added), address(first))
    settle([first, added])
    require(added, "FUNCTION", "LOAD", library("gone"))
    meet(newcomer, first)
    await_everywhere([first, added, newcomer], library("shared"), library("brought"), library("gone"))
