"""The template context of the parts that this app adds to a topic's page."""

from itertools import takewhile
from typing import Any

from django.urls import reverse

from evalsite.insights.models import Topic
from evalsite.topic_fixes.before_after import FEWEST, before_and_after
from evalsite.topic_fixes.failures import TopicFailures
from evalsite.topic_fixes.forms import FixedForm
from evalsite.topic_fixes.models import DiagnosisJob


def causes_context(failures: TopicFailures) -> dict[str, Any]:
    job = DiagnosisJob.objects.filter(topic=failures.topic).first()
    return {
        "failures": failures,
        "read": len(failures.diagnoses),
        "job": job,
        "is_unattended": bool(job and job.is_running and job.has_waited_long()),
        "address": reverse("topic_causes", args=[failures.topic.pk], query=failures.only.parameters()),
    }


def fix_context(topic: Topic) -> dict[str, Any]:
    """The latest fix that has reached customers, and any later one that is still in the draft."""
    fixes = list(topic.fixes.all())
    live = next((fix for fix in fixes if fix.is_live), None)
    unpublished = takewhile(lambda fix: not fix.is_live, fixes)
    return {
        "topic": topic,
        "fix": live,
        "waiting": next((fix for fix in unpublished if fix.change and fix.change.is_in(topic.flow.draft.config)), None),
        "comparison": live and before_and_after(live),
        "fewest": FEWEST,
        "form": lambda: FixedForm(None, topic.flow),
    }
