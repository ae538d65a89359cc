"""Turns the families' generators into an endless series of steps."""
from collections.abc import Iterator, Mapping
from itertools import accumulate

from differential.compare import by_position
from differential.draw import TAGS, Draw, key_name
from differential.family import Command, Family, Generator, commands_of

# Commands that only make sense together: one generator's, or a transaction.
Step = list[Command]


def transaction(commands: list[Command]) -> Step:
    return [Command(["MULTI"]), *(Command(command.words) for command in commands),
            Command(["EXEC"], by_position(*(command.compare for command in commands)))]


class StepMaker:
    def __init__(self, families: Mapping[str, Family], seed: str, clustered: bool) -> None:
        self.draw = Draw(seed)
        self.draw.clustered = clustered
        self.draw.lenders = [name for name, family in families.items() if family.shares_keys]
        self.generators = [(name, generator) for name, family in families.items() for generator in family.generators]
        totals = {name: sum(generator.weight for generator in family.generators) for name, family in families.items()}
        self.weights = list(accumulate(generator.weight / totals[name] for name, generator in self.generators))

    def choose(self) -> Generator:
        self.draw.family, generator = self.draw.choices(self.generators, cum_weights=self.weights)[0]
        return generator

    def run(self, generator: Generator) -> list[Command]:
        commands = commands_of(generator.generate(self.draw), generator.compare)
        if generator.garble and len(commands) == 1 and self.draw.chance(0.02):
            words = commands[0].words
            if len(words) > 1 and self.draw.chance(0.5):
                words.pop()
            else:
                words.append(b"nonsense")
        return commands

    def step(self) -> Step:
        draw = self.draw
        draw.tag = draw.pick(*TAGS)
        if draw.lenders and draw.chance(0.01):  # Gives a lent key the chance to get its family's type back.
            return [Command(["DEL", key_name(draw.tag, draw.any_family(), 0)])]

        generator = self.choose()
        commands = self.run(generator)
        if not (draw.chance(0.05) if generator.in_multi is None else generator.in_multi):
            return commands
        for _ in range(draw.between(0, 4)):
            if (generator := self.choose()).in_multi is not False:
                commands += self.run(generator)
        return transaction(commands)

    def batches(self, size: int) -> Iterator[list[Step]]:
        while True:
            yield [self.step() for _ in range(size)]
