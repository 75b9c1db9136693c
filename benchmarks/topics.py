"""Measures how well and how quickly topics are found, from an import to their names.

MESSAGES is a CSV file whose first two columns are a customer's message and its intent. Each is wrapped in greetings,
thanks and signatures, and imported as a conversation. A scripted model names the topics, so its calls are counted but
its names say nothing. The wrappers and the files in benchmarks/topic_messages were written by a language model.
"""

import argparse
import csv
import io
import json
import os
import random
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from math import log
from pathlib import Path
from typing import Any, NamedTuple

from evalsite.processes.startup import set_up_django

NAMES = ["Maria Souza", "Tom Baker", "Priya Nair", "Luis Ortega", "Chen Wei", "Anna Novak", "Omar Haddad", "Kim Lee"]
# Many of these have words that no list in the product has, so they must be learnt from the traffic.
BEFORE = [
    "",
    "Hi!",
    "hey guys",
    "Good evening, {name} here.",
    "Hello, I hope this message finds you well.",
    "Long-time customer, first time writing in.",
    "Sorry, my English is not perfect.",
    "I was on hold for ages so I am trying the chat.",
    "Bom dia, tudo bem com vocês?",
    "Hola, ¿qué tal? Les escribo desde el trabajo.",
    "Dzień dobry,",
    "To whom it may concern:\n",
]
AFTER = [
    "",
    "thanks a lot",
    "Any pointers would be very welcome.",
    "\n\nKind regards,\n{name}\nSent from my Galaxy",
    "Please get back to me when you have a moment.",
    "My reference is {number}.",
    "Have a blessed day and stay safe.",
    "\nThis e-mail is confidential. If you received it in error, delete it and notify the sender.",
    "Desde já agradeço a paciência.",
    "Mit freundlichen Grüßen, {name}",
]
OPENINGS = ["hi", "Hello?", "Is anybody there?", "Start chat"]
REPLY = "Thanks for contacting us. I have looked into your account, and here is what you can do next."


class Message(NamedTuple):
    text: str
    intent: str
    days_ago: float


def normalised_mutual_information(pairs: Sequence[tuple[Hashable, Hashable]]) -> float:
    """Divided by the arithmetic mean of the two entropies."""

    def entropy(values: Iterable[Hashable]) -> float:
        return -sum(count / len(pairs) * log(count / len(pairs)) for count in Counter(values).values())

    both = entropy(one for one, _other in pairs) + entropy(other for _one, other in pairs)
    return 2 * (both - entropy(pairs)) / both


def messages_in(options: argparse.Namespace, rng: random.Random) -> list[Message]:
    with options.messages.open(encoding="utf-8-sig", newline="") as file:
        rows = [(text, intent) for text, intent, *_rest in list(csv.reader(file))[1:]]
    if options.intents:
        chosen = rng.sample(sorted({intent for _text, intent in rows}), options.intents)
        rows = [row for row in rows if row[1] in chosen]
    planted = [Message(*row, rng.uniform(0, 4)) for row in rows if row[1] == options.plant]
    rows = rng.sample(steady := [row for row in rows if row[1] != options.plant], len(steady))
    count = options.conversations or len(rows)
    return [Message(*varied(rows, number, rng), rng.uniform(0, 30)) for number in range(count)] + planted


def varied(rows: list[tuple[str, str]], number: int, rng: random.Random) -> tuple[str, str]:
    """Once the file is used up, messages get typing mistakes, so that few are the same and each must be embedded."""
    text, intent = rows[number % len(rows)]
    for _mistake in range(2 * (number >= len(rows))):
        at = rng.randrange(len(text))
        text = text[:at] + text[at] + text[at:]
    return text, intent


def conversations(messages: Iterable[tuple[int, Message]], rng: random.Random) -> Iterator[Any]:
    from evalsite.core.stored_messages import verbatim
    from evalsite.inbox.importers.types import ParsedConversation
    from evalsite.inbox.recorded import Part, RecordedConversation

    for number, message in messages:
        details = {"name": rng.choice(NAMES), "number": rng.randrange(10**5, 10**6)}
        text = f"{rng.choice(BEFORE).format(**details)} {message.text} {rng.choice(AFTER).format(**details)}"
        said = [rng.choice(OPENINGS), "Hello! How can I help?"] * (rng.random() < 0.25) + [text, REPLY, "Ok, thanks."]
        at = datetime.now(UTC) - timedelta(days=message.days_ago)
        parts = [Part(kind="agent" if turn % 2 else "customer", text=it, at=at) for turn, it in enumerate(said)]
        yield ParsedConversation(str(number), verbatim(str(number)), RecordedConversation(source="openai", parts=parts))


def measure(options: argparse.Namespace) -> None:
    from django.core.management import call_command

    from evalsite.flows.actions import create_flow
    from evalsite.flows.config import FlowConfig
    from evalsite.inbox.ingest import ingest
    from evalsite.insights.actions.topics import update_topics
    from evalsite.llm.calls.models import ModelCall
    from evalsite.workspaces.access import SYSTEM_ACTOR
    from evalsite.workspaces.models import Workspace

    call_command("migrate", verbosity=0)
    flow = create_flow(SYSTEM_ACTOR, Workspace.objects.create(name="Benchmark"), "Support", FlowConfig())
    messages = messages_in(options, rng := random.Random(options.seed))
    oldest_first = sorted(enumerate(messages), key=lambda it: -it[1].days_ago)
    for part in range(options.imports):
        start, end = (len(messages) * it // options.imports for it in (part, part + 1))
        ingest(SYSTEM_ACTOR, flow, conversations(oldest_first[start:end], rng))
        began, began_cpu = time.monotonic(), time.process_time()
        update_topics(SYSTEM_ACTOR, flow)
        print(f"{end} conversations: {time.monotonic() - began:.0f} s, {time.process_time() - began_cpu:.0f} s of CPU")
    call_command("topics", flow.name, "--json", stdout=(printed := io.StringIO()))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
    print(f"Model calls: {ModelCall.objects.filter(role='topics').count()}")
    report(json.loads(printed.getvalue())["topics"], messages, options.plant)


def report(topics: list[dict[str, Any]], messages: list[Message], planted: str | None) -> None:
    """Takes the topics as `evalsite topics --json` prints them."""
    places = {int(number): topic["id"] for topic in topics for number in topic["conversations"]}
    pairs = [(message.intent, places.get(number)) for number, message in enumerate(messages)]
    print(
        f"{len({it.intent for it in messages})} intents, {len(topics)} topics",
        f"in {len({topic['group'] for topic in topics})} groups, {len(messages) - len(places)} unplaced,",
        f"NMI {normalised_mutual_information(pairs):.3f}",
    )
    for topic in topics:
        if topic["rising"]:
            count = sum(pair == (planted, topic["id"]) for pair in pairs)
            print(f"Rising: a topic of {len(topic['conversations'])} conversations, of which {count} were planted")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", type=Path)
    parser.add_argument("--model", default="", help="local: and a hub name or a folder")
    parser.add_argument("--conversations", type=int, help="how many to make; by default, one for each message")
    parser.add_argument("--intents", type=int, help="use only this many intents")
    parser.add_argument("--plant", help="an intent that comes only in the last four days")
    parser.add_argument("--imports", type=int, default=1, help="import in this many parts, with an update after each")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    from evalsite.demo.practice_model.server import ANSWERS, PracticeServer
    from evalsite.llm.config import PRACTICE_MODEL

    # Its own rule names only the demo's subjects.
    ANSWERS["topic_name"] = lambda _request: {"topic_name": "Topic", "description": ""}
    with tempfile.TemporaryDirectory() as folder, PracticeServer() as practice:
        os.environ |= {"EVALSITE_DATA_DIR": folder, "EVALSITE_EMBEDDING_MODEL": options.model}
        os.environ |= {"OPENAI_BASE_URL": practice.base_url, "EVALSITE_MODEL": PRACTICE_MODEL}
        os.environ["DJANGO_SETTINGS_MODULE"] = "evalsite.settings"
        set_up_django("evalsite.urls")
        measure(options)


if __name__ == "__main__":
    main()
