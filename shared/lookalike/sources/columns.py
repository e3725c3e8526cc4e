"""Deciding, for a whole column of a spreadsheet, whether it holds numbers, dates or truth values.

Such a column is rewritten in the one spelling that filters read. Its cells stay text, and a cell
that fits no spelling stays as it is.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from lookalike.api.values import TRUTH_PAIRS, has_digits, read_span
from lookalike.sources.spellings import (
    DATE_ORDERS,
    DECIMAL_SIGNS,
    Conventions,
    Readings,
    date_readings,
    named_month,
    number_readings,
    plain,
)

# These may be a month or some years, or else a code. So they say nothing about their column.
_VAGUE_DATE = re.compile(r"\d\d?[./][12]\d{3}|[12]\d{3}[-/](\d\d|[12]\d{3})")
_CODE = re.compile(r"[\d.,' /+-]+")
# With more than this share of cells such as `00123`, `1.2.3` or `38,40,42`, the cells that look
# like numbers or dates do so by chance.
_MAX_CODE_SHARE = 0.05
_KEPT_WORDS = 1000
_MAX_LENGTH = 80
_LOCALES = {".": "en", ",": "de", "dmy": "en-GB", "mdy": "en-US", "ymd": "ja"}
_MISSING = {"-", "?", "n/a", "na", "null", "none", "#n/a", "#nv"}
# Other words need their opposite beside them: `ja` is also a language, and `faux` a material.
_PLAIN_TRUTHS = {"wahr", "falsch", "nein", "vrai", "oui", "verdadero", "verdadeiro", "falso"}


class LineError(Exception):
    """A fault in a manifest."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


@dataclass(frozen=True)
class Rewriting:
    cell: Callable[[str, bool], str]
    """Given a cell, and whether a workbook stored it as a number."""
    summary: str
    unit: str = ""


@dataclass
class _Tally:
    """Counts of how well a column's cells read as one type: numbers, or dates."""

    type: str
    read: Callable[[str], Readings | None]
    conventions: tuple[str, ...]
    preferred: str | None
    cells: int = 0
    possible_codes: int = 0
    changed: tuple[str, bool] | None = None
    """The first cell that is not in our spelling, or may not be."""
    units: set[str] = field(default_factory=set)
    against: Counter[str] = field(default_factory=Counter)
    """For each convention, how many cells only another can read."""
    ambiguous: int = 0
    example: tuple[int, str, dict[str, str]] | None = None

    def add(self, line: int, text: str, is_number: bool) -> bool:
        if not (readings := self.read(plain(text))):
            return False
        found, self.cells = readings.by_convention, self.cells + 1
        self.possible_codes += readings.may_be_code
        if readings.unit:
            self.units.add(readings.unit)
        values = {found.get(".", text)} if is_number else set(found.values())
        if values != {text}:
            self.changed = self.changed or (text, is_number)
        if len(values) > 1:
            self.ambiguous += 1
            self.example = self.example or (line, text, found)
        if len(found) < len(self.conventions) and not is_number:
            self.against.update(each for each in self.conventions if each not in found)
        return True

    def convention(self, name: str) -> str | None:
        """The decimal sign or date order by which the ambiguous cells are read."""
        if not self.example:
            return None
        line, text, found = self.example
        possible = [each for each in found if not self.against[each]]
        # The locale wins, unless the column plainly uses another convention, as coordinates do.
        if self.preferred in found and (
            len(possible) != 1 or self.against[self.preferred] <= self.ambiguous
        ):
            return self.preferred
        if len(possible) == 1:
            return possible[0]
        choices = " or ".join(f"--locale {_LOCALES[each]} for {found[each]}" for each in found)
        raise LineError(
            line,
            f"{text!r} in the column {name!r} can be read in more than one way. "
            f"Choose the locale that the file was written in, such as {choices}. "
            "To keep the column as it is, name it with --text-column",
        )

    def rewritten(self, convention: str | None, text: str, is_number: bool) -> str:
        if not (readings := self.read(plain(text))):
            return text
        found = readings.by_convention
        return found.get("." if is_number else convention or "") or next(iter(found.values()))


class ColumnSurvey:
    """Decides what a column holds from all its cells, while keeping only a few counts."""

    def __init__(self, name: str, conventions: Conventions) -> None:
        self._name, self._locale = name, conventions.locale
        dates = partial(date_readings, conventions=conventions)
        self._tallies = [
            _Tally("numbers", number_readings, DECIMAL_SIGNS, conventions.decimal_sign),
            _Tally("dates", dates, DATE_ORDERS, conventions.date_order),
        ]
        self._with_digits = self._codes = self._spans = 0
        self._words: set[str] = set()
        self._month: str | None = None
        """The first cell that gives a month by its name."""

    def add(self, line: int, text: str, is_number: bool) -> None:
        if not has_digits(text):
            if len(self._words) < _KEPT_WORDS:
                self._words.add(text[:_MAX_LENGTH])
            return
        self._with_digits += 1
        if len(text) > _MAX_LENGTH:
            return
        is_read = any(tally.add(line, text, is_number) for tally in self._tallies)
        if named_month(text, self._locale):
            self._spans, self._month = self._spans + 1, self._month or text
        elif read_span(text):
            self._spans += 1
        elif not (is_read or _VAGUE_DATE.fullmatch(text)):
            self._codes += bool(_CODE.fullmatch(text))

    def decide(self) -> Rewriting | None:
        """None for a column that stays as it is. Raises where only a locale can settle it."""
        if not self._with_digits:
            return self._truths()
        numbers, dates = self._tallies
        # Years and months count as dates where there are any. Only a named month is rewritten.
        dated = dates.cells and dates.cells + self._spans
        tally, cells = (dates, dated) if dated > numbers.cells else (numbers, numbers.cells)
        # Words such as "n/a" may be many, but a column of numbers has few different ones.
        is_chance = 2 * cells <= self._with_digits or cells < len(self._words - _MISSING)
        if is_chance or self._codes > _MAX_CODE_SHARE * self._with_digits:
            return None
        # Without their units, 2 kg would be less than 300 g. As text, a range refuses them.
        if len(tally.units) > 1:
            units = " and ".join(sorted(tally.units)[:2])
            return Rewriting(lambda text, _: text, f"stays text, since it mixes {units}")
        if tally is dates and self._month:
            tally.changed = tally.changed or (self._month, False)
        if not tally.changed:
            return None
        if not self._locale and 2 * tally.possible_codes >= tally.cells:
            summary = f"stays as it is without --locale, since {tally.changed[0]} may be a code"
            return Rewriting(lambda text, _: text, summary)
        convention = tally.convention(self._name)

        def cell(text: str, is_number: bool) -> str:
            month = named_month(text, self._locale) if tally is dates else None
            return month or tally.rewritten(convention, text, is_number)

        summary = f"holds {tally.type}: {tally.changed[0]} is read as {cell(*tally.changed)}"
        return Rewriting(cell, summary, "".join(tally.units))

    def spelling_variants(self) -> tuple[str, str] | None:
        """Two values that a filter tells apart, but that differ only as `Red` and `red.` do."""
        seen: dict[str, str] = {}
        for word in sorted(self._words):
            core = plain(word).casefold().rstrip(".")
            if seen.setdefault(core, word) != word and core not in ("true", "false", "yes", "no"):
                return seen[core], word
        return None

    def _truths(self) -> Rewriting | None:
        words = set(map(str.lower, self._words)) - _MISSING
        for yes, no in TRUTH_PAIRS:
            if words <= {yes, no} and (len(words) == 2 or words & _PLAIN_TRUTHS):
                spelled = {yes: "true", no: "false"}
                summary = f"holds truth values: {yes} is read as true"
                return Rewriting(lambda text, _: spelled.get(text.lower(), text), summary)  # noqa: B023
        return None
