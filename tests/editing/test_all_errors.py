"""A form shows all its errors at once: those of its fields, of its rows, and of the rules between them."""

import pytest

from tests.editing.edit_pages import EDIT_PAGES
from tests.support.factories import EvaluationFactory, ScorecardFactory
from tests.support.pages import as_rows

NOTHING_TO_SAY = "The customer has nothing to say. Give a message, or follow-up instructions."
TAKEN = "The name “Taken” is already in use. Choose another."
REQUIRED = "This field is required."
CRITERION = {"name": "", "weight": "-1", "options": [{"name": "Good", "value": ""}, {"name": "good", "value": ""}]}

MISTAKES = [
    (
        "simulations.forms.ScenarioForm",
        {
            "says-0-text": "",
            "follow_up": "",
            "max_turns": "0",
            "persona": "other",
            "name": "",
            "description": "Rude to all",
        }
        | as_rows("checks", [{"kind": "reply"}]),
        [
            "What the agent's replies do: This cannot be empty.",
            "Most customer turns: This must be 1 or more.",
            NOTHING_TO_SAY,
            "Name of the persona: This cannot be empty.",
        ],
    ),
    (
        "scorecards.forms.ScorecardForm",
        {"card-name": "Taken", "card-pass_mark": "101"} | as_rows("card-criteria", [CRITERION]),
        [
            f"Criterion: {REQUIRED}",
            "Weight: This must be 0 or more.",
            "Rating options: The name “good” is used twice.",
            "Rating options: The option “Good” needs a value from 0 to 100.",
            "Rating options: The option “good” needs a value from 0 to 100.",
            "Pass mark: This must be 100 or less.",
            TAKEN,
        ],
    ),
    (
        "evaluations.forms.GeneratedForm",
        {"name": "Taken", "behaviour": "Short", "conversations": "many", "pass_mark": "101"},
        [
            "Conversations: Enter a number.",
            "Behaviour to test: This needs at least 20 characters.",
            "Pass mark: This must be 100 or less.",
            TAKEN,
        ],
    ),
    (
        "evalsite.monitors.forms.MonitorForm",
        {"name": "", "percent": "200", "alert_window": "0"},
        [
            f"Name: {REQUIRED}",
            "Random share, in percent: This must be 100 or less.",
            "Over this many latest conversations: This must be 1 or more.",
        ],
    ),
    (
        "evalsite.flows.forms.parts.ConnectorForm",
        {"name": "look up", "verb": "get", "table": "", "enabled": "on", "url": ""},
        [
            f"Table: {REQUIRED}",
            f"Address: {REQUIRED}",
            "Name: Use up to 64 letters without accents, digits, _ and -, such as get_order.",
        ],
    ),
    (
        "evalsite.releases.forms.BudgetsForm",
        {"cost_rise_percent": "some", "median_reply_seconds": "0"},
        [
            "Largest rise in cost, in percent: Enter a number.",
            "Longest median reply time, in seconds: This must be more than 0.",
        ],
    ),
    # One mistake brings no others with it, and the stored name is not taken.
    ("evalsite.monitors.forms.MonitorForm", {"percent": "all"}, []),
    ("simulations.forms.ScenarioForm", {"max_turns": ""}, []),
]


@pytest.mark.parametrize(("form", "typed", "expected"), MISTAKES)
def test_a_form_lists_every_mistake(browser, flow, form, typed, expected):
    EvaluationFactory(flow=flow, name="Taken")
    ScorecardFactory(workspace=flow.workspace, name="Taken")
    page = browser.get(EDIT_PAGES[form].address(flow)).press("Save", typed)
    assert sorted(page.texts(".error-summary li")) == sorted(expected)
    assert page.texts(".errorlist")
