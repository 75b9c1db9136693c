"""The settings that a client needs to call one provider, its API URLs, and the roles that models have."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from yarl import URL

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.llm.quirks import OPENAI_REASONING_MODEL, Quirk, Quirks
from evalsite.llm.vendors import OPENAI, vendor_at

AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com", ".openai.azure.us")
# Azure's dated API has Responses from this version on.
FIRST_VERSION_WITH_RESPONSES = "2025-03-01"


@dataclass(frozen=True)
class ApiUrls:
    address: str
    default_model: str = ""

    @property
    def is_azure(self) -> bool:
        url = URL(self.address)
        has_azure_paths = "api-version" in url.query or "/openai/deployments/" in url.path
        return has_azure_paths or (url.host or "").endswith(AZURE_HOSTS)

    @property
    def prefers_responses(self) -> bool:
        return vendor_at(self.address) is OPENAI or URL(self.address).path.rstrip("/").endswith("/responses")

    @property
    def deployment(self) -> str:
        """The Azure deployment that the address names, if any."""
        return URL(self.address).path.partition("/openai/deployments/")[2].partition("/")[0]

    def model_name(self, model: str) -> str:
        """The name to send. On Azure, the default model means the deployment that the address names."""
        return self.deployment if self.deployment and model == self.default_model else model

    def chat_completions(self, model: str) -> str:
        if root := self._dated_azure_root:
            return self._url(f"{root}/deployments/{quote(self.model_name(model), safe='')}/chat/completions")
        return self._url(f"{self._base_path}/chat/completions")

    def embeddings(self, model: str) -> str:
        if root := self._dated_azure_root:
            return self._url(f"{root}/deployments/{quote(model, safe='')}/embeddings")
        return self._url(f"{self._base_path}/embeddings")

    def responses(self) -> str:
        root = self._dated_azure_root
        if root and URL(self.address).query.get("api-version", "") < FIRST_VERSION_WITH_RESPONSES:
            return str(URL(self.address).with_path(f"{root}/v1/responses", encoded=True))
        return self._url(f"{root or self._base_path}/responses")

    def models(self) -> str:
        return self._url(f"{self._base_path}/models")

    @property
    def _base_path(self) -> str:
        url = URL(self.address)
        path = re.sub(r"/(chat/completions|responses)$", "", url.raw_path.rstrip("/"))
        # A gateway may serve Azure's paths with no version, so only Azure's own are moved to its undated API.
        is_undated_azure = (url.host or "").endswith(AZURE_HOSTS) and "api-version" not in url.query
        if is_undated_azure and (not path or re.search(r"/openai(/deploy.*)?$", path)):
            return f"{path.partition('/openai')[0]}/openai/v1"
        # Ollama prints its address without the path.
        return "/v1" if not path and url.port == 11434 else path

    @property
    def _dated_azure_root(self) -> str:
        """The path up to /openai if this is an Azure URL with an api-version. Otherwise empty."""
        path = self._base_path or "/openai"
        found = re.fullmatch(r"(.*/openai)(/deployments/[^/]+)?", path)
        return found[1] if found and "api-version" in URL(self.address).query else ""

    def _url(self, path: str) -> str:
        return str(URL(self.address).with_path(path, encoded=True, keep_query=True))


# The name under which the demo's rule-based model answers. Pages say so wherever it is used.
PRACTICE_MODEL = "evalsite-practice"

NO_PROVIDER = stored(
    "model.not_connected",
    "No model is connected. A workspace admin can add a provider under Models. Or set OPENAI_API_KEY, or "
    "OPENAI_BASE_URL for another OpenAI-compatible server, name the model in EVALSITE_MODEL, and start Evalsite again.",
)


@dataclass(frozen=True)
class ProviderConfig:
    """An OpenAI-compatible server, with the key that belongs to it."""

    base_url: str
    key: str = field(default="", repr=False)
    # Only a workspace's provider has a name. A user typed its address, so private addresses are blocked.
    name: str = ""
    private_hosts: Collection[str] = ()
    json_mode: bool = False
    default_model: str = ""
    # Reserves the next request under the per-minute limit, and returns the seconds to wait for it.
    book_request: Callable[[], Awaitable[float]] | None = None
    # The quirks that earlier calls found, by model, and a callback that stores new ones.
    known_quirks: Mapping[str, Quirks] = field(default_factory=dict, compare=False)
    save_quirks: Callable[[str, Quirks], Awaitable[None]] | None = field(default=None, compare=False)
    # True for the providers that the site looks up. A call to one is refused unless something records it.
    must_record: bool = field(default=False, compare=False)

    @property
    def urls(self) -> ApiUrls:
        return ApiUrls(self.base_url, self.default_model)

    def assumed_quirks(self, model: str) -> set[Quirk]:
        """The quirks that follow from the settings and the model's name, before any call is made."""
        assumed = {Quirk.NO_JSON_SCHEMA: self.json_mode, Quirk.PREFERS_RESPONSES: self.urls.prefers_responses}
        assumed |= dict.fromkeys([Quirk.NO_TEMPERATURE, Quirk.NO_MAX_TOKENS], bool(OPENAI_REASONING_MODEL.match(model)))
        return {quirk for quirk, holds in assumed.items() if holds}

    def where_to_set(self, variable: str) -> str | StoredMessage:
        """Where a user changes this setting: the Models page, or else the environment variable."""
        page = stored("model.provider_settings", "the provider “%(name)s” under Models", name=self.name)
        return page if self.name else variable


Role = Literal["agent", "customer", "judge", "writer", "operator"]
ROLE_LABELS: dict[Role, StoredMessage] = {
    "agent": stored("role.agent", "Agent"),
    "customer": stored("role.customer", "Simulated customer"),
    "judge": stored("role.judge", "Judge"),
    "writer": stored("role.writer", "Scenario writer"),
    "operator": stored("role.operator", "Operator"),
}
# The roles whose models a run records when it starts.
RUN_ROLES: tuple[Role, ...] = ("agent", "customer", "judge", "writer")
