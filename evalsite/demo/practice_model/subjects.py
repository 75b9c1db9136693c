"""The subjects of the demo's traffic, by their key words in three languages. The practice model knows no others."""

from typing import NamedTuple

from evalsite.core.text import without_accents, words


class Subject(NamedTuple):
    name: str
    group: str
    # How its words begin, without accents.
    beginnings: str


SUBJECTS = [
    Subject("Charged twice", "Payments", "twice duplica dobro doble"),
    Subject("Ways to pay", "Payments", "paypal pagar pagamento instalment parcelas"),
    Subject("Refund requests", "Returns and warranty", "refund reembols"),
    Subject("Warranty length", "Returns and warranty", "warranty garantia"),
    Subject("Tracking a parcel", "Delivery", "track rastre seguimiento"),
    Subject("Lost parcels", "Delivery", "lost extraviad perdido"),
    Subject("Shipping times and costs", "Delivery", "shipping envio frete"),
    Subject("Caring for cast iron", "Products", "iron ferro hierro"),
    Subject("Gift wrapping", "Products", "wrap embrulh envolv"),
]
BEGINNINGS = {subject: tuple(subject.beginnings.split()) for subject in SUBJECTS}


def subjects_in(text: str) -> list[Subject]:
    said = words(without_accents(text))
    return [subject for subject, starts in BEGINNINGS.items() if any(word.startswith(starts) for word in said)]
