"""redis-py's JSON client against a model made of Python's own lists and dicts."""
import copy
import random

import pytest
import redis

NAMES = ["a", "b", "a long name", "é\n"]
SCALARS = [None, True, False, 0, -7, 2**62, 0.1, -2.5e-9, 1e300, "", "short", 'a "long" string\t😀']


@pytest.fixture
def documents(slotd):
    with redis.Redis("127.0.0.1", slotd.port, decode_responses=True) as client:
        yield client.json()


def random_value(rng, depth):
    kind, size = rng.randrange(4), rng.randrange(5)
    if not depth or not kind:
        return rng.choice(SCALARS)
    if kind == 1:
        return [random_value(rng, depth - 1) for _ in range(size)]
    return {name: random_value(rng, depth - 1) for name in rng.sample(NAMES, size)}


def children(value):
    return list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []


def with_descendants(value):
    yield value
    for child in children(value):
        yield from with_descendants(value[child])


def in_list(choose):
    return lambda value: choose(children(value)) if isinstance(value, list) else []


SELECTORS = {
    "[*]": children,
    "['a','é\\n','a']": lambda value: [name for name in ("a", "é\n", "a") if name in children(value)],
    "[-1,0]": in_list(lambda indexes: [*indexes[-1:], *indexes[:1]]),
    "[::-2]": in_list(lambda indexes: indexes[::-2]),
    "[?(@.b)]": lambda value: [child for child in children(value) if "b" in children(value[child])],
}


def random_path(rng, root):
    """A path, and the container and the name or index of each match."""
    path, places = "$", [([root], 0)]
    for _ in range(rng.randint(1, 3)):
        text, select = rng.choice(list(SELECTORS.items()))
        values = [container[child] for container, child in places]
        if rng.randrange(2):
            text, values = ".." + text, [inner for value in values for inner in with_descendants(value)]
        path, places = path + text, [(value, child) for value in values for child in select(value)]
    return path, places


def test_writes_through_overlapping_paths_follow_the_model(documents):
    rng = random.Random(1)
    for _ in range(600):
        root = [random_value(rng, 4)]
        documents.set("d", "$", root)
        path, places = random_path(rng, root)
        matches, value = [container[child] for container, child in places], random_value(rng, 1)
        assert documents.get("d", path) == matches, path

        if places and rng.randrange(2):
            assert documents.set("d", path, value)
            for container, child in places:
                container[child] = copy.deepcopy(value)
        else:
            lengths = documents.arrinsert("d", path, 0, value, value)
            for array in {id(match): match for match in matches if isinstance(match, list)}.values():
                array[:0] = [value, value]
            assert lengths == [len(match) if isinstance(match, list) else None for match in matches], path
        assert documents.get("d") == root, path


def test_a_sale_decrements_the_stock_in_a_transaction(documents):
    documents.set("book", ".", {"title": "Dune", "stock": 3, "buyers": []})
    sale = documents.pipeline(transaction=True)
    sale.numincrby("book", "$.stock", -1)
    sale.arrappend("book", ".buyers", "ana")
    assert sale.execute() == [[2], 1]
    assert documents.get("book") == {"title": "Dune", "stock": 2, "buyers": ["ana"]}
