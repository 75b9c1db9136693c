"""What an editor does about a topic: find why it fails, hand it to the Operator, and say when it was fixed."""

from datetime import date

from django.db import transaction

from evalsite.assistant.actions import ask, require_operator, start_thread
from evalsite.assistant.contents import problem_question
from evalsite.assistant.models import Thread
from evalsite.assistant.verification import require_built_in
from evalsite.core.errors import UserError
from evalsite.core.translation import gettext_lazy as _
from evalsite.insights.coverage import simulations_covering
from evalsite.insights.models import Topic
from evalsite.jobs.models import NO_LEASE
from evalsite.topic_fixes.examples import problem_of
from evalsite.topic_fixes.failures import TopicFailures
from evalsite.topic_fixes.models import DiagnosisJob, TopicFix, TopicThread
from evalsite.workspaces.access import Actor, Level, require_access, user_of
from evalsite.workspaces.models import User

TOOLS = {"test_topic": _("Make tests"), "draft_article": _("Draft an article"), "fix_topic": _("Fix")}


@transaction.atomic
def start_diagnosis(actor: Actor, failures: TopicFailures) -> DiagnosisJob:
    """Has the sample's unread failures read. It does nothing if there are none, or if a reading is under way."""
    require_access(actor, Level.EDIT, failures.topic)
    job = DiagnosisJob.objects.get_or_create(topic=failures.topic)[0]
    fresh = {"conversation_ids": failures.unread, "percent": 0, "error": None, "started_by": user_of(actor)}
    idle = DiagnosisJob.objects.filter(pk=job.pk, is_running=False)
    if failures.unread and idle.update(is_running=True, **fresh, **NO_LEASE):
        job.enqueue()
    return job


@transaction.atomic
def ask_operator(user: User, topic: Topic, tool: str) -> Thread:
    """Asks for tests, an article or a fix, in the user's thread about this topic."""
    require_access(user, Level.EDIT, topic)
    require_operator(user, topic.flow)
    if tool not in TOOLS:
        raise UserError(_("Choose tests, an article or a fix."))
    if tool == "fix_topic":
        require_built_in(topic.flow.draft.config)
    question = problem_question(tool, problem_of(topic, _evaluation_with_tests(topic)))
    if thread := thread_about(user, topic):
        # A second press only opens the thread, where the first is being answered.
        if not thread.is_answering:
            ask(user, thread, question)
        return thread
    thread = start_thread(user, topic.flow, question)
    TopicThread.objects.create(thread=thread, topic=topic)
    return thread


def thread_about(user: User, topic: Topic) -> Thread | None:
    return topic.flow.threads.filter(user=user, about_topic__topic=topic).first()


def _evaluation_with_tests(topic: Topic) -> int | None:
    """Only tests that were made from the topic count. Others that resemble it may not show its problem."""
    made = simulations_covering(topic).filter(topic_match__is_pinned=True)
    return made.order_by("pk").values_list("evaluation", flat=True).last()


def mark_fixed(actor: Actor, topic: Topic, day: date | None, agent_version: str) -> None:
    """Records a fix that reached customers on this day, or in this version of the agent."""
    require_access(actor, Level.EDIT, topic)
    if bool(day) == bool(agent_version):
        raise UserError(_("Give either a day or an agent version."))
    TopicFix.objects.create(flow=topic.flow, topic=topic, day=day, agent_version=agent_version)


def forget_fix(actor: Actor, fix: TopicFix) -> None:
    """Stops the comparison. The flow stays as it is."""
    require_access(actor, Level.EDIT, fix)
    fix.delete()
