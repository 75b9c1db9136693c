"""Requests one of every kind of page on a full workspace, including those that no link leads to."""

import json
from pathlib import Path

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.core.files.base import ContentFile
from django.test import Client
from django.urls import reverse
from django.utils import translation
from django.utils.http import urlsafe_base64_encode

from evalsite.accounts.invitations import invite
from evalsite.assistant.models import ThreadMessage
from evalsite.experiments.models import Variant
from evalsite.flows.models import Flow
from evalsite.reviews.models import BlindDraw
from evalsite.web.unsaved_forms import OWNER, owner_mark
from evaluations.models import Simulation
from tests.support.pages import crawl_site, one_address_per_view

TEMPLATES = Path(settings.TEMPLATES[0]["DIRS"][0])
# The server shows these only while it has no admin, or is broken. They are built like 404.html and the sign-in page.
NEVER_SHOWN_HERE = {"400.html", "403.html", "500.html", "accounts/first_admin.html"}
OPENAPI = {"openapi": "3.0.0", "paths": {"/orders": {"get": {"operationId": "list_orders", "summary": "Lists orders"}}}}


def page_templates():
    """The names of all the product's templates that are a whole page."""
    found = (path for path in TEMPLATES.rglob("*.html") if "{% extends" in path.read_text())
    names = {path.relative_to(TEMPLATES).as_posix() for path in found}
    return {name for name in names if not name.startswith("admin/")} - NEVER_SHOWN_HERE


def templates_of(response):
    return {template.name for template in response.templates}


def linked_pages(browser):
    """The fullest page of each view that links lead to, and any other with a template of its own, by address."""
    # Swagger UI draws the API's reference, in English.
    responses = crawl_site(browser, leaving_out=r"^/admin/(?!$|scorecards/scorecard/)|^/api/|csv|xlsx", per_view=3)
    assert {address for address, it in responses.items() if it.status_code not in (200, 302)} == set()
    pages = {address: it for address, it in responses.items() if it.status_code == 200 and b"<html" in it.content[:200]}
    chosen = {it: pages[it] for it in one_address_per_view(sorted(pages, key=lambda it: len(pages[it].content)))}
    seen = set().union(*map(templates_of, chosen.values()))
    for address, response in pages.items():
        if templates_of(response) - seen and not address.startswith("/admin/"):
            chosen[address] = response
            seen |= templates_of(response)
    return chosen


def unlinked_pages(browser, admin):
    """For each page that follows a form or is shown to strangers, a function that requests it."""
    flow, external = Flow.objects.order_by("pk")
    client, stranger, careless = browser.client, Client(), Client(enforce_csrf_checks=True)
    careless.force_login(admin)
    simulation = Simulation.objects.filter(evaluation__flow=flow).earliest("pk")
    ticked = {"conversations": flow.conversations.values_list("pk", flat=True)[:2]}
    _invitation, token = invite(admin, flow.workspace, "rui@example.com", is_admin=False)
    reset = [urlsafe_base64_encode(str(admin.pk).encode()), default_token_generator.make_token(admin)]

    with translation.override(admin.language):
        save = translation.gettext("Save")

    def get(name, /, *args, by=client, **query):
        def request():
            return by.get(reverse(name, args=args), query, follow=True, headers={"Accept-Language": admin.language})

        return name, request

    def post(name, /, *args, by=client, file=None, **data):
        def request():
            upload = {"file": ContentFile(file[1], name=file[0])} if file else {}
            return by.post(reverse(name, args=args), data | upload)

        return f"{name}, posted", request

    return [
        get("login", by=stranger),
        get("ask_for_reset", by=stranger),
        get("reset_password", *reset, by=stranger),
        get("invitation", token, by=stranger),
        get("invitation", "expired", by=stranger),
        get("flow", 999_999),
        get("article_simulations", flow.pk, article=flow.draft.config.articles.entries[0].id),
        get("blind_review", BlindDraw.objects.filter(status="skipped").earliest("pk").pk),
        get("article_runs", flow.pk, run=simulation.evaluation.runs.latest("pk").pk),
        get("erase_conversations", flow.pk, **ticked),
        get("make_replays", flow.pk, **ticked),
        get("thread", (card := ThreadMessage.objects.get()).thread_id),
        get("drafted_simulation", card.pk, 1),
        post("flow", flow.pk, by=careless),
        post("flow", flow.pk, by=careless, instructions="Be kind.", **{OWNER: owner_mark(admin)}),
        post("new_simulation", simulation.evaluation_id, max_turns="0"),
        post("selected_simulations", simulation.evaluation_id, verb="copy", simulation=simulation.pk),
        post("import_simulations", flow.pk, file=("tests.csv", b"message,reply\nWhere is my order?,Asks its number")),
        post("import_connectors", flow.pk, kind="file", file=("api.json", json.dumps(OPENAPI).encode())),
        post("use_variant", Variant.objects.latest("pk").pk),
        post("new_token", name="Nightly"),
        post("test_provider", flow.workspace.providers.get().pk),
        post("test_sandbox", flow.pk),
        post("test_message", external.pk, **browser.open("flow", external.pk).values(save)),
    ]
