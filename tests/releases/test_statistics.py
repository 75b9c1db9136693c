"""The expected values are SciPy's: `binomtest(…).proportion_ci("wilson")`, `fisher_exact` and `hypergeom.pmf`."""

import pytest

from benchmarks.false_alarms import measure
from evaluations.statistics import PassRate, Split, chance_of_such_a_fall, wilson_interval
from releases.changes import Results, Shift, Trial

TRIALS = {
    "P": Trial("passed"),
    "F": Trial("failed"),
    "E": Trial("error", "failed", error_origin="provider"),
    "S": Trial("error", error_origin="simulation"),
    "C": Trial("cancelled"),
    "+": Trial("passed", "passed"),
    "-": Trial("passed", "failed"),
    "?": Trial("passed", "undecided"),
    "x": Trial("failed", "failed"),
    "u": Trial("unchecked"),
    "g": Trial("unchecked", "passed"),
    "b": Trial("unchecked", "failed"),
}


def shift(before, after):
    return Shift(*(Results([TRIALS[letter] for letter in side]) if side else None for side in (before, after)))


@pytest.mark.parametrize(
    ("passed", "total", "low", "high"),
    [
        (0, 1, 0, 0.793450686),
        (1, 1, 0.206549314, 1),
        (8, 10, 0.490162472, 0.943317849),
        (45, 50, 0.786397686, 0.956524235),
        (0, 20, 0, 0.161125158),
        (81, 263, 0.25528852, 0.366209577),
    ],
)
def test_the_interval_is_wilsons(passed, total, low, high):
    assert wilson_interval(passed / total, total) == pytest.approx((low, high), abs=1e-9)


def test_repeats_do_not_narrow_the_interval():
    rate = PassRate([Split(5, 0)] * 8 + [Split(0, 5)] * 2 + [Split()])
    assert rate.interval == pytest.approx((0.490162472, 0.943317849))
    assert (rate.percent, rate.percent_interval) == (80, (49, 95))
    assert PassRate([Split()]).interval is None


@pytest.mark.parametrize(
    ("passed", "trials", "k", "chance"), [(3, 5, 2, 0.3), (4, 5, 3, 0.4), (7, 10, 4, 0.166666666667), (2, 5, 3, 0)]
)
def test_pass_k_is_the_chance_that_k_trials_all_pass(passed, trials, k, chance):
    assert PassRate([Split(passed, trials - passed)]).all_pass(k) == pytest.approx(chance)


def test_pass_k_leaves_out_a_simulation_with_too_few_trials():
    rate = PassRate([Split(3, 0), Split(2, 1), Split(2, 0)])
    assert (rate.all_pass(3), rate.all_pass(4)) == (0.5, None)


@pytest.mark.parametrize(
    ("before", "after", "p"),
    [
        ((5, 0), (1, 4), 0.02380952381),
        ((5, 0), (2, 3), 0.083333333333),
        ((3, 0), (0, 3), 0.05),
        ((4, 1), (0, 5), 0.02380952381),
        ((9, 1), (4, 6), 0.028637770898),
        ((18, 2), (11, 9), 0.015475152572),
        ((1, 0), (0, 1), 0.5),
        ((2, 3), (4, 1), 0.97619047619),
    ],
)
def test_fishers_test(before, after, p):
    assert chance_of_such_a_fall(Split(*before), Split(*after)) == pytest.approx(p, abs=1e-11)


@pytest.mark.parametrize(
    ("before", "after", "change", "is_unconfirmed"),
    [
        ("", "F", "not_compared", False),
        ("P", "", "not_compared", False),
        ("P", "EC", "error", False),
        ("E", "F", "error", False),
        ("P", "F", "broke", True),
        ("PP", "FF", "broke", False),
        ("PPP", "EFE", "broke", True),
        ("PPPPP", "PFFFF", "broke", False),
        ("PPPPP", "PPFFF", "flaky", False),
        # p is exactly 1 in 20.
        ("P" * 19, "F", "broke", True),
        ("F", "P", "fixed", True),
        ("FFFFP", "PPPPP", "fixed", False),
        ("+", "x", "broke", True),
        ("+", "-", "worse", True),
        ("++-", "+--", "worse", False),
        ("++", "+-", "unchanged", False),
        ("-", "+", "unchanged", False),
        ("g", "b", "worse", True),
        ("gg", "gb", "flaky", False),
        ("PF", "PP", "flaky", False),
        ("PPPPF", "F", "flaky", True),
        ("PE", "PP", "unchanged", False),
        ("F", "F", "unchanged", False),
    ],
)
def test_the_first_class_that_holds_applies(before, after, change, is_unconfirmed):
    assert (shift(before, after).change, shift(before, after).is_unconfirmed) == (change, is_unconfirmed)


@pytest.mark.parametrize(
    ("before", "after", "is_lost", "is_unknown"),
    [
        ("P", "E", True, True),
        ("P", "S", True, True),
        ("+", "?", True, True),
        ("F", "E", False, False),
        ("E", "F", False, True),
        ("E", "E", False, True),
        ("E", "P", False, False),
        ("S", "S", False, False),
        ("S", "F", False, False),
        ("", "F", False, True),
        ("F", "", False, False),
        ("PPPPP", "EEEEP", True, True),
        ("PPPPP", "EPPPP", False, False),
        ("?", "-", False, True),
        ("?", "+", False, False),
        ("-", "-", False, False),
        ("g", "u", False, True),
        ("PPPPF", "F", False, True),
        ("PFFFF", "F", False, False),
    ],
)
def test_what_an_error_may_hide(before, after, is_lost, is_unknown):
    assert (shift(before, after).has_lost_its_result, shift(before, after).may_have_broken) == (is_lost, is_unknown)


@pytest.mark.parametrize(
    ("first", "fresh", "change"),
    [
        (("P", "F"), ("PPPPP", "PPPPP"), "unchanged"),
        (("P", "F"), ("PPPPF", "PPFFP"), "flaky"),
        (("P", "F"), ("PPPPP", "EEEEP"), "broke"),
        (("P", "F"), ("PPPPP", "EEEFP"), "broke"),
        (("PPPPF", "F"), ("PPPPP", "FFFFF"), "broke"),
        (("+", "-"), ("+++++", "?????"), "worse"),
        (("PP", "FF"), ("PPPPP", "PPPPP"), "broke"),
    ],
)
def test_fresh_trials_decide_unless_they_are_errors(first, fresh, change):
    assert shift(*first).confirmed_by(shift(*fresh)).change == change


@pytest.mark.parametrize(("repeats", "confirms", "found"), [(5, False, 0.7), (1, True, 0.55)])
def test_chance_is_seldom_a_break_and_a_real_fall_is_found(repeats, confirms, found):
    rates = measure(repeats, confirms=confirms, comparisons=2000, seed=1)
    assert 0 < rates.false_alarms < 0.05
    assert rates.found_always_to_never == 1
    assert rates.found_always_to_a_fifth >= found
