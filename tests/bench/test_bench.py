import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from e2e.bench import chart, results
from e2e.bench.results import Run


def burst(operator, value, error=None):
    return Run("burst", 1000, operator, {} if error else dict.fromkeys(chart.PANELS, value), error)


RUNS = [burst("ours", 1), burst("ours", 2), burst("ours", 90), burst("a<b", 8), burst("a<b", 0, "timeout")]


def test_the_table_has_medians_ratios_and_failures():
    lines = results.markdown(RUNS).splitlines()
    cells = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    assert cells[0] == ["burst=1000", "ours (n=3)", "a<b (n=1)", "ours / a<b"]
    assert ["beyond_run_s", "2", "8", "0.25"] in cells
    assert "FAILED burst=1000, a<b: timeout" in lines


def test_the_charts_bars_are_in_proportion():
    drawing = ElementTree.fromstring(chart.svg(results.medians(RUNS)))
    _, ours, theirs, *_ = (float(bar.get("width")) for bar in drawing.findall("{*}rect"))
    assert ours * 4 == theirs


@pytest.mark.cluster  # The command starts sandboxes of its own.
def test_a_race_counts_the_baselines_requests_and_times_the_operator(tmp_path):
    output = tmp_path / "runs.jsonl"
    command = [
        sys.executable,
        "-m",
        "e2e.bench",
        "run",
        "queued-burst=3",
        "--repeats=1",
        f"--output={output}",
    ]
    subprocess.run([*command, "--timeout=240"], check=True, cwd=Path(__file__).parents[2])
    figures = results.medians(results.read(output))["queued-burst", 3]
    assert figures["requests_per_app"]["baseline"] <= 10
    assert figures["request: create pods"] == {"spark-kueue": 1, "baseline": 1}
