"""How two snapshots differ, and undoing one edit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalsite.core.errors import UserError
from evalsite.flows.config import FlowConfig
from evalsite.flows.transcript import ConnectorCall, Handoff, ProcedureStart
from evalsite.releases.flow_diff import edits_between, revert_edit, was_used
from evalsite.releases.text_diff import spans_between
from tests.support.factories import SHOP

EDITED = SHOP.changed(
    instructions="You answer for a big shop.",
    temperature=0,
    guidance=[{"text": "Be very brief."}, {"text": "Offer postage.", "audience": "Premium"}, {"text": "Smile."}],
    articles=[SHOP.articles[1], {"title": "Gifts"}],
    procedures=[SHOP.procedures[0].changed(steps="Refund it."), SHOP.procedures[1]],
    connectors=SHOP.connectors[1:],
    teams=["Billing"],
)


def named(edits):
    return [f"{edit.label} {edit.name} {edit.verb}".replace("  ", " ") for edit in edits]


def test_each_part_that_differs_is_one_edit():
    assert named(edits_between(SHOP, EDITED)) == [
        "Procedure Refund changed",
        "Connector get_order removed",
        "Guidance changed",
        "Guidance changed",
        "Guidance added",
        "Instructions changed",
        "Teams changed",
        "Temperature changed",
        "Article Gifts added",
        "Article Returns removed",
    ]
    assert edits_between(SHOP, SHOP.changed(guidance=SHOP.guidance[::-1], articles=SHOP.articles[::-1])) == []


def test_an_edit_is_used_only_through_an_event_or_the_prompt():
    def met(transcript, **attributes):
        return [edit for edit in edits_between(SHOP, EDITED) if was_used(edit, SHOP, transcript, attributes)]

    always = met([ProcedureStart(name="Refund", frozen=True), Handoff(to="team", name="Billing")])
    assert named(always) == ["Guidance changed", "Instructions changed", "Temperature changed"]
    busy = met(
        [ProcedureStart(name="Refund"), ConnectorCall(name="get_order"), Handoff(to="team", name="Support")],
        plan="premium",
    )
    assert named(edit for edit in busy if edit not in always) == [
        "Procedure Refund changed",
        "Connector get_order removed",
        "Guidance changed",
        "Teams changed",
    ]


@settings(max_examples=15)
@given(st.permutations(edits_between(SHOP, EDITED)))
def test_undoing_every_edit_in_any_order_gives_the_old_snapshot(edits):
    draft = EDITED
    for edit in edits:
        draft = revert_edit(edit, draft, SHOP)
    assert draft.fingerprint() == SHOP.fingerprint()


def test_a_part_that_was_changed_again_is_not_undone():
    [edit] = edits_between(SHOP, SHOP.changed(instructions="Second"))
    with pytest.raises(UserError, match="changed again"):
        revert_edit(edit, SHOP.changed(instructions="Third"), SHOP)


@given(*[st.text("ab .\n!é", max_size=60)] * 2)
def test_a_diff_holds_both_texts(old, new):
    spans = spans_between(old, new)
    assert "".join(text for kind, text in spans if kind != "added") == old
    assert "".join(text for kind, text in spans if kind != "removed") == new


def test_a_long_text_shows_only_what_is_around_its_change():
    filler = "".join(f"This is sentence {number}. " for number in range(400))
    spans = spans_between(f"{filler}Wait 30 days. {filler}", f"{filler}Wait 60 days. {filler}")
    assert [kind for kind, _text in spans] == ["skipped", "same", "removed", "added", "same", "skipped"]
    assert [text for _kind, text in spans[2:4]] == ["30 ", "60 "]


def test_a_line_break_that_the_form_stripped_is_not_shown_as_a_change():
    part = SHOP.procedures[0]
    old, new = (
        SHOP.changed(procedures=[it]) for it in (part.changed(steps="Go.\n"), part.changed(steps="Go.", when="Now"))
    )
    assert [str(label) for label, _spans in edits_between(old, new)[0].texts] == ["When"]


def test_an_external_agents_version_label_is_never_undone():
    def config(version, **fields):
        other = {"name": "live", "url": "https://live.example", "version": f"{version}.1"}
        external = {"protocol": "openai", "url": "https://agent.example", "version": version, "endpoints": [other]}
        return FlowConfig(external=external | fields)

    old = config("1")
    assert [edit.can_be_undone for edit in edits_between(old, config("2"))] == [False]
    [edit] = edits_between(old, new := config("2", concurrency=9))
    assert (edit.can_be_undone, revert_edit(edit, new, old)) == (True, config("2"))
    [edit] = edits_between(old, moved := config("2", url="https://next.example"))
    assert revert_edit(edit, moved, old).external.version == "1"
