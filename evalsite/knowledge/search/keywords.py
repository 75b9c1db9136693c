"""Scores passages by the words and the codes that they share with a question, using BM25."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from evalsite.core.text import words
from evalsite.knowledge.articles import Article
from evalsite.knowledge.search.passages import passages_of
from evalsite.knowledge.search.segments import Array, Layout, Segment
from evalsite.knowledge.search.terms import codes_in, possible_codes, search_terms

# Snapshots that search by keyword alone rely on these values.
TITLE_WEIGHT = 3
PREFIX_WEIGHT = 0.5
K1, B = 1.2, 0.75


def _term_id(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(errors="replace"), digest_size=8).digest(), signed=True)


@lru_cache(maxsize=100_000)
def _term_ids(word: str) -> tuple[int, ...]:
    return tuple(map(_term_id, search_terms(word)))


def keyword_segment(articles: Mapping[str, Article]) -> Segment:
    """Lists, for each term, the passages that have it and how often. `articles` is by version."""
    passages = [passages_of(article) for article in articles.values()]
    lengths, terms, counts = [], [], []
    for passage in chain(*passages):
        title = passage.article.title
        counted = Counter(words(title) * TITLE_WEIGHT + words(passage.text))
        ids = [*map(_term_ids, counted), tuple(map(_term_id, codes_in(f"{title} {passage.text}")))]
        distinct, which = np.unique(np.fromiter(chain(*ids), np.int64), return_inverse=True)
        lengths.append(counted.total())
        terms.append(distinct)
        counts.append(np.bincount(which, np.repeat([*counted.values(), 1], list(map(len, ids)))).astype(np.uint16))
    every_term = np.concatenate(terms)
    order = np.argsort(every_term, kind="stable")
    distinct, starts = np.unique(every_term[order], return_index=True)
    holders = np.repeat(np.arange(len(terms), dtype=np.min_scalar_type(len(terms))), list(map(len, terms)))
    arrays = {
        "passages": np.array(list(map(len, passages))),
        "lengths": np.array(lengths),
        "terms": distinct,
        # Where each term's run begins and ends in the next two arrays.
        "starts": np.append(starts, len(order)).astype(np.uint32),
        "holders": holders[order],
        "counts": np.concatenate(counts)[order],
    }
    return Segment(list(articles), arrays)


class KeywordScores:
    def __init__(self, versions: Sequence[str], segments: Sequence[Segment]) -> None:
        self.segments, self.layout = segments, Layout.of(versions, segments)
        lengths = self.layout.gather([segment.arrays["lengths"] for segment in segments])
        self.size = len(lengths)
        self.damping = K1 * (1 - B + B * lengths / (max(lengths.sum(), 1) / self.size))

    def bm25(self, query: str) -> tuple[Array, float]:
        """Each passage's score, and the score that one with every word of the query could approach."""
        query_words = [terms for word in dict.fromkeys(words(query)) if (terms := search_terms(word))]
        postings = self._postings({term for terms in query_words for term in terms})
        scores, ceiling = np.zeros(self.size), 0.0
        for terms in query_words:
            # A word counts by whichever of its terms matches best.
            best = np.zeros(self.size)
            for term in terms:
                holders, counts = postings[term]
                if not len(holders):
                    continue
                weight = self._rarity(len(holders)) * (PREFIX_WEIGHT if term.startswith("~") else 1)
                best[holders] = np.maximum(best[holders], weight * counts * (K1 + 1) / (counts + self.damping[holders]))
            scores += best
            ceiling += self._rarity(max(len(postings[term][0]) for term in terms if term[0] != "~")) * (K1 + 1)
        return scores, ceiling

    def code_matches(self, query: str) -> Array:
        """For each passage: 1 if it alone names a code in the query, falling to 0 for a code that all of them name."""
        matches = np.zeros(self.size)
        for holders, _counts in self._postings(possible_codes(query)).values():
            matches[holders] = np.maximum(matches[holders], (self._rarity(len(holders)) / self._rarity(1)) ** 2)
        return matches

    def _rarity(self, holders: int) -> float:
        return math.log(1 + (self.size - holders + 0.5) / (holders + 0.5))

    def _postings(self, terms: Collection[str]) -> dict[str, tuple[Array, Array]]:
        """For each term, the passages that have it, and how often."""
        ids = np.fromiter(map(_term_id, terms), np.int64)
        runs: list[list[tuple[Array, Array]]] = [[] for _term in terms]
        for segment, places in zip(self.segments, self.layout.places, strict=True):
            known, starts = segment.arrays["terms"], segment.arrays["starts"]
            begins, ends = starts[known.searchsorted(ids)], starts[known.searchsorted(ids, "right")]
            for which in np.flatnonzero(ends > begins):
                run = slice(begins[which], ends[which])
                runs[which].append((places[segment.arrays["holders"][run]], segment.arrays["counts"][run]))
        return dict(zip(terms, map(_in_use, runs), strict=True))


def _in_use(runs: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    nothing = np.zeros(0, np.int64)
    if not runs:
        return nothing, nothing
    holders, counts = map(np.concatenate, zip((nothing, nothing), *runs, strict=True))
    return holders[holders >= 0], counts[holders >= 0]
