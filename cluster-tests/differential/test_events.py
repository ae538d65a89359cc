"""Random commands give the keyspace events that they give in Redis, in the same order."""
import pytest

from differential.family import load_families
from differential.pair import STEPS_PER_WRITE, spell
from differential.steps import StepMaker
from harness.resp import items_of

SHARE_OF_COMMANDS = 0.1
SHOWN_DIFFERENCES = 10


class Witness:
    """Runs steps on one server, and tells what each announced."""

    def __init__(self, server, cleanup):
        self.actor, self.listener = (cleanup.enter_context(server.connect()) for _ in range(2))
        self.listener.require("PSUBSCRIBE", "__keyevent@*")
        self.listener.require("SUBSCRIBE", "end of step")

    def run(self, steps):
        commands = [words for step in steps
                    for words in (*(command.words for command in step), ["PUBLISH", "end of step", ""])]
        self.actor.send(commands)
        for _ in commands:
            self.actor.receive()
        return [self.hear_step() for _ in steps]

    def hear_step(self):
        events = []
        while (message := items_of(self.listener.receive()))[0] == b"pmessage":
            events.append(message[2].removeprefix(b"__keyevent") + b" " + message[3])
        return events


def comparable(step, events):
    names = {command.words[0].upper() for command in step}
    # Redis says nothing when BITFIELD lengthens a string but all its writes overflow.
    if b"BITFIELD" in names:
        events = [event for event in events if b":setbit " not in event]
    # Redis's XREAD looks each key up twice, and the others look on after a bad argument or weight.
    if names & {b"XREAD", b"XAUTOCLAIM", b"SORT", b"SORT_RO"}:
        events = [event for event in events if b":keymiss " not in event]
    return events


def sets_past_deadlines(step, events):
    """Redis's MSETEX then stores keys that expire later on, where slotd deletes them as SET does."""
    has_msetex = any(command.words[0].upper() == b"MSETEX" for command in step)
    return has_msetex and any(b":expired " in event for event in events)


@pytest.mark.parametrize("mode", ["cluster", "standalone"])
def test_random_commands_give_the_events_of_redis(mode, start_slotd, start_redis, cleanup, request):
    options = request.config.option
    families = load_families(filter(None, options.families.split(",")))
    settings = {name: value for family in families.values() for name, value in family.settings.items()}
    settings["notify-keyspace-events"] = "EAnm"
    if mode == "standalone":
        settings["cluster-enabled"] = "no"
    ours, theirs = (Witness(start(settings), cleanup) for start in (start_slotd, start_redis))

    differences = []
    unsent = options.commands * SHARE_OF_COMMANDS / 2
    for steps in StepMaker(families, f"{options.seed} events {mode}", mode == "cluster").batches(STEPS_PER_WRITE):
        for step, heard, wanted in zip(steps, ours.run(steps), theirs.run(steps)):
            if comparable(step, heard) != comparable(step, wanted) and not sets_past_deadlines(step, wanted):
                differences.append(f"{'; '.join(map(spell, step)):.400}:\n  slotd: {heard}\n  Redis: {wanted}")
        if (unsent := unsent - sum(map(len, steps))) <= 0:
            break
    assert not differences, "\n".join(differences[:SHOWN_DIFFERENCES])
