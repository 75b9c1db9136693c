"""Builds a workspace in which every field that a user, a model or an import can fill holds the same text."""

import csv
import io
import json

from django.core.files.base import ContentFile

from evalsite.accounts.invitations import invite
from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.spec import VariantSpec
from evalsite.experiments.tasks import conclude
from evalsite.flows.models import Flow
from evalsite.flows.try_it import restart_chat, send_message
from evalsite.inbox.actions import create_upload
from evalsite.inbox.recorded import Customer
from evalsite.monitors.actions import check_now, create_monitor
from evalsite.monitors.models import MonitorRule
from evalsite.reviews.actions.cases import answer_grade
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.sharing import share
from evaluations.actions.save_or_mask_replay import save_replay
from tests.evalsite.mutation_tests.access import add_result
from tests.support.conversations import part, store_conversation, tool_call
from tests.support.factories import GroupFactory, UserFactory
from tests.support.model_server import calls, requested_fields, says, writer
from tests.support.reviews import first_grade, review_with_text
from tests.support.running import finish, run_now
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
    table = io.StringIO()
    csv.writer(table).writerows([["id", "role", "text", text], [text, text, text, text], ["", text, text, text]])
    create_upload(admin, flow, ContentFile(table.getvalue().encode(), name=f"{text.replace('/', '')}.csv"))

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
