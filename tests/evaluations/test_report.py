import pytest

from evaluations.report import Counts, exit_status, headline, percent


@pytest.mark.parametrize(
    ("part", "whole", "shown"), [(0, 0, None), (0, 5, 0), (1, 8, 13), (1, 500, 1), (499, 500, 99), (5, 5, 100)]
)
def test_only_all_is_100_percent_and_only_none_is_0(part, whole, shown):
    assert percent(part, whole) == shown


@pytest.mark.parametrize(
    ("status", "counts", "sentence", "code"),
    [
        ("completed", Counts(passed=2), "2 of 2 passed.", 0),
        ("completed", Counts(passed=2, unchecked=1), "2 of 2 passed.", 0),
        ("completed", Counts(passed=1, failed=1, error=1), "1 of 3 passed.", 1),
        ("completed", Counts(passed=1, error=1), "1 of 2 passed.", 2),
        ("completed", Counts(unchecked=2), "Finished, but nothing was checked or scored.", 2),
        ("completed", Counts(error=2), "No case could be graded.", 2),
        ("completed", Counts(passed=2, cancelled=8), "2 of 2 passed.", 2),
        ("cancelled", Counts(passed=2, cancelled=8), "Cancelled after 2 of 10.", 2),
        ("error", Counts(passed=1, cancelled=1), "Stopped by an error after 1 of 2.", 2),
    ],
)
def test_the_headline_and_the_exit_status(status, counts, sentence, code):
    assert (str(headline(status, counts)), exit_status(status, counts)) == (sentence, code)
