"""Using the Operator as its pages do, and scripts for its model."""

import json

from django.apps import apps
from django.urls import reverse
from django_q.models import OrmQ

from evalsite.assistant.models import Thread
from evalsite.assistant.tasks import answer_question
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import call
from tests.support.pages import Browser
from tests.support.running import finish_all, run_now

DRAFTING = call("draft_simulations", about="refunds")


def simulation(message="Can I return these?", **fields):
    return {"title": message, "customer_says": message, "reply_must": "Names the 30 days"} | fields


def drafts(*simulations, name="Returns"):
    return json.dumps({"name": name, "simulations": list(simulations) or [simulation()]})


def causes(*rows):
    return json.dumps({"causes": [{"why": "It was told to.", "advice": "Tell it otherwise."} | row for row in rows]})


def edit(part="guidance 1", old="brief", new="brief, and say please"):
    return json.dumps({"why": "It asks for the word.", "part": part, "old": old, "new": new})


def mannerly_agent(request):
    """It says please only where its guidance tells it to."""
    return "Yes, please." if "say please" in request["messages"][0]["content"] else "Yes."


def failed_run(flow, model, *more):
    """“Polite” fails until the agent says please, and “Agrees” passes either way."""
    model.agent = mannerly_agent
    written = [scenario(title="Polite", checks=[{"contains": "please"}])]
    written += [scenario(title="Agrees", checks=[{"contains": "yes"}]), *more]
    return run_now(EvaluationFactory(flow=flow, name="Manners", scenarios=written))


def work():
    """Does what the worker would, with the tasks that were really queued."""
    for task in OrmQ.objects.order_by("pk"):
        if task.func() == Thread.task:
            answer_question(*task.args())
        task.delete()


def finish_runs():
    finish_all()


def everything():
    """Every row of the product's, but for the Operator's own and the record of its model calls."""
    apart = {"assistant", "model_calls", "sessions", "django_q", "auth", "contenttypes"}
    tables = [table for table in apps.get_models() if table._meta.app_label not in apart]
    return {table._meta.label: list(table._base_manager.order_by("pk").values()) for table in tables}


class OperatorChat:
    def __init__(self, user, flow):
        self.user, self.flow, self.browser = user, flow, Browser(user)

    @property
    def thread(self):
        return self.flow.threads.filter(user=self.user).first()

    @property
    def page(self):
        return self.browser.get(self.thread.get_absolute_url())

    @property
    def kinds(self):
        return [post.content.kind for post in self.thread.messages.all()]

    @property
    def last(self):
        return self.thread.messages.last()

    def send(self, data, **place):
        name, row = ("thread", self.thread) if self.thread else ("operator", self.flow)
        return self.browser.post(reverse(name, args=[row.pk], query=place), data)

    def ask(self, text="Write tests.", **place):
        self.send({"text": text}, **place)
        work()
        return self.page

    def button(self, name, **place):
        self.send({"do": name}, **place)
        work()
        return self.page

    def press(self, label, values=None):
        page = self.page.press(label, values)
        work()
        return page
