"""JSON documents through a crash."""
import pytest

WRITES = [
    ["JSON.SET", "book", "$", '{"stock":3,"price":0.1,"tags":["a","b","c"],"sold":false,"old":{"x":1},"title":"\\n"}'],
    ["JSON.NUMINCRBY", "book", "$..price", 0.2],
    ["JSON.NUMMULTBY", "book", ".stock", 2],
    ["JSON.STRAPPEND", "book", "$.title", '"é\\u0000"'],
    ["JSON.ARRAPPEND", "book", "$.tags", "-0.0", 2**64 - 1],
    ["JSON.ARRINSERT", "book", "$.tags", -1, "null", "1e308"],
    ["JSON.ARRPOP", "book", "$.tags", 1],
    ["JSON.ARRTRIM", "book", "$.tags", 1, 99],
    ["JSON.TOGGLE", "book", "$.sold"],
    ["JSON.CLEAR", "book", "$.old"],
    ["JSON.MERGE", "book", "$", '{"old":{"y":{"z":null}},"new":1}'],
    ["JSON.MSET", "book", "$.one", 1, "book", "$.two", 2],
    ["JSON.DEL", "book", "$[?@ == 1]"],
    ["EVAL", "return redis.call('JSON.NUMINCRBY', KEYS[1], '$.stock', math.random())", 1, "book"],
]


@pytest.mark.parametrize("from_base", [False, True])
def test_every_kind_of_change_comes_back_exactly(data, from_base):
    server = data.start()
    connection = data.connect(server)
    for write in WRITES:
        connection.require(*write)
    if from_base:
        connection.require("BGREWRITEAOF")
        data.await_status(server, aof_rewrite_in_progress="0", aof_rewrite_scheduled="0")
    document = connection.require("JSON.GET", "book")
    server.kill()
    assert data.connect(data.start()).require("JSON.GET", "book") == document
