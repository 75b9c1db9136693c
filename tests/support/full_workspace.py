"""Builds a workspace in which every field that a user, a model or an import can fill holds the same text."""

import csv
import io
import json
from datetime import date, time, timedelta

from django.core.files.base import ContentFile
from django.utils import timezone

from evalsite.accounts.invitations import invite
from evalsite.article_health.findings import Details, Mention, Summary
from evalsite.article_health.models import Finding, HealthCheck, Kind
from evalsite.article_sources.actions import add_site
from evalsite.article_sources.models import Sync
from evalsite.assistant.contents import SimulationProposal
from evalsite.core.stored_messages import verbatim
from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.spec import VariantSpec
from evalsite.experiments.tasks import conclude
from evalsite.flows.actions import create_flow, edit_draft, publish
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Flow
from evalsite.flows.try_it import restart_chat, send_message
from evalsite.inbox.actions import create_upload
from evalsite.inbox.helpdesks.actions import connect
from evalsite.inbox.helpdesks.source import HelpdeskSource
from evalsite.inbox.recorded import Customer
from evalsite.insights.models import TopicSet
from evalsite.llm.providers.actions import save_provider
from evalsite.llm.providers.models import Assignment, WorkspaceProvider
from evalsite.monitors.actions import check_now, create_monitor
from evalsite.monitors.models import MonitorRule
from evalsite.notifications.actions import save_destination
from evalsite.notifications.models import Destination, NotificationPayload
from evalsite.releases.actions.check import check_release
from evalsite.releases.actions.schedule import set_schedule
from evalsite.reviews.actions.blind_review import draw_sample
from evalsite.reviews.actions.cases import answer_grade
from evalsite.reviews.models import BlindDraw
from evalsite.search_tests.actions import start_search_test
from evalsite.search_tests.models import SearchTest
from evalsite.topic_fixes.actions import mark_fixed
from evalsite.topic_fixes.causes import Cause, Diagnosis
from evalsite.topic_fixes.models import ConversationDiagnosis
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.sharing import share
from evaluations.actions.save_or_mask_replay import save_replay
from tests.evalsite.mutation_tests.access import add_result
from tests.support.conversations import part, store_conversation, tool_call
from tests.support.factories import GroupFactory, UserFactory, scenario
from tests.support.jobs import run_pending
from tests.support.model_server import calls, requested_fields, says, writer
from tests.support.reviews import first_grade, review_with_text
from tests.support.running import finish, finish_all, run_now
from tests.support.topics import TopicFactory, place
from usage.actions import grant_cases
from usage.ledger import current_month


def suite_of(text):
    both = [{"name": f"{text} good", "value": 100, "meaning": text}, {"name": f"{text} bad", "value": 0}]
    simulation = {
        "title": text,
        "says": [text],
        "follow_up": text,
        "max_turns": 2,
        "persona": {"name": text, "description": text},
        "attributes": {text: text},
        "connectors": {"look": [{"error": text, "when": {"id": "none"}}]},
        "records": {text: [{text: text, "note": text}]},
        "end_state": {text: {text: {"note": text}}},
        "checks": [{"reply": text}, {"contains": text}, {"procedure": text}],
    }
    connector = {"name": "look", "description": text, "responses": [{"return": {text: text}}]}
    change = {"name": "change", "does": {"update": text, "key": "{{id}}", "set": {"items": "{{id}}"}}}
    own = {"criteria": [{"name": text, "description": text}], "conversations": 5}
    return {
        "format": 1,
        "flow": {
            "name": text,
            "instructions": text,
            "audiences": {text: {text: text}},
            "guidance": [{"text": text, "audience": text}],
            "articles": [{"title": text, "body": text}],
            "procedures": [{"name": text, "when": text, "steps": text}],
            "connectors": [
                connector | {"parameters": {"properties": {"id": {"type": "string", "description": text}}}},
                change,
            ],
            "records": {text: {"key": text, "rows": [{text: text, "note": "", "items": [{text: text}]}]}},
            "teams": [text],
            "workflows": [text],
        },
        "scorecards": [{"name": text, "criteria": [{"name": text, "description": text, "options": both}]}],
        "evaluations": [
            {"name": text, "scorecard": text, "simulations": [simulation]},
            {"name": f"{text} made", "source": "generated", "behaviour": text, **own},
            {"name": f"{text} live", "source": "live", **own},
        ],
    }


def script(model, text):
    def agent(request):
        has_called = any(message["role"] == "tool" for message in request["messages"])
        return (
            f"{text} answered"
            if has_called
            else calls(("look", {"id": text}), ("change", {"id": text}), (text, {text: text}), text=text)
        )

    def judge(request):
        ratings = {
            key: it["properties"]["rating"].get("enum", [100])[0] for key, it in requested_fields(request).items()
        }
        return json.dumps(
            {key: {"reason": f"{text} is why", "turns": [1], "rating": it} for key, it in ratings.items()}
        )

    model.agent, model.judge, model.customer = agent, judge, says(f"{text} asked", "satisfied")
    model.writer = writer(lambda count: [{"title": text, "goal": f"{text} You want a refund."}])


def fill_a_workspace(load, model, text):
    """Builds the workspace and plays its runs. Returns its admin, who is also a superuser."""
    script(model, text)
    assert load(suite_of(text)).err == ""
    Workspace.objects.update(name=text)
    flow = Flow.objects.get()
    workspace, scorecard = flow.workspace, flow.workspace.scorecards.get()
    admin = UserFactory(workspace=workspace, is_admin=True, is_superuser=True, first_name=text, last_name=text)
    share(admin, flow, GroupFactory(workspace=workspace, title=text), Level.READ)
    invite(admin, workspace, "nova@example.com", is_admin=False)
    grant_cases(admin, workspace, current_month(workspace), 5, text)
    workspace.prices.create(model=text, input=1, output=1, currency=text[:10])

    others = [
        part(kind, text, author=text, author_name=text, attachments=[text]) for kind in ("note", "teammate", "unknown")
    ]
    said = [text, tool_call(text, {text: text}, id=text), f"{text} replied", *others, part("activity", text)]
    conversation = store_conversation(flow, *said, id=text, subject=text, customer=Customer(attributes={text: text}))
    save_replay(admin, conversation, 2, flow.evaluations.get(name=text), text)
    table = _csv([["id", "role", "text", text], [text, text, text, text], ["", text, text, text]])
    create_upload(admin, flow, ContentFile(table, name=f"{text.replace('/', '')}.csv"))

    for evaluation in flow.evaluations.all():
        assert run_now(evaluation, admin).status == "completed"
    add_result(flow, flow.evaluations.get(name=text).runs.get(), text)
    variants = [VariantSpec(name=text), VariantSpec(instructions=f"{text} again")]
    finish((experiment := start_experiment(admin, flow.evaluations.get(name=text), variants)).runs[0])
    conclude(experiment.pk)
    monitor = create_monitor(admin, flow, f"{text} watched", scorecard, MonitorRule(question=text))
    finish(check_now(SYSTEM_ACTOR, monitor))
    answer_grade(admin, first_grade(monitor.results.get().case), f"{text} bad", text)
    review_with_text(admin, flow, text)
    restart_chat(admin, flow, {text: text})
    send_message(admin, flow, text)
    return admin


def use_the_other_features(admin, model, text):
    """Adds to a filled workspace what the remaining pages show. Every address in it is the `model` server's."""
    flow = Flow.objects.get()
    workspace, evaluation = flow.workspace, flow.evaluations.get(name=text)
    flow.evaluations.filter(pk=evaluation.pk).update(folder=text)
    publish(admin, flow)
    edit_draft(admin, flow, lambda config: config.changed(instructions=f"{text} edited"))
    check_release(admin, Flow.objects.get())
    finish_all()
    set_schedule(admin, evaluation, days="0", at=time(6), target="draft", repeats=1)
    BlindDraw.objects.update(status=BlindDraw.Status.SKIPPED)
    draw_sample(admin, flow, 1)
    _add_a_failing_topic(admin, flow, text)
    origin = model.base_url.removesuffix("/v1")
    _add_article_pages(admin, flow, origin, text)

    admin.memberships.update(uses_operator=True)
    proposal = SimulationProposal(name=text, scenarios=[scenario(title=text)], basis=verbatim(text))
    flow.threads.create(user=admin, title=text).messages.create(content=proposal)
    save_provider(admin, WorkspaceProvider(workspace=workspace, name=text, base_url=model.base_url, model="agent"), "")
    # The agent keeps the provider that the experiment used, so that a variant can be put in the draft.
    Assignment.objects.all().delete()
    destination = Destination(workspace=workspace, name=text, kind="signed", topics=["quota"])
    save_destination(admin, destination, model.base_url)
    destination.deliveries.create(news=NotificationPayload(type="test", text=verbatim(text), path="/"), status="failed")
    source = HelpdeskSource(service="chatwoot", address=origin, account=1)
    connect(admin, flow, source, "token", date(2020, 1, 1), 15)
    external = {"protocol": "openai", "url": model.base_url, "model": "agent"}
    create_flow(admin, workspace, f"{text} external", FlowConfig(external=external))


def _add_a_failing_topic(admin, flow, text):
    TopicSet.objects.get_or_create(flow=flow)
    topic = TopicFactory(flow=flow, name=text, description=text, group__name=text)
    TopicFactory(flow=flow, name=f"{text} too", group=topic.group)
    failed = [store_conversation(flow, text, f"{text} refused", hours_ago=hours) for hours in (30, 200)]
    flow.conversations.filter(pk__in=[it.pk for it in failed]).update(quality="failed")
    place(topic, *failed)
    diagnosis = Diagnosis(cause=Cause.MISSING_CONTENT, why=text, quote=text, speaker="agent")
    ConversationDiagnosis.objects.create(conversation=failed[0], diagnosis=diagnosis)
    mark_fixed(admin, topic, timezone.localdate() - timedelta(days=4), "")


def _add_article_pages(admin, flow, site, text):
    add_site(admin, flow, site, "", 0)
    Sync.objects.update(status=Sync.Status.DONE)
    start_search_test(admin, flow, text, _csv([["question", "article"], [f"{text}?", text], ["Hm?", text]]))
    run_pending(SearchTest)
    HealthCheck.objects.create(flow=flow, summary=Summary(articles=1, articles_key=""))
    mention = Mention.of(flow.draft.config.articles.entries[0], quote=text)
    Finding.objects.create(flow=flow, kind=Kind.CONTRADICTION, key="1", details=Details(articles=[mention] * 2))


def _csv(rows):
    table = io.StringIO()
    csv.writer(table).writerows(rows)
    return table.getvalue().encode()
