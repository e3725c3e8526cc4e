"""What a value means, whichever way it is spelled, and the terms under which it is found.

A spreadsheet gives every value as text, so text that spells a number, a truth value or a date
counts as one. `00123` is a code, and equals only `"00123"`.

A *term* is one reading of a value, as bytes that sort as the values do. A field has a column of
terms for each *kind* of reading.
"""

import calendar
import json
import math
import re
import struct
import unicodedata
from datetime import UTC, date, datetime
from typing import Literal

from pydantic import JsonValue

Kind = Literal["type", "text", "number", "truth", "day", "time", "path", "source", "words"]
"""`path` and `source` are a file's own id and source, and `words` those of its id and all its
fields. The rest are readings of a field's value."""
Term = tuple[Kind, bytes]
Span = tuple[float, float]
"""From one moment up to another, in days as `date.toordinal` counts them."""

# A stored value is not read in other languages: `ja` and `ne` are also language codes. A manifest
# can tell from the whole column, and then stores `true` and `false`.
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
TRUTH_PAIRS = [
    pair.split("/")
    for pair in (
        *("wahr/falsch", "vrai/faux", "verdadero/falso", "vero/falso", "verdadeiro/falso"),
        *("waar/onwaar", "sant/falskt", "sand/falsk", "sann/usann", "tosi/epätosi"),
        *("prawda/fałsz", "pravda/nepravda", "igaz/hamis", "истина/ложь", "y/n", "t/f", "j/n"),
        *("ja/nein", "ja/nee", "ja/nej", "ja/nei", "oui/non", "sí/no", "sì/no", "si/no"),
        *("sim/não", "tak/nie", "ano/ne", "kyllä/ei", "да/нет", "はい/いいえ", "是/否"),
    )
]
_STORED_TRUTHS = {word: b"false" if n else b"true" for p in TRUTH_PAIRS for n, word in enumerate(p)}

# An exponent needs a point or a sign beside it, since `12E3` is more often a part's number.
_NUMBER = re.compile(
    r"[-+]?(0|[1-9][0-9]{0,300})(?P<rest>\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?"
)
_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}|(19|20)[0-9]{6})(?P<time>[T ].+)?")
_YEAR_OR_MONTH = re.compile(r"(?P<year>[12][0-9]{3})(-(?P<month>0[1-9]|1[0-2]))?")
_YEARS = re.compile(
    r"((ca?\.?|circa|about|um|vers|~) ?)?(?P<first>[12][0-9]{3})"
    r"((?P<decade>(?<=0)s)| ?[-\u2013/] ?(?P<last>[12][0-9]{3}))?\??",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_SIGN = 1 << 63


def terms_of(value: JsonValue) -> list[Term]:
    """Every term under which one value, or one element of a list, is found.

    The type `code` is text with digits in it: perhaps a number or a date that cannot be read.
    """
    if isinstance(value, dict | list):
        return [("type", b"object")]
    text = spelling(value)
    terms: list[Term] = [("text", text_term(text))]
    if (number := read_number(value)) is not None:
        terms += [("type", b"number"), ("number", number_term(number))]
    if moment := read_time(text):
        terms += [("type", b"date"), day_term(moment), time_term(moment)]
    if len(terms) > 1:
        return terms
    if (truth := _TRUTHS.get(text.lower())) is not None:
        return [*terms, ("type", b"boolean"), ("truth", spelling(truth).encode())]
    return [*terms, ("type", b"code" if has_digits(text) else b"text")]


def terms_equal_to(value: JsonValue) -> list[Term]:
    """The terms that a filter's value matches. The first is the value's most exact reading."""
    text = spelling(value)
    term, word = text_term(text), text.lower()
    if (number := read_number(value)) is not None:
        terms: list[Term] = [("number", number_term(number))]
    elif moment := read_time(text):
        terms = [day_term(moment) if is_day(text) else time_term(moment)]
    elif word in _TRUTHS:
        terms = [("truth", spelling(_TRUTHS[word]).encode())]
        if word in ("true", "false"):
            terms.append(("number", number_term(_TRUTHS[word])))
    else:
        terms = [("text", term), ("text", _STORED_TRUTHS.get(word, term))]
    return [*terms, ("path", term)]


def spelling(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def has_digits(text: str) -> bool:
    """`#DIV/0!` does not count: like a spreadsheet's other errors, it stands for no value."""
    return bool(_DIGIT.search(text)) and text != "#DIV/0!"


def read_number(value: JsonValue) -> float | None:
    if isinstance(value, str) and (found := _NUMBER.fullmatch(value)):
        value = float(value) if found["rest"] else int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e308:
        return value
    return None


def read_time(text: str) -> datetime | None:
    """An ISO date or time. One without a zone is in UTC."""
    try:
        moment = datetime.fromisoformat(text) if _DATE.fullmatch(text) else None
    except ValueError:
        return None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def year_or_month(value: JsonValue) -> Span | None:
    """The days of `1931` or of `1950-06`."""
    if not (found := _YEAR_OR_MONTH.fullmatch(spelling(value))):
        return None
    year, month = int(found["year"]), int(found["month"] or 0)
    first = date(year, month or 1, 1).toordinal()
    days = calendar.monthrange(year, month)[1] if month else 365 + calendar.isleap(year)
    return first, first + days


def read_span(text: str) -> Span | None:
    """The days of a year or a month, also as catalogues write: `c. 1920`, `1920s`, `1920-1925`."""
    if not (found := _YEARS.fullmatch(text)):
        return year_or_month(text)
    first = int(found["first"])
    last = first + 9 if found["decade"] else int(found["last"] or first)
    span = date(first, 1, 1).toordinal(), date(last + 1, 1, 1).toordinal()
    return span if first <= last else None


def is_day(text: str) -> bool:
    return bool((found := _DATE.fullmatch(text)) and not found["time"])


def text_term(text: str) -> bytes:
    return unicodedata.normalize("NFC", text).encode(errors="surrogatepass")


def folded(term: bytes) -> bytes:
    """A text's term, without letter case."""
    return text_term(term.decode(errors="surrogatepass").casefold())


def day_term(moment: datetime) -> Term:
    """The day on the value's own clock, whatever its zone."""
    return "day", number_term(moment.toordinal())


def time_term(moment: datetime) -> Term:
    return "time", number_term(moment.timestamp())


def number_term(number: float) -> bytes:
    """The nearest float at or below the number, then the remainder if it is a large integer."""
    floor = float(number) or 0.0
    if floor > number:
        floor = math.nextafter(floor, -math.inf)
    bits = int.from_bytes(struct.pack(">d", floor))
    term = (bits ^ (2 * _SIGN - 1 if bits & _SIGN else _SIGN)).to_bytes(8)
    if floor == number:
        return term
    rest = int(number) - int(floor)
    size = (rest.bit_length() + 7) // 8
    return term + bytes([size]) + rest.to_bytes(size)


def term_number(term: bytes) -> float:
    bits = int.from_bytes(term[:8])
    floor: float = struct.unpack(
        ">d", (bits ^ (_SIGN if bits & _SIGN else 2 * _SIGN - 1)).to_bytes(8)
    )[0]
    return int(floor) + int.from_bytes(term[9:]) if floor.is_integer() else floor


def term_text(kind: Kind, term: bytes) -> str:
    """A term as a filter would spell it."""
    if kind == "number":
        return spelling(term_number(term))
    if kind == "day":
        return datetime.fromordinal(int(term_number(term))).date().isoformat()
    return term.decode(errors="replace")
