"""Embeds questions with a flow's model, in the space that its topics are in."""

from collections.abc import Sequence
from contextlib import aclosing
from functools import cached_property

import numpy as np
from asgiref.sync import async_to_sync

from evalsite.core.errors import ConfigurationError
from evalsite.flows.models import Flow
from evalsite.insights.grouping.space import PROBE_TEXTS, Space
from evalsite.insights.grouping.vectors import Array
from evalsite.insights.models import TopicSet
from evalsite.insights.scheduling import NO_EMBEDDING_MODEL
from evalsite.llm.calls.recording import recording
from evalsite.llm.embeddings.config import MODEL_CHANGED
from evalsite.llm.providers.embeddings import embedder_for, embedding_model_of
from evalsite.workspaces.models import Workspace
from usage.spending_cap import stop_at_cap


class QuestionEmbedder:
    """Raises ConfigurationError or CallFailed. It bypasses the shared cache, so erasure has one table to reach."""

    def __init__(self, flow: Flow) -> None:
        if not (model := embedding_model_of(flow.workspace_id)):
            raise ConfigurationError(NO_EMBEDDING_MODEL)
        self.flow, self.model, self.embedder = flow, model, embedder_for(model)

    @property
    def needs_masking(self) -> bool:
        """It is looked up each time, so that a change of the setting reaches an update that is running."""
        masks = Workspace.objects.filter(pk=self.flow.workspace_id, masks_real_text=True)
        return not self.model.is_local and masks.exists()

    @cached_property
    def space(self) -> Space:
        state = TopicSet.of(self.flow)
        if state.space and state.embedding_key == self.model.key:
            return Space.from_bytes(state.space)
        return Space.from_probes(self._ask(PROBE_TEXTS))

    def embed(self, texts: Sequence[str]) -> Array:
        """One row for each text, of which there must be at least one."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        space, vectors = self.space, self._ask(list(rows))
        if vectors.shape[1] != len(space.mean):
            raise ConfigurationError(MODEL_CHANGED)
        return np.asarray(space.apply(vectors)[[rows[text] for text in texts]])

    def unload(self) -> None:
        if self.model.is_local:
            from evalsite.llm.embeddings.local import unload_models

            unload_models()

    def _ask(self, texts: Sequence[str]) -> Array:
        async def ask() -> Array:
            async with aclosing(self.embedder):
                return await self.embedder.embed(texts, "query")

        if not self.embedder.model.is_local:
            stop_at_cap(self.flow.workspace)
        with recording("topics", self.flow.workspace_id, self.flow.pk):
            return async_to_sync(ask)()
