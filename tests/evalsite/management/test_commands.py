import json
import os
import re
import subprocess
import sys
from urllib.request import urlopen

import pytest
from django.core.management import get_commands, load_command_class

from evalsite import cli
from evaluations.models import Run
from tests.support.factories import EvaluationFactory, FlowFactory, scenario
from tests.support.model_server import call, failure
from tests.support.running import command, eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def refunds(flow):
    checks = [{"connector": "get_order"}, {"reply": "Greets"}]
    return EvaluationFactory(flow=flow, name="Refunds", scenarios=[scenario(title="Broken", checks=checks)])


def test_run_prints_the_result_as_one_json_value(model, refunds, spawn):
    model.agent = [call("get_order", order_id="A1"), "Hello."]
    process = spawn("run", "shop", "REFUNDS", "--json", OPENAI_BASE_URL=model.base_url)
    result, run = json.loads(process.communicate(timeout=60)[0]), Run.objects.get()
    assert process.returncode == 0
    top = {"id": run.pk, "evaluation": "Refunds", "status": "completed", "message": "", "score": None, "criteria": {}}
    assert result.items() >= (top | {"snapshot": run.snapshot.fingerprint}).items()
    assert result["counts"] == {"total": 1, "passed": 1, "failed": 0, "errors": 0, "scored": 0}
    (case,) = result["cases"]
    assert case.items() >= {"title": "Broken", "status": "done", "ending": "script_end", "verdict": "passed"}.items()
    assert [case[key] for key in ("persona", "error", "score", "quality")] == [None] * 4
    assert case["grades"][1].items() >= {"kind": "check", "name": "Greets", "status": "graded", "value": 100}.items()
    assert [(entry["role"], entry.get("type"), entry.get("name")) for entry in case["transcript"]] == [
        ("customer", None, None),
        ("event", "connector", "get_order"),
        ("agent", None, None),
    ]


@pytest.mark.parametrize(
    ("answer", "status", "shown"),
    [("Hi", 1, "Never called get_order."), (failure(400), 2, "Model provider:"), (failure(401), 2, "OPENAI_API_KEY")],
)
def test_run_exits_with_what_happened(model, refunds, answer, status, shown):
    model.agent = answer
    printed = command("run", "Shop", "Refunds")
    assert printed.status == status
    assert shown in printed.out + printed.err


def test_no_wait_leaves_the_run_for_show_to_work_on(model, refunds):
    started = json.loads(command("run", "Shop", "Refunds", "--no-wait", "--json").out)
    assert (started["status"], model.requests) == ("evaluating", [])
    assert "Evaluating: 0 of 1 done." in command("show", "last").out
    waited = command("show", started["id"], "--wait", "--json")
    assert (waited.status, json.loads(waited.out)["status"]) == (1, "completed")


def test_cancel_is_final(model, refunds):
    command("run", "Shop", "Refunds", "--no-wait")
    assert command("cancel", "last").out == "Cancelled after 0 of 1.\n"
    assert (command("cancel", "last").status, command("show", "last", "--wait").status, model.requests) == (2, 2, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "Shp", "Refunds"], "There is no flow “Shp”. There are: “Shop”."),
        (["run", "Shop", "Nope"], "no evaluation “Nope”"),
        (["run", "Shop", "Refunds"], "No model is connected"),
        (["show", "last"], "There is no run"),
        (["show", "9" * 30], "There is no run"),
        (["dump", "Shop", "--workspace", "Nope"], "no workspace “Nope”"),
        (["load", "missing.yaml"], "cannot be read"),
        (["serve", "--port", "70000"], "A port is a number"),
    ],
)
def test_a_user_error_is_a_plain_message_and_status_2(refunds, arguments, message):
    printed = command(*arguments)
    assert (printed.status, printed.out) == (2, "")
    assert message in printed.err


def test_a_workspace_must_be_named_where_there_are_several(flow):
    other = FlowFactory()
    assert "--workspace" in command("dump", "Shop").err
    assert command("dump", "Shop", "--workspace", other.workspace.name).status == 0


def test_users_text_cannot_drive_the_terminal(model, flow):
    EvaluationFactory(flow=flow, name="Odd", scenarios=[scenario(title="\x1b[2J\n::error::x")])
    assert command("run", "Shop", "Odd").out.splitlines()[0].endswith(" \ufffd[2J ::error::x")


# Libraries that only some work needs, by the names that they are imported under.
LOADED_ON_USE = {
    *("a2a", "aiohttp", "babel", "faker", "genai_prices", "google", "httpx2", "huggingface_hub", "mammoth", "mcp"),
    *("numpy", "onnxruntime", "openai", "openpyxl", "opentelemetry", "pdfplumber", "phonenumbers", "protego", "rich"),
    *("scipy", "sentencepiece", "spellchecker", "tokenizers"),
}


def imported_by(process):
    return set(re.findall(r"\| +(\w+)$", process.communicate(timeout=60)[1], re.MULTILINE))


def test_help_starts_without_setting_django_up(spawn):
    imported = imported_by(spawn("--help", PYTHONPROFILEIMPORTTIME="1"))
    assert imported & {"argparse", "pydantic", "asgiref", *LOADED_ON_USE} == {"argparse"}


def test_a_command_starts_without_the_libraries_of_other_work_or_of_pages(spawn):
    imported = imported_by(spawn("show", "last", PYTHONPROFILEIMPORTTIME="1"))
    of_pages = {"charset_normalizer", "markdown_it", "ninja", "requests"}
    assert imported & {"pydantic", *of_pages, *LOADED_ON_USE} == {"pydantic"}


def test_every_view_loads_without_the_libraries_of_other_work(spawn):
    imported = imported_by(spawn("check", "--tag", "urls", PYTHONPROFILEIMPORTTIME="1"))
    assert imported & {"ninja", *LOADED_ON_USE} == {"ninja"}


def test_every_command_that_takes_a_server_loads_without_the_sites_apps():
    script = f"""
import django, importlib
django.setup()
for name in {sorted(cli.REMOTE_COMMANDS)}:
    importlib.import_module("evalsite.management.commands." + name)
"""
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "evalsite.config.client_settings"}
    loaded = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (loaded.returncode, loaded.stderr) == (0, "")


def test_help_lists_every_command_with_the_summary_that_its_own_help_gives(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["evalsite", "--help"])
    cli.main()
    listed = dict(re.findall(r"^  (\S+) +(.+)", capsys.readouterr().out, re.MULTILINE))
    ours = {name for name, app in get_commands().items() if app == "evalsite"} - {"makemessages"}
    parsers = {name: load_command_class("evalsite", name).create_parser("evalsite", name) for name in ours}
    assert listed == {name: parser.description for name, parser in parsers.items()}


def test_a_bad_setting_is_a_plain_message(spawn):
    process = spawn("show", "last", EVALSITE_CONCURRENCY="many")
    assert process.communicate(timeout=60)[1] == "EVALSITE_CONCURRENCY must be a number from 1 to 1000, not “many”.\n"
    assert process.returncode == 2


def test_serve_answers_with_pages_and_static_files_and_its_worker_plays_runs(model, refunds, spawn):
    server = spawn("serve", "--port", 0, OPENAI_BASE_URL=model.base_url)
    address = re.search(r"http://\S+", server.stdout.readline())[0]
    for path, text in {"healthz": b"ok", "": b"Sign in", "static/css/base.css": b"--accent"}.items():
        with urlopen(address + path) as answer:
            assert text in answer.read()
    command("run", "Shop", "Refunds", "--no-wait")
    assert eventually(Run.objects.filter(status="completed").exists)
