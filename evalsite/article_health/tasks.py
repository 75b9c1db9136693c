"""The django-q2 task that runs a health check. Vectors and answers are cached, so a repeated one is cheap."""

import time
from collections.abc import Callable
from functools import partial

from django.db import transaction
from django.db.models.functions import Now

from evalsite.article_health.candidates import find_candidates
from evalsite.article_health.duplicates import duplicate_groups
from evalsite.article_health.findings import Details, Mention, Summary
from evalsite.article_health.models import Finding, HealthCheck, Kind
from evalsite.article_health.neighbours import Embed, word_vectors
from evalsite.article_health.reach import unreached_articles
from evalsite.article_health.review import Reviewer
from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.frozen_models import fingerprint
from evalsite.flows.indexing.indexes import finished_index_of_draft
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease, run_with_lease
from evalsite.llm.providers.embeddings import cached_vectors, embedder_for

Stage = HealthCheck.Stage
LISTED_OF_A_GROUP = 20
SECONDS_BETWEEN_REPORTS = 1


def run_health_check(check_id: int) -> None:
    run_with_lease(HealthCheck, check_id, _run)


def _run(check: HealthCheck, lease: Lease[HealthCheck]) -> None:
    if check.lease_attempts > MAX_ATTEMPTS:
        lease.save(stage="", error=GAVE_UP)
        return
    try:
        found, summary = _examine(check, lease)
    except (ConfigurationError, CallFailed) as failure:
        lease.save(stage="", error=failure.reason)
        return
    rows = {
        (key := _key(kind, details)): Finding(flow=check.flow, kind=kind, key=key, details=details)
        for kind, listed in found.items()
        for details in listed
    }
    with transaction.atomic():
        lease.save(stage="", summary=summary, finished_at=Now())
        Finding.objects.filter(flow=check.flow).delete()
        Finding.objects.bulk_create(rows.values(), 500)


def _examine(check: HealthCheck, lease: Lease[HealthCheck]) -> tuple[dict[Kind, list[Details]], Summary]:
    flow, progress = check.flow, partial(_reporter, lease)
    index, method, notice = finished_index_of_draft(flow, lease.lost)
    articles = index.articles
    embed: Embed = word_vectors
    if method:
        embed = partial(cached_vectors, flow.workspace_id, embedder_for(method.model), kind="document", flow_id=flow.pk)
    groups = duplicate_groups(articles, embed, progress(Stage.DUPLICATES))
    candidates = find_candidates(articles, embed, progress(Stage.READING), progress(Stage.COMPARING))
    unreached, reach = unreached_articles(flow, index, progress(Stage.QUESTIONS))
    contradictions, review = Reviewer(check, lease).review(articles, candidates.pairs)
    found = {
        Kind.CONTRADICTION: contradictions,
        Kind.DUPLICATE: [
            Details(articles=list(map(Mention.of, group[:LISTED_OF_A_GROUP])), more=len(group[LISTED_OF_A_GROUP:]))
            for group in groups
        ],
        Kind.UNREACHED: [Details(articles=[Mention.of(entry)]) for entry in unreached],
    }
    return found, Summary(
        articles=len(articles),
        articles_key=articles.key,
        embedding_model=method.model.name if method else "",
        notice=notice,
        sentences=candidates.compared,
        sentences_left_out=candidates.left_out,
        review=review,
        reach=reach,
    )


def _reporter(lease: Lease[HealthCheck], stage: Stage) -> Callable[[int, int], None]:
    due = 0.0

    def report(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            lease.save(stage=stage, percent=min(100 * done // total, 100))
            due = time.monotonic() + SECONDS_BETWEEN_REPORTS

    return report


def _key(kind: Kind, details: Details) -> str:
    """A dismissal holds while the same articles, and in a contradiction the same sentences, are found."""
    return fingerprint([kind, sorted((it.name, it.sentence) for it in details.articles), details.more])[:32]
