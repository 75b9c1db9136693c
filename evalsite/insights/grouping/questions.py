"""Picks out what a customer asks from their first messages."""

import hashlib
import re
from collections.abc import Collection, Sequence
from itertools import compress, pairwise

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


def clauses_of(turn: str, boilerplate: Collection[str] = ()) -> list[str]:
    """The turn's clauses, without small talk and those whose keys are in `boilerplate`."""
    text = END_OF_MAIL.split(without_invisibles(turn[:CHARACTERS_READ]).strip(), maxsplit=1)[0]
    written = [clause for piece in CLAUSE_END.split(text) if WORD.search(clause := one_line(piece))]
    kept: list[str] = []
    follows_small_talk = False
    for clause in written:
        parts = split_at(without_small_talk(clause), boilerplate)
        is_wanted = [not (boilerplate and clause_key(part) in boilerplate) for part in parts]
        rest = " ".join(compress(parts, is_wanted))
        # A name after “Thanks,” is a signature, and so are the job title and the company below it.
        if rest and not (follows_small_talk and is_name(rest) and (kept or clause is not written[-1])):
            kept.append(rest)
            follows_small_talk = not is_wanted[-1]
        else:
            follows_small_talk = True
    return kept


def clause_key(clause: str) -> str:
    """A hash that is equal for clauses that differ only in names, numbers, punctuation or letter case."""
    found = WORD.findall(clause)
    pattern = [plain(word) for at, word in enumerate(found) if not (word.isdigit() or (at and _is_capitalised(word)))]
    return hashlib.blake2b(" ".join(pattern).encode(errors="replace"), digest_size=6).hexdigest()


def split_at(clause: str, keys: Collection[str]) -> list[str]:
    """Parts the clause from those with these keys at its ends, since people leave punctuation out."""
    if not keys or clause_key(clause) in keys:
        return [clause]
    found = list(WORD.finditer(clause))
    for last, word in reversed(list(pairwise(found))[1:LONGEST_EDGE]):
        # A key ignores names, so a capital may be the question's first word.
        if not _is_capitalised(last[0]) and clause_key(start := clause[: word.start()]) in keys:
            return [start.strip(), *split_at(clause[word.start() :], keys)]
    for word in found[1:-1][-LONGEST_EDGE:]:
        if clause_key(end := clause[word.start() :]) in keys:
            return [*split_at(clause[: word.start()].strip(), keys), end]
    return [clause]


def question_in(turns: Sequence[str], boilerplate: Collection[str] = ()) -> str:
    """The first turn that says what the customer wants. `boilerplate` has the keys of more clauses to leave out."""
    kept: list[str] = []
    for turn in turns[:TURNS_READ]:
        kept += clauses_of(turn, boilerplate)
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
