"""Chooses the models and limits that a run freezes when it starts."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.flows.models import Snapshot
from evalsite.flows.renames import Renames, renames_between
from evalsite.llm.config import RUN_ROLES, Role
from evalsite.llm.providers.embeddings import has_provider, no_provider
from evalsite.llm.providers.model_roles import ModelRoles, model_roles_of
from evaluations.models import RunSettings
from scorecards.criteria import ScorecardSnapshot
from simulations.scenario import Scenario

# Raise this when a change to prompts or grading changes results. Older runs then stop serving as baselines.
PROMPT_VERSION = 2


def settings_for(
    snapshot: Snapshot,
    scenarios: Sequence[Scenario],
    scorecard_snapshot: ScorecardSnapshot | None,
    *,
    is_writing: bool = False,
    endpoint: str = "",
    roles: ModelRoles | None = None,
) -> RunSettings:
    """`roles` spares a query, for a caller that has read the workspace's already."""
    config, external = snapshot.config, snapshot.config.at_endpoint(endpoint).external
    needed: dict[Role, object] = {
        "agent": not external,
        "customer": is_writing or any(scenario.is_improvised for scenario in scenarios),
        "judge": scorecard_snapshot or any(check.reply for scenario in scenarios for check in scenario.checks),
        "writer": is_writing,
    }
    plain = _with_roles(snapshot, [role for role, is_needed in needed.items() if is_needed], roles)
    if external and config.external:
        return plain.changed(
            concurrency=min(external.concurrency, plain.concurrency),
            external_version=external.version,
            endpoint=external.name if config.external.endpoints else "",
            is_other_endpoint=external.name != config.external.name,
        )
    is_real = bool(config.real_endpoints or config.sandbox)
    return plain.changed(agent_model=config.model or plain.agent_model, has_real_connectors=is_real)


def live_settings(snapshot: Snapshot, scorecard_snapshot: ScorecardSnapshot) -> RunSettings:
    for_the_judge = [it for it in scorecard_snapshot.criteria if it.key not in scorecard_snapshot.by_person]
    return _with_roles(snapshot, ["judge"] if scorecard_snapshot.question or for_the_judge else []).changed(
        is_live=True
    )


def with_current_judge(snapshot: Snapshot, played: RunSettings) -> RunSettings:
    """Replace the judge's settings for a regrade. The other models stay, as a record of what played the cases."""
    today = _with_roles(snapshot, ["judge"])
    renewed = {"judge_model", "judge_max_characters", "judge_language", "prompt_version", "concurrency", "providers"}
    return played.changed(**today.model_dump(include=renewed))


def _with_roles(snapshot: Snapshot, roles: Sequence[Role], assigned: ModelRoles | None = None) -> RunSettings:
    assigned = assigned or model_roles_of(snapshot.flow.workspace_id)
    models: dict[str, Any] = {f"{role}_model": assigned.models[role] if role in roles else "" for role in RUN_ROLES}
    return RunSettings(
        **models,
        providers={role: pk for role, pk in assigned.provider_ids.items() if role in roles},
        judge_max_characters=settings.JUDGE_MAX_CHARACTERS,
        judge_language=snapshot.flow.workspace.language,
        prompt_version=PROMPT_VERSION,
        concurrency=settings.CONCURRENCY,
        turn_timeout=settings.TURN_TIMEOUT,
    )


def require_playable(snapshot: Snapshot) -> None:
    """Refuse an old snapshot that would call a real service which the draft no longer calls."""
    old, draft = snapshot.config, snapshot.flow.draft.config
    if old.external and old.external != draft.external:
        reason = stored(
            "start.old_external_agent", "An external agent's old snapshots cannot be played again. Run the current one."
        )
        raise UserError(reason)
    if old.sandbox and not (draft.sandbox and old.sandbox.urls.items() <= draft.sandbox.urls.items()):
        reason = stored(
            "start.old_sandbox",
            "That snapshot would call a sandbox address that the draft has removed or changed. Run the draft.",
        )
        raise UserError(reason)
    if snapshot.search and not has_provider(snapshot.search.model):
        raise UserError(no_provider(snapshot.search.model))
    renames = renames_between(old, draft) if old.real_endpoints else Renames()
    for name, endpoint in old.real_endpoints.items():
        if endpoint != draft.real_endpoints.get(renames.new_name("connectors", name)):
            reason = stored(
                "start.old_real_connector",
                "That snapshot would really call %(name)s, which the draft has switched off or changed. Run the draft.",
                name=name,
            )
            raise UserError(reason)


def can_be_played(snapshot: Snapshot) -> bool:
    try:
        require_playable(snapshot)
    except UserError:
        return False
    return True
