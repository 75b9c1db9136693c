"""Looks up a workspace's embedding model, and caches the vectors that it gives."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from django.conf import settings
from django.utils import timezone

from evalsite.core.batches import in_batches
from evalsite.core.errors import ConfigurationError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.jobs.cascade import delete_in_batches
from evalsite.llm.calls.recording import recording
from evalsite.llm.config import PRACTICE_MODEL, ProviderConfig
from evalsite.llm.embeddings.config import (
    DEFAULT_EMBEDDING_MODEL,
    MODEL_CHANGED,
    NO_EMBEDDING_MODEL,
    EmbeddingModel,
    TextKind,
)
from evalsite.llm.providers.model_roles import provider_config
from evalsite.llm.providers.models import Assignment, CachedVector, WorkspaceProvider

if TYPE_CHECKING:
    from evalsite.llm.embeddings.embedder import Embedder, Vectors

KEPT_FOR = timedelta(days=90)
LOOKED_UP_TOGETHER = 1000
# Vectors are saved, and progress is reported, after this many.
EMBEDDED_TOGETHER = 128


def embedding_model_of(workspace_id: int) -> EmbeddingModel | None:
    """The workspace's own choice, or else the server's. None if the server has switched embeddings off."""
    own = WorkspaceProvider.objects.filter(workspace=workspace_id).exclude(embedding_model="")
    if chosen := own.values_list("embedding_model", "pk").first():
        return EmbeddingModel(name=chosen[0], provider=chosen[1])
    if settings.EMBEDDING_MODEL == NO_EMBEDDING_MODEL:
        return None
    model = EmbeddingModel(name=settings.EMBEDDING_MODEL or DEFAULT_EMBEDDING_MODEL)
    # Real conversations are embedded too. A workspace with its own judge keeps them from the server's provider.
    if not model.is_local and Assignment.objects.filter(workspace=workspace_id, role="judge").exists():
        return EmbeddingModel(name=DEFAULT_EMBEDDING_MODEL)
    return model


def is_unchosen_default(model: EmbeddingModel) -> bool:
    return model.is_local and model.name == DEFAULT_EMBEDDING_MODEL != settings.EMBEDDING_MODEL


def has_provider(model: EmbeddingModel) -> bool:
    if model.provider:
        return WorkspaceProvider.objects.filter(pk=model.provider).exists()
    return model.is_local or _server_provider(model) is not None


def embedder_for(model: EmbeddingModel, *, rate_limit_seconds: float | None = None) -> "Embedder":
    """Raises ConfigurationError if the model's provider is gone. Another would get text that nobody meant for it."""
    from evalsite.llm.embeddings.embedder import Embedder

    if model.is_local:
        return Embedder(model)
    row = WorkspaceProvider.objects.filter(pk=model.provider).first() if model.provider else None
    provider = provider_config(row) if row else None if model.provider else _server_provider(model)
    if provider is None:
        raise ConfigurationError(no_provider(model))
    return Embedder(model, replace(provider, must_record=True), rate_limit_seconds=rate_limit_seconds)


def _server_provider(model: EmbeddingModel) -> ProviderConfig | None:
    # The demo's snapshots search with its practice model, also while a real one answers.
    is_practice = model.name == PRACTICE_MODEL and settings.PRACTICE_MODEL_URL
    return ProviderConfig(settings.PRACTICE_MODEL_URL) if is_practice else settings.MODEL_PROVIDER


def no_provider(model: EmbeddingModel) -> StoredMessage:
    if model.provider:
        return stored(
            "embeddings.provider_deleted",
            "This snapshot searches with “%(model)s”, whose provider has been deleted. "
            "Run the draft, or set it as the baseline.",
            model=model.name,
        )
    return stored(
        "embeddings.no_provider",
        "The embedding model “%(model)s” needs the server's provider. Set OPENAI_API_KEY or OPENAI_BASE_URL, or put "
        "local: before the name of a local model in EVALSITE_EMBEDDING_MODEL.",
        model=model.name,
    )


def cached_vectors(
    workspace_id: int,
    embedder: "Embedder",
    texts: Sequence[str],
    kind: TextKind,
    on_progress: Callable[[int], object] = bool,
    flow_id: int | None = None,
) -> "Vectors":
    """One row for each text, of which there must be at least one. Only those that are not in the cache are embedded.

    `on_progress` gets the number of texts that are done. It may raise to stop the work, and what is done is kept.
    A provider's calls are recorded under the workspace and the flow.
    """
    import numpy as np

    rows = CachedVector.objects.filter(workspace=workspace_id, model=embedder.model.key)
    keys, today = [_key(text, kind) for text in texts], timezone.now().date()
    by_key, found = dict(zip(keys, texts, strict=True)), dict[str, bytes]()
    for batch in in_batches(by_key, LOOKED_UP_TOGETHER):
        known = list(rows.filter(key__in=batch).values_list("key", "vector", "used_on"))
        found |= {key: bytes(vector) for key, vector, _used_on in known}
        if stale := [key for key, _vector, used_on in known if used_on < today]:
            rows.filter(key__in=stale).update(used_on=today)
    with recording("embeddings", workspace_id, flow_id) as calls, asyncio.Runner() as runner:
        try:
            for batch in in_batches([key for key in by_key if key not in found], EMBEDDED_TOGETHER):
                # Half precision halves the table. New vectors are rounded too, so a cached one gives the same results.
                vectors = runner.run(embedder.embed([by_key[key] for key in batch], kind)).astype("<f2")
                new = {key: vector.tobytes() for key, vector in zip(batch, vectors, strict=True)}
                shared = {"workspace_id": workspace_id, "model": embedder.model.key, "used_on": today}
                saved = (CachedVector(key=key, vector=vector, **shared) for key, vector in new.items())
                CachedVector.objects.bulk_create(saved, ignore_conflicts=True)
                calls.save()
                found |= new
                on_progress(len(texts) - len(by_key) + len(found))
        finally:
            runner.run(embedder.aclose())
    if len(set(map(len, found.values()))) > 1:
        raise ConfigurationError(MODEL_CHANGED)
    return np.frombuffer(b"".join(found[key] for key in keys), "<f2").reshape(len(keys), -1).astype(np.float32)


def forget_vectors(workspace_id: int, texts: Iterable[str], kind: TextKind) -> None:
    """Deletes these texts' vectors, by every model, as erasing a conversation must."""
    for batch in in_batches([_key(text, kind) for text in texts], LOOKED_UP_TOGETHER):
        CachedVector.objects.filter(workspace=workspace_id, key__in=batch).delete()


def delete_unused_vectors() -> None:
    delete_in_batches(CachedVector.objects.filter(used_on__lt=timezone.now().date() - KEPT_FOR))


def _key(text: str, kind: TextKind) -> str:
    return hashlib.sha256(f"{kind}:{text}".encode(errors="replace")).hexdigest()[:32]
