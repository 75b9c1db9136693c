"""Keeps each conversation's `score` and `quality`: the worst current result of the monitors that grade the AI agent."""

from collections import defaultdict
from functools import partial
from itertools import islice

from django.db import transaction
from django.db.models import QuerySet

from evalsite.core.pacing import Pacer
from evalsite.flows.models import Flow
from evalsite.inbox.models import Conversation, Inbox
from evalsite.inbox.signals import conversations_changed
from evalsite.monitors.models import MonitorResult, graded
from evaluations.models import Run
from scorecards.score_formula import Quality

BATCH = 250
WORST_FIRST = (Quality.FAILED, Quality.UNDECIDED, Quality.PASSED)


def update_scores_on_commit(flow: Flow, results: QuerySet[MonitorResult]) -> None:
    """Updates these results' conversations. It waits for the commit, since the inbox must be locked before any case."""
    ids = list(results.order_by("conversation").values_list("conversation", flat=True).distinct())
    transaction.on_commit(partial(update_scores, flow, ids))


def update_scores_of_run(run: Run, **_signal: object) -> None:
    if run.purpose == Run.Purpose.MONITOR:
        update_scores_on_commit(run.evaluation.flow, MonitorResult.objects.filter(case__run=run))


def forget_scores(rows: QuerySet[MonitorResult], **_signal: object) -> None:
    """Updates the conversations of a deleted monitor's results, in the transaction that purges those."""
    ids = list(rows.values_list("conversation", flat=True))
    for flow in Flow.objects.filter(pk__in=Conversation.objects.filter(pk__in=ids[:1]).values("flow")):
        _update_batch(flow, ids)


def update_scores(flow: Flow, conversation_ids: list[int]) -> None:
    remaining = iter(conversation_ids)
    pacer = Pacer()
    while batch := list(islice(remaining, BATCH)):
        with pacer:
            _update_batch(flow, batch)


@transaction.atomic
def _update_batch(flow: Flow, ids: list[int]) -> None:
    # The flow may have been deleted in the transaction that ended its monitor's run.
    if not Inbox.objects.select_for_update().filter(flow=flow.pk or 0).first():
        return
    results = graded(MonitorResult.objects.filter(conversation__in=ids, monitor__evaluation__flow=flow)).order_by()
    runs = Run.objects.filter(pk__in=results.values("case__run")).values_list("pk", "scorecard_snapshot")
    of_agent = {pk for pk, scorecard in runs if scorecard and scorecard.subject == "agent"}
    scores, qualities = defaultdict[int, list[float]](list), defaultdict(set)
    for conversation, run, score, quality in results.values_list("conversation", "case__run", "score", "quality"):
        if run in of_agent:
            scores[conversation] += [] if score is None else [score]
            qualities[conversation].add(quality)
    changes = defaultdict(list)
    for pk, *stored in Conversation.objects.filter(pk__in=ids).values_list("pk", "score", "quality"):
        worst = min(scores[pk], default=None), next((it for it in WORST_FIRST if it in qualities[pk]), "")
        if worst != tuple(stored):
            changes[worst].append(pk)
    for (score, quality), pks in changes.items():
        Conversation.objects.filter(pk__in=pks).update(score=score, quality=quality)
    if changes:
        conversations_changed.send(Conversation, flow=flow, ids=[pk for pks in changes.values() for pk in pks])
