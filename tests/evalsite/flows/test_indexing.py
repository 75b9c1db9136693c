"""Indexing a flow's articles, and what runs, chats and pages do before, after and when it fails."""

import json
from datetime import timedelta

import pytest
from django.db.models import F

from evalsite.core.errors import ConfigurationError
from evalsite.flows.actions import edit_draft, freeze_draft, publish
from evalsite.flows.article_actions import update_articles
from evalsite.flows.indexing import indexes, status, storage
from evalsite.flows.indexing.indexes import index_for_request, index_of_draft, index_of_snapshot
from evalsite.flows.indexing.models import Indexing, StoredSegment
from evalsite.flows.indexing.tasks import maintain_indexes
from evalsite.flows.models import Flow, Snapshot
from evalsite.flows.transcript import Message
from evalsite.jobs.leases import claim
from evalsite.knowledge.articles import Article
from evalsite.knowledge.search import Question
from evalsite.llm.embeddings.config import DEFAULT_EMBEDDING_MODEL
from evalsite.workspaces.access import SYSTEM_ACTOR
from scorecards.built_in_criteria import HALLUCINATIONS
from scorecards.criteria import CriteriaSet
from scorecards.judge_input import JudgeInput
from scorecards.preview import preview_criteria
from tests.support.factories import SHOP, EvaluationFactory, FlowFactory, scenario
from tests.support.jobs import run_pending
from tests.support.model_server import RawResponse, embeds_words, failure, fenced_rows
from tests.support.running import command, outcomes, run_now
from tests.support.web_server import WebServer

REFUND = Article(title="Refund", body="It takes five days.")
# It shares no word with that article.
QUESTION = "My money?"
MANY = [Article(title=f"Topic {number}", body=f"Code TP-{number}.") for number in range(status.MOST_IN_MEMORY)]


@pytest.fixture
def flow(db, model, settings):
    """Its agent repeats its prompt's articles."""
    settings.EMBEDDING_MODEL = "embedder"
    model.agent = lambda request: "Five days." if "five days" in json.dumps(request) else "No idea."
    return FlowFactory(config=SHOP.changed(articles=[REFUND, *MANY]))


def titles(index, text=QUESTION):
    return [passage.article.title for passage in index.search_now([Question(text)])[0]]


def refund_evaluation(flow):
    return EvaluationFactory(
        flow=flow, name="Basics", scenarios=[scenario(says=[QUESTION], checks=[{"contains": "Five"}])]
    )


def test_try_it_says_that_it_goes_by_keyword_until_the_index_is_built(browser, flow):
    page = browser.open("try_it", flow.pk).press("Send", {"text": QUESTION})
    assert "searched by keyword until they are indexed by meaning: 0 of 51" in page.text
    assert "No idea." in page.text
    assert "0 of 51" in browser.open("flow", flow.pk).text

    run_pending(Indexing)
    page = page.press("Send", {"text": QUESTION})
    assert ("Five days." in page.text, "by keyword" in page.text) == (True, False)
    assert "by meaning and keywords, with embedder" in browser.open("flow_section", flow.pk, "articles").text


def test_an_edit_is_searched_at_once_and_embeds_only_what_changed(flow, model):
    run_pending(Indexing)
    before = freeze_draft(SYSTEM_ACTOR, flow)
    model.requests.clear()
    update_articles(SYSTEM_ACTOR, flow, [Article(title="Refund", body="Shipping is not included.")])
    assert titles(index_of_draft(flow), "courier") == ["Refund"]
    run_pending(Indexing)
    assert model.embedded() == ["Shipping is not included.", "courier"]
    assert (titles(index_of_snapshot(before), "courier"), titles(index_of_snapshot(before))) == ([], ["Refund"])


def test_small_segments_are_merged_and_unused_ones_are_cleaned_up(flow, model, monkeypatch):
    monkeypatch.setattr(storage, "MOST_SMALL_SEGMENTS", 1)
    run_pending(Indexing)
    for number in range(3):
        update_articles(SYSTEM_ACTOR, flow, [Article(title=f"Topic {number}", body=f"Now NEW-{number}.")])
        run_pending(Indexing)
    StoredSegment.objects.update(created_at=F("created_at") - timedelta(days=8))
    maintain_indexes()
    assert sorted(len(row.versions.split()) for row in StoredSegment.objects.all()) == [3, 3, 51, 51]
    assert titles(index_of_draft(flow), "new-1")[0] == "Topic 1"


def test_a_failure_is_shown_with_its_cause_and_can_be_tried_again(browser, flow, model):
    model.embedder = failure(401)
    run_pending(Indexing)
    page = browser.open("flow", flow.pk)
    assert "by keyword, because they could not be indexed by meaning. The model provider refused the key." in page.text
    assert (printed := command("index-articles", "Shop")).status == 2
    assert "refused the key" in printed.err

    model.embedder = embeds_words
    assert "0 of 51" in page.press("Try again").text
    printed = command("index-articles", "Shop")
    assert "Indexing articles: 51 to do." in printed.err
    assert "51. They are searched by meaning and keywords (embedder)." in printed.out
    assert command("index-articles", "Shop").err == ""


def test_a_flow_with_no_articles_needs_no_embeddings(flow, model):
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(articles=[]))
    run_pending(Indexing)
    assert (freeze_draft(SYSTEM_ACTOR, flow).search, titles(index_of_draft(flow)), model.requests) == (None, [], [])


def test_coverage_finds_an_article_by_meaning_and_says_when_it_cannot(browser, flow, model):
    refund_evaluation(flow)
    run_pending(Indexing)
    assert "1 of 51" in (text := browser.open("coverage", flow.pk).text)
    assert "does not search them" not in text
    model.embedder = failure(401)
    EvaluationFactory(flow=flow, scenarios=[scenario(says=["Reimbursed?"], checks=[{"contains": "Five"}])])
    assert "refused the key" in browser.open("coverage", flow.pk).text
    update_articles(SYSTEM_ACTOR, flow, [it.changed(locale="es") for it in MANY])
    assert "does not search them" in browser.open("coverage", flow.pk).text


def test_a_snapshot_searches_as_it_says_after_another_run_has_switched_it_to_keywords(flow):
    snapshot = freeze_draft(SYSTEM_ACTOR, flow)
    Snapshot.objects.update(search=None)
    assert (titles(index_of_snapshot(snapshot)), snapshot.search) == ([], None)


def test_a_page_does_not_wait_long_for_an_index_that_a_worker_is_building(flow, monkeypatch):
    monkeypatch.setattr(indexes, "BUILD_SECONDS", 0.01)
    snapshot = freeze_draft(SYSTEM_ACTOR, flow)
    assert claim(Indexing, status.request_index(flow, snapshot.config.articles)[1].pk)
    with pytest.raises(ConfigurationError, match="still being indexed"):
        index_for_request(snapshot)


@pytest.mark.django_db(transaction=True)
def test_a_run_waits_for_its_index_and_never_goes_by_keyword_when_embedding_fails(flow, model):
    evaluation = refund_evaluation(flow)
    model.embedder = failure(404)
    run = run_now(evaluation)
    assert (run.status, model.asked("agent")) == ("error", [])
    assert "could not be indexed. The provider has no embedding model" in str(run.message)

    model.embedder = embeds_words
    result = json.loads((printed := command("run", "Shop", "Basics", "--json")).out)
    assert "Indexing articles: 51 to do." in printed.err
    assert (result["counts"]["passed"], result["search"]) == (1, {"model": "embedder", "ranking": 1})

    model.embedder = failure(400)
    case = run_now(evaluation).cases.get()
    assert (case.outcome, case.error_origin, len(model.asked("agent"))) == ("error", "provider", 1)
    assert "could not be searched" in str(case.error)


@pytest.mark.django_db(transaction=True)
def test_a_release_check_says_that_the_search_changed_and_the_old_snapshot_searches_as_it_did(flow, model, settings):
    settings.EMBEDDING_MODEL = "none"
    old = publish(SYSTEM_ACTOR, flow)
    settings.EMBEDDING_MODEL = "embedder"
    refund_evaluation(flow)
    printed = command("run", "Shop", "--all", "--against", "published", "--no-confirm")
    assert "1 fixed. The search changed as well: it was by keyword, and is now by meaning" in printed.out
    assert "Snapshot 1 searches articles by keyword." in printed.err
    new = Flow.objects.get().snapshots.first()
    assert (new.number, new.fingerprint, old.search) == (2, old.fingerprint, None)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("setting", ["", DEFAULT_EMBEDDING_MODEL], ids=["not chosen", "chosen"])
def test_a_server_that_cannot_download_the_default_runs_by_keyword_and_says_so(
    browser, flow, settings, monkeypatch, tmp_path, setting
):
    settings.EMBEDDING_MODEL, evaluation = setting, refund_evaluation(flow)
    with WebServer(RawResponse(403)) as hub:
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", hub.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        run = run_now(evaluation)
        assert hub.received
        if setting:
            assert (run.status, "could not be downloaded" in str(run.message)) == ("error", True)
            return
    assert (outcomes(run), run.snapshot.search, freeze_draft(SYSTEM_ACTOR, flow)) == (["failed"], None, run.snapshot)
    assert "searches articles by keyword. The embedding model" in browser.get(run.get_absolute_url()).text


def test_the_judges_evidence_is_found_by_meaning(flow, model, lead):
    snapshot = freeze_draft(SYSTEM_ACTOR, flow)
    talk = [Message(role="customer", text=QUESTION), Message(role="agent", text="Tomorrow.")]
    real = JudgeInput(talk, snapshot.config, index_of_snapshot(snapshot), has_events=False, recorded_ending="resolved")
    preview_criteria(CriteriaSet(criteria=[HALLUCINATIONS.built_in()]), real, flow.workspace, lead.pk)
    assert {"article": "Refund", "text": REFUND.body} in fenced_rows(model.asked("judge")[0], "knowledge")
