import gettext
import re
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from django.utils import translation

from evalsite.accounts.invitations import invite, send_invitation
from evalsite.core.stored_messages import calendar_day, numeral, stored
from scorecards.score_formula import localized_score
from tests.evalsite.accounts.conftest import mailbox  # noqa: F401
from tests.evalsite.assistant.chat import OperatorChat, causes, failed_run
from tests.support.factories import EvaluationFactory, UserFactory, scenario
from tests.support.pages import Browser
from tests.support.running import run_now

ROOT = Path(__file__).parents[2]


def speaking(row, language):
    row.language = language
    row.save()
    return row


@pytest.mark.parametrize(
    ("accepted", "heading"),
    [("pt-PT,pt;q=0.9", "Entrar"), ("es-MX", "Iniciar sesión"), ("de,es;q=0.5", "Iniciar sesión"), ("de", "Sign in")],
)
def test_a_visitor_gets_their_browsers_language(db, accepted, heading):
    assert Browser().get("/sign-in/", **{"Accept-Language": accepted}).texts("h1") == [heading]


def test_a_chosen_language_holds_in_pages_and_admin_for_that_user_alone(browser, flow):
    page = browser.open("account").press("Save", {"language": "pt-br"})
    assert (page.html.html["lang"], page.texts("h1")) == ("pt-br", ["Conta"])
    assert "Your details are saved" not in page.text
    assert "Fluxos" in browser.get("/admin/", **{"Accept-Language": "es"}).text
    assert Browser(UserFactory(workspace=flow.workspace)).open("account").texts("h1") == ["Account"]


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", "1,000,000 69.6 2 January 2027"),
        ("pt-br", "1.000.000 69,6 2 de janeiro de 2027"),
        ("es", "1\xa0000\xa0000 69,6 2 de enero de 2027"),
    ],
)
def test_a_stored_sentence_writes_numbers_and_days_as_its_reader_does(language, expected):
    values = {"a": numeral(1e6), "b": localized_score(69.6, 70), "c": calendar_day(date(2027, 1, 2))}
    saved = stored("tests.join", "%(a)s %(b)s %(c)s", **values).model_dump_json()
    with translation.override(language):
        assert str(type(values["a"]).model_validate_json(saved)) == expected


@pytest.mark.django_db(transaction=True)
def test_the_judge_is_asked_for_the_workspaces_language_whoever_starts_the_run(flow, lead, model):
    speaking(flow.workspace, "es")
    run_now(EvaluationFactory(flow=flow, scenarios=[scenario(checks=[{"reply": "Greets"}])]), speaking(lead, "pt-br"))
    [asked] = model.asked("judge")
    assert "did not do, in Spanish;" in asked["messages"][0]["content"]


@pytest.mark.django_db(transaction=True)
def test_a_buttons_request_reaches_the_operator_in_the_readers_language(flow, lead, model):
    run, model.operator = failed_run(flow, model), causes({"cases": [1], "part": "test"})
    OperatorChat(speaking(lead, "es"), flow).button("explain", run=run.pk)
    assert "ejecución" in model.asked("operator")[0]["messages"][1]["content"]


def test_an_invitation_is_in_the_workspaces_language_and_a_reset_in_the_users(flow, lead, mailbox):  # noqa: F811
    send_invitation(invite(lead, speaking(flow.workspace, "es"), "nova@example.com", is_admin=False)[0], "link")
    UserFactory(email="ana@example.com", language="pt-br")
    Browser().open("ask_for_reset").press("Send me a link", {"email": "ana@example.com"})
    invitation, reset = (mail.get_content() for mail in mailbox)
    assert ("espacio de trabajo" in invitation, "senha" in reset) == (True, True)


def test_gettext_is_imported_under_no_name_that_makemessages_misses():
    apps = ("evalsite", "evaluations", "scorecards", "simulations", "usage")
    sources = (path for app in apps for path in (ROOT / app).rglob("*.py"))
    assert [path for path in sources if re.search(r"gettext\w* as (?!_\b)", path.read_text())] == []


@pytest.mark.exhaustive
def test_every_message_in_the_source_is_translated_and_compiled(tmp_path):
    """In a copy, this does what `make translations` does. msgfmt also refuses a placeholder that differs."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "tests", "benchmarks", "docs", "*.mo")
    shutil.copytree(ROOT, tmp_path, ignore=ignored, dirs_exist_ok=True)
    extract = [sys.executable, "-m", "evalsite", "makemessages", "--all", "--no-obsolete"]
    environment = {"PATH": str(Path(shutil.which("xgettext")).parent), "EVALSITE_DATA_DIR": str(tmp_path / ".data")}
    subprocess.run(extract, cwd=tmp_path, env=environment, check=True, capture_output=True)
    for locale in ("pt_BR", "es"):
        source = tmp_path / f"evalsite/locale/{locale}/LC_MESSAGES/django.po"
        for missing in ("--untranslated", "--only-fuzzy"):
            assert subprocess.check_output(["msgattrib", missing, source], text=True) == ""
        subprocess.run(["msgfmt", "--check-format", "-o", source.with_suffix(".mo"), source], check=True)
        fresh, committed = (
            gettext.translation("django", root / "evalsite/locale", [locale])._catalog | {"": ""}
            for root in (tmp_path, ROOT)
        )
        assert len(fresh) > 2000
        assert committed == fresh
