"""The words of a text, and the keys under which a search by words finds it.

A text is listed under each word and each pair of neighbouring words, so a phrase needs no
positions. A field's value is also listed as a whole, so that an exact name comes first. The index
holds only a hash of each key.
"""

import hashlib
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

import regex
from anyascii import anyascii
from pydantic import JsonValue

from lookalike.api.values import spelling, text_term
from lookalike.schemas import Description, FileInfo, Metadata

QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d'
_WITHOUT_QUOTES = str.maketrans("", "", QUOTES)
# In these scripts no space marks the end of a word, so each character counts as one.
_UNSPACED = (
    r"[\p{L}&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}"
    r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
)
_CHARACTER = regex.compile(_UNSPACED, regex.V1)
_WORD = regex.compile(
    rf"\d+|(?={_UNSPACED})\X|(?:(?!{_UNSPACED})\p{{L}}[\p{{M}}\xad]*)+|\p{{Emoji_Presentation}}",
    regex.V1,
)
_CAPITALISED = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+")
_JOINER = regex.compile(r"[-\u2010'\u2019]\n?")
_THOUSANDS = regex.compile(r"(?<![\d.,])[1-9]\d{0,2}([,.'\u202f])\d{3}(?:\1\d{3})*(?!\d)")
_ISO_DATE = regex.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)(?!\d)")
_DOTTED_DATE = regex.compile(r"(?<![\d.])(\d\d?)\.(\d\d?)\.(\d{4})(?!\d)")
# These are not about what a picture shows: `apple` does not mean a camera's maker, or 1024 a width.
_UNSEARCHED = {"label_source", "file.rating"} | {
    f"file.{name}" for name in FileInfo.model_fields.keys() - Description.model_fields
}


class Word(NamedTuple):
    """A key, and the stretch of a text that it stands for."""

    key: str
    start: int
    end: int

    @property
    def is_spelled(self) -> bool:
        """Whether it is made of letters, and is no number or single character."""
        return self.key.isascii() and self.key.isalpha()

    def paired(self, following: "Word") -> "Word":
        return Word(f"{self.key} {following.key}", self.start, following.end)


def words_of(text: str) -> list[Word]:
    """Letters and digits are apart: `DSC01273.jpg` has `dsc`, `1273` and `jpg`."""
    return [Word(_key(found[0]), *found.span()) for found in _WORD.finditer(text)]


def keys_of(text: str) -> Iterator[Word]:
    """Its words and their pairs, and other ways in which people type them."""
    words = words_of(text)
    yield from words
    yield from _other_number_forms(text)
    for first, second in pairwise(words):
        yield first.paired(second)
        if first.is_spelled and _JOINER.fullmatch(text, first.end, second.start):
            yield Word(first.key + second.key, first.start, second.end)
    for word in words:
        if word.is_spelled and not text[word.start + 1 : word.end].islower():
            pieces = list(_CAPITALISED.finditer(text, word.start, word.end))
            if len(pieces) > 1:
                yield from (Word(_key(each[0]), *each.span()) for each in pieces)


def _other_number_forms(text: str) -> Iterator[Word]:
    """`1,250` also has `1250`, and a date whose order is certain has the pairs of other orders."""
    for found in _THOUSANDS.finditer(text):
        yield Word(_key(found[0].replace(found[1], "")), *found.span())
    for found in _ISO_DATE.finditer(text):
        year, month, day = map(_key, found.groups())
        for pair in (f"{day} {month}", f"{month} {year}", f"{day} {year}"):
            yield Word(pair, *found.span())
    for found in _DOTTED_DATE.finditer(text):
        day, month, year = map(_key, found.groups())
        yield from (Word(pair, *found.span()) for pair in (f"{year} {month}", f"{month} {day}"))


def whole_key(text: str) -> str:
    """The key of a whole value. Zeros and signs within it count, so `A-1` is not `A01`."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_WITHOUT_QUOTES)
    return "=" + " ".join(plain.split()).strip(" .")


@lru_cache(maxsize=65_536)
def hashed(key: str) -> int:
    """63 bits, so that no two keys of a collection are likely to share them."""
    return int.from_bytes(hashlib.blake2b(text_term(key), digest_size=8).digest()) >> 1


def searched_texts(image_id: str, fields: Metadata) -> Iterator[tuple[str, str]]:
    """The texts of a file that a search by words reads, each with the name of its field."""
    yield "id", image_id
    for name, value in fields.items():
        if name == "file.taken":
            yield name, str(value).partition("T")[0]
        elif name not in _UNSEARCHED:
            # A signal's measure, such as `quality.sharpness`, is known only by its form.
            found = (v for v in _scalars(value) if not ("." in name and isinstance(v, float)))
            yield from ((name, spelling(each)) for each in found)


def names_of(field: str, text: str) -> list[str]:
    """What counts as the whole of a value. For an id, the file's name does too."""
    path = PurePosixPath(text)
    return [text, path.name, path.stem] if field == "id" else [text]


def file_hashes(image_id: str, fields: Metadata) -> set[int]:
    return set().union(*(_hashes(*each) for each in searched_texts(image_id, fields)))


@lru_cache(maxsize=4096)
def _hashes(field: str, text: str) -> frozenset[int]:
    keys = [*map(whole_key, names_of(field, text)), *(word.key for word in keys_of(text))]
    return frozenset(map(hashed, keys))


def _scalars(value: JsonValue) -> Iterator[str | float]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _scalars(each)
    elif not isinstance(value, bool | None):
        yield value


@lru_cache(maxsize=65_536)
def _key(word: str) -> str:
    """Without letter case, accents or leading zeros. Other alphabets are spelled in Latin."""
    word = unicodedata.normalize("NFKC", word)
    if word.isdecimal():
        return anyascii(word).lstrip("0") or "0"
    if _CHARACTER.match(word) or not word[0].isalpha():
        return word
    return "".join(filter(str.isalpha, anyascii(word.casefold()))).lower() or word
