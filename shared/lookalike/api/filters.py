"""Filters over an image's label and metadata.

A spreadsheet gives every value as text, so text that spells a number, a truth value or a date
compares as one when the filter asks for one. `00123` is a code, and equals only `"00123"`.
"""

import operator
import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime

from pydantic import JsonValue

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Filter, Metadata

Test = Callable[[JsonValue], bool]
Predicate = Callable[[str | None, Metadata], bool]

_RANGES = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,300})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def compile_filter(conditions: Filter | None) -> Predicate:
    """A test of a label and metadata that holds when every field meets its condition."""
    tests = {name: _condition(name, value) for name, value in (conditions or {}).items()}
    return lambda label, metadata: all(
        test(label if name == "label" else metadata.get(name)) for name, test in tests.items()
    )


def _condition(name: str, condition: JsonValue) -> Test:
    if isinstance(condition, list):
        options = [_condition(name, option) for option in condition]
        return lambda value: any(test(value) for test in options)
    if isinstance(condition, dict):
        if not condition:
            raise _invalid(name, "has an empty condition")
        tests = [_operation(name, word, operand) for word, operand in condition.items()]
        return lambda value: all(test(value) for test in tests)
    return _any_element(lambda value: _equal(value, condition))


def _operation(name: str, word: str, operand: JsonValue) -> Test:
    if word in ("eq", "in"):
        return _condition(name, operand)
    if word == "not":
        opposite = _condition(name, operand)
        return lambda value: not opposite(value)
    if word not in _RANGES:
        raise _invalid(name, f"uses {word!r}, which is not one of eq, in, not, gt, gte, lt and lte")
    # A bound that is a bare date covers that whole day.
    day = isinstance(operand, str) and _DATE.fullmatch(operand)
    for read in (_number, _day if day else _moment):
        if (bound := read(operand)) is not None:
            return _any_element(_within(read, _RANGES[word], bound))
    raise _invalid(name, f"needs a number or an ISO date for {word}, not {operand!r}")


def _within(
    read: Callable[[JsonValue], float | None], compare: Callable[..., bool], bound: float
) -> Test:
    return lambda value: (found := read(value)) is not None and compare(found, bound)


def _any_element(test: Test) -> Test:
    return lambda value: any(map(test, value)) if isinstance(value, list) else test(value)


def _equal(value: JsonValue, wanted: JsonValue) -> bool:
    if isinstance(value, str) and isinstance(wanted, str):
        return unicodedata.normalize("NFC", value) == unicodedata.normalize("NFC", wanted)
    if isinstance(value, bool) or isinstance(wanted, bool):
        return str(value).lower() == str(wanted).lower()
    if wanted is None:
        return value is None
    return (number := _number(value)) is not None and number == _number(wanted)


def _number(value: JsonValue) -> float | None:
    if isinstance(value, str) and (found := _NUMBER.fullmatch(value)):
        return float(value) if found[2] or found[3] else int(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _datetime(value: JsonValue) -> datetime | None:
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) else None
    except ValueError:
        return None


def _day(value: JsonValue) -> float | None:
    found = _datetime(value)
    return date.toordinal(found) if found else None


def _moment(value: JsonValue) -> float | None:
    found = _datetime(value)
    return found.replace(tzinfo=found.tzinfo or UTC).timestamp() if found else None


def _invalid(name: str, fault: str) -> LookalikeError:
    return LookalikeError("invalid_filter", f"The filter on {name!r} {fault}.")
