"""Picks out what a customer asks from their first messages."""

import hashlib
import re
from collections.abc import Collection, Sequence

from evalsite.core.text import one_line, without_invisibles
from evalsite.insights.grouping.small_talk import (
    COURTESIES,
    EMPTY_WORDS,
    WORD,
    is_name,
    plain,
    without_small_talk,
)

# A turn is all that the customer writes before someone answers.
TURNS_READ, CHARACTERS_READ = 4, 2000
LONGEST_QUESTION = 400
LONGEST_EDGE = 12
CLAUSE_END = re.compile(r"(?<=[.!?…,;:])\s+|(?<=[。！？，、؟])|\s[-–—|]+\s|\n|(?=[¿¡])")
# Below this line, an e-mail has only a signature or a quotation.
END_OF_MAIL = re.compile(r"\n(?:-- ?\r?\n|_{5}|>)")


def clauses_of(turn: str) -> list[str]:
    """The turn's clauses, without those that are known to be small talk."""
    text = END_OF_MAIL.split(without_invisibles(turn[:CHARACTERS_READ]).strip(), maxsplit=1)[0]
    written = [clause for piece in CLAUSE_END.split(text) if WORD.search(clause := one_line(piece))]
    kept: list[str] = []
    follows_small_talk = False
    for clause in written:
        rest = without_small_talk(clause)
        # A name after “Thanks,” is a signature, and so are the job title and the company below it.
        if rest and not (follows_small_talk and is_name(rest) and (kept or clause is not written[-1])):
            kept.append(rest)
            follows_small_talk = False
        else:
            follows_small_talk = True
    return kept


def clause_key(clause: str) -> str:
    """A hash that is equal for clauses that differ only in names, numbers, punctuation or letter case."""
    found = WORD.findall(clause)
    pattern = [plain(word) for at, word in enumerate(found) if not (word.isdigit() or (at and _is_capitalised(word)))]
    return hashlib.blake2b(" ".join(pattern).encode(errors="replace"), digest_size=6).hexdigest()


def question_in(turns: Sequence[str], boilerplate: Collection[str] = ()) -> str:
    """The first turn that says what the customer wants. `boilerplate` has the keys of more clauses to leave out."""
    kept: list[str] = []
    for turn in turns[:TURNS_READ]:
        kept += filter(None, (_without_boilerplate(clause, boilerplate) for clause in clauses_of(turn)))
        if kept and not _is_vague(" ".join(kept)):
            break
    return " ".join(kept)[:LONGEST_QUESTION].strip(" ,;:")


def question_key(question: str) -> int:
    """A hash that fits a signed 64-bit column."""
    return int.from_bytes(hashlib.blake2b(question.encode(errors="replace"), digest_size=7).digest())


def _is_capitalised(word: str) -> bool:
    return len(word) > 1 and word.istitle()


def _is_vague(text: str) -> bool:
    """Whether it only announces a question, as “I have a problem with my order” does."""
    keys = [plain(word) for word in WORD.findall(text)]
    announces = not (COURTESIES - {"please", "favor"}).isdisjoint(keys)
    return announces and sum(key not in EMPTY_WORDS for key in keys) < 2


def _without_boilerplate(clause: str, boilerplate: Collection[str]) -> str:
    """Also removes it from the clause's ends, since people leave punctuation out."""
    if not boilerplate:
        return clause
    if clause_key(clause) in boilerplate:
        return ""
    starts = [word.start() for word in WORD.finditer(clause)]
    for at in reversed(starts[2 : LONGEST_EDGE + 1]):
        # A key ignores names, so a capital may be the question's first word.
        last = WORD.findall(clause[:at])[-1]
        if not _is_capitalised(last) and clause_key(clause[:at]) in boilerplate:
            return _without_boilerplate(clause[at:], boilerplate)
    for at in starts[1:-1][-LONGEST_EDGE:]:
        if clause_key(clause[at:]) in boilerplate:
            return clause[:at].strip()
    return clause
