"""“Use this one”: puts what a variant changed in the draft."""

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.experiments.models import Variant
from evalsite.flows.actions import replace_draft
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.releases.flow_diff import edits_between
from evalsite.workspaces.access import Actor, Level, require_access

SETTINGS = ("model", "reasoning_effort", "instructions")


class DraftChanged(UserError):
    """Using the variant would undo edits that were made after the experiment started."""

    def __init__(self, draft: FlowConfig, result: FlowConfig) -> None:
        super().__init__(_("The draft has been edited since the experiment started, and this would undo that."))
        self.fingerprint, self.edits = draft.fingerprint(), edits_between(draft, result)


@transaction.atomic
def use_variant(actor: Actor, variant: Variant, *, overwrite: str = "") -> bool:
    """Returns whether the draft is now just what the variant played. The old draft is kept as a snapshot.

    Raises DraftChanged unless `overwrite` is the fingerprint that it gave.
    """
    flow = variant.experiment.flow
    require_access(actor, Level.EDIT, flow)
    draft = Draft.objects.select_for_update().get(flow=flow).config
    if variant.run.settings.is_external:
        raise UserError(_("This agent runs elsewhere, so there is nothing to put in the draft."))
    if needs_other_provider(variant):
        raise UserError(
            _(
                "This variant used another provider than the workspace's agents do. An admin must first give the "
                "agent's role to that provider, under Settings → Models. That applies to every flow."
            )
        )
    result, undoes_edits = _applied(variant, draft)
    if undoes_edits and overwrite != draft.fingerprint():
        raise DraftChanged(draft, result)
    replace_draft(actor, flow, result)
    return result.fingerprint() == variant.run.snapshot.fingerprint


def needs_other_provider(variant: Variant) -> bool:
    """A draft names only a model. Its provider is the workspace's choice."""
    today = model_roles_of(variant.experiment.flow.workspace_id).provider_ids.get("agent")
    used: int | None = variant.run.settings.providers.get("agent")
    return used != today


def would_change(variant: Variant, draft: FlowConfig) -> bool:
    if variant.run.settings.is_external:
        return False
    return needs_other_provider(variant) or _applied(variant, draft)[0].fingerprint() != draft.fingerprint()


def is_draft(variant: Variant, draft: FlowConfig) -> bool:
    """Whether the draft has become this variant since the experiment started."""
    is_same = draft.fingerprint() == variant.run.snapshot.fingerprint != variant.experiment.draft.fingerprint
    return is_same and not needs_other_provider(variant)


def _applied(variant: Variant, draft: FlowConfig) -> tuple[FlowConfig, bool]:
    """The draft with the variant's changes, and whether they replace later edits."""
    start, played = variant.experiment.draft, variant.run.snapshot
    # Adding this variant's changes to another's would give a combination that nobody played.
    is_a_variant = variant.experiment.variants.filter(run__snapshot__fingerprint=draft.fingerprint()).exists()
    # An external agent's draft can hold none of the settings.
    if variant.spec.snapshot or draft.external or is_a_variant:
        return played.config, draft.fingerprint() not in (start.fingerprint, played.fingerprint)
    before, after, now = (it.model_dump(include=set(SETTINGS)) for it in (start.config, played.config, draft))
    changes = {name: after[name] for name in SETTINGS if after[name] not in (before[name], now[name])}
    return draft.changed(**changes), any(now[name] != before[name] for name in changes)
