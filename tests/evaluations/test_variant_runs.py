"""Runs of an agent that is not the draft."""

import json

import pytest

from evalsite.flows.actions import edit_draft, freeze_draft
from evalsite.flows.models import Draft
from evalsite.operations.lookup import Finder, NotFound
from evaluations.actions.start_variant import start_variant
from evaluations.history import by_latest_run, recent_results
from evaluations.models import Run
from tests.support.factories import SHOP, EvaluationFactory
from tests.support.running import finish

OTHER = SHOP.changed(instructions="ANOTHER AGENT")


def start(user, evaluation, purpose):
    return start_variant(user, evaluation, OTHER, [it.planned for it in evaluation.simulations.all()], purpose)


@pytest.mark.django_db(transaction=True)
def test_a_variant_is_played_and_is_nobodys_latest_result(model, flow, lead):
    evaluation = EvaluationFactory(flow=flow)
    for purpose in Run.VARIANTS:
        assert finish(start(lead, evaluation, purpose)).status == "completed"
    assert json.dumps(model.requests).count("ANOTHER AGENT") == len(Run.VARIANTS)
    assert Draft.objects.get(flow=flow).config.fingerprint() == SHOP.fingerprint()
    assert not recent_results(evaluation)
    assert by_latest_run(flow.evaluations.all(), []).get().run_id is None
    assert not lead.notifications.exists()
    with pytest.raises(NotFound):
        Finder(lead).run("last")


def test_a_variants_snapshot_is_listed_only_once_the_draft_has_had_its_content(model, flow, lead, client):
    snapshot = start(lead, EvaluationFactory(flow=flow), Run.Purpose.EXPERIMENT).snapshot
    client.force_login(lead)
    assert str(snapshot) not in client.get(f"/flows/{flow.pk}/snapshots/").text
    edit_draft(lead, flow, lambda _draft: OTHER)
    assert freeze_draft(lead, flow) == snapshot
    assert str(snapshot) in client.get(f"/flows/{flow.pk}/snapshots/").text
