from dataclasses import dataclass, field

from records.phrases import phrase as _

OPENAI_URL = "https://api.openai.com/v1"
# The name under which the demo's rule-based model answers. Pages say so wherever it is used.
PRACTICE_MODEL = "evalsite-practice"

NO_PROVIDER = _(
    "No model is connected. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another OpenAI-compatible server, "
    "and name the model in EVALSITE_MODEL. Then start Evalsite again."
)


@dataclass(frozen=True)
class Provider:
    """An OpenAI-compatible server, with the key that belongs to it."""

    base_url: str
    key: str = field(default="", repr=False)
