"""The guide's commands, as they are written there."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from benchmarks.postgres import own_postgres
from tests.support.running import eventually

pytestmark = pytest.mark.faults
GUIDE = (Path(__file__).parents[2] / "docs/hosting.md").read_text()


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def databases(request):
    """Its name, the address of one, and that of an empty one."""
    if request.param == "SQLite":
        yield request.param, "", ""
        return
    with own_postgres() as postgres:
        subprocess.run(["createdb", "--maintenance-db", postgres.url, "empty"], check=True)
        yield request.param, postgres.url, postgres.url.removesuffix("postgres") + "empty"


def test_a_backup_made_in_mid_run_restores_and_the_run_carries_on(databases, model, spawn, cluster, mid_run, tmp_path):
    name, *urls = databases
    old, new = (
        {"DATABASE_URL": url, "EVALSITE_DATA_DIR": str(tmp_path / folder), "EVALSITE_SECRET_KEY": ""}
        for url, folder in zip(urls, ("old", "new"), strict=True)
    )

    def evalsite(site, *arguments):
        return spawn(*arguments, OPENAI_BASE_URL=model.base_url, **site).communicate()[0]

    def follow(step, site):
        commands = re.search(rf"# {step} {name}.*?\n(\n|```)", GUIDE, re.S)[0].strip("`")
        subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=os.environ | site, check=True)

    evalsite(old, "load", mid_run.suite_file(tmp_path))
    workers = cluster(**old)
    evalsite(old, "run", "Shop", "Six", "--no-wait")
    eventually(lambda: mid_run.is_reached and len(workers.said("The case ended: passed.")) == 2)
    (tmp_path / "backup").mkdir()
    follow("Back up", old)
    workers.process.terminate()
    workers.process.wait(30)
    follow("Restore", new)
    model.released.set()
    result = json.loads(evalsite(new, "show", 1, "--wait", "--json"))
    assert ([case["verdict"] for case in result["cases"]], mid_run.plays()) == (["passed"] * 6, [1, 1, 1, 1, 2, 2])
    for key in ("secret.key", "encryption.key"):
        assert (tmp_path / "new" / key).read_text() == (tmp_path / "old" / key).read_text()
