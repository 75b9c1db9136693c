"""People's answers survive the upgrade from the first release, on whichever database the tests use.

`format-1-answers` is a database that it wrote, with answers in cases, a monitor's queue and blind samples.
Each conversation's title starts with the judge's rating. Run 2 was graded again as run 3, and that as run 4.
"""

from datetime import UTC, datetime

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from evalsite.monitors import trends
from evalsite.monitors.actions import conversations_to_grade
from evalsite.monitors.day_totals import daily_totals
from evalsite.monitors.models import Monitor
from evalsite.reviews.answers import RunReview
from evalsite.reviews.judge_setups import judge_setups_in
from evalsite.reviews.models import Answer, BlindDraw, CaseNote
from evaluations.models import Grade, Run
from tests.compatibility.conftest import read_dump

pytestmark = pytest.mark.upgrades


@pytest.fixture
def dump():
    return read_dump("format-1-answers/answers.sql.gz")


def test_every_answer_keeps_its_rating_note_author_time_and_blindness(released_database):
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())

    def said(answers):
        return [(str(it.case), it.author.username, it.choice, it.note, it.is_blind) for it in answers]

    in_queue = Answer.objects.filter(case__run__purpose="monitor")
    assert said(Answer.objects.exclude(pk__in=in_queue).exclude(key="reply")) == [
        ("70 numeric", "first", "50", "Não é 70%", False),
        ("Poor corrected", "first", "Fair", "Not so bad", False),
        ("Poor corrected", "second", "Not applicable", "", False),
        ("Good blind", "first", "Poor", "", True),
        ("Good blind, then open", "first", "Good", "I see now", False),
        ("Good open, then blind", "second", "Fair", "", False),
        ("Poor corrected", "first", "Good", "Good after all", False),
        ("Good blind, then open", "first", "Poor", "", True),
        ("Good open, then blind", "first", "Poor", "", True),
    ]
    assert said(Answer.objects.filter(key="reply")) == [
        ("Poor corrected", "first", "pass", "It greets", False),
        ("Good blind", "first", "pass", "", True),
        ("Good blind, then open", "first", "pass", "", True),
        ("Good open, then blind", "first", "pass", "", True),
    ]
    assert said(in_queue) == [
        ("Good twice", "first", "Poor", "First note", False),
        ("Good twice", "second", "Fair", "Second note", False),
        ("Poor blind", "second", "Good", "", True),
        ("Erased conversation", "first", "Poor", "", False),
        ("Good went on", "first", "Good", "", False),
        ("Junk unrated", "first", "Fair", "", False),
    ]
    # The release stored a time only for a monitored conversation's latest review.
    assert [it.at for it in in_queue[:2]] == [None, datetime(2026, 12, 30, 4, 55, 33, 731737, UTC)]
    assert Answer.objects.exclude(at=None).count() == 5
    assert [draw.status for draw in BlindDraw.objects.all()] == [
        *["answered"] * 3,
        "skipped",
        "answered",
        *["waiting"] * 2,
    ]
    assert (CaseNote.objects.get().text, Grade.objects.count()) == ("A blind note", 1 + 3 * 12 + 7)

    # These are the figures that the release showed.
    monitor = Monitor.objects.get()
    assert [pick.score for pick in monitor.graded()] == [100, 50, 100, 0, 100, 50, None]
    assert [str(pick) for pick in monitor.queue()] == ["Good unreviewed", "70 numeric"]
    (criterion,) = monitor.scorecard_snapshot().criteria
    (trend,) = trends.by_criterion(daily_totals(monitor), [criterion])
    assert (trend.mean, trend.count) == (pytest.approx(400 / 6), 6)
    versions = judge_setups_in(monitor.flow)
    accuracies = [versions[key][0].accuracy for key in (criterion.key, "reply-checks")]
    assert [(len(it.pairs), it.agreement.part, len(it.blind)) for it in accuracies] == [(8, 2, 4), (4, 3, 3)]

    # And these are what it had lost.
    assert [pair.person for pair in versions["perceived_error"][0].accuracy.disagreements] == ["50"]
    assert [RunReview.of(run).reviewed for run in Run.objects.filter(purpose="regrade")] == [4, 4]
    assert [it.title for it in conversations_to_grade(monitor.flow, monitor.rule, monitor.pk)] == ["Good went on"]
