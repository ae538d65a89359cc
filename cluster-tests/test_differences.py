"""docs/differences.md names exactly the commands that only one of slotd and Redis has."""
import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/differences.md"


def listed_under(heading):
    section = PAGE.read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    cells = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")]
    return set(re.findall("`(.+?)`", " ".join(cells)))


def commands_of(server):
    with server.connect() as connection:
        return {name.decode().upper().replace("|", " ") for name in connection.ask("COMMAND", "LIST").items}


def as_on_the_page(names):
    """A command stands for its subcommands, and JSON.* for its family."""
    return {re.sub(r"^JSON\..*", "JSON.*", name) for name in names if " " not in name or name.split()[0] not in names}


def test_the_page_lists_the_missing_and_the_added_commands(slotd, start_redis):
    ours, theirs = commands_of(slotd), commands_of(start_redis({"cluster-enabled": "no"}))
    assert listed_under("Missing commands") == as_on_the_page(theirs - ours)
    assert listed_under("Added commands") == as_on_the_page(ours - theirs)
