"""The statistics of an experiment, and its sentences."""

from dataclasses import replace

import pytest

from benchmarks.experiment_verdicts import false_claims, share_found
from evalsite.experiments.comparison import Comparison, Measured, Trial, appeal, compare
from evalsite.experiments.grid import Cell, Row
from evalsite.experiments.sentences import answer, verdict
from evaluations.statistics import TrialCounts

MARKS = {"+": Trial(passed=True), "-": Trial(passed=False), "!": Trial(is_error=True)}


def measured(simulations, cost=None, time=None, currency="USD"):
    """Each simulation is a string with a mark for each trial."""
    trials = {(key, n): MARKS[mark] for key, marks in enumerate(simulations) for n, mark in enumerate(marks)}
    keys = range(len(simulations))
    costs = {} if cost is None else {key: cost * (1 + key % 3) for key in keys}
    # What is free has no currency.
    return Measured(trials, costs, currency if cost else "", {key: [time] for key in keys} if time else {})


def scored(scores, passed=None):
    return Measured({(key, 0): Trial(passed, score) for key, score in enumerate(scores)})


def said(comparison):
    return f"{answer('B', comparison)} {verdict('B', 'A', comparison)}"


def test_the_answer_gives_cost_speed_and_the_range_of_the_pass_rate():
    first = measured(["+++"] * 100, cost=1, time=2000)
    second = measured(["+++"] * 98 + ["+--", "++-"], cost=0.29, time=1000)
    assert said(Comparison(first, second)) == (
        "B costs 71% less and is twice as fast. Its pass rate is between 5 points lower and 3 higher. "
        "They do equally well, to within 5 points."
    )


@pytest.mark.parametrize(
    ("cost", "time", "start"),
    [
        (54, 9000, "B costs 54 times as much and takes 9 times as long to reply. Its"),
        (1.3, 800, "B costs 30% more and replies in 20% less time. Its"),
        (0, 1000, "B costs nothing. Its"),
        (0.001, 1250, "B costs 99% less and takes 25% longer to reply. Its"),
        (None, 300, "B is 3.3 times as fast. Its"),
        (1.02, 1010, "B's pass rate"),
    ],
)
def test_cost_and_speed_are_named_only_where_they_are_known_to_differ(cost, time, start):
    assert said(Comparison(measured(["+"] * 30, 1, 1000), measured(["+"] * 30, cost, time))).startswith(start)


def test_a_great_change_in_cost_or_speed_is_mentioned_though_two_simulations_cannot_prove_it():
    def answer_to(costs, times):
        second = replace(measured(["+"] * 2, 1), costs=dict(enumerate(costs)), reply_times=dict(enumerate(times)))
        return str(answer("B", Comparison(measured(["+"] * 2, 1, 5), second)))

    assert answer_to([150, 12], [[80], [20]]).endswith(
        "Seen here, but not certain: B costs 54 times as much and takes 10 times as long to reply."
    )
    assert "Seen here" not in answer_to([3, 3], [[20], [20]])


def test_costs_in_two_currencies_are_not_compared():
    assert Comparison(measured(["+"] * 30, 1), measured(["+"] * 30, 5, currency="BRL")).cost is None


def test_a_paid_variant_of_a_free_agent_is_said_to_cost():
    assert said(Comparison(measured(["+"] * 30, 0), measured(["+"] * 30, 1))).startswith("B is not free.")


def test_one_trial_gives_bonett_and_prices_interval():
    """By hand: of 40 pairs, 12 differ one way and 2 the other. One is added to each, and z is 2.108 for 3.5%."""
    first, second = measured("-" * 12 + "+" * 28), measured("+" * 12 + "--" + "+" * 26)
    up, down = 13 / 42, 3 / 42
    spread = 2.1084 * ((up + down - (up - down) ** 2) / 42) ** 0.5
    expected = (100 * (up - down - spread), 100 * (up - down + spread))
    assert Comparison(first, second).pass_rate.interval == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("simulations", "least_width"), [(1, 150), (5, 80), (50, 10)])
def test_simulations_that_all_agree_leave_a_wide_range_and_need_more_simulations(simulations, least_width):
    comparison = Comparison(*[measured(["+" * 10] * simulations)] * 2)
    low, high = comparison.pass_rate.interval
    assert low == -high
    assert high - low > least_width
    assert "More trials would not settle it. If the gap stays, about 75 simulations would." in said(comparison)


def test_twenty_trials_of_one_broken_simulation_are_not_twenty_pieces_of_evidence():
    assert Comparison(measured(["+" * 20] * 10), measured(["-" * 20] + ["+" * 20] * 9)).quality == "too_close"


def test_it_asks_for_the_fewest_trials_that_would_settle_it():
    """By hand: the centre is 10.53 points, and the half width is 10.66 with 12 trials and 10.47 with 13."""
    first, second = ["+--", "+++", "++-"] * 12, ["+++", "+-+", "+-+"] * 12
    comparison = Comparison(measured(first), measured(second))
    assert "Quality is too close to call. If the gap stays, about 13 trials each" in said(comparison)


def test_more_variants_widen_the_range():
    first, second = measured("-" * 7 + "+" * 43), measured("+" * 50)
    assert [compare([first, *[second] * others])[0].quality for others in (1, 7)] == ["better", "too_close"]


def test_an_error_leaves_its_trial_out_on_both_sides():
    comparison = Comparison(measured(["+-"] * 20 + ["--"] * 20), measured(["+!"] * 20 + ["!!"] * 20))
    assert (comparison.pass_rate.mean, comparison.pass_rate.simulations) == (0, 20)


def test_a_variant_does_not_win_or_tie_by_having_errors_where_it_might_fail():
    first = measured("-" * 10 + "+" * 90)
    assert Comparison(first, measured("+" * 100)).quality == "better"
    assert Comparison(first, measured("+" * 88 + "!" * 12)).quality == "in_doubt"
    assert Comparison(first, measured("-" * 10 + "+" * 70 + "!" * 20)).quality == "in_doubt"
    assert Comparison(first, measured("!" * 100)).quality == "unknown"


def test_a_tie_must_hold_to_within_the_margin_with_either_sides_errors_as_failures():
    steady = measured("+" * 100)
    assert Comparison(steady, steady).quality == "equal"
    assert Comparison(steady, measured("+" * 96 + "!" * 4)).quality == "too_close"
    assert Comparison(measured("+" * 200 + "!" * 200), measured("+" * 400)).quality == "in_doubt"


def test_many_errors_are_not_put_down_to_too_few_trials():
    assert Comparison(measured("+" * 30), measured("+" * 15 + "!" * 15)).quality == "in_doubt"


def test_a_variant_does_not_win_or_tie_by_leaving_conversations_unscored():
    """One that ends in a handoff has no score, and is no error."""
    first = scored([80] * 120)
    assert Comparison(first, scored([80] * 60 + [None] * 60)).quality == "in_doubt"
    assert Comparison(first, scored([95] * 60 + [None] * 60)).quality == "in_doubt"
    assert Comparison(*[scored([80] * 60 + [None] * 60)] * 2).quality == "equal"


def test_the_grid_brings_up_a_simulation_that_only_some_variants_have_a_score_for():
    rows = (
        Row(None, "", [Cell(TrialCounts(), score, 0) for score in it]) for it in ([80, None], [80, 80], [None, None])
    )
    assert [row.has_problem for row in rows] == [True, False, False]


def test_equal_pass_rates_are_no_tie_while_the_scores_may_be_far_apart():
    comparison = Comparison(scored([50] * 100, passed=True), scored([0, 90] * 50, passed=True))
    assert said(comparison).startswith(
        "B's pass rate is between 4 points lower and 4 higher. Its score is between 17 points lower and 7 higher. "
        "Quality is too close to call."
    )


def test_scores_decide_where_nothing_passes_or_fails_and_can_contradict_the_pass_rate():
    assert said(Comparison(scored([90] * 40), scored([70] * 40))) == (
        "B's score is between 15 and 24 points lower. A does better than B."
    )
    assert Comparison(scored([90] * 40, passed=False), scored([70] * 40, passed=True)).quality == "mixed"


def test_a_better_variant_comes_first_then_a_cheaper_one_and_never_a_worse_one():
    half = "+-" * 20
    in_doubt = measured("+-" * 5 + "!" * 30, 0.01)
    others = [measured("-" * 40, 0.1), in_doubt, measured(half, 2), measured(half, 0.5), measured("+" * 40, 9)]
    ranked = sorted(compare([measured(half, 1), *others]), key=appeal)
    assert [it.variant for it in ranked] == others[::-1]


@pytest.mark.parametrize(("variants", "experiments"), [(2, 300), (8, 100)])
def test_identical_variants_rarely_get_any_claim(variants, experiments):
    assert false_claims("all coin tosses", variants, 20, 1, experiments)["any"] <= 0.05 * experiments


def test_a_real_fall_is_found():
    assert share_found("a fifth flaky", 2, 20, 30, breaks=False) >= 0.8
