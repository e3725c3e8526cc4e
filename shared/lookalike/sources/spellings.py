"""Numbers and dates as people write them. Each cell is read under every convention that fits it.

What differs from country to country comes from Unicode's locale data, through Babel. It is loaded
only for a cell that needs it.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from functools import cache
from typing import NamedTuple

from lookalike.api.errors import LookalikeError
from lookalike.api.values import read_time

DECIMAL_SIGNS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")

# Month names are known in these languages, and in that of the locale.
_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb")
# As in spreadsheets, a year of two digits is in 1950 to 2049.
_FIRST_YEAR = 1950

_PLAIN_SIGNS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u00a0\u2009\u202f\u3000\u2212\u2013\u2014\u2019\u066b\u066c", "    ---'.,"
)
# Any other word beside a number is part of a name, as in `5D` or `3 Musketeers`.
_UNITS = frozenset(
    """% ‰ ° °C °F mm cm m km µm in inch " ft yd mi mm² cm² m² m2 km² sqm sqft ha m³ mg g kg t oz lb
    lbs ml cl l L W kW Wh kWh V mAh Hz kHz MHz GHz KB kB MB GB TB px MP dpi ms sec min h km/h mph
    pcs Stk Stk. Stück kr kr. zł Kč Ft Fr. lei грн 円 元 원 Euro euro euros""".split()  # noqa: SIM905
)
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)(?P<before>[^\d\s(.,+-][^\d\s+-]{0,4} ?)?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]\d+)?)(?:[.,]--?)?"
    r"(?P<after> ?[^\d\s.,)][^\s)]{0,5})?(?(open)\))"
)
_DIGITS = {
    sign: re.compile(
        rf"(?P<whole>|0|[1-9]\d*|[1-9]\d{{0,2}}(?P<gap>[{other}' ])(\d{{3}}(?P=gap))*\d{{3}}"
        rf"|[1-9]\d?(,\d\d)+,\d{{3}})(\{sign}(?P<fraction>\d+))?(?P<exponent>[eE][-+]\d+)?"
    )
    for sign, other in (".,", ",.")
}
_GROUPED_CODE = re.compile(r"(\d{3}( \d{3})+|\d{3}(\.\d{3}){2,})(?<!00)")
_DATE_CODE = re.compile(r"\d{4}([-.:])\d+\1\d+|[1-9]\d?([-.])[1-9]\d?\2\d\d")
# Only a country that puts the year first writes a day as 1974.12.1. Others pad it: 1974.12.01.
_INVENTORY_NUMBER = re.compile(r"\d{4}\.(\d\.\d+|\d+\.\d)")
_CLOCK = re.compile(
    r"(?:T|,? (?:at |um |- )?)(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?:(?P<half>[ap])\.?m\.?|Uhr|h)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d:?\d\d)?$",
    re.IGNORECASE,
)
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-./:]) ?(\d\d?)\2 ?(\d{1,4})\.?")
_NAMED_MONTH = re.compile(r"([^\W\d]+)\.?[ -]([12]\d{3}|\d\d)")
_ASIAN_DAY = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_BETWEEN_WORDS = {"st", "nd", "rd", "th", "er", "de", "of", "г"}  # noqa: RUF001


@dataclass(frozen=True)
class Conventions:
    """How a locale writes numbers and dates. With no locale, neither is known."""

    locale: str | None = None
    decimal_sign: str | None = None
    date_order: str | None = None

    @classmethod
    def of(cls, locale: str | None) -> "Conventions":
        if not locale:
            return cls()
        from babel import Locale, UnknownLocaleError
        from babel.numbers import get_decimal_symbol

        try:
            known = Locale.parse(locale.replace("-", "_"))
        except (UnknownLocaleError, ValueError):
            message = f"{locale!r} is not a locale. Give one such as de, fr, en-GB or en-US."
            raise LookalikeError("invalid_request", message) from None
        letters = re.sub(r"'.*?'|[^dmy]", "", known.date_formats["short"].pattern.lower())
        return cls(str(known), get_decimal_symbol(known), "".join(dict.fromkeys(letters)))


class Readings(NamedTuple):
    """A cell in our spelling, under each convention that can read it."""

    by_convention: dict[str, str]
    unit: str = ""
    may_be_code: bool = False
    """Inventory numbers, versions or telephone numbers are written so too."""


def plain(text: str) -> str:
    """With the digits, signs and spaces of other scripts as ASCII's."""
    if text.isascii():
        return text
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text.translate(_PLAIN_SIGNS))


def number_readings(text: str) -> Readings | None:
    """`1.200 €` is 1.200 with a decimal point, and 1200 with a decimal comma."""
    if not (amount := _AMOUNT.fullmatch(text)):
        return None
    before, digits, after = amount["before"] or "", amount["digits"], amount["after"] or ""
    if (before and (after or not _is_currency(before))) or (after and not _is_unit(after)):
        return None
    unit = (before + after).strip()
    # `+49 301 234` is a telephone number, and `(1920)` is a year or a footnote.
    if (amount["sign"] == "+" and " " in digits) or (amount["open"] and text[1:-1].isdigit()):
        return None
    sign = "-" if amount["open"] or "-" in (amount["sign"], amount["inner"]) else amount["sign"]
    found = {}
    for decimal_sign, pattern in _DIGITS.items():
        if (parts := pattern.fullmatch(digits)) and decimal_sign not in parts["whole"]:
            whole, fraction = re.sub(r"\D", "", parts["whole"]) or "0", parts["fraction"]
            found[decimal_sign] = (
                f"{sign}{whole}{f'.{fraction}' if fraction else ''}{parts['exponent'] or ''}"
            )
    may_be_code = bool(_GROUPED_CODE.fullmatch(text) or (amount["open"] and not unit))
    return Readings(found, unit, may_be_code) if found else None


def date_readings(text: str, conventions: Conventions) -> Readings | None:
    """`03/04/2019` is 2019-04-03 with the day first, and 2019-03-04 with the month first."""
    if "-" in text and read_time(text):
        return Readings(dict.fromkeys(DATE_ORDERS, text))
    if _INVENTORY_NUMBER.fullmatch(text) and conventions.date_order != "ymd":
        return None
    clock, found = _CLOCK.search(text), {}
    for order, (year, month, day) in _days(text[: clock and clock.start()], conventions).items():
        with suppress(ValueError):
            full = int(year) if len(year) == 4 else _full_year(int(year))
            if len(year) in (2, 4) and len(day) <= 2:
                found[order] = date(full, int(month), int(day)).isoformat() + _time(clock)
    return Readings(found, may_be_code=bool(_DATE_CODE.fullmatch(text))) if found else None


def named_month(text: str, locale: str | None) -> str | None:
    """`June 1950` and `Jun-50` are 1950-06. `Jun-12` may be a day."""
    if not (found := _NAMED_MONTH.fullmatch(text)) or (year := int(found[2])) <= 31:
        return None
    month = _calendar(locale)[0].get(found[1].casefold())
    return f"{year if year > 99 else _full_year(year)}-{month:02}" if month else None


def _full_year(year: int) -> int:
    return _FIRST_YEAR + (year - _FIRST_YEAR) % 100


def _is_currency(word: str) -> bool:
    name = word.strip()
    if name and unicodedata.category(name[-1]) == "Sc":
        return len(name) <= 3
    return name in ("kr", "kr.", "Fr.", "Rs", "Rs.") or (name != word and name in _currency_codes())


def _is_unit(word: str) -> bool:
    is_clothing_size = len(word) == 1 and word.isupper()  # As in `32L`.
    return (word.strip() in _UNITS and not is_clothing_size) or _is_currency(word)


@cache
def _currency_codes() -> set[str]:
    from babel.core import get_global

    return set(get_global("all_currencies"))


def _days(text: str, conventions: Conventions) -> dict[str, tuple[str, str, str]]:
    """The year, month and day under each order. What fits only one way is the same under all."""
    if found := _ASIAN_DAY.fullmatch(text):
        return dict.fromkeys(DATE_ORDERS, (found[1], found[2], found[3]))
    if not (found := _NUMERIC_DAY.fullmatch(text)):
        named = _named_day(text, conventions.locale)
        return dict.fromkeys(DATE_ORDERS, named) if named else {}
    first, separator, second, third = found.groups()
    if len(first) == 4:
        return dict.fromkeys(DATE_ORDERS, (first, second, third))
    # A time of day, or a version such as 1.2.10.
    if separator == ":" or (separator != "/" and len(third) == 2 and len(first + second) < 4):
        return {}
    days = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(third) == 2 and (separator == "-" or conventions.date_order == "ymd"):
        return days | {"ymd": (first, second, third)}
    # No country puts the month first between points.
    return dict.fromkeys(DATE_ORDERS, days["dmy"]) if separator == "." else days


def _named_day(text: str, locale: str | None) -> tuple[str, str, str] | None:
    """`14 Jul 2019`, `14-Jul-19`, `Sunday, July 14th, 2019` and `14. Juli 2019`."""
    if len(text) > 50 or len(numbers := re.findall(r"\d+", text)) != 2:
        return None
    # `14 July 1920?` and `[14 July 1920]` say more than the day, and `14-15 July` is two days.
    if re.search(r"[^\w .,'/-]", text) or (" " in text and re.search(r"\d ?[-/] ?\d", text)):
        return None
    words = [w for w in re.findall(r"[^\W\d]+", text.casefold()) if w not in _BETWEEN_WORDS]
    if not words:
        return None
    months, weekdays = _calendar(locale)
    if words[-1] not in months or not weekdays.issuperset(words[:-1]):
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return year, str(months[words[-1]]), day


@cache
def _calendar(locale: str | None) -> tuple[dict[str, int], set[str]]:
    """The months' numbers by name, and the words in the names of the days of the week."""
    from babel import Locale

    months, weekdays = {"sept": 9, "mrz": 3}, set()
    for known in map(Locale.parse, filter(None, [*_LANGUAGES, locale])):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                names = known.months[context][width].items()
                months |= {name.casefold().rstrip("."): number for number, name in names}
                days = " ".join(known.days[context][width].values())
                weekdays.update(re.findall(r"\w+", days.casefold()))
    return months, weekdays


def _time(clock: re.Match[str] | None) -> str:
    if not clock:
        return ""
    hour, half, zone = int(clock["hour"]), (clock["half"] or "").lower(), clock["zone"] or ""
    if half:
        hour = hour % 12 + 12 * (half == "p")
    text = f"{hour:02}:{clock['rest']}{'Z' if zone.isalpha() else zone}"
    return "T" + time.fromisoformat(text).isoformat()
