"""Stand-ins for a customer's personal details. One detail gets one stand-in, wherever and however it is written."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import Any

from flows.config import FlowConfig
from flows.stop_words import STOP_WORDS
from flows.transcript import Activity, ConnectorCall, Entry, Handoff, Message, Transcript
from inbox.personal_details import EMAIL, INTRODUCTION, LABEL, Kind, kind_of, numbers_in
from inbox.recorded import Customer
from records.text import without_accents
from records.values import as_text, literal, typed_value

FIRST_NAMES = ("Alex", "Robin", "Ariel", "Dani", "Noa", "Sasha", "Kim", "Jules")
LAST_NAMES = ("Doe", "Roe", "Poe", "Loe", "Moe", "Noe", "Coe", "Boe")
# Names that are also plain words. These are replaced only with a capital, or beside the rest of the name.
PLAIN_WORDS = STOP_WORDS | {"mark", "bill", "grace", "hope", "price", "day", "long", "white", "brown", "green", "black"}
PLAIN_WORDS |= {"rosa", "luz", "dias", "costa", "neto", "filho", "campos", "paz", "sol", "real", "blanco", "branco"}
PARTICLES = {"da", "das", "de", "del", "do", "dos", "la", "van", "von", "mr", "mrs", "ms", "dr", "sr", "sra"}
WORD = re.compile(r"[^\W\d_]+")
NAME_KEY = re.compile(
    r"((first|last|full|given|family|middle|customer|user|contact|passenger|holder)[ _.-]?name|surname"
    r"|(customer|user|contact|cliente)[ _.-]nom(br)?e|nome[ _]completo|sobrenome|apellidos?)$",
    re.IGNORECASE,
)
# A phone number is known by its end, since people give it with and without its prefixes.
PHONE_DIGITS = 8
LEADS: dict[Kind, str] = {"phone": "555", "card": "4", "id": "9", "postal": "9"}


class Masker:
    def __init__(
        self, transcript: Transcript, customer: Customer, config: FlowConfig, also: Sequence[str] = ()
    ) -> None:
        """What the flow itself holds, such as the company's own phone number, is no personal detail."""
        self.public = config.model_dump_json(include={"instructions", "guidance", "articles", "procedures"}).casefold()
        self.asked = {text.casefold() for text in also}
        self.words: dict[str, str] = {}
        self.emails: dict[str, str] = {}
        self.numbers: dict[str, str] = {}
        self.patterns: list[str] = []
        # What has been replaced so far, for a preview.
        self.replaced: dict[str, str] = {}
        names, question = [*customer.names, *also], ""
        for key, text in _leaves([{"customer": customer.attributes}, *map(_content, transcript)]):
            names += [text] if NAME_KEY.search(key) else INTRODUCTION.findall(text)
            label = LABEL.search(key.rpartition(".")[2])
            labelled = [(kind_of(label), text)] if label and len(text) < 30 and re.search(r"\d", text) else []
            for kind, number in (*numbers_in(text, question), *labelled):
                self._learn_number(kind, number)
            question = text if not key else ""
        for code in (text for text in also if re.search(r"[\d@]", text) and not EMAIL.fullmatch(text)):
            self._learn_number("id", code, shortest=1, gap=r"[\W_]{0,4}")
        self._learn_names([name for name in names if not re.search(r"[\d@]", name)])
        self.known_numbers = re.compile("|".join(sorted(self.patterns, key=len, reverse=True)) or "(?!)", re.IGNORECASE)

    def text(self, text: str) -> str:
        # Addresses are set aside, so that their stand-ins are not masked in turn.
        pieces = [WORD.sub(self._word, self.known_numbers.sub(self._number, piece)) for piece in EMAIL.split(text)]
        addresses = [*map(self._email, EMAIL.findall(text)), ""]
        return "".join(piece + address for piece, address in zip(pieces, addresses, strict=True))

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            # JSON in a string may spell accents as escapes.
            parsed = typed_value(value) if "\\u" in value else value
            return as_text(self.value(parsed)) if isinstance(parsed, dict | list) else self.text(value)
        return literal(self.text(str(value))) if type(value) is int else value

    def transcript(self, transcript: Transcript) -> Transcript:
        masked = ("text", "attachments", "author", "arguments", "result", "error")
        return [
            entry.model_copy(update={name: self.value(value) for name, value in entry if name in masked})
            for entry in transcript
        ]

    def _learn_number(self, kind: Kind, number: str, shortest: int = 5, gap: str = r"[ .()/-]{0,2}") -> None:
        key = _bare(number)[-PHONE_DIGITS:] if kind == "phone" else _bare(number)
        if len(key) >= shortest and key not in self.numbers and not self._is_public(number):
            stand_in = LEADS[kind] + str(len(self.numbers) + 1).zfill(len(key) - len(LEADS[kind]))
            self.numbers[key] = stand_in[-len(key) :]
            start = "" if kind == "phone" else r"(?<![^\W_])"
            self.patterns.append(start + gap.join(key) + r"(?![^\W_])")

    def _is_public(self, detail: str) -> bool:
        detail = detail.casefold()
        return detail not in self.asked and bool(re.search(rf"(?<!\w){re.escape(detail)}(?!\w)", self.public))

    def _learn_names(self, names: list[str]) -> None:
        split = [[key for key in WORD.findall(_folded(name)) if key[1:] and key not in PARTICLES] for name in names]
        real = {key for keys in split for key in keys}
        firsts, lasts = _stand_ins(FIRST_NAMES, real), _stand_ins(LAST_NAMES, real)
        for keys in split:
            for place, key in enumerate(keys):
                if key not in self.words:
                    self.words[key] = next(lasts if place else firsts)

    def _word(self, found: re.Match[str]) -> str:
        word, key = found[0], _folded(found[0])
        if key not in self.words:
            return word
        if key in PLAIN_WORDS and word.islower():
            around = WORD.findall(found.string[max(found.start() - 30, 0) : found.start()])[-1:]
            around += WORD.findall(found.string[found.end() : found.end() + 30])[:1]
            if not any(_folded(other) in self.words for other in around):
                return word
        self.replaced[word.title()] = stand_in = self.words[key]
        return stand_in.lower() if word.islower() else stand_in

    def _number(self, found: re.Match[str]) -> str:
        digits = iter(self.numbers.get(_bare(found[0]), ""))
        self.replaced[found[0]] = re.sub(r"[^\W_]", lambda _old: next(digits, "0"), found[0])
        return self.replaced[found[0]]

    def _email(self, address: str) -> str:
        if self._is_public(address):
            return address
        self.replaced[address] = self.emails.setdefault(address.lower(), f"customer{len(self.emails) + 1}@example.com")
        return self.replaced[address]


def _content(entry: Entry) -> Any:
    if isinstance(entry, ConnectorCall):
        result = typed_value(entry.result) if isinstance(entry.result, str) else entry.result
        return [entry.arguments, result, entry.error]
    return entry.text if isinstance(entry, Message | Handoff | Activity) else None


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each text, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    elif type(value) in (str, int):
        yield path, str(value)


def _stand_ins(pool: Sequence[str], real: Collection[str]) -> Iterator[str]:
    numbered = (f"{name}{number if number > 1 else ''}" for number in count(1) for name in pool)
    return (name for name in numbered if name.lower() not in real)


def _bare(number: str) -> str:
    return re.sub(r"[\W_]", "", number).upper()


def _folded(word: str) -> str:
    return without_accents(word).casefold()
