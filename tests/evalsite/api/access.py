"""This package's rows of the tables in test_every_url."""

from evalsite.api.models import IdempotencyKey
from tests.support.api_client import ApiClient
from tests.support.expected_statuses import ABSENT, DONE, FORBIDDEN, NO_METHOD, OK, OWN, PUBLIC, SIGN_IN, SIGNED_IN

PAGES = {
    "new_token": ("", [SIGN_IN, DONE, DONE, DONE, DONE], SIGNED_IN),
    "revoke_token": ("token", NO_METHOD, [SIGN_IN, ABSENT, ABSENT, ABSENT, DONE, ABSENT]),
    "api:openapi-view": ("", PUBLIC, None),
    "api:openapi-json": ("", PUBLIC, None),
    "api:api-root": ("", [ABSENT] * 5, None),
}
ADMIN = {"api.token": OWN}

NO_TOKEN, STARTED, REFUSED = 401, 201, 422
ANYONE = [NO_TOKEN, OK, OK, OK, OK]
READERS = [NO_TOKEN, ABSENT, OK, OK, OK]
EDITORS = [NO_TOKEN, ABSENT, FORBIDDEN, FORBIDDEN, OK]
STARTERS = [*EDITORS[:4], STARTED]
CHAT = {"id": "1", "messages": [{"role": "user", "content": "Hi"}]}

# Name: the method, the URL's arguments, its query and body, and what each role's token gets.
ROUTES = [
    ("list_workspaces", "GET", "", {}, ANYONE),
    ("list_flows", "GET", "", {}, READERS),
    ("list_evaluations", "GET", "", {}, READERS),
    ("list_runs", "GET", "", {}, READERS),
    ("read_usage", "GET", "", {}, READERS),
    ("dump_suite", "GET", "", {"flow": "shop"}, READERS),
    ("load_suite", "POST", "", {"body": {"format": 1, "flow": {"name": "shop"}}}, EDITORS),
    ("ingest_conversations", "POST", "", {"flow": "shop", "body": CHAT}, EDITORS),
    ("list_conversations", "GET", "", {"flow": "shop"}, READERS),
    ("read_conversation", "GET", "conversation", {}, READERS),
    ("list_monitors", "GET", "", {}, READERS),
    ("list_scores", "GET", "monitor", {}, READERS),
    ("list_topics", "GET", "", {"flow": "shop"}, READERS),
    ("report_on_topics", "GET", "", {"flow": "shop"}, READERS),
    ("read_topics_state", "GET", "", {"flow": "shop"}, READERS),
    ("update_topics", "POST", "", {"flow": "shop"}, EDITORS),
    ("add_articles", "POST", "", {"flow": "shop", "filename": "a.json", "body": {"title": "A", "body": "B"}}, STARTERS),
    ("test_search", "POST", "", {"flow": "shop", "body": "question,article\nWhy?,A"}, STARTERS),
    ("read_search_test", "GET", "searchtest", {}, READERS),
    ("read_article_upload", "GET", "sync", {}, [NO_TOKEN, ABSENT, ABSENT, ABSENT, OK]),
    ("start_runs", "POST", "", {"body": {"evaluation": "hidden"}}, STARTERS),
    ("start_runs", "POST", "", {"body": {"flow": "shop", "all": True}}, STARTERS),
    (
        "start_runs",
        "POST",
        "",
        {"body": {"flow": "shop", "all": True, "against": "published"}},
        [*EDITORS[:4], REFUSED],
    ),
    (
        "start_candidate_runs",
        "POST",
        "",
        {"evaluation": "hidden", "body": {"format": 1, "flow": {"name": "shop"}}},
        STARTERS,
    ),
    (
        "start_experiment",
        "POST",
        "",
        {"body": {"flow": "shop", "evaluation": "hidden", "variants": [{}, {}]}},
        STARTERS,
    ),
    ("list_experiments", "GET", "", {}, READERS),
    ("read_experiment", "GET", "experiment", {}, READERS),
    ("cancel_experiment", "POST", "experiment", {}, [*EDITORS[:4], REFUSED]),
    ("forecast_mutation_test", "GET", "", {"flow": "shop"}, READERS),
    ("start_mutation_test", "POST", "", {"flow": "shop"}, STARTERS),
    ("read_mutation_test", "GET", "mutationtest", {}, READERS),
    ("cancel_mutation_test", "POST", "mutationtest", {}, [*EDITORS[:4], REFUSED]),
    ("read_run", "GET", "run", {}, READERS),
    ("read_state", "GET", "run", {}, READERS),
    ("cancel_run", "POST", "run", {}, [*EDITORS[:4], REFUSED]),
    ("compare_runs", "GET", "run run", {}, READERS),
    ("confirm_comparison", "POST", "run run", {}, EDITORS),
    ("read_check", "GET", "releasecheck", {}, READERS),
    ("read_check_state", "GET", "releasecheck", {}, READERS),
    ("read_comparison_state", "GET", "run run", {}, READERS),
    ("confirm_check", "POST", "releasecheck", {}, EDITORS),
    ("publish_draft", "POST", "", {"body": {"flow": "shop"}}, EDITORS),
    ("report_on_a_run", "GET", "run", {}, READERS),
    ("report_on_several_runs", "GET", "", {"run": "RUN"}, READERS),
    ("report_on_a_comparison", "GET", "run run", {}, READERS),
    ("report_on_a_check", "GET", "releasecheck", {}, READERS),
]


def furnish(built):
    """Adds one row of each of its models."""
    ApiClient(built.editor)
    IdempotencyKey.objects.create(user=built.editor, key_hash="Hidden")
