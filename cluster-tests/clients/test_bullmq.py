"""BullMQ, unchanged, runs a hash-tagged queue. Its scripts lean on Lua 5.1, cmsgpack, cjson and undeclared keys."""
import json
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent

EXPECTED = {
    "concurrent": {"results": list(range(0, 400, 2)), "completed": 200, "wait": 0},
    "delayed": {"order": ["soon", "promoted"], "waited": True, "delayed": 1},
    "prioritised": ["first", "raised", "tie 1", "tie 2", "last"],
    "retried": {"recovers": ["completed", 3, "attempt 2"], "gives up": ["failed", 2, "attempt 2"]},
    "rate_limited": {"first": ["a", "b"], "held": {"limited": True, "wait": 3}, "rest": ["c", "d", "e"]},
    "flow": [20, 22.5, 42.5],
}


@pytest.mark.skipif(not (HERE / "node_modules").exists(), reason="needs `npm ci` in cluster-tests/clients")
@pytest.mark.parametrize("client", ["plain", "cluster"])
@pytest.mark.parametrize("scenario", EXPECTED)
def test_jobs_run_as_bullmq_promises(slotd, client, scenario):
    command = ["node", HERE / "bullmq.js", str(slotd.port), client, scenario]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout
    assert json.loads(printed) == EXPECTED[scenario]
