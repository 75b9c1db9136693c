"""Reads a customer's rating as people write it, and works out the scale of bare numbers from all those in a file."""

import re
from collections import Counter
from typing import Literal

from evalsite.core.text import label_key, without_accents, without_invisibles
from evalsite.inbox.importers.vocabulary import NOT_RATED, RATING_EMOJI, RATING_WORDS
from evalsite.inbox.labels import Rating

Scale = Literal["1-5", "0-5", "0-10", "1-10", "1-3", "1-7", "0-100", "0-1", "thumbs"]
ENDS: dict[Scale, tuple[int, int]] = {
    "1-5": (1, 5),
    "0-5": (0, 5),
    "0-10": (0, 10),
    "1-10": (1, 10),
    "1-3": (1, 3),
    "1-7": (1, 7),
    "0-100": (0, 100),
    "0-1": (0, 1),
    "thumbs": (-1, 1),
}
LONGEST = 60
# With fewer ratings, all that are low on a scale of 0 to 10 could pass for high ones on a scale of 1 to 5.
LEAST_RATINGS = 3

DIGITS = r"[+-]?[0-9]{1,3}(?:[.,][0-9]{1,6})?"
NUMBER = re.compile(DIGITS)
OUT_OF = re.compile(rf"({DIGITS}) ?(?:/|out of|of|de|em|sobre) ?([0-9]{{1,3}})(?: [a-z]+)?")
STARS = re.compile(rf"({DIGITS}) ?(?:stars?|estrelas?|estrellas?|[★⭐])")
PERCENT = re.compile(rf"({DIGITS}) ?%")
NUMBERED_WORDS = re.compile(r"([0-9]{1,2})[ .:=(–-]+[^0-9]+|[^0-9]+[ (]([0-9]{1,2})\)?")
STAR_ROW = re.compile("([★⭐]{1,5})☆{0,4}")
SKIN_TONE = re.compile("[\U0001f3fb-\U0001f3ff]")
SCALE_IN_HEADING = re.compile(r"(?<![0-9])([01]) ?(?:-|–|to|a|ate|al|_|\.\.) ?(100|10|7|5|3|1)(?![0-9])")


class UnknownRating(ValueError):
    pass


def read_rating(written: str, scale: Scale | None, comment: str = "") -> Rating | None:
    """Returns None for "not rated". A bare number with no scale keeps only its original. Raises UnknownRating."""
    if len(written) > LONGEST:
        raise UnknownRating
    text = without_accents(SKIN_TONE.sub("", without_invisibles(written))).casefold().strip()
    if not text.strip("-–") or label_key(text) in NOT_RATED:
        return None
    if NUMBER.fullmatch(text):
        number = _number(text)
        if not scale:
            return Rating(original=f"{number:g}", comment=comment)
        low, high = ENDS[scale]
        shown = f"{number:g}" if scale == "thumbs" else f"{number:g}/{high}"
        return Rating(value=_on_scale(number, low, high), original=shown, comment=comment)
    return Rating(value=_worded_value(text, scale), original=written, comment=comment)


def _worded_value(text: str, scale: Scale | None) -> float:
    if found := OUT_OF.fullmatch(text):
        high = int(found[2])
        low = ENDS[scale][0] if scale and ENDS[scale][1] == high else int(1 < high < 10)
        return _on_scale(_number(found[1]), low, high)
    if found := STARS.fullmatch(text):
        return _on_scale(_number(found[1]), *ENDS[scale or "1-5"])
    if found := PERCENT.fullmatch(text):
        return _on_scale(_number(found[1]), 0, 100)
    if found := STAR_ROW.fullmatch(text):
        return _on_scale(len(found[1]), 1, 5)
    if (value := _value_of_words(text)) is None:
        raise UnknownRating
    if scale and (found := NUMBERED_WORDS.fullmatch(text)):
        # "Good" is a 3 in some surveys and a 4 in others. But where 1 is the best, only the words are right.
        by_number = _on_scale(int(found[1] or found[2]), *ENDS[scale])
        return by_number if (by_number - 50) * (value - 50) >= 0 else value
    return value


def _value_of_words(text: str) -> float | None:
    """Also for "5 - Very satisfied" and "😀 Great"."""
    return RATING_WORDS.get(label_key(re.sub("[0-9]", "", text)), RATING_EMOJI.get(text))


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _on_scale(number: float, low: int, high: int) -> float:
    if not low <= number <= high or low == high:
        raise UnknownRating
    return round(100 * (number - low) / (high - low), 2)


class ScaleFinder:
    """Collects a file's ratings, one for each conversation."""

    def __init__(self, chosen: Scale | None = None) -> None:
        self.chosen = chosen
        self.numbers: Counter[float] = Counter()
        self.heading = ""

    def see(self, heading: str, written: str) -> None:
        text = without_accents(written[:LONGEST])
        if (found := NUMBERED_WORDS.fullmatch(text)) and _value_of_words(text) is not None:
            text = found[1] or found[2]
        if NUMBER.fullmatch(text):
            self.numbers[round(_number(text), 1)] += 1
            self.heading = heading

    def scale(self) -> Scale | None:
        """The scale that the user chose, that the heading names or that the numbers show. None if it is unclear."""
        return self.chosen or scale_in_heading(self.heading) or self._shown_by_numbers()

    def _shown_by_numbers(self) -> Scale | None:
        total = self.numbers.total()
        if total < LEAST_RATINGS:
            return None
        low, high = min(self.numbers), max(self.numbers)

        def share_above(limit: int) -> float:
            return sum(count for number, count in self.numbers.items() if number > limit) / total

        # A few large numbers are more likely codes, such as 9 or 99 for "no answer".
        if share_above(10) > 0.5 and high <= 100:
            return "0-100"
        if low >= 0 and 8 <= high <= 10 and share_above(5) > 0.25 and {6, 7, 8, 10} & self.numbers.keys():
            return "0-10"
        if low >= 1 and 4 <= high <= 5:
            return "1-5"
        return "0-1" if (low, high) == (0, 1) else "thumbs" if low == -1 and high <= 1 else None


def scale_in_heading(heading: str) -> Scale | None:
    text = without_accents(heading).casefold()
    if found := SCALE_IN_HEADING.search(text):
        return next((scale for scale, ends in ENDS.items() if ends == (int(found[1]), int(found[2]))), None)
    return "0-10" if re.search("(?<![a-z])nps", text) else "1-5" if re.search("star|estrel", text) else None
