"""Every URL, as a stranger, a member of another workspace, a reader, a reviewer, an editor and an admin.

Where a row has no answer for the workspace's admin, it is the editor's.
"""

from copy import deepcopy

import pytest
from django.apps import apps
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from tests.evalsite.api.access import ROUTES
from tests.evalsite.workspaces.packages import PACKAGES
from tests.support.expected_statuses import (
    ABSENT,
    ACTION,
    ADDED_BY_ADMINS,
    ADDED_BY_EDITORS,
    ADMINS,
    ADMINS_ACTION,
    ADMINS_ALONE,
    ADMINS_DELETE,
    ADMINS_READ,
    ADMINS_RECORD,
    DONE,
    EDITORS,
    EDITORS_ALONE,
    FORBIDDEN,
    NO_METHOD,
    NOBODY,
    OK,
    PRIVATE,
    PUBLIC,
    READERS,
    RESULT,
    SIGN_IN,
    SIGNED_IN,
    SUPERUSERS,
)

pytestmark = pytest.mark.django_db

ROLES = ["stranger", "outsider", "reader", "reviewer", "editor", "admin"]

# Name: the URL's arguments, then what GET and POST answer to each role.
PAGES = {
    "home": ("", SIGNED_IN, SIGNED_IN),
    "healthz": ("", PUBLIC, PUBLIC),
    "healthz_workers": ("", [503] * 5, [503] * 5),
    "health": ("", [SIGN_IN, *[FORBIDDEN] * 4], [SIGN_IN, *[FORBIDDEN] * 4]),
    "login": ("", PUBLIC, PUBLIC),
    "logout": ("", NO_METHOD, [SIGN_IN] * 5),
    "change_password": ("", SIGNED_IN, SIGNED_IN),
    "account": ("", SIGNED_IN, [SIGN_IN, DONE, DONE, DONE, DONE]),
    "ask_for_reset": ("", PUBLIC, PUBLIC),
    "reset_password": ("guess guess", PUBLIC, PUBLIC),
    "first_admin": ("guess", [ABSENT] * 5, [ABSENT] * 5),
    "invitation": ("guess", [ABSENT] * 5, [ABSENT] * 5),
    "single_sign_on": ("", [405] * 5, [ABSENT] * 5),
    "openid_connect_callback": ("oidc", [ABSENT] * 5, [ABSENT] * 5),
    "withdraw_invitation": ("invitation", NO_METHOD, [*ADMINS_ALONE[:5], DONE]),
    "new_workspace": ("", [SIGN_IN, *[FORBIDDEN] * 4], [SIGN_IN, *[FORBIDDEN] * 4]),
    "workspace": ("workspace", [SIGN_IN, ABSENT, DONE, DONE, DONE], None),
    "workspace_settings": ("workspace", ADMINS, ADMINS),
    "audit_log": ("workspace", ADMINS, ADMINS),
    "members": ("workspace", ADMINS, ADMINS),
    "change_role": ("membership", NO_METHOD, ADMINS_ACTION),
    "remove_member": ("membership", NO_METHOD, ADMINS_ACTION),
    "new_group": ("workspace", ADMINS, ADMINS),
    "group": ("membergroup", ADMINS, ADMINS),
    "delete_group": ("membergroup", NO_METHOD, ADMINS_ACTION),
    "models": ("workspace", ADMINS, ADMINS_ACTION),
    "new_provider": ("workspace", ADMINS, ADMINS),
    "provider": ("workspaceprovider", ADMINS_ALONE, ADMINS_ALONE),
    "test_provider": ("workspaceprovider", NO_METHOD, ADMINS_ALONE),
    "delete_provider": ("workspaceprovider", NO_METHOD, [*ADMINS_ALONE[:5], DONE]),
    "usage": ("workspace", ADMINS, ADMINS),
    "usage_csv": ("workspace", ADMINS, ADMINS),
    "usage_xlsx": ("workspace", ADMINS, ADMINS),
    "prices": ("workspace", ADMINS, ADMINS),
    "spending_cap": ("workspace", ADMINS, ADMINS),
    "grant_cases": ("workspace", NOBODY, NOBODY),
    "notifications": ("", SIGNED_IN, SIGNED_IN),
    "bell": ("", SIGNED_IN, SIGNED_IN),
    "new_flow": ("", SIGNED_IN, SIGNED_IN),
    "flow": ("flow", READERS, EDITORS),
    "flow_section": ("flow section", READERS, EDITORS),
    "new_part": ("flow section", EDITORS, EDITORS),
    "part": ("flow section part", READERS, EDITORS),
    "delete_part": ("flow section part", NO_METHOD, ACTION),
    "delete_flow": ("flow", NO_METHOD, ACTION),
    "share_flow": ("flow", EDITORS, ACTION),
    "import_connectors": ("flow", EDITORS, EDITORS),
    "save_imported_connectors": ("flow", NO_METHOD, ACTION),
    "try_it": ("flow", EDITORS, EDITORS),
    "test_message": ("flow", NO_METHOD, [*ACTION[:4], ABSENT]),
    "read_test_answer": ("flow", NO_METHOD, [*ACTION[:4], ABSENT]),
    "paste_curl": ("flow", NO_METHOD, [*ACTION[:4], ABSENT]),
    "pick_request_fields": ("flow", NO_METHOD, [*ACTION[:4], ABSENT]),
    "test_sandbox": ("flow", NO_METHOD, EDITORS),
    "restart_chat": ("flow", NO_METHOD, ACTION),
    # The admin has no chat to save.
    "save_chat": ("flow", [*EDITORS, DONE], EDITORS),
    "snapshots": ("flow", READERS, READERS),
    "snapshot": ("snapshot", READERS, READERS),
    "restore_snapshot": ("snapshot", NO_METHOD, ACTION),
    "evaluations": ("flow", READERS, READERS),
    "new_evaluation": ("flow", EDITORS, EDITORS),
    "evaluation": ("evaluation", READERS, READERS),
    "evaluation_settings": ("evaluation", EDITORS, EDITORS),
    "duplicate_evaluation": ("evaluation", EDITORS, EDITORS),
    "delete_evaluation": ("evaluation", NO_METHOD, ACTION),
    "share_evaluation": ("evaluation", EDITORS, ACTION),
    "run_evaluation": ("evaluation", NO_METHOD, ACTION),
    "new_simulation": ("evaluation", EDITORS, EDITORS),
    "simulation": ("simulation", READERS, EDITORS),
    "delete_simulation": ("simulation", NO_METHOD, ACTION),
    "run_simulation": ("simulation", NO_METHOD, ACTION),
    "run": ("run", READERS, READERS),
    "case": ("run position", READERS, READERS),
    "cancel_run": ("run", NO_METHOD, ACTION),
    "retry_run": ("run", NO_METHOD, ACTION),
    "grade_again": ("run", NO_METHOD, ACTION),
    "save_case": ("run position", EDITORS, EDITORS),
    "export_csv": ("run", READERS, READERS),
    "export_xlsx": ("run", READERS, READERS),
    "scorecards": ("", SIGNED_IN, SIGNED_IN),
    "new_scorecard": ("", SIGNED_IN, SIGNED_IN),
    "preview_scorecard": ("", NO_METHOD, SIGNED_IN),
    "scorecard": ("scorecard", READERS, EDITORS),
    "delete_scorecard": ("scorecard", NO_METHOD, ACTION),
    "share_scorecard": ("scorecard", EDITORS, ACTION),
    "inbox": ("flow", READERS, READERS),
    "inbox_settings": ("flow", EDITORS, ACTION),
    "import": ("flow", EDITORS, EDITORS),
    "upload": ("upload", EDITORS_ALONE, EDITORS_ALONE),
    "discard_upload": ("upload", NO_METHOD, [SIGN_IN, ABSENT, ABSENT, ABSENT, DONE]),
    "conversation": ("conversation", READERS, READERS),
    "erase_conversations": ("flow", ACTION, ACTION),
    "make_replays": ("flow", ACTION, ACTION),
    "erase_conversation": ("conversation", EDITORS, ACTION),
    "mask_replay": ("simulation", EDITORS, ACTION),
    "new_replay": ("conversation position", EDITORS, EDITORS),
    "monitors": ("flow", READERS, READERS),
    "new_monitor": ("flow", EDITORS, EDITORS),
    "monitor": ("monitor", READERS, READERS),
    "monitor_settings": ("monitor", EDITORS, EDITORS),
    "check_monitor": ("monitor", NO_METHOD, ACTION),
    "pause_monitor": ("monitor", NO_METHOD, ACTION),
    "delete_monitor": ("monitor", NO_METHOD, ACTION),
    "review_queue": ("monitor", [SIGN_IN, ABSENT, DONE, DONE, DONE], None),
    "review": ("monitorresult", READERS, [SIGN_IN, ABSENT, FORBIDDEN, OK, OK]),
    "admin:index": ("", SIGNED_IN, SIGNED_IN),
    "admin:app_list": ("app", SIGNED_IN, SIGNED_IN),
    "admin:jsi18n": ("", SIGNED_IN, NO_METHOD),
    "admin:login": ("", [SIGN_IN, DONE, DONE, DONE, DONE], None),
    "admin:logout": ("", NO_METHOD, [SIGN_IN] * 5),
    "admin:password_change": ("", SIGNED_IN, SIGNED_IN),
    "admin:password_change_done": ("", SIGNED_IN, None),
    "admin:autocomplete": ("", [SIGN_IN, FORBIDDEN, FORBIDDEN, FORBIDDEN, FORBIDDEN], None),
    "admin:auth_user_password_change": ("user", [SIGN_IN, FORBIDDEN, FORBIDDEN, FORBIDDEN, FORBIDDEN], None),
}

# Model: what admin answers to adding, viewing, changing and deleting a row.
ADMIN = {
    "workspaces.user": (SUPERUSERS,) * 4,
    "workspaces.workspace": (SUPERUSERS, READERS, ADMINS, NOBODY),
    "workspaces.membership": (SUPERUSERS, READERS, ADMINS_ACTION, ADMINS_ACTION),
    "workspaces.membergroup": (ADDED_BY_ADMINS, READERS, ADMINS, ADMINS_ACTION),
    "workspaces.auditentry": ADMINS_RECORD,
    "accounts.invitation": ADMINS_DELETE,
    "providers.workspaceprovider": (ADDED_BY_ADMINS, ADMINS_ALONE, ADMINS_ALONE, ADMINS_DELETE[3]),
    "providers.assignment": (ADDED_BY_ADMINS, ADMINS_ALONE, ADMINS_DELETE[3], ADMINS_READ),
    "usage.segment": (SUPERUSERS, SIGNED_IN, SUPERUSERS, SUPERUSERS),
    "usage.month": (SUPERUSERS, ADMINS_ALONE, ADMINS_ALONE, ADMINS_READ),
    "usage.ledgerentry": ADMINS_RECORD,
    "usage.quotagrant": ADMINS_RECORD,
    "usage.price": (ADDED_BY_ADMINS, ADMINS_ALONE, ADMINS_ALONE, ADMINS_READ),
    "flows.flow": (SIGNED_IN, READERS, EDITORS, ACTION),
    "flows.draft": (SUPERUSERS, READERS, EDITORS, NOBODY),
    "flows.snapshot": RESULT,
    "flows.credential": (SUPERUSERS, READERS, NOBODY, ACTION),
    "flows.flowusergrant": PRIVATE,
    "flows.flowgroupgrant": PRIVATE,
    "evaluations.evaluation": (ADDED_BY_EDITORS, READERS, EDITORS, ACTION),
    "evaluations.simulation": (ADDED_BY_EDITORS, READERS, EDITORS, ACTION),
    "evaluations.evaluationusergrant": PRIVATE,
    "evaluations.evaluationgroupgrant": PRIVATE,
    "scorecards.scorecard": (SIGNED_IN, READERS, EDITORS, ACTION),
    "scorecards.scorecardusergrant": PRIVATE,
    "scorecards.scorecardgroupgrant": PRIVATE,
    "evaluations.run": RESULT,
    "evaluations.case": RESULT,
    "evaluations.grade": RESULT,
    "inbox.author": RESULT,
    "inbox.conversation": RESULT,
    "inbox.upload": PRIVATE,
    "monitors.monitor": (ADDED_BY_EDITORS, READERS, EDITORS, ACTION),
}
# Plumbing, and rows that only make sense on the product's pages.
NOT_IN_ADMIN = {
    "accounts.throttledattempt",
    "api.idempotencykey",
    "article_health.cachedanswer",
    "article_health.dismissal",
    "article_health.finding",
    "article_sources.syncfile",
    "article_sources.syncitem",
    "article_sources.syncstep",
    "assistant.threadmessage",
    "evaluations.workerprocess",
    "experiments.variant",
    "flows.chat",
    "flows.connectionevidence",
    "flows.teardown",
    "inbox.conversationfield",
    "inbox.inbox",
    "providers.cachedvector",
    "inbox.uploadchunk",
    "insights.centre",
    "insights.conversationtopic",
    "insights.conversationvector",
    "insights.mergedtopic",
    "insights.simulationtopic",
    "insights.topicstatus",
    "monitors.daytotals",
    "monitors.monitorresult",
    "mutation_tests.brokenvariant",
    "mutation_tests.playedrun",
    "mutation_tests.suggestion",
    "providers.modelquirks",
    "releases.confirmation",
    "releases.confirmationround",
    "releases.flowbudgets",
    "releases.runpair",
    "reviews.blinddraw",
    "reviews.judgetestrating",
    "search_tests.retriever",
    "search_tests.searchquestion",
    "traces.receivedspan",
    "usage.spendingcap",
    "workspaces.notification",
}

for package in PACKAGES:
    PAGES |= package.PAGES
    ADMIN |= package.ADMIN


def answers(world, method, path, data=None):
    """Each role's request is rolled back, so that all meet the same state."""
    found, client = [], Client()
    for role, cookies in zip(ROLES, world.cookies, strict=True):
        client.cookies = deepcopy(cookies)
        with transaction.atomic():
            response = getattr(client, method)(path, data)
            transaction.set_rollback(True)
        if role in ("stranger", "outsider"):
            assert b"Hidden" not in response.content
            assert b"Shop" not in response.content
        is_sent_to_sign_in = response.get("Location", "").startswith(("/sign-in/", "/admin/login/"))
        found.append(SIGN_IN if is_sent_to_sign_in else response.status_code)
    return found[:5] if found[5] == found[4] else found


@pytest.mark.parametrize("name", PAGES)
def test_a_page(world, name):
    arguments, on_get, on_post = PAGES[name]
    path = reverse(name, args=[world.arguments[argument] for argument in arguments.split()])
    assert answers(world, "get", path) == on_get
    assert on_post is None or answers(world, "post", path) == on_post


@pytest.mark.parametrize(("name", "method", "arguments", "sent", "expected"), ROUTES, ids=[row[0] for row in ROUTES])
def test_an_api_route(world, name, method, arguments, sent, expected):
    values = [world.arguments[argument] for argument in arguments.split()]
    sent = {key: world.arguments["run"] if value == "RUN" else value for key, value in sent.items()}

    def ask(caller, **scope):
        with transaction.atomic():
            response = caller.send(method, name, *values, **sent, **scope)
            transaction.set_rollback(True)
        return response

    found = [ask(caller, workspace=world.workspace.name) for caller in world.callers]
    assert [response.status_code for response in found] == [*expected, expected[-1]]
    # Naming the workspace is enough to stop an outsider, so they also ask without it.
    unscoped = ask(world.callers[ROLES.index("outsider")])
    assert unscoped.status_code == ABSENT or not (values or "run" in sent)
    for response in (*found[:2], unscoped):
        assert b"Hidden" not in response.content
        assert b"Shop" not in response.content


@pytest.mark.parametrize("label", ADMIN)
@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_models_admin(world, label):
    add, view, change, delete = ADMIN[label]
    base, row = f"/admin/{label.replace('.', '/')}/", world.rows[label]
    assert answers(world, "get", base) == (SUPERUSERS if label == "workspaces.user" else SIGNED_IN)
    assert answers(world, "get", f"{base}add/") == add
    assert answers(world, "get", f"{base}{row}/change/") == answers(world, "get", f"{base}{row}/history/") == view
    assert answers(world, "post", f"{base}{row}/change/") == change
    assert answers(world, "post", f"{base}{row}/delete/", {"post": "yes"}) == delete


def url_names(resolver, namespace=""):
    for entry in resolver.url_patterns:
        if isinstance(entry, URLResolver):
            yield from url_names(entry, f"{entry.namespace}:" if entry.namespace else namespace)
        # Admin gives each model an unnamed redirect to its change page.
        elif entry.name or namespace != "admin:":
            yield f"{namespace}{entry.name}"


def test_no_url_and_no_model_is_missing_from_the_tables():
    views = ("changelist", "add", "change", "history", "delete")
    in_admin = {f"admin:{label.replace('.', '_')}_{view}" for label in ADMIN for view in views}
    assert set(url_names(get_resolver())) == PAGES.keys() | in_admin | {f"api:{row[0]}" for row in ROUTES}
    ours = [model for model in apps.get_models() if model._meta.app_label in {label.split(".")[0] for label in ADMIN}]
    assert {model._meta.label_lower for model in ours} == ADMIN.keys() | NOT_IN_ADMIN
