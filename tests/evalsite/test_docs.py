"""The manual's links, names, commands and examples. The GitHub job and the sandbox also run beside their features."""

import json
import re
import shlex
from pathlib import Path
from textwrap import dedent

import openpyxl
import pytest
import yaml
from django.core.management import get_commands, load_command_class
from django.utils.text import slugify

from evalsite.cli import COMMANDS
from tests.support.factories import EvaluationFactory
from tests.support.running import command, run_now

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").rglob("*.md"))
MANUAL = [ROOT / "README.md", ROOT / "examples/README.md", *DOCS]
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
# These start a server, call another host or replace the database, so they are only parsed.
NOT_RUN = {"serve", "--server", "backup", "restore"}


def blocks(page, language):
    return [dedent(it) for it in re.findall(rf"```{language}\n(.*?) *```", page.read_text(), re.DOTALL)]


def examples(name, language):
    return blocks(ROOT / "docs/reference" / name, language)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links_of(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in links]


def parser_of(name):
    return load_command_class(get_commands()[name], name).create_parser("evalsite", name)


def options_of(name):
    return {option for action in parser_of(name)._actions for option in action.option_strings}


def test_every_link_and_picture_leads_somewhere():
    for page in PAGES:
        for path, anchor in links_of(page):
            assert path.exists(), (page, path)
            if anchor:
                assert anchor in map(slugify, re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)), (page, anchor)


def test_the_index_lists_every_page_and_every_picture_is_shown():
    index = ROOT / "docs/README.md"
    assert set(DOCS) - {path for path, _anchor in links_of(index)} == {index}
    assert set((ROOT / "docs/images").iterdir()) <= {path for page in MANUAL for path, _anchor in links_of(page)}


def test_every_source_path_in_the_docs_exists():
    source_path = r"`((?:evalsite|evaluations|scorecards|simulations|usage|tests|benchmarks)/[\w/.-]*)`"
    paths = {path for page in PAGES for path in re.findall(source_path, page.read_text())}
    assert "evaluations/actions/start_run.py" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_name_in_bold_is_on_a_screen():
    folders = ("evalsite", "evaluations", "scorecards", "simulations", "usage")
    files = [*ROOT.glob("templates/**/*.html"), *(path for it in folders for path in (ROOT / it).rglob("*.py"))]
    source = "".join(path.read_text() for path in files if "migrations" not in path.parts)
    # A name is the start of a string or an element. Django capitalises a model field's.
    labels = "\n".join(it.strip("+ ").lower() for it in re.split(r'["<>}]', source))
    pages = [ROOT / "docs/tutorial.md", *ROOT.glob("docs/guides/*.md"), *ROOT.glob("docs/reference/*.md")]
    bold = [(page.name, it) for page in pages for it in re.findall(r"(?<!`)\*\*(\w[^*`]*)\*\*", prose_of(page))]
    names = [(page, " ".join(name.split())) for page, text in bold for name in text.split("→")]
    assert ("tutorial.md", "Set as baseline") in names
    assert [(page, name) for page, name in names if f"\n{name.lower()}" not in labels] == []


def test_every_command_option_and_setting_is_documented():
    commands, hosting = ((ROOT / "docs/reference" / name).read_text() for name in ("commands.md", "hosting.md"))
    assert [name for name in COMMANDS if f"| `{name}" not in commands] == []
    known = set(re.findall(r"--[a-z-]+", "".join(page.read_text() for page in DOCS))) | options_of("check")
    assert {option for name in COMMANDS for option in options_of(name)} - known == set()
    source = "".join((ROOT / "evalsite" / name).read_text() for name in ("settings.py", "config/environment.py"))
    assert [name for name in re.findall(r'"(EVALSITE_\w+)"', source) if f"`{name}`" not in hosting] == []


def test_commands_in_sentences_and_tables_have_real_names_and_options():
    mentions = [it for page in MANUAL for it in re.findall(r"`evalsite (\w[^`]*)`", prose_of(page))]
    mentions += re.findall(r"^\| `([^`]+)`", prose_of(ROOT / "docs/reference/commands.md").split("\n\n| Exit")[0], re.M)
    assert len(mentions) > len(COMMANDS)
    for mention in mentions:
        assert set(re.findall(r"--[a-z-]+", mention)) <= options_of(mention.split()[0]), mention


@pytest.fixture
def working_folder(flow, model, load, settings, tmp_path, monkeypatch):
    """What the manual's commands take for granted: the flows Shop and Bot, a baseline, and some files."""
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    setattr(model, "gpt-5-mini", "Hello.")
    production = {"name": "production", "url": model.base_url}
    external = {"protocol": "openai", "url": model.base_url, "model": "agent", "endpoints": [production]}
    refunds = {"name": "Refunds", "simulations": [{"says": ["Hi"], "checks": [{"contains": "Hello"}]}]}
    for described in ({"name": "Shop"}, {"name": "Bot", "external": external}):
        assert load({"format": 1, "flow": described, "evaluations": [refunds]}).status == 0
    command("publish", "Shop")
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    book = openpyxl.Workbook()
    for row in (["message"], ["Can I return this?"]):
        book.active.append(row)
    book.save("refunds.xlsx")


@pytest.mark.django_db(transaction=True)
def test_every_command_in_a_code_block_is_parsed_and_run(working_folder):
    scripts = "".join(script for page in MANUAL for script in blocks(page, "sh"))
    run_ids, ran = {}, set()
    for line in re.findall(r"^evalsite (.*)", scripts, re.MULTILINE):
        typed, _, output = line.partition(" > ")
        name, *arguments = (run_ids.get(word, word) for word in shlex.split(typed, comments=True))
        parser_of(name).parse_args(arguments)
        if NOT_RUN & {name, *arguments}:
            continue
        result = command(name, *arguments)
        assert result.status == 0, (line, result.out, result.err)
        ran.add(name)
        if output:
            Path(output).write_text(result.out)
        if shown := re.search(r"# Started run id (\d+)", line):
            run_ids[shown[1]] = re.search(r"Started run id (\d+)", result.out + result.err)[1]
    assert ran >= {"load", "dump", "run", "compare", "experiment", "add-simulations"}
    assert "<testcase" in Path("junit.xml").read_text()
    assert "Shop" in Path("summary.md").read_text()


def as_suite(example):
    """Puts a fragment in its place in a suite file."""
    if "monitors" in example:
        return {"format": 1, "flow": {"name": "Bike shop"}} | example
    if "external" in example:
        return {"format": 1, "flow": {"name": "Bot"} | example}
    parameters = {"properties": {name: {"type": "string"} for name in ("frame", "store", "tags", "filter")}}
    return {
        "format": 1,
        "flow": {"name": "Tools", "connectors": [{"name": "find", "parameters": parameters} | example]},
    }


def test_every_yaml_example_loads(db, load):
    found = [(page.name, text, yaml.safe_load(text)) for page in MANUAL for text in blocks(page, "yaml")]
    assert [page for page, _text, example in found if "jobs" in example] == ["ci.md"]
    for page, text, example in found:
        if "jobs" not in example:
            # Evalsite reads `Yes` and `No` as text, so a whole file is loaded as it is written.
            result = load(text if "format" in example else json.loads(json.dumps(as_suite(example), default=str)))
            assert result.status == 0, (page, text, result.err)


def test_the_suite_file(db, load):
    whole, *endpoints, _monitors = map(yaml.safe_load, examples("suite-files.md", "yaml"))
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


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_the_conversations(flow, tmp_path, kind):
    (file := tmp_path / f"example.{kind}").write_text(examples("import-formats.md", kind)[0])
    assert command("ingest", "Shop", file).status == 0
    conversation = json.loads(command("conversations", "Shop").out)
    assert (conversation["id"], [it["role"] for it in conversation["transcript"]]) == ("1042", ["customer", "agent"])


@pytest.mark.django_db(transaction=True)
def test_the_reference_names_every_key_of_a_result(flow, model):
    result = json.loads(command("show", run_now(EvaluationFactory(flow=flow)).pk, "--json").out)
    page = (ROOT / "docs/reference/commands.md").read_text()
    [case] = result["cases"]
    assert [key for key in [*result, *case, *case["grades"][0]] if not re.search(rf"[`.]{key}[`\[]", page)] == []
