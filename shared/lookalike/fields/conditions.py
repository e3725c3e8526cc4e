"""A filter's JSON, checked and turned into conditions. `table.py` finds who meets them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR, date
from typing import ClassVar, TypeAlias

from pydantic import Field, JsonValue, ValidationError

from lookalike.api import values
from lookalike.api.errors import LookalikeError
from lookalike.api.values import Kind, Span
from lookalike.schemas import Filter
from lookalike.schemas.base import Request

MAX_CONDITIONS = 1000
"""Each costs a pass over a column. A list of values is one condition, however long."""

ALWAYS: Span = (0, math.inf)

_MAX_DEPTH = 32
_RANGES = ("gt", "gte", "lt", "lte")
_WORDS = {"eq", "in", "not", "contains", "prefix", *_RANGES}
_OPERATORS = "eq, in, not, contains, prefix, gt, gte, lt and lte"


@dataclass(frozen=True)
class Has:
    field: str


@dataclass(frozen=True)
class OneOf:
    field: str
    options: Sequence[JsonValue]


@dataclass(frozen=True)
class Range:
    """Terms from `low` up to, but not including, `high`."""

    field: str
    kind: Kind
    low: bytes = b""
    high: bytes = b"\xff" * 9
    days: Span | None = None
    """The same range as a span, if each of its bounds is a year, a month, a day or a time."""


@dataclass(frozen=True)
class Prefix:
    field: str
    term: bytes


@dataclass(frozen=True)
class Contains:
    field: str
    term: bytes


class Near(Request):
    """Within so many kilometres of a position."""

    field: ClassVar[str] = "file.latitude"
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)
    km: float = Field(ge=0, allow_inf_nan=False)


@dataclass(frozen=True)
class Not:
    opposite: "Condition"


@dataclass(frozen=True)
class Combined:
    conditions: Sequence["Condition"]
    needs_all: bool = True


FieldCondition: TypeAlias = Has | OneOf | Range | Prefix | Contains | Near
Condition: TypeAlias = FieldCondition | Not | Combined


def compile_filter(conditions: Filter | None) -> Condition:
    """Raises `invalid_filter` for a filter that could mean nothing in any collection."""
    condition = _filter(conditions or {}, 0)
    if (count := len(list(field_conditions(condition)))) > MAX_CONDITIONS:
        message = f"The filter has {count:,} conditions; the limit is {MAX_CONDITIONS:,}."
        raise LookalikeError("invalid_filter", message)
    return condition


def field_conditions(condition: Condition) -> Iterator[FieldCondition]:
    if isinstance(condition, Not):
        yield from field_conditions(condition.opposite)
    elif isinstance(condition, Combined):
        for each in condition.conditions:
            yield from field_conditions(each)
    else:
        yield condition


def _filter(conditions: Filter, depth: int) -> Condition:
    return Combined([_member(name, value, depth + 1) for name, value in conditions.items()])


def _member(name: str, value: JsonValue, depth: int) -> Condition:
    if depth > _MAX_DEPTH:
        raise _invalid(name, "is nested too deeply")
    # With other values, `near`, `any` and `all` are the names of fields like any other.
    if name == "near" and isinstance(value, dict) and not value.keys() <= _WORDS:
        try:
            return Near.model_validate(value)
        except ValidationError:
            raise _invalid(name, "needs a latitude and a longitude in degrees, and km") from None
    if name not in ("any", "all") or not isinstance(value, list):
        return _condition(name, value, depth)
    filters = [each for each in value if isinstance(each, dict)]
    if not filters:
        return _condition(name, value, depth)
    if len(filters) < len(value) or not all(filters):
        raise _invalid(name, "needs a list of filters, none of them empty")
    return Combined([_filter(each, depth) for each in filters], needs_all=name == "all")


def _condition(name: str, condition: JsonValue, depth: int) -> Condition:
    if depth > _MAX_DEPTH:
        raise _invalid(name, "is nested too deeply")
    if condition is None:
        return Not(Has(name))
    if isinstance(condition, list):
        plain: list[JsonValue] = [v for v in condition if isinstance(v, str | int | float)]
        others = [v for v in condition if not isinstance(v, str | int | float)]
        options = [_condition(name, option, depth + 1) for option in others]
        return Combined([OneOf(name, plain), *options], needs_all=False)
    if not isinstance(condition, dict):
        return OneOf(name, [condition])
    if not condition:
        raise _invalid(name, "has an empty condition")
    rest = [(word, operand) for word, operand in condition.items() if word not in _RANGES]
    operations = [_operation(name, word, operand, depth + 1) for word, operand in rest]
    return Combined([*operations, *_ranges(name, condition)])


def _operation(name: str, word: str, operand: JsonValue, depth: int) -> Condition:
    if word in ("eq", "in"):
        return _condition(name, operand, depth)
    if word == "not":
        return Not(_condition(name, operand, depth))
    if word not in ("contains", "prefix"):
        raise _invalid(name, f"uses {word!r}, which is not one of {_OPERATORS}")
    options = operand if isinstance(operand, list) else [operand]
    if not all(isinstance(option, str | int | float) for option in options):
        raise _invalid(name, f"needs text for {word}")
    terms = [values.text_term(values.spelling(option)) for option in options]
    test = Prefix if word == "prefix" else Contains
    return Combined([test(name, term) for term in terms], needs_all=False)


def _ranges(name: str, condition: Filter) -> list[Range]:
    """Bounds of one kind make one range, so that one element of a list has to meet them all."""
    ranges: dict[Kind, Range] = {}
    for word in filter(condition.__contains__, _RANGES):
        kind, term = values.terms_equal_to(condition[word])[0]
        is_past, span = word in ("gt", "lte"), _span(condition[word])
        bound = term + b"\0" if is_past else term
        if span and kind == "text":  # A month.
            kind, bound = "day", values.number_term(span[is_past])
        if kind not in ("number", "day", "time"):
            raise _invalid(
                name,
                f"needs a number such as 12.5, or a date such as 2019-07-14, "
                f"not {values.spelling(condition[word])[:80]}",
            )
        found = ranges.get(kind, Range(name, kind, days=ALWAYS))
        if word.startswith("g"):
            days = span and found.days and (max(found.days[0], span[is_past]), found.days[1])
            ranges[kind] = replace(found, low=max(found.low, bound), days=days)
        else:
            days = span and found.days and (found.days[0], min(found.days[1], span[is_past]))
            ranges[kind] = replace(found, high=min(found.high, bound), days=days)
    return list(ranges.values())


def _span(bound: JsonValue) -> Span | None:
    text = values.spelling(bound)
    if isinstance(number := values.read_number(bound), int) and MINYEAR <= number <= MAXYEAR:
        return date(number, 1, 1).toordinal(), date(number, 12, 31).toordinal() + 1
    if number is not None or not (moment := values.read_time(text)):
        return values.year_or_month(bound)
    if values.is_day(text):
        return moment.toordinal(), moment.toordinal() + 1
    # Like a time without a zone, a span is in UTC.
    days = date(1970, 1, 1).toordinal() + moment.timestamp() / 86_400
    return days, days


def _invalid(name: str, fault: str) -> LookalikeError:
    return LookalikeError("invalid_filter", f"The filter on {name!r} {fault}.")
