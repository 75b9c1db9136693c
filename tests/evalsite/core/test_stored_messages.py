import json
from pathlib import Path

import pytest
from django.core.management import CommandError
from django.utils import translation
from django.utils.translation import trans_real

from evalsite.core import stored_messages
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import (
    PLACEHOLDER,
    WORDINGS_FILE,
    StoredMessage,
    known_wordings,
    require_stored,
    stored,
)
from evalsite.core.translation import gettext_lazy
from evalsite.management.commands import makemessages
from evalsite.workspaces.models import Notification

# Every wording that the first release could save, under the code that it was given later. Never edit it.
RELEASED = json.loads((Path(__file__).parent / "released_messages.json").read_text("utf-8"))
NEVER_CALLED, STARTED = "Never called %(name)s.", "Started the procedure %(name)s."


def shown(message, *languages):
    texts = []
    for language in languages:
        with translation.override(language):
            texts.append(str(message))
    return texts


def test_the_wordings_file_is_up_to_date():
    """Fails after a code is added, reworded or removed, until `make translations` has run."""
    fresh = makemessages.updated_wordings(known_wordings(), makemessages.messages_in_source())
    assert fresh.splitlines() == WORDINGS_FILE.read_text("utf-8").splitlines()


def test_no_wording_has_a_stray_percent_sign():
    """It would break the formatting of every page that shows the message."""
    wordings = [wording for wordings in known_wordings().values() for wording in wordings]
    assert [it for it in wordings if "%" in PLACEHOLDER.sub("", it.replace("%%", ""))] == []


def test_updating_the_file_keeps_old_wordings_and_retired_codes():
    updated = makemessages.updated_wordings({"a": ["Tpyo"], "b": ["Gone"]}, [("a", "Typo"), ("a", "Typo")])
    assert json.loads(updated) == {"in_use": {"a": ["Typo", "Tpyo"]}, "retired": {"b": ["Gone"]}}


@pytest.mark.parametrize(
    ("calls", "complaint"),
    [
        ('stored("a", "One"), stored("a", "Two")', "The code a has two wordings"),
        ('stored("a", wording)', "as literals"),
        ('stored("a", "%(b)s", b=_("Two"))', "cannot hold translated text"),
        ('verbatim(gettext("One"))', "cannot hold translated text"),
    ],
)
def test_makemessages_refuses_a_call_that_would_break_history(tmp_path, monkeypatch, calls, complaint):
    (tmp_path / "usage").mkdir()
    (tmp_path / "usage/new.py").write_text(f"from evalsite.core.stored_messages import stored\n{calls}")
    monkeypatch.setattr(makemessages, "ROOT", tmp_path)
    with pytest.raises(CommandError, match=complaint):
        makemessages.updated_wordings({}, makemessages.messages_in_source())


@pytest.mark.parametrize("language", ["pt-br", "es"])
def test_every_released_message_keeps_its_code_and_its_translation(language):
    catalogue = trans_real.translation(language)._catalog
    for code, wording in RELEASED.items():
        assert wording in known_wordings()[code]
        assert wording in catalogue
        row = StoredMessage(template=wording, values=dict.fromkeys(PLACEHOLDER.findall(wording), "x"))
        todays = known_wordings()[row._key()]
        fitting = [it for it in todays if it in catalogue and set(PLACEHOLDER.findall(it)) <= set(row.values)]
        assert shown(row, language)[0] in [catalogue[it] % row.values for it in fitting]


@pytest.mark.parametrize("code", ["check.never_called", ""])
@pytest.mark.parametrize(
    ("today", "english", "spanish"),
    [
        (STARTED, "Started the procedure refund.", STARTED),
        ("Did not call %(name)s.", "Did not call refund.", NEVER_CALLED),
        ("Called %(name)s, but without %(wanted)s.", "Never called refund.", NEVER_CALLED),
    ],
    ids=["translated", "not yet translated", "needs another value"],
)
def test_a_saved_message_follows_the_rewording_of_its_code(monkeypatch, code, today, english, spanish):
    row = StoredMessage(code=code, template=NEVER_CALLED, values={"name": "refund"})
    monkeypatch.setattr(stored_messages, "known_wordings", lambda: {"check.never_called": [today, NEVER_CALLED]})
    in_spanish = trans_real.translation("es")._catalog[spanish] % row.values
    assert shown(row, "en", "es") == [english, in_spanish]
    assert row == stored("check.never_called", today, name="refund") != stored("check.never_called", today, name="b")


def test_a_wording_that_the_file_does_not_have_yet_is_shown_in_english_only():
    message = stored("check.never_called", "Did not call %(name)s.", name="refund")
    before = stored("check.never_called", NEVER_CALLED, name="refund")
    assert shown(message, "en", "es") == ["Did not call refund.", *shown(before, "es")]


@pytest.mark.parametrize("gettext", [translation.gettext, translation.gettext_lazy, gettext_lazy])
def test_translated_text_cannot_be_saved_unnoticed(gettext):
    error = UserError(gettext("This cannot be empty."))
    with pytest.warns(RuntimeWarning, match="stored"):
        assert str(require_stored(error.reason)) == "This cannot be empty."
    with pytest.raises(TypeError, match="stored"):
        Notification._meta.get_field("text").get_prep_value(error.reason)


def test_lazy_text_with_values_is_translated_when_it_is_shown():
    assert shown(gettext_lazy("Row %(number)s") % {"number": 2}, "en", "pt-br") == ["Row 2", "Linha 2"]
