"""The practice model's embeddings: word stems, a few synonyms and a few subjects. It knows nothing else of meaning."""

import zlib

from evalsite.core.text import words
from evalsite.demo.practice_model.sizes import CHARACTERS_PER_TOKEN
from evalsite.demo.practice_model.subjects import subjects_in
from evalsite.knowledge.search import search_terms
from evalsite.llm.chat import Json

LENGTH = 1024
# A subject outweighs a short question's other words, so that its translations are near it.
SUBJECT_WEIGHT, GROUP_WEIGHT = 6, 4
SYNONYMS = {"money": "refund", "reimbursed": "refund", "postage": "shipping", "courier": "shipping"}


def embeddings_answer(request: Json) -> Json:
    rows = [{"index": index, "embedding": _vector(text)} for index, text in enumerate(request["input"])]
    tokens = sum(len(text) // CHARACTERS_PER_TOKEN + 1 for text in request["input"])
    return {"model": request["model"], "data": rows, "usage": {"prompt_tokens": tokens}}


def _vector(text: str) -> list[float]:
    stems = {min(terms) for word in words(text) if (terms := search_terms(SYNONYMS.get(word, word)))}
    vector = [0.0] * LENGTH
    # Even a text with no key word needs a vector. The last slot is kept for those.
    for slot in set(map(_slot, stems)) or {LENGTH - 1}:
        vector[slot] = 1
    for subject in subjects_in(text):
        vector[_slot(subject.name)], vector[_slot(subject.group)] = SUBJECT_WEIGHT, GROUP_WEIGHT
    return vector


def _slot(word: str) -> int:
    return zlib.crc32(word.encode()) % (LENGTH - 1)
