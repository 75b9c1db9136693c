"""The manual's links and examples. Those for backups, GitHub and external agents are run beside their features."""

import json
import re
import shlex
from pathlib import Path

import openpyxl
import pytest
import yaml
from django.utils.text import slugify

from evalsite.cli import COMMANDS
from evalsite.flows.actions import edit_draft
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.factories import EvaluationFactory
from tests.support.running import command, run_now

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/reference" / page).read_text(), re.DOTALL)


def statuses_of(script):
    return [command(*shlex.split(line, comments=True)[1:]).status for line in script.splitlines()]


def test_every_link_leads_somewhere():
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                assert anchor in map(slugify, re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)), (page, anchor)


def test_every_source_path_in_the_docs_exists():
    source_path = r"`((?:evalsite|evaluations|scorecards|simulations|usage|tests|benchmarks)/[\w/.-]*)`"
    paths = {path for page in PAGES for path in re.findall(source_path, page.read_text())}
    assert "evaluations/actions/start_run.py" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_command_and_setting_is_documented():
    commands, hosting = ((ROOT / "docs/reference" / name).read_text() for name in ("commands.md", "hosting.md"))
    assert [name for name in COMMANDS if f"| `{name}" not in commands] == []
    source = "".join((ROOT / "evalsite" / name).read_text() for name in ("settings.py", "config/environment.py"))
    assert [name for name in re.findall(r'"(EVALSITE_\w+)"', source) if f"`{name}`" not in hosting] == []


def test_the_suite_file(db, load):
    whole, *endpoints = map(yaml.safe_load, examples("suite-files.md", "yaml"))
    assert load(examples("suite-files.md", "yaml")[0]).status == 0
    dumped = yaml.safe_load(command("dump", "Bike shop").out)
    assert {it["name"] for it in dumped["evaluations"]} == {it["name"] for it in whole["evaluations"]}
    connector = dumped["flow"]["connectors"][0]
    connector["parameters"]["properties"] |= {name: {"type": "string"} for name in ("store", "tags", "filter")}
    assert len(endpoints) == 3
    for endpoint in endpoints:
        dumped["flow"]["connectors"][0] = connector | endpoint
        assert load(dumped).status == 0
        assert yaml.safe_load(command("dump", "Bike shop").out)["flow"]["connectors"][0].keys() >= endpoint.keys()


def test_the_suite_file_with_records(db, load):
    assert load(examples("actions.md", "yaml")[0]).status == 0


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_the_conversations(flow, tmp_path, kind):
    (file := tmp_path / f"example.{kind}").write_text(examples("import-formats.md", kind)[0])
    assert command("ingest", "Shop", file).status == 0
    conversation = json.loads(command("conversations", "Shop").out)
    assert (conversation["id"], [it["role"] for it in conversation["transcript"]]) == ("1042", ["customer", "agent"])


@pytest.mark.django_db(transaction=True)
def test_adding_a_spreadsheet_checking_the_release_and_publishing(flow, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book = openpyxl.Workbook()
    for row in (["message"], ["Can I return this?"]):
        book.active.append(row)
    book.save("refunds.xlsx")
    assert statuses_of(examples("writing-suites.md", "sh")[0]) == [0]
    command("publish", "Shop")
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(instructions="Be kind."))
    assert statuses_of(examples("releases.md", "sh")[0]) == [0, 0]
    assert "Can I return this?" in Path("junit.xml").read_text()
    assert "Shop" in Path("summary.md").read_text()


@pytest.mark.django_db(transaction=True)
def test_the_reference_names_every_key_of_a_result(flow, model):
    result = json.loads(command("show", run_now(EvaluationFactory(flow=flow)).pk, "--json").out)
    page = (ROOT / "docs/reference/commands.md").read_text()
    [case] = result["cases"]
    assert [key for key in [*result, *case, *case["grades"][0]] if not re.search(rf"[`.]{key}[`\[]", page)] == []
