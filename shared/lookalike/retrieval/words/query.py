"""A text as a search by words reads it."""

from dataclasses import dataclass
from itertools import pairwise

import regex

from lookalike.fields.words import QUOTES, Word, whole_key, words_of

# A mark straight after a digit opens nothing, as in `27" screen`.
_QUOTED = regex.compile(rf"(?<!\d)[{QUOTES}]([^{QUOTES}]+)[{QUOTES}]")


@dataclass(frozen=True)
class WordQuery:
    text: str
    """Without its quotation marks."""
    needs: list[list[str]]
    """A file has all the words if it has one key of each of these lists."""
    pairs: list[str]
    """The keys of all neighbouring words."""
    phrases: list[list[str]]
    """The words of each stretch in quotes."""

    @classmethod
    def of(cls, text: str) -> "WordQuery":
        words = words_of(text)
        pairs = [first.paired(second) for first, second in pairwise(words)]
        joined = [a.paired(b) for a, b in pairwise(words) if _belong_together(text, a, b)]
        # A word that is part of joined pairs counts only within one of them.
        needs = [
            [pair.key for pair in joined if word.start == pair.start or word.end == pair.end]
            or [word.key]
            for word in words
        ]
        phrases = [[word.key for word in words_of(each)] for each in _QUOTED.findall(text)]
        plain = _QUOTED.sub(r"\1", text)
        return cls(plain, needs, [pair.key for pair in pairs], list(filter(None, phrases)))

    @property
    def required(self) -> list[str]:
        """The keys of the phrases. A file that lacks one is not found."""
        pairs = ([" ".join(pair) for pair in pairwise(words)] or words for words in self.phrases)
        return [key for keys in pairs for key in keys]

    @property
    def whole(self) -> str:
        return whole_key(self.text)

    @property
    def keys(self) -> list[str]:
        needed = (key for keys in self.needs for key in keys)
        return list(dict.fromkeys([self.whole, *needed, *self.pairs, *self.required]))


def _belong_together(text: str, first: Word, second: Word) -> bool:
    """Whether two words mean little apart: the pieces of `9.50` or `ab-12`, or two characters."""
    is_spaced = any(map(str.isspace, text[first.end : second.start]))
    return not (is_spaced or (first.is_spelled and second.is_spelled))
