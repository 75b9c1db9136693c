"""Learns a flow's boilerplate in any language: clauses that recur beside questions about anything."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from evalsite.insights.grouping.questions import clause_key, clauses_of, split_at
from evalsite.insights.grouping.vectors import Array, coherence

FEWEST_QUESTIONS = 4
# Boilerplate comes with a question in at least this share of its uses.
ACCOMPANIED_SHARE = 0.8
# A clause that is sent by itself may be a common question, so what follows it must differ more often.
FEWEST_FOLLOWERS, DISTINCT_SHARE = 10, 0.5
# How much closer its questions may be to one another, or to it, than any questions are.
MARGIN = 0.12
MOST_CANDIDATES, QUESTIONS_COMPARED, REFERENCE_SIZE = 200, 12, 200
# A clause that is as near as this to some customer's whole question is a request, such as “I want a refund”.
SAME_REQUEST = 0.6


def find_boilerplate(
    conversations: Sequence[Sequence[str]], embed: Callable[[list[str]], Array], known: Sequence[str] = ()
) -> set[str]:
    """Takes the customers' turns of a sample of conversations. Returns the keys of boilerplate that is not `known`."""
    found = _boilerplate(conversations, embed, set(known))
    # With a fixed opening out of the way, what wraps the next turn can be seen.
    return found | _boilerplate(conversations, embed, {*known, *found}) if found else found


def _boilerplate(
    conversations: Sequence[Sequence[str]], embed: Callable[[list[str]], Array], known: set[str]
) -> set[str]:
    candidates, texts, questions = _candidates(conversations, known)
    if not (candidates and questions):
        return set()
    reference = questions[:REFERENCE_SIZE]
    keys = list(dict.fromkeys([*candidates, *reference, *(key for keys in candidates.values() for key in keys)]))
    vectors = dict(zip(keys, embed([texts[key] for key in keys]), strict=True))
    usual = np.stack([vectors[key] for key in reference])
    found = set()
    for key, beside in candidates.items():
        own = np.stack([vectors[other] for other in beside])
        is_varied = coherence(own.sum(axis=0), len(own)) <= coherence(usual.sum(axis=0), len(usual)) + MARGIN
        is_unrelated = (own @ vectors[key]).mean() <= (usual @ vectors[key]).mean() + MARGIN
        if is_varied and is_unrelated and (usual @ vectors[key]).max() < SAME_REQUEST:
            found.add(key)
    return found


def _clauses(conversations: Sequence[Sequence[str]], known: set[str]) -> list[list[list[str]]]:
    """The clauses of the first two turns that have any. One that recurs is parted from a question that runs into it."""
    written = [[found for turn in turns if (found := clauses_of(turn, known))][:2] for turns in conversations]
    uses = Counter(clause_key(clause) for turns in written for turn in turns if len(turn) > 1 for clause in turn)
    recurring = {key for key, count in uses.items() if count > 1}
    return [[[part for it in turn for part in split_at(it, recurring)] for turn in turns] for turns in written]


def _candidates(
    conversations: Sequence[Sequence[str]], known: set[str]
) -> tuple[dict[str, list[str]], dict[str, str], list[str]]:
    """By key: the recurring clauses with some of their questions, each clause's text, and the distinct questions."""
    texts: dict[str, str] = {}
    openings: list[list[list[str]]] = []
    company = defaultdict[str, set[str]](set)
    for turns in _clauses(conversations, known):
        keyed = [{clause_key(clause): clause for clause in turn} for turn in turns]
        if kept := [list(turn) for turn in keyed]:
            openings.append(kept)
            texts |= {key: text for turn in keyed for key, text in turn.items()}
            for keys in kept:
                for key in keys:
                    company[key].update(keys)

    def main_clause(keys: list[str]) -> str:
        # A greeting is seen with many more different clauses than a question is, even a frequent one.
        return min(keys, key=lambda key: (len(company[key]), -len(texts[key])))

    uses, beside, followers = Counter[str](), defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for first, *later in openings:
        uses.update(first)
        for key in first:
            if key != (main := main_clause(first)):
                beside[key].append(main)
            elif later:
                followers[key].append(main_clause(later[0]))
    candidates: dict[str, list[str]] = {}
    for key, count in uses.most_common():
        others, enough = beside[key], FEWEST_QUESTIONS
        if len(others) < ACCOMPANIED_SHARE * count:
            others, enough = others + followers[key], max(FEWEST_FOLLOWERS, int(DISTINCT_SHARE * count))
        if (
            len(others) >= ACCOMPANIED_SHARE * count
            and len(set(others)) >= enough
            and len(candidates) < MOST_CANDIDATES
        ):
            # Keys are hashes, so the lowest are a random sample. It overlaps with other clauses', which saves work.
            candidates[key] = sorted(set(others))[:QUESTIONS_COMPARED]
    questions = {next((key for key in map(main_clause, turns) if key not in candidates), "") for turns in openings}
    return candidates, texts, sorted(questions - {""})
