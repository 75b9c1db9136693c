"""Decides which article, if any, answers a topic's questions."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from evalsite.insights.grouping.vectors import Array
from evalsite.knowledge.search import ArticleIndex, Passage, Question

# From 0, as close to the questions as the usual article is, to 1, the same. benchmarks/topic_articles.py tests it.
LEAST_CLOSENESS = 0.3
CANDIDATES, PASSAGE_CHARACTERS = 2, 600
FEWEST_TITLES, MOST_TITLES = 8, 50


class ArticleMatcher:
    def __init__(self, index: ArticleIndex, embed: Callable[[Sequence[str]], Array]) -> None:
        entries = index.articles.entries
        self.index, self.embed, self.audiences = index, embed, {None, *(entry.audience for entry in entries)}
        self.titles = embed([entry.title for entry in entries[:: -(-len(entries) // MOST_TITLES)]])

    def article_for(self, questions: Sequence[str]) -> str | None:
        """A search nearly always finds something, so its best results must also be near the questions."""
        found = self.candidates(questions)
        return next((name for name, closeness in found if closeness >= LEAST_CLOSENESS), None)

    def candidates(self, questions: Sequence[str]) -> list[tuple[str, float]]:
        """The articles that the search ranks best for the questions, each with the closeness of its title or text."""
        if not (passages := self._search(questions)):
            return []
        texts = [text for it in passages for text in (it.article.title, it.text[:PASSAGE_CHARACTERS])]
        vectors = self.embed([*texts, *questions])
        asked = vectors[len(texts) :].mean(axis=0)
        cosines = (vectors[: len(texts)] @ asked).reshape(-1, 2).max(axis=1)
        # In a help centre about one subject, every article is near every question.
        usual = np.clip(np.median(self.titles @ asked), 0, 0.9) if len(self.titles) >= FEWEST_TITLES else 0
        closeness = (cosines - usual) / (1 - usual)
        return [(passage.article.name, float(it)) for passage, it in zip(passages, closeness, strict=True)]

    def _search(self, questions: Sequence[str]) -> list[Passage]:
        votes, passages = Counter[str](), dict[str, Passage]()
        for found in self.index.search_now([Question(text, self.audiences) for text in questions]):
            for rank, passage in enumerate(found):
                votes[passage.article.name] += 6 // (rank + 1)
                passages.setdefault(passage.article.name, passage)
        return [passages[name] for name, _votes in votes.most_common(CANDIDATES)]
