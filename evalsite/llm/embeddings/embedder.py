"""Embeds texts with one model, local or a provider's."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evalsite.core.batches import in_batches
from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.stored_messages import stored
from evalsite.llm.config import ProviderConfig
from evalsite.llm.embeddings.api import InputRefused
from evalsite.llm.embeddings.config import MODEL_CHANGED, EmbeddingModel, TextKind, prefixes_by_name

if TYPE_CHECKING:
    from evalsite.llm.client import ModelClient

# One row for each text, of length 1, so that a dot product is the cosine.
Vectors = NDArray[np.float32]

# Servers' own limits start at this many texts, and the answer stays under the HTTP client's size limit.
TEXTS_PER_REQUEST = 32
REQUESTS_AT_ONCE = 4
# The rest of a longer text is left out. Callers split what must be read whole.
MOST_CHARACTERS = 2000
# A text that is refused at this length is not refused for its length.
FEWEST_CHARACTERS = 250
CALL_SECONDS = 60


class Embedder:
    """Call `aclose` before the asyncio loop ends. The embedder can then be used in another loop."""

    def __init__(
        self, model: EmbeddingModel, provider: ProviderConfig | None = None, *, rate_limit_seconds: float | None = None
    ) -> None:
        """`rate_limit_seconds` caps the wait for a rate limit, for calls that a person is waiting on."""
        self.model, self.provider, self.rate_limit_seconds = model, provider, rate_limit_seconds
        self._client: ModelClient | None = None

    async def aclose(self) -> None:
        if client := self._client:
            self._client = None
            await client.aclose()

    async def embed(self, texts: Sequence[str], kind: TextKind) -> Vectors:
        """Takes at least one text. Raises ConfigurationError or CallFailed, whose reason says what to do."""
        # Providers refuse an empty text.
        cut = [text.strip()[:MOST_CHARACTERS] or "." for text in texts]
        vectors = await (self._run_locally(cut, kind) if self.model.is_local else self._ask_provider(cut, kind))
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            reason = stored(
                "embeddings.unusable", "The embedding model “%(model)s” gave an unusable vector.", model=self.model.name
            )
            raise CallFailed(reason)
        return np.asarray(vectors / lengths, np.float32)

    async def _run_locally(self, texts: list[str], kind: TextKind) -> Vectors:
        def run() -> Vectors:
            from evalsite.llm.embeddings.local import load_model

            model = load_model(self.model.source)
            return np.stack(list(model.threads.map(model.vector, (model.prefixes.before(kind) + it for it in texts))))

        return await asyncio.to_thread(run)

    async def _ask_provider(self, texts: list[str], kind: TextKind) -> Vectors:
        from evalsite.llm.client import ModelClient

        client = self._client or ModelClient(self.provider, CALL_SECONDS, rate_limit_seconds=self.rate_limit_seconds)
        self._client, parts = client, list[Vectors]()
        texts = [prefixes_by_name(self.model.name).before(kind) + text for text in texts]
        for batches in in_batches(in_batches(texts, TEXTS_PER_REQUEST), REQUESTS_AT_ONCE):
            requests = (self._ask(client, batch) for batch in batches)
            for answer in await asyncio.gather(*requests, return_exceptions=True):
                if isinstance(answer, BaseException):
                    raise answer
                parts += answer
        if len({part.shape[1] for part in parts}) > 1:
            raise ConfigurationError(MODEL_CHANGED)
        return np.concatenate(parts)

    async def _ask(self, client: "ModelClient", waiting: list[str]) -> list[Vectors]:
        parts, size, done = [], len(waiting), 0
        while batch := waiting[done : done + size]:
            try:
                answer = await client.embed(self.model.name, batch)
            except InputRefused:
                # Servers word their limits in many ways, so try half as many texts, and then half of the one text.
                if len(batch) > 1:
                    size = len(batch) // 2
                elif len(batch[0]) > FEWEST_CHARACTERS:
                    waiting[done] = batch[0][: len(batch[0]) // 2]
                else:
                    raise
            else:
                parts.append(np.array(answer.vectors, np.float32))
                done += len(batch)
        return parts
