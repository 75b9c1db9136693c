"""“Test connection” and “List models” on a provider's pages. Both call it while the admin waits."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.encryption import decrypted
from evalsite.core.errors import ConfigurationError, StorableError, UserError
from evalsite.core.stored_messages import DisplayText, calendar_day
from evalsite.llm.calls.recording import recording
from evalsite.llm.capabilities import CapabilityResult, try_capabilities
from evalsite.llm.config import ROLE_LABELS, ProviderConfig
from evalsite.llm.providers.actions import encrypted_key_for
from evalsite.llm.providers.model_roles import provider_config, replace_quirks
from evalsite.llm.providers.models import WorkspaceProvider
from evalsite.llm.quirks import Quirks
from evalsite.llm.vendors import ListedModel, replacements_for
from evalsite.workspaces.access import Actor, Level, require_access


@dataclass(frozen=True)
class TestedModel:
    name: str
    findings: list[CapabilityResult]
    warning: DisplayText | None


def try_provider(actor: Actor, provider: WorkspaceProvider) -> list[TestedModel]:
    """Tests each model that the provider serves on what its roles need, and replaces its stored quirks.

    A default model that has no role is tested on everything.
    """
    require_access(actor, Level.EDIT, provider)
    models: dict[str, list[str]] = {provider.model: []}
    for row in provider.assignments.order_by("pk"):
        models.setdefault(row.model or provider.model, []).append(row.role)
    found: dict[str, Quirks] = {}

    async def collect(model: str, quirks: Quirks) -> None:
        found[model] = quirks

    try:
        # A person is waiting, so these few requests do not queue behind a run's.
        uncached = replace(provider_config(provider), book_request=None, known_quirks={}, save_quirks=collect)
    except ConfigurationError as fault:
        raise UserError(fault.reason) from None
    with recording("connection_test", provider.workspace_id, user_id=getattr(actor, "pk", None)):
        tested = asyncio.run(_test_models(uncached, models))
    with transaction.atomic():
        # A colleague may have deleted the provider while its models were answering.
        if WorkspaceProvider.objects.select_for_update().filter(pk=provider.pk).exists():
            replace_quirks(uncached, provider.pk, found)
    return tested


def list_models(actor: Actor, provider: WorkspaceProvider, key: str | None) -> list[ListedModel]:
    """Lists the models of a provider as its form stands, saved or not. With `key` None, uses the saved key."""
    require_access(actor, Level.EDIT, provider.workspace)
    saved = provider.workspace.providers.filter(pk=provider.pk or 0).first()
    try:
        key = decrypted(encrypted_key_for(provider, saved, key))
        unsaved = ProviderConfig(provider.base_url, key, provider.name, tuple(settings.PRIVATE_HOSTS))
        if unsaved.urls.is_azure:
            raise UserError(_("Azure does not list deployments. Type the name that the deployment has in its portal."))
        if listed := asyncio.run(_list(unsaved)):
            return listed
    except StorableError as failure:
        raise UserError(failure.reason) from None
    raise UserError(_("The provider lists no chat model."))


async def _list(provider: ProviderConfig) -> list[ListedModel]:
    from evalsite.llm.client import ModelClient

    async with aclosing(ModelClient(provider, settings.TURN_TIMEOUT)) as client:
        return await client.list_models()


async def _test_models(provider: ProviderConfig, models: dict[str, list[str]]) -> list[TestedModel]:
    from evalsite.llm.client import ModelClient

    seconds = 2 * settings.TURN_TIMEOUT
    async with aclosing(ModelClient(provider, seconds, rate_limit_seconds=min(seconds / 2, 15))) as client:
        tests = (try_capabilities(partial(client.complete, it), models[it] or ROLE_LABELS, seconds) for it in models)
        found = await asyncio.gather(*tests)
        listed = await client.models_if_listed() if client.was_reached else []
    return [TestedModel(name, it, _shutdown_warning(name, listed)) for name, it in zip(models, found, strict=True)]


def _shutdown_warning(model: str, listed: list[ListedModel]) -> DisplayText | None:
    if not (day := next((item.shutdown_date for item in listed if item.name == model), None)):
        return None
    warning = _("The provider shuts this model down on %(day)s.") % {"day": calendar_day(day)}
    if not (others := replacements_for(model, listed)):
        return warning
    offer = _("Current models include: %(models)s.") % {"models": ", ".join(others)}
    return _("%(advice)s %(detail)s") % {"advice": warning, "detail": offer}
