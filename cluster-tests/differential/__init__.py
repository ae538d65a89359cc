"""Sends the same random commands to slotd and to Redis, and compares replies and data.

    pytest cluster-tests/differential --families hashes,keys --commands 1000000 --seed 7

Every module in families/ is found by itself. It declares a `family` and a generator for each command:

    family = Family(settings={"set-max-listpack-entries": 8})

    @family.command(weight=5)
    def sadd(draw):
        return ["SADD", draw.key(), draw.some(draw.value, 1, 12)]    # Nested lists are flattened.

    @family.command(compare=unordered)
    def smembers(draw):
        return ["SMEMBERS", draw.key()]

    @family.command()
    def spop(draw):                                                  # Yielded commands stay together.
        key = draw.key()
        yield Command(["SPOP", key, draw.integer()], same_shape)
        yield ["DEL", key]                                           # Chance made the two sets differ.

See family.py for the options, draw.py for arguments and compare.py for comparisons.
"""
