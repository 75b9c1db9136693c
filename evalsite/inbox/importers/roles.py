"""Decides what each role word means, from the word itself and from the others in its file."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import label_key, name_key
from evalsite.inbox.importers.ratings import Scale, ScaleFinder
from evalsite.inbox.importers.types import ImportAnswers, ImportQuestion, RoleMeaning
from evalsite.inbox.importers.visibility import Visibilities, may_name_a_note, names_a_note
from evalsite.inbox.importers.vocabulary import ACTIVITY, SPEAKERS, label_keys

MOST_ROLE_WORDS = 10_000
MODELS = label_keys("gpt, chatgpt, llm")
HUMAN = label_keys("human, humano, humana")
SYSTEM = label_keys("system, sistema")
# As in "Answer Bot" or "Fin AI". "Ai" is a given name.
NAMED_BOT = re.compile(r"(?<![^\W_])(?:(?i:(?:chat)?bot)|AI|IA)(?![^\W_])|[a-z]Bot\b")

# Each role word's meaning, or None if the user must be asked.
Roles = Mapping[str, RoleMeaning | None]


@dataclass(frozen=True)
class FileMeanings:
    """What the role words, the marks of internal notes and the ratings mean in one file."""

    roles: Roles = field(default_factory=dict)
    visibilities: Visibilities = field(default_factory=lambda: Visibilities(ImportAnswers()))
    scales: ScaleFinder = field(default_factory=ScaleFinder)

    @cached_property
    def rating_scale(self) -> Scale | None:
        return self.scales.scale()

    def require(self) -> None:
        """Raises an ImportQuestion if the user must say what a mark or a role word means."""
        self.visibilities.require()
        if unclear := [word for word, meaning in self.roles.items() if meaning is None]:
            raise ImportQuestion("roles", _question_about(unclear[0]), values=unclear)


def _question_about(word: str) -> StoredMessage:
    if may_name_a_note(word):
        return stored("import.ask_note_role", "Does the role “%(word)s” mark an internal note?", word=word)
    return stored(
        "import.ask_ai_role", "No role names the AI agent. Is “%(word)s” the AI agent, or an activity?", word=word
    )


@lru_cache(maxsize=4096)
def usual_role(word: str) -> RoleMeaning:
    """The word's meaning on its own, without the file's other role words."""
    return "activity" if label_key(word) in ACTIVITY else SPEAKERS.get(label_key(word), "unknown")


def meanings(words: Collection[str], answers: ImportAnswers, beside_human: Collection[str] | None = None) -> Roles:
    """Decides each word's meaning. `beside_human` has the words that share a conversation with "human"."""
    answered = {name_key(word): meaning for word, meaning in answers.roles.items() if meaning}
    usual = {word: "agent" if label_key(word) in MODELS else usual_role(word) for word in words}
    found: dict[str, RoleMeaning | None] = {word: answered.get(name_key(word)) or usual[word] for word in words}
    ai_words = {label_key(word) for word, meaning in found.items() if meaning == "agent"}
    ai_words |= {label_key(word) for word, meaning in found.items() if meaning == "unknown" and NAMED_BOT.search(word)}
    others = (word for word in (words if beside_human is None else beside_human) if label_key(word) not in HUMAN)
    may_have_customer = any(found.get(word) in ("customer", "unknown") for word in others)
    unanswered = [word for word in words if name_key(word) not in answered]
    for word in unanswered:
        # Beside "bot" or "IA", an "agent" may well be a person.
        if label_key(word) in ("agent", "agente") and ai_words - {label_key(word), "agente"}:
            found[word] = "unknown"
        elif label_key(word) in HUMAN and not may_have_customer:
            found[word] = "customer"
        elif found[word] == "unknown" and may_name_a_note(word):
            found[word] = "note" if names_a_note(word) else None
    # Dialogue data sets call the agent "system", and helpdesks use the word for events.
    if not {"agent", "unknown", "teammate"} & set(found.values()):
        found |= dict.fromkeys(word for word in unanswered if label_key(word) in SYSTEM)
    return found
