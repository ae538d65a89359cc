"""The sessions of redis-cli that the README and docs/ show get the replies shown."""
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROMPT = re.compile(r"^127\.0\.0\.1:6379(?:\(TX\))?> (.*\n)", re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if PROMPT.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_redis_cli_prints_what_the_page_shows(slotd, page):
    blocks = re.findall(r"^```console\n(?:\$ redis-cli\n)?(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    session = "".join(filter(PROMPT.match, blocks))

    printed = subprocess.check_output(["redis-cli", "-p", str(slotd.port), "--no-raw"], text=True,
                                      input="".join(PROMPT.findall(session)))
    # It adds the time of a reply that was slow.
    assert session and re.sub(r"^\([\d.]+s\)\n", "", printed, flags=re.MULTILINE) == PROMPT.sub("", session)
