"""Publish a snapshot: find the release check that applies to it, and require a reason if that is not clear."""

from dataclasses import dataclass

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.core.text import storable
from evalsite.flows.actions import freeze_draft, publish
from evalsite.flows.indexing.status import method_to_freeze
from evalsite.flows.models import Flow, Snapshot
from evalsite.releases.check_plan import PlannedEvaluation, planned_evaluations, suite_hash_of
from evalsite.releases.check_result import CheckState, ReleaseCheckResult
from evalsite.releases.models import FlowBudgets, Publication, ReleaseCheck
from evalsite.releases.release_checks import result_of, save_result
from evalsite.workspaces.access import Actor, Level, require_access, user_of
from evalsite.workspaces.audit import Kind, audit

CHECKS_CONSIDERED = 10
MAX_REASON = 1000


@dataclass(frozen=True)
class PublishGate:
    """The release check that applies to a snapshot that is about to be published, and what it allows."""

    flow: Flow
    state: CheckState
    check: ReleaseCheck | None = None
    result: ReleaseCheckResult | None = None
    # True if a later check was clear, but had too few trials to overrule this one.
    outweighs_a_later_check: bool = False

    @classmethod
    def of(
        cls, flow: Flow, content: str, snapshot: Snapshot | None = None, planned: list[PlannedEvaluation] | None = None
    ) -> "PublishGate":
        """Find the check of `snapshot`, or else the draft, against the published one. `content` is its fingerprint."""
        search = snapshot.search if snapshot else method_to_freeze(flow, flow.draft.config.articles)
        checks = flow.release_checks.filter(
            snapshot__fingerprint=content, snapshot__search=search, against=flow.published_id, is_candidate=False
        )
        if not (latest := checks.first()):
            return cls(flow, CheckState.NOT_CHECKED)
        suite_hash = suite_hash_of(planned or planned_evaluations(flow), FlowBudgets.of(flow))
        current = list(checks.filter(suite_hash=suite_hash)[:CHECKS_CONSIDERED])
        check = current[0] if current else latest
        result = result_of(check)
        if not current and result.state != CheckState.RUNNING:
            return cls(flow, CheckState.OUTDATED, check, result)
        # An external agent, or one on another model, may have been fixed without a new snapshot.
        if result.state == CheckState.CLEAR and result.agent_model:
            for earlier in current[1:]:
                found = result_of(earlier)
                if found.agent_model == result.agent_model and found.repeats_to_overrule > result.repeats:
                    return cls(flow, CheckState.BROKE, earlier, found, outweighs_a_later_check=True)
        return cls(flow, result.state, check, result)

    @property
    def label(self) -> str:
        return self.result.label if self.result and self.result.state == self.state else self.state

    @property
    def needs_reason(self) -> bool:
        return self.flow.requires_release_check and self.state != CheckState.CLEAR


@transaction.atomic
def publish_release(
    actor: Actor, flow: Flow, snapshot: Snapshot | None = None, *, reason: str = "", seen: str = ""
) -> Publication:
    """Publish `snapshot`, or else the draft. Refuse if its fingerprint is no longer `seen`, which the page showed."""
    require_access(actor, Level.EDIT, flow)
    snapshot = snapshot or freeze_draft(actor, flow)
    if seen and seen != snapshot.fingerprint:
        raise UserError(
            _("The draft has changed since this page was opened. Look at it again before you set it as the baseline.")
        )
    flow = Flow.objects.select_for_update(no_key=True).get(pk=flow.pk)
    gate, reason = PublishGate.of(flow, snapshot.fingerprint, snapshot), storable(reason).strip()
    if len(reason) > MAX_REASON:
        raise UserError(_("A reason has at most %(most)s characters.") % {"most": MAX_REASON})
    if gate.needs_reason and not reason:
        raise UserError(
            _("This flow gets a new baseline only after a clear release check, or else with a written reason.")
        )
    if gate.needs_reason:
        text = stored(
            "audit.published_unchecked",
            "Set snapshot %(number)s of “%(flow)s” as the baseline without a clear release check: %(reason)s",
            number=snapshot.number,
            flow=flow.name,
            reason=reason,
        )
        audit(actor, flow.workspace, Kind.SETTINGS, text)
    if gate.check:
        save_result(gate.check)
    publish(actor, flow, snapshot, has_passed_the_gate=True)
    return flow.publications.create(
        snapshot=snapshot, release_check=gate.check, state=gate.label, reason=reason, published_by=user_of(actor)
    )


@transaction.atomic
def require_checks(actor: Actor, flow: Flow, *, is_required: bool) -> None:
    require_access(actor, Level.EDIT, flow)
    changed = Flow.objects.filter(pk=flow.pk).exclude(requires_release_check=is_required)
    if changed.update(requires_release_check=is_required):
        name = flow.name
        on = stored(
            "audit.check_required",
            "A new baseline of “%(flow)s” now takes a clear release check, or a reason.",
            flow=name,
        )
        off = stored(
            "audit.check_not_required", "A new baseline of “%(flow)s” no longer takes a release check.", flow=name
        )
        audit(actor, flow.workspace, Kind.SETTINGS, on if is_required else off)
