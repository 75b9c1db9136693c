"""Finding people's names in text and in data, and telling them from words that are spelt alike."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from flows.stop_words import STOP_WORDS
from inbox.name_words import BEFORE_A_NOUN, EVERYDAY, NAME_CUES, NOT_NAMES, PARTICLES, PLACEHOLDERS, TITLES
from inbox.personal_details import EMAIL, key_words, kind_of_key
from records.text import without_accents

WORD = re.compile(r"[^\W\d_]+")
NAME_WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*"
INTRODUCTION = re.compile(
    r"(?:my (?:full |first |last )?name(?: is|['’]s)|meu nome (?:completo )?[eé]|me chamo"
    rf"|mi nombre (?:completo )?es|me llamo):? +(?=({NAME_WORD}(?: {NAME_WORD}){{0,6}}))",
    re.IGNORECASE,
)
CONTRACTION = re.compile(r"['’](m|ve|d|ll|s|t|re)$")
NAME_KEY = re.compile(
    r"((first|last|full|given|family|middle|customer|user|contact|passenger|holder)[ _.-]?name|surname"
    r"|name[ _.-](first|last|full|given|family|middle)"
    r"|(customer|user|contact|cliente)[ _.-]?nom(br)?e|nom(br)?e[ _]?(completo|cliente)|sobrenome|apellidos?)$",
    re.IGNORECASE,
)
BARE_NAME_KEYS = ("name", "nome", "nombre", "display name")
# What may stand between two words of one name.
JOINT = rf"(?:[ ._'’-]+(?:{'|'.join(sorted(PARTICLES))}))*[ ._'’-]{{1,2}}"
PREVIOUS = re.compile(rf"(?<![^\W\d_])([^\W\d_]+){JOINT}$", re.IGNORECASE)
NEXT = re.compile(rf"{JOINT}([^\W\d_]+)", re.IGNORECASE)


def folded(word: str) -> str:
    return without_accents(word).casefold()


def words_of(name: str) -> list[str]:
    """Those that identify someone. Beside digits, as in a generated handle, two letters are not yet a word."""
    return [
        word
        for token in folded(EMAIL.sub(" ", name)).split()
        for word in WORD.findall(token)
        if len(word) > (2 if re.search(r"\d", token) else 1) and word not in PARTICLES | TITLES | PLACEHOLDERS
    ]


def introduced_in(text: str) -> Iterator[str]:
    for following in INTRODUCTION.findall(text):
        name: list[str] = []
        for word in following.split():
            key = folded(word)
            if key in PARTICLES and name:
                continue
            # Two capitals show a writer who uses them, and not a keyboard that corrected one word.
            has_ended = word.islower() and len(name) > 1 and name[-1][0].isupper()
            is_common = key in STOP_WORDS and not word.istitle()
            if has_ended or is_common or key in NOT_NAMES or CONTRACTION.search(key):
                break
            name.append(word)
        if name:
            yield " ".join(name)


def beside_contact_details(fields: dict[str, Any]) -> list[str]:
    """A bare "name" is a person's, and not a product's, where an e-mail address or a phone number goes with it."""
    names = [name for key, name in fields.items() if isinstance(name, str) and key_words(key) in BARE_NAME_KEYS]
    has_contact = names and any(
        kind_of_key(key) in ("phone", "id") or re.search(r"\b(e ?mails?|correo)\b", key_words(key)) for key in fields
    )
    return names if has_contact else []


def is_everyday_use(found: re.Match[str], known: Collection[str], is_first_name: bool) -> bool:
    """Of a word that is also in a name: "leite" in "o leite azedou", but not in "ana leite" or "sra. leite"."""
    word, text = found[0], found.string
    before, after = text[max(found.start() - 40, 0) : found.start()], text[found.end() : found.end() + 40]
    if not word.islower() or text.strip() == word or after[:1].isdigit():
        return False
    neighbours = {folded(near[1]) for near in (PREVIOUS.search(before), NEXT.match(after)) if near} - {folded(word)}
    previous = "".join(WORD.findall(folded(before))[-1:])
    if previous in NAME_CUES or any(neighbour in known for neighbour in neighbours):
        return False
    # Portuguese puts an article before a first name too.
    return folded(word) in EVERYDAY or (not is_first_name and previous in BEFORE_A_NOUN)
