"""The functions that change a flow: its draft, its snapshots and its connection evidence."""

from collections.abc import Callable, Iterable, Mapping

from django.apps import apps
from django.db import transaction
from django.db.models import Max, QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import require_unique
from evalsite.core.http.addresses import origin_of
from evalsite.core.stored_messages import stored
from evalsite.flows.config import FlowConfig
from evalsite.flows.connection import ExternalConnection, OtherEndpoint
from evalsite.flows.connection_evidence import evidence_key, settings_to_prove
from evalsite.flows.credentials import credential_of_endpoint, remove_key
from evalsite.flows.indexing.status import method_to_freeze
from evalsite.flows.models import ConnectionEvidence, Draft, Flow, Snapshot
from evalsite.flows.parts import find_part, with_part
from evalsite.flows.records.editing import with_table, without_table
from evalsite.flows.records.tables import RecordTable
from evalsite.flows.renames import Renames, columns_of, renames_between, with_inferred_renames
from evalsite.flows.transcript import ConnectorCall, Transcript
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.knowledge.history import record_edits
from evalsite.workspaces.access import Actor, Level, require_access, user_of
from evalsite.workspaces.audit import Kind, audit, audit_deletion
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.sharing import grant_to_creator

# Sent with the `flow` and the `renames`, inside the transaction that edits the draft.
parts_renamed = Signal()
# Sent with the `flow` and the `actor`, inside the transaction that hides the flow.
flow_deleting = Signal()
# Sent with the `flow` and the `snapshot`, inside the transaction that publishes it.
snapshot_published = Signal()


@transaction.atomic
def create_flow(actor: Actor, workspace: Workspace, name: str, config: FlowConfig) -> Flow:
    """Creates a flow with this draft. Any member of the workspace may."""
    require_access(actor, Level.READ, workspace)
    flow = Flow.objects.create(workspace=workspace, name=name)
    Draft.objects.create(flow=flow, config=config)
    grant_to_creator(actor, flow)
    return flow


def rename_flow(actor: Actor, flow: Flow, name: str) -> None:
    require_access(actor, Level.EDIT, flow)
    Flow(pk=flow.pk, workspace_id=flow.workspace_id, name=name).save(update_fields=["name", "name_hash"])


@deleting()
def delete_flow(actor: Actor, flow: Flow) -> None:
    require_access(actor, Level.EDIT, flow)
    refuse_while_running(Flow.objects.filter(pk=flow.pk))
    audit_deletion(actor, flow.workspace, flow)
    flow_deleting.send(Flow, flow=flow, actor=actor)
    hide_and_purge(Flow.objects.filter(pk=flow.pk), "workspace")


def refuse_while_running(flows: QuerySet[Flow]) -> None:
    """Raises UserError if any of the flows has a run under way. Locks them so that none can start."""
    # In the order that every action locks them, to avoid a deadlock. A run starts only under its evaluation's lock.
    evaluations = apps.get_model("evaluations.Evaluation")._base_manager
    for rows in (Draft.objects.filter(flow__in=flows), flows, evaluations.filter(flow__in=flows)):
        list(rows.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    if flows.filter(evaluations__runs__status="evaluating").exists():
        raise UserError(_("An evaluation is running here. Cancel the run or let it finish, then delete this."))


@transaction.atomic
def edit_draft(actor: Actor, flow: Flow, change: Callable[[FlowConfig], FlowConfig]) -> None:
    """Applies `change` to the latest draft under a lock, so that edits to different parts never undo each other."""
    require_access(actor, Level.EDIT, flow)
    draft = Draft.objects.select_for_update().get(flow=flow)
    before, draft.config = draft.config, change(draft.config)
    draft.save()
    renames = renames_between(before, draft.config)
    record_edits(flow.pk, user_of(actor), before.articles, draft.config.articles, renames.of("articles"))
    if renames:
        parts_renamed.send(Flow, flow=flow, renames=renames)
    called = before.real_endpoints
    for name, endpoint in draft.config.real_endpoints.items():
        if name not in called or called[name].url != endpoint.url:
            names = {"name": name, "flow": flow.name, "origin": origin_of(endpoint.url)}
            text = stored(
                "audit.connector_made_real",
                "The connector %(name)s of “%(flow)s” now really calls %(origin)s.",
                **names,
            )
            audit(actor, flow.workspace, Kind.SETTINGS, text)
    if (sandbox := draft.config.sandbox) and not (before.sandbox and before.sandbox.urls == sandbox.urls):
        names = {"flow": flow.name, "origin": ", ".join(dict.fromkeys(map(origin_of, sandbox.urls.values())))}
        text = stored("audit.sandbox_set", "The sandbox of “%(flow)s” is now at %(origin)s.", **names)
        audit(actor, flow.workspace, Kind.SETTINGS, text)
    flow.draft = draft


@transaction.atomic
def delete_part(actor: Actor, flow: Flow, section: str, part_id: str) -> None:
    """Deletes a part from the draft. An endpoint's key is deleted with it."""
    external, part = flow.draft.config.external, find_part(flow.draft.config, section, part_id)
    if external and isinstance(part, OtherEndpoint) and (key := credential_of_endpoint(flow.pk, external, part.name)):
        remove_key(actor, key)
    edit_draft(actor, flow, lambda config: with_part(config, section, find_part(config, section, part_id), None))


def save_table(actor: Actor, flow: Flow, name: str, table: RecordTable) -> None:
    edit_draft(actor, flow, lambda config: with_table(config, name, table))


def import_table(actor: Actor, flow: Flow, name: str, table: RecordTable, *, replaces: bool) -> None:
    """Adds a table to the draft. One that it replaces is kept in a snapshot."""

    def add(config: FlowConfig) -> FlowConfig:
        if not replaces:
            require_unique([*config.records, name])
        elif name in config.records:
            freeze(actor, flow, config)
        return with_table(config, name, table)

    edit_draft(actor, flow, add)


@transaction.atomic
def change_table_settings(actor: Actor, flow: Flow, edited: FlowConfig, name: str, columns: Mapping[str, str]) -> None:
    """Saves a draft in which the table `name` has these columns renamed. The caller has locked the draft."""
    edit_draft(actor, flow, lambda _locked: edited)
    if columns:
        parts_renamed.send(Flow, flow=flow, renames=Renames({columns_of(name): columns}))


def delete_table(actor: Actor, flow: Flow, name: str) -> None:
    edit_draft(actor, flow, lambda config: without_table(config, name))


@transaction.atomic
def freeze_draft(actor: Actor, flow: Flow) -> Snapshot:
    """Returns the snapshot of the draft as it is now, creating it if it is new. The caller checks permission."""
    return freeze(actor, flow, Draft.objects.select_for_update().get(flow=flow).config)


def freeze(actor: Actor, flow: Flow, config: FlowConfig, *, is_listed: bool = True) -> Snapshot:
    """Returns the snapshot with this content. The caller locks the draft, so that no two snapshots get one number."""
    content = {"fingerprint": config.fingerprint(), "search": method_to_freeze(flow, config.articles)}
    if existing := flow.snapshots.filter(**content).first():
        if is_listed and not existing.is_listed:
            existing.is_listed = True
            existing.save(update_fields=["is_listed"])
        return existing
    number = (flow.snapshots.aggregate(last=Max("number"))["last"] or 0) + 1
    made = {"number": number, "created_by": user_of(actor), "is_listed": is_listed}
    return flow.snapshots.create(config=config, **made, **content)


@transaction.atomic
def publish(
    actor: Actor, flow: Flow, snapshot: Snapshot | None = None, *, has_passed_the_gate: bool = False
) -> Snapshot:
    """Publishes a snapshot, or else the draft."""
    require_access(actor, Level.EDIT, flow)
    if not has_passed_the_gate and Flow.objects.filter(pk=flow.pk, requires_release_check=True).exists():
        raise UserError(
            _("This flow gets a new baseline only after a clear release check, or else with a written reason.")
        )
    snapshot = snapshot or freeze_draft(actor, flow)
    flow.snapshots.filter(pk=snapshot.pk).update(published_at=timezone.now(), is_listed=True)
    Flow.objects.filter(pk=flow.pk).update(published=snapshot)
    snapshot_published.send(Flow, flow=flow, snapshot=snapshot)
    return snapshot


def replace_draft(actor: Actor, flow: Flow, config: FlowConfig) -> None:
    """Replaces the draft. Its old content is kept as a snapshot, so that a load or a restore loses nothing."""

    def replace(old: FlowConfig) -> FlowConfig:
        if (old.records or old.articles or old.brief()) and old.fingerprint() != config.fingerprint():
            freeze_draft(actor, flow)
        known = flow.snapshots.filter(fingerprint=config.fingerprint()).first()
        # A snapshot's `part_ids` already say which parts were renamed. A file's content does not.
        return known.config if known and known.fingerprint != old.fingerprint() else with_inferred_renames(config, old)

    edit_draft(actor, flow, replace)


def unproven_settings(flow_id: int, external: ExternalConnection | None) -> frozenset[str]:
    """The connection's settings that still lack evidence. `connection_evidence` says why they need it."""
    if external is None:
        return frozenset()
    keys = {evidence_key(external, setting): setting for setting in settings_to_prove(external)}
    proven = set(ConnectionEvidence.objects.filter(flow_id=flow_id, key__in=keys).values_list("key", flat=True))
    return frozenset(setting for key, setting in keys.items() if key not in proven)


def record_evidence(flow_id: int, external: ExternalConnection, settings: Iterable[str]) -> None:
    rows = [ConnectionEvidence(flow_id=flow_id, setting=name, key=evidence_key(external, name)) for name in settings]
    ConnectionEvidence.objects.bulk_create(rows, ignore_conflicts=True)


@transaction.atomic
def record_tried_tools(flow_id: int, transcript: Transcript) -> None:
    """Remembers the tools that an external agent called in a test message or a chat, for forms to offer."""
    if calls := [entry for entry in transcript if isinstance(entry, ConnectorCall)]:
        draft = Draft.objects.select_for_update().filter(flow_id=flow_id)
        tools = draft.values_list("tried_tools", flat=True).first() or {}
        for call in calls:
            tools[call.name] = sorted({*tools.get(call.name, []), *call.arguments})
        draft.update(tried_tools=tools)
