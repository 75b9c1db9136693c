"""What earlier versions stored and printed. Later ones may add to it, and may change nothing."""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from tests.support.running import command

NAME, ENCRYPTION_KEY, PROVIDER_KEY = "Devolução fora do prazo", "the fixtures' own key", "sk-made-up"
VERSIONS = [file.parent for file in sorted(Path(__file__).parent.glob("*/database.sql.gz"))]
OPEN_EVERYTHING = """
from django.apps import apps
from django.conf import settings
from evalsite.llm.providers.model_roles import provider_config
from evalsite.llm.providers.models import WorkspaceProvider
from tests.support.pages import Browser, crawl_site
from evalsite.workspaces.models import User
settings.ALLOWED_HOSTS = ["testserver"]
rows = [row for table in apps.get_models() for row in table._base_manager.all()]
pages = crawl_site(Browser(User.objects.get(is_superuser=True)), leaving_out="^/admin/")
assert len(rows) > 300 and len(pages) > 70, (len(rows), len(pages))
assert {page.status_code for page in pages.values()} <= {200, 302}
print(provider_config(WorkspaceProvider.objects.get()).key)
"""


def part_like(old, new):
    """`new`, without the keys that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: part_like(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(part_like, old, new))
    return new


def test_there_are_fixtures():
    assert "format-1" in [folder.name for folder in VERSIONS]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_suite_file_loads_whole(db, load, folder):
    text = (folder / "suite.yaml").read_text()
    assert load(text).status == 0
    assert part_like(old := yaml.safe_load(text), yaml.safe_load(command("dump", NAME).out)) == old


@pytest.mark.upgrades
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_database_opens_whole_and_gives_the_same_results(tmp_path, folder):
    with closing(sqlite3.connect(tmp_path / "evalsite.sqlite3")) as database:
        database.executescript(gzip.decompress((folder / "database.sql.gz").read_bytes()).decode())
    environment = {"PATH": os.defpath, "EVALSITE_DATA_DIR": str(tmp_path), "EVALSITE_ENCRYPTION_KEY": ENCRYPTION_KEY}

    def evalsite(*arguments):
        ended = subprocess.run([sys.executable, "-m", "evalsite", *arguments], env=environment, capture_output=True)
        assert ended.stdout, ended.stderr.decode()
        return ended.stdout.decode()

    evalsite("migrate")
    assert evalsite("shell", "--no-imports", "-c", OPEN_EVERYTHING).strip() == PROVIDER_KEY
    named = {"suite": ["dump", NAME], "conversation": ["conversations", NAME]}
    for file in [folder / "suite.yaml", *folder.glob("*.json")]:
        read = json.loads if file.suffix == ".json" else yaml.safe_load
        old, new = read(file.read_text()), read(evalsite(*named.get(file.stem, [*file.stem.split("-"), "--json"])))
        assert part_like(old, new) == old, file.name
