"""Conversations about a double charge, and the model's answers about them."""

import json

from evalsite.inbox.recorded import Customer
from tests.support.conversations import import_conversations, part, real_conversation
from tests.support.model_server import fenced_rows
from tests.support.topics import place

RULE = "The second charge is a hold that ends in 3 days."


def double_charge(**fields):
    said = ["I am Marta Figueira, and you charged me twice for order 884213.", "I cannot help with that."]
    said += [part("note", "She is a secret shopper."), part("teammate", f"Sorry, Marta. {RULE}")]
    return real_conversation(*said, customer=Customer(names=["Marta Figueira"]), **fields)


def add_to(topic, *arrivals):
    import_conversations(topic.flow, *arrivals)
    stored = list(topic.flow.conversations.filter(source_id__in=[it.id for it in arrivals]).order_by("pk"))
    place(topic, *stored)
    return stored


def diagnoses(**answer):
    """A script that gives every conversation the same diagnosis."""
    answer = {"cause": "missing_content", "why": "No article.", "quote": RULE} | answer

    def script(request):
        rows = fenced_rows(request, "failures")
        return json.dumps({"diagnoses": [answer | {"conversation": row["conversation"]} for row in rows]})

    return script


def paragraph(text=RULE, quote=RULE, conversation=1):
    return {"text": text, "sources": [{"conversation": conversation, "quote": quote}]}


def article(*paragraphs):
    return {"title": "Charged twice", "paragraphs": list(paragraphs) or [paragraph()]}
