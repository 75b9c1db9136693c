import pytest

from evalsite.reviews.actions.cases import answer_grade
from evalsite.reviews.judge_setups import judge_setups_in
from evalsite.reviews.rating_pairs import pair_rows
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.retry_or_regrade import grade_again, retry_errors
from evaluations.models import Evaluation
from scorecards.actions import change_scorecard, delete_scorecard
from tests.support.conversations import live_evaluation, store_conversation
from tests.support.factories import card, criterion
from tests.support.pages import Browser
from tests.support.reviews import answer_all, answer_all_blind, first_grade
from tests.support.running import finish, run_now

# What the judge says, and then what the reviewer says.
OPENINGS = ["Good Good"] * 8 + ["Poor Good"] + ["Poor Poor"] * 6 + ["Good Poor"] * 3 + ["Fair Poor", "Fair Fair"]


def counts(flow, key):
    return [(it.judge_model, it.is_current, len(it.accuracy.pairs)) for it in judge_setups_in(flow)[key]]


def test_a_criterions_page_has_no_figure_until_there_are_enough_reviews(flow, play, ana, key):
    run, browser = play(*OPENINGS), Browser(ana)
    answer_all(ana, run)
    page = browser.open("reviews", flow.pk).follow("Clarity")
    assert page.texts("h1") == ["Clarity: the judge agreed with people in 15 of 20."]
    # scikit-learn gives 0.5633.
    assert page.texts(".figure") == ["75%", "0.56"]
    assert page.texts(".confusion tbody tr") == [
        "Good 8 0 1 0",
        "Fair 0 1 0 0",
        "Poor 3 1 6 0",
        "Not applicable 0 0 0 0",
    ]
    assert page.texts(".disagreements .cover") == ["Fair Poor", *["Good Poor"] * 3, "Poor Good"]
    assert "It takes 10 failures found in blind reviews. So far: 0." in page.text

    run.cases.first().answers.all().delete()
    page = browser.open("judge_accuracy", flow.pk, key)
    assert (page.texts("h1"), page.texts(".figure, .confusion")) == (["Clarity: too few reviews to tell."], [])
    assert len(page.texts(".disagreements li")) == 5
    assert "19 Too few reviews –" in browser.open("reviews", flow.pk).text


def test_missed_failures_come_from_blind_reviews_only(flow, play, ana, key):
    play(*OPENINGS)
    answer_all_blind(ana, flow)
    answer_all(ana, play(*["Poor Poor"] * 3))
    page = Browser(ana).open("judge_accuracy", flow.pk, key)
    assert "missed 40% 4 of 10 95% interval: 17% to 69%" in page.text
    assert "In blind reviews alone: 75% (15 of 20)." in page.text
    assert "Reviews: 23, of which blind: 20" in page.text
    # People passed every check, so the judge's failures are all that disagree.
    assert Browser(ana).open("judge_accuracy", flow.pk, "reply-checks").texts(".figure") == ["65%", "0.00"]


def test_a_single_class_has_agreement_but_no_kappa(flow, play, ana, key):
    answer_all(ana, play(*["Good"] * 20, checks=[]))
    page = Browser(ana).open("judge_accuracy", flow.pk, key)
    assert (page.texts(".figure"), "kappa is not defined" in page.text) == (["100%"], True)


def test_numbers_agree_within_a_band_and_checks_by_code_are_not_the_judges(flow, play, ana):
    for opening in ("80 100", "74 75", "50 50", "49 0", "50 25"):
        store_conversation(flow, opening, "Hello.")
    run_now(live_evaluation(flow))
    answer_all_blind(ana, flow)
    answer_grade(ana, first_grade(play("Good", checks=[{"contains": "Hello"}]).cases.get(), "check"), "fail")
    setups = judge_setups_in(flow)
    assert [row["grade"].case.title for row in pair_rows(setups["perceived_error"][0].accuracy.disagreements)] == [
        "50 25",
        "74 75",
    ]
    assert setups["reply-checks"][0].pairs == []


def test_a_conversation_counts_once_for_each_definition_and_judge(judge, flow, play, ana, scorecard, key, settings):
    run = play("Good Good", "Poor Good")
    answer_all(ana, run)
    answer_all(ana, finish(grade_again(SYSTEM_ACTOR, run)))
    assert counts(flow, key) == [("judge", True, 2)]
    change_scorecard(SYSTEM_ACTOR, scorecard, "Quality", card(criterion(weight=5, key=key)))
    assert counts(flow, key) == [("judge", True, 2)]
    change_scorecard(SYSTEM_ACTOR, scorecard, "Quality", card(criterion(description="Was it clear?", key=key)))
    assert counts(flow, key) == [("judge", True, 0), ("judge", False, 2)]
    settings.JUDGE_MODEL, judge.other = "other", judge.judge
    answer_all(ana, run_now(Evaluation.objects.get()))
    assert counts(flow, key) == [("other", True, 2), ("judge", False, 2)]
    delete_scorecard(SYSTEM_ACTOR, scorecard)
    assert "no longer used" in Browser(ana).open("reviews", flow.pk).text


def test_a_grade_that_was_carried_over_counts_for_the_judge_that_gave_it(judge, flow, play, ana, key, settings):
    run = play("Good Good", "Junk Good")
    settings.JUDGE_MODEL, judge.other = "other", lambda request: judge.judge(request).replace("Junk", "Fair")
    retried = finish(retry_errors(SYSTEM_ACTOR, run))
    answer_all(ana, retried)
    assert [(it.judge_model, it.pairs[0].judge) for it in judge_setups_in(flow)[key]] == [
        ("other", "Fair"),
        ("judge", "Good"),
    ]


@pytest.mark.parametrize("path", ["criteria/nothing/", "criteria/reply/"])
def test_an_unknown_criterion_is_not_found(flow, browser, path):
    assert browser.get(f"/flows/{flow.pk}/reviews/{path}").status == 404
