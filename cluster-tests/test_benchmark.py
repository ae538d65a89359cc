"""scripts/bench still works. What its figures are is not the tests' business."""
import os
import re
import subprocess
import sys

import pytest

from harness.server import ROOT, slotd_binary


@pytest.mark.skipif(not slotd_binary().with_name("bench-load").exists(), reason="bench-load is not built")
def test_a_workload_gives_a_row_with_a_cost_and_a_positive_rate():
    output = subprocess.check_output(
        [sys.executable, "-m", "benchmark", "--rounds=1", "--seconds=0.02", "--scale=0.001", "dbsize", "ping"],
        env={**os.environ, "PYTHONPATH": f"{ROOT / 'scripts'}:{ROOT / 'cluster-tests'}"}, text=True)
    rates = dict(re.findall(r"^\| (\w+) \| .* \| [\d,.]+ \w?s, ([\d,.]+)[kM]?/s \| - \|$", output, re.MULTILINE))

    assert rates.keys() == {"dbsize", "ping"}
    assert all(float(rate.replace(",", "")) > 0 for rate in rates.values())
