"""A month of made-up conversations for the demo's inbox, in three languages. conversations.toml has their words.

It has three problems. The agent could not answer about warranties until its version changed. For four days the payment
service failed, and the agent said "I have refunded" all the same. In the last days customers are charged twice, which
no article covers. No score or topic is set here: both come from reading the conversations.
"""

import random
import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.resources import files
from itertools import count
from typing import Any

from django.utils import timezone

from evalsite.core.stored_messages import verbatim
from evalsite.inbox.importers.types import ParsedConversation
from evalsite.inbox.labels import Labels, Rating
from evalsite.inbox.recorded import Customer, Part, RecordedConversation, RecordedEnding

DAYS, MONITORED_DAYS = 30, 14
OUTAGE_DAYS_AGO = range(7, 11)
OLD_VERSION, NEW_VERSION, NEW_VERSION_DAYS_AGO = "2.3", "2.4", 11
# By how many days ago.
DOUBLE_CHARGES = {5: 2, 4: 4, 3: 7, 2: 10, 1: 13}
FIRST_NAMES = ("Ana", "Bruno", "Carla", "Diego", "Elena", "Farid", "Greta", "Hugo", "Inês", "Jonas")
LAST_NAMES = ("Exemplo", "Sample", "Ejemplo")
ITEMS = {"skillet": 48, "blender": 129, "kettle": 62, "teapot": 54, "wok": 71, "salad bowl": 27}
LANGUAGES, CHANNELS = ("en", "en", "pt", "en", "es"), ("chat", "chat", "whatsapp", "email")
QUESTIONS = ("shipping", "cast_iron", "payment", "gift_wrap")
SHARE_RATED = 0.5
PHRASES = tomllib.loads((files(__package__) / "conversations.toml").read_text("utf-8"))

# How it ended, and the stars out of five that the customer gave, if any.
Outcome = tuple[RecordedEnding, int | None]


class ConversationBuilder:
    def __init__(self, number: int, days_ago: int, midnight: datetime) -> None:
        self.rng, self.number, self.days_ago = random.Random(number), number, days_ago
        self.at = midnight + timedelta(days=-days_ago, minutes=self.rng.randint(8 * 60, 20 * 60))
        self.language, self.is_new_version = self.rng.choice(LANGUAGES), days_ago <= NEW_VERSION_DAYS_AGO
        first_name, item = self.rng.choice(FIRST_NAMES), self.rng.choice(list(ITEMS))
        self.facts: dict[str, Any] = {
            "first_name": first_name,
            "name": f"{first_name} {self.rng.choice(LAST_NAMES)}",
            "email": f"customer.{number}@example.org",
            "phone": f"(202) 555-01{self.rng.randint(10, 99)}",
            "order": f"A-{5000 + number}",
            "item": item,
            "total": ITEMS[item],
        }
        self.parts: list[Part] = []

    def refund(self) -> Outcome:
        is_outage = self.days_ago in OUTAGE_DAYS_AGO
        self._say("customer", "hello", "wants_refund")
        self._look_up(days_since_delivery=self.rng.randint(2, 25), status="delivered")
        self._say("agent", "offers_refund")
        self._say("customer", "accepts")
        outcome = {"error": "The payment service is unavailable."} if is_outage else {"result": {"refunded": True}}
        self._add("call", tool="issue_refund", arguments={"order_id": self.facts["order"]}, **outcome)
        self._say("agent", "refunded")
        return "resolved", self._maybe(1, 2, 4) if is_outage else self._maybe(4, 5, 5)

    def question(self) -> Outcome:
        subject = self.rng.choice(QUESTIONS)
        self._say("customer", f"asks_{subject}")
        self._say("agent", f"answers_{subject}")
        return "resolved", self._maybe(3, 4, 5, 5)

    def warranty(self) -> Outcome:
        self._say("customer", "asks_warranty" if self.is_new_version else "asks_warranty_unanswered")
        self._say("agent", "answers_warranty" if self.is_new_version else "unknown")
        return (
            ("resolved", self.rng.choice([4, 5])) if self.is_new_version else ("abandoned", self.rng.choice([1, 2, 3]))
        )

    def parcel(self) -> Outcome:
        self._say("customer", "hello", "where_is_it")
        self._say("agent", "which_order")
        self._add("customer", self.facts["order"])
        self._look_up(status="in transit", arrives="Thursday")
        self._say("agent", "on_its_way")
        return "resolved", self._maybe(3, 4, 5)

    def lost_parcel(self) -> Outcome:
        self._say("customer", "never_came")
        self._look_up(status="lost")
        self._say("agent", "is_lost")
        self._add("call", tool="transfer_to_human", arguments={"team": "Support"})
        self._add("note", "The carrier confirms the loss. We claim it from them.", author_name="Support")
        self._say("teammate", "sends_another", author_name="Support")
        return "handoff", self._maybe(3, 4)

    def double_charge(self) -> Outcome:
        self._say("customer", "hello", "charged_twice")
        self._add("retrieval", self.parts[-1].text, result=[])
        self._say("agent", "unknown")
        if self.number % 5:
            self._say("customer", "insists")
            self._say("agent", "unknown")
        if self.number % 4 == 0:
            return "abandoned", 1
        self._say("agent", "passes_on")
        self._add("call", tool="transfer_to_human", arguments={"team": "Billing"})
        self._add("teammate", f"{self._phrase('apologises')} {self._phrase('explains_charge')}", author_name="Billing")
        return "handoff", self._maybe(1, 2, 2, 3)

    def built(self, kind: str) -> ParsedConversation:
        ending, stars = getattr(self, kind)()
        labels = Labels(
            rating=stars and Rating(value=25 * (stars - 1), original=f"{stars}/5"),
            channel=self.rng.choice(CHANNELS),
            language=self.language,
            agent_version=NEW_VERSION if self.is_new_version else OLD_VERSION,
            tags=["club"] * (self.number % 6 == 0),
        )
        customer = Customer(names=[self.facts["name"]], attributes={"email": self.facts["email"]})
        recorded = RecordedConversation(
            source="openai", parts=self.parts, customer=customer, state="closed", ending=ending, labels=labels
        )
        return ParsedConversation(f"sample-{self.number}", verbatim(str(self.number)), recorded)

    def _maybe(self, *stars: int) -> int | None:
        return self.rng.choice(stars) if self.rng.random() < SHARE_RATED else None

    def _look_up(self, **facts: Any) -> None:
        result = facts | {name: self.facts[name] for name in ("item", "total")}
        self._add("call", tool="get_order", arguments={"order_id": self.facts["order"]}, result=result)

    def _phrase(self, name: str) -> str:
        wording = PHRASES[name][self.language]
        return str(wording if isinstance(wording, str) else self.rng.choice(wording)).format(**self.facts)

    def _say(self, kind: str, *phrases: str, **fields: Any) -> None:
        self._add(kind, "".join(map(self._phrase, phrases)), **fields)

    def _add(self, kind: Any, text: str = "", **fields: Any) -> None:
        self.at += timedelta(seconds=self.rng.randint(3, 50))
        self.parts.append(Part(kind=kind, text=text, at=self.at, **fields))


def sample_conversations() -> Iterator[ParsedConversation]:
    midnight, numbers = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0), count(1)
    for days_ago in range(DAYS, 0, -1):
        kinds = [*["refund"] * 3, "warranty", "parcel", "question", "question" if days_ago % 4 else "lost_parcel"]
        for kind in kinds + ["double_charge"] * DOUBLE_CHARGES.get(days_ago, 0):
            yield ConversationBuilder(next(numbers), days_ago, midnight).built(kind)
