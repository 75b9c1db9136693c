"""Looks up the model and provider that a workspace uses for each role, and stores the quirks found in its models."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models.functions import Greatest, Now
from django.utils import timezone

from evalsite.core.encryption import decrypted
from evalsite.core.errors import ConfigurationError
from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import stored
from evalsite.llm.config import ROLE_LABELS, RUN_ROLES, ProviderConfig, Role
from evalsite.llm.providers.models import Assignment, ModelQuirks, WorkspaceProvider
from evalsite.llm.quirks import Quirk, Quirks

# Vendors lift their limits, so after this long a model's quirks are found out again.
QUIRKS_KEPT_FOR = timedelta(days=7)

logger = logging.getLogger(__name__)


def with_stored_quirks(provider: ProviderConfig, provider_id: int | None) -> ProviderConfig:
    """Adds the stored quirks, and a callback that saves new ones. `provider_id` is None for the server's own."""
    key = _cache_key(provider, provider_id)
    rows = ModelQuirks.objects.filter(provider_key=key, found_at__gt=timezone.now() - QUIRKS_KEPT_FOR)
    known = {row.model: {quirk for quirk in Quirk if quirk in row.quirks} for row in rows}

    async def save(model: str, quirks: Quirks) -> None:
        await asyncio.to_thread(_store_quirks_from_thread, key, provider_id, model, quirks)

    return replace(provider, known_quirks=known, save_quirks=save, must_record=True)


@transaction.atomic
def replace_quirks(provider: ProviderConfig, provider_id: int, found: Mapping[str, Quirks]) -> None:
    """Forgets all that was known of the provider's models, and stores what was just found."""
    key = _cache_key(provider, provider_id)
    ModelQuirks.objects.filter(provider_key=key).delete()
    for model, quirks in found.items():
        _store_quirks(key, provider_id, model, quirks)


def _cache_key(provider: ProviderConfig, provider_id: int | None) -> str:
    """The key of the provider's quirks. It changes with the address, and is never shared between workspaces."""
    return fingerprint([provider_id, provider.base_url])


def _store_quirks(key: str, provider_id: int | None, model: str, quirks: Quirks) -> None:
    fields = {"provider_id": provider_id, "quirks": sorted(quirks), "found_at": timezone.now()}
    ModelQuirks.objects.update_or_create(provider_key=key, model=model, defaults=fields)


def _store_quirks_from_thread(key: str, provider_id: int | None, model: str, quirks: Quirks) -> None:
    # This runs in the event loop's thread pool, where nothing else closes the connection.
    with closing(connection):
        try:
            _store_quirks(key, provider_id, model, quirks)
        except DatabaseError as error:
            logger.warning("Could not store what a model accepts, so the next run finds it out again: %s", error)


@dataclass(frozen=True)
class ModelRoles:
    models: dict[Role, str]
    # A role that is missing here uses the server's own provider.
    provider_ids: dict[Role, int]

    @property
    def is_complete(self) -> bool:
        return settings.MODEL_PROVIDER is not None or all(role in self.provider_ids for role in RUN_ROLES)

    def providers(self, role: Role) -> dict[Role, ProviderConfig]:
        return providers_by_role({role: self.provider_ids[role]} if role in self.provider_ids else {})


def server_default_model(role: Role) -> str:
    return str(getattr(settings, f"{role.upper()}_MODEL"))


def model_roles_of(workspace_id: int | None) -> ModelRoles:
    rows = {row.role: row for row in Assignment.objects.filter(workspace=workspace_id or 0).select_related("provider")}
    assigned = {role: rows[role] for role in ROLE_LABELS if role in rows}
    models = {role: row.model or row.provider.model for role, row in assigned.items()}
    return ModelRoles(
        {role: models.get(role) or server_default_model(role) for role in ROLE_LABELS},
        {role: row.provider_id for role, row in assigned.items()},
    )


def providers_by_role(ids: Mapping[Role, int]) -> dict[Role, ProviderConfig]:
    """The provider for each role. A role with no id gets the server's own.

    Raises ConfigurationError if one was deleted. A fallback would send text to a provider that nobody chose.
    """
    found = {pk: provider_config(row) for pk, row in WorkspaceProvider.objects.in_bulk(ids.values()).items()}
    if set(ids.values()) - found.keys():
        reason = stored("model.provider_deleted", "This run's model provider has been deleted. Run it again.")
        raise ConfigurationError(reason)
    own = settings.MODEL_PROVIDER and with_stored_quirks(settings.MODEL_PROVIDER, None)
    return (dict.fromkeys(ROLE_LABELS, own) if own else {}) | {role: found[pk] for role, pk in ids.items()}


def provider_address(provider_id: int | None) -> str:
    """The base URL of a workspace's provider, or for None of the server's own. Empty if there is no such provider."""
    if provider_id is None:
        return settings.MODEL_PROVIDER.base_url if settings.MODEL_PROVIDER else ""
    return WorkspaceProvider.objects.filter(pk=provider_id).values_list("base_url", flat=True).first() or ""


def provider_config(row: WorkspaceProvider) -> ProviderConfig:
    limit, hosts, key = row.requests_per_minute, tuple(settings.PRIVATE_HOSTS), decrypted(row.encrypted_key)
    book = partial(asyncio.to_thread, _reserve_request, row.pk, limit) if limit else None
    provider = ProviderConfig(row.base_url, key, row.name, hosts, row.json_mode, row.model, book)
    return with_stored_quirks(provider, row.pk)


def _reserve_request(pk: int, per_minute: int) -> float:
    """Reserves the next evenly spaced request time, by the database's clock. Returns the seconds to wait."""
    gap, row = timedelta(minutes=1) / per_minute, WorkspaceProvider.objects.filter(pk=pk)
    try:
        with transaction.atomic():
            row.update(booked_until=Greatest("booked_until", Now()) + gap)
            booked = row.values_list("booked_until", Now()).first()
    except DatabaseError:
        # A brief outage must not fail the case. This process's calls book in turn, so they stay spaced.
        return gap.total_seconds()
    finally:
        # This runs in the event loop's thread pool, where nothing else closes the connection.
        connection.close()
    return max((booked[0] - gap - booked[1]).total_seconds(), 0) if booked else 0
