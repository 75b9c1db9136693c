"""Articles move out of the first release's drafts and snapshots, on whichever database the tests use."""

import json

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from evalsite.flows.models import Draft, Snapshot
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.browsing import ArticleFilter
from evalsite.knowledge.models import ArticleVersion
from tests.compatibility.conftest import read_dump

pytestmark = pytest.mark.upgrades
MORE = [{"title": f"Ação {n}", "body": f"Straße “{n}”\n😀" * (n % 3), "audience": None} for n in range(150)]


@pytest.fixture
def dump():
    return read_dump("format-1/database.sql.gz")


def stored(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT id, config FROM {table}")
        return {pk: json.loads(config) for pk, config in cursor.fetchall()}


def test_every_article_and_hash_is_kept(released_database):
    old = {Snapshot: stored("flows_snapshot"), Draft: stored("flows_draft")}
    hashes = dict(Snapshot.objects.values_list("pk", "fingerprint"))
    # The fixture has few articles, so one draft gets enough for several chunks.
    pk, large = next((pk, config) for pk, config in old[Draft].items() if config["data"]["articles"])
    large["data"]["articles"] += MORE
    connection.cursor().execute("UPDATE flows_draft SET config = %s WHERE id = %s", [json.dumps(large), pk])
    executor = MigrationExecutor(connection)
    executor.migrate([leaf for leaf in executor.loader.graph.leaf_nodes() if leaf[0] in ("flows", "knowledge")])

    for model, configs in old.items():
        for row in model.objects.all():
            written = configs[row.pk]["data"]["articles"]
            assert [it.model_dump(include={"title", "body", "audience"}) for it in row.config.articles] == written
            # It is split as a new list would be, so that the next edit shares its chunks.
            assert row.config.articles.key == ArticleList(row.config.articles).key
    assert any(snapshot.config.articles for snapshot in Snapshot.objects.all())
    assert {it.pk: (it.fingerprint, it.config.fingerprint()) for it in Snapshot.objects.all()} == {
        pk: (content, content) for pk, content in hashes.items()
    }
    assert ArticleVersion.objects.count() == len(
        {
            (row.flow_id, entry.version)
            for model in old
            for row in model.objects.all()
            for entry in row.config.articles.entries
        }
    )
    found = ArticleFilter("acao strasse 149").applied_to(Draft.objects.get(pk=pk).config.articles)
    assert [entry.title for entry in found] == ["Ação 149"]
