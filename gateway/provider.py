from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from records.phrases import Phrase
from records.phrases import phrase as _

OPENAI_URL = "https://api.openai.com/v1"
# The name under which the demo's rule-based model answers. Pages say so wherever it is used.
PRACTICE_MODEL = "evalsite-practice"

NO_PROVIDER = _(
    "No model is connected. A workspace admin can add a provider under Models. Or set OPENAI_API_KEY, or "
    "OPENAI_BASE_URL for another OpenAI-compatible server, name the model in EVALSITE_MODEL, and start Evalsite again."
)


@dataclass(frozen=True)
class Provider:
    """An OpenAI-compatible server, with the key that belongs to it."""

    base_url: str
    key: str = field(default="", repr=False)
    # Only a workspace's provider has a name. A user typed its address, so it is reached through the guard.
    name: str = ""
    private_hosts: Collection[str] = ()
    json_mode: bool = False
    # Books the next request under a limit for each minute, and says how many seconds to wait for it.
    book_request: Callable[[], Awaitable[float]] | None = None

    def where_to_set(self, variable: str) -> str | Phrase:
        return _("the provider “%(name)s” under Models", name=self.name) if self.name else variable
