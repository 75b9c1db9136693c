"""Names a topic from the words that set its questions apart, for when no chat model does."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from evalsite.core.text import words
from evalsite.insights.grouping.small_talk import MARKERS, plain
from evalsite.knowledge.search.terms import PREFIX_LENGTH, STOP_WORDS

WORDS_IN_A_NAME = 3
LONGEST_WORD = 24


def key_word_names(samples: Mapping[int, Sequence[str]]) -> dict[int, str]:
    """A name for each topic's sample of questions. It is empty if no two of them share a key word."""
    counts = {topic: Counter(word for text in texts for word in _key_words(text)) for topic, texts in samples.items()}
    topics_with = Counter(word for counted in counts.values() for word in counted)
    names = {}
    for topic, counted in counts.items():
        # A word that only one customer used may be personal.
        scores = {word: n * math.log(1 + len(counts) / topics_with[word]) for word, n in counted.items() if n > 1}
        by_stem: dict[str, str] = {}
        for word in sorted(scores, key=scores.__getitem__, reverse=True):
            by_stem.setdefault(plain(word)[:PREFIX_LENGTH].removesuffix("s"), word)
        names[topic] = ", ".join(list(by_stem.values())[:WORDS_IN_A_NAME]).capitalize()
    return names


def _key_words(text: str) -> list[str]:
    found = (word for word in dict.fromkeys(words(text)) if word.isalpha() and len(word) <= LONGEST_WORD)
    return [word for word in found if (key := plain(word)) not in STOP_WORDS and key not in MARKERS and len(word) > 1]
