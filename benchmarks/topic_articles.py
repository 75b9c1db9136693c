"""Measures whether a topic is given the article that answers it, and “none” once that article is gone.

ARTICLES is a CSV file of `title` and `body`, and QUESTIONS one of `question` and `article`. An article's questions
stand for a topic. Each is tried against a help centre that has its article, and against one that lacks it.
"""

import argparse
import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.search_quality import index_with, rows_in
from evalsite.insights.grouping.answers import ArticleMatcher
from evalsite.insights.grouping.space import PROBE_TEXTS, Space
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.articles import Article
from evalsite.llm.embeddings.config import DEFAULT_EMBEDDING_MODEL, EmbeddingModel
from evalsite.llm.embeddings.embedder import Embedder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("articles", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--model", default=DEFAULT_EMBEDDING_MODEL, help="local: and a hub name or a folder")
    options = parser.parse_args()
    embedder = Embedder(EmbeddingModel(name=options.model))
    space = Space.from_probes(asyncio.run(embedder.embed(PROBE_TEXTS, "query")))

    def embed(texts: Sequence[str]) -> Any:
        return space.apply(asyncio.run(embedder.embed(texts, "query")))

    bodies, topics = {row["title"]: row["body"] for row in rows_in(options.articles)}, defaultdict(list)
    for row in rows_in(options.questions):
        if row["article"] in bodies:
            topics[row["article"]].append(row["question"])
    present, absent = Counter[str](), Counter[str]()
    for titles in (sorted(bodies)[::2], sorted(bodies)[1::2]):
        index = index_with(options.model, ArticleList(Article(title=title, body=bodies[title]) for title in titles))
        matcher = ArticleMatcher(index, embed)
        for title, questions in topics.items():
            found = matcher.article_for(questions)
            (present if title in titles else absent)[
                "none" if not found else "right" if found == title else "other"
            ] += 1
    print(f"{len(topics)} topics. With their article: {dict(present)}. Without it: {dict(absent)}.")


if __name__ == "__main__":
    main()
