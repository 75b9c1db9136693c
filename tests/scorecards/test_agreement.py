import json
import os
import subprocess
import sys

import pytest

from scorecards.agreement import agreement, kappa, kappa_interval
from tests.support.model_server import last_heard, rates


def table(both, first, second, neither):
    return [(1, 1)] * both + [(1, 0)] * first + [(0, 1)] * second + [(0, 0)] * neither


@pytest.mark.parametrize(
    ("pairs", "share", "value"),
    [
        (table(20, 5, 10, 15), 0.7, 0.4),
        (table(3, 0, 0, 7), 1, 1),
        (table(0, 5, 5, 0), 0, -1),
        (table(9, 0, 1, 0), 0.9, 0),
        (table(5, 0, 0, 0), 1, None),
        ([], None, None),
    ],
)
def test_agreement_and_kappa(pairs, share, value):
    assert (agreement(pairs), kappa(pairs)) == (share, value)


def test_the_interval_is_close_to_the_large_sample_formula():
    # Kappa is 0.4, with a standard error of 0.064 at 200 pairs.
    assert kappa_interval(table(80, 20, 40, 60)) == pytest.approx((0.275, 0.525), abs=0.015)


def test_the_benchmark_counts_a_rating_under_50_as_bad_and_names_the_rows_not_evaluated(model, tmp_path):
    answers = [("yes", 50), ("yes", 100), ("no", 49), ("no", 80), ("no", "junk")]
    rows = [{"knowledge": "K", "message": "M", "response": f"={it}=", "label": label} for label, it in answers]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model.judge = lambda request: rates(criterion_1=next(it for _, it in answers if f"={it}=" in last_heard(request)))
    printed = subprocess.run(
        [sys.executable, "-m", "benchmarks.judge_agreement", tmp_path / "rows.jsonl", "--good-label", "Yes"],
        env=os.environ | {"OPENAI_BASE_URL": model.base_url, "EVALSITE_JUDGE_MODEL": "judge"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    for line in ("Rows: 5. Rated: 4.", "Not evaluated: 1 (rows 5)", "Agreement: 75.0%", "kappa: 0.50 (95% interval"):
        assert line in printed
