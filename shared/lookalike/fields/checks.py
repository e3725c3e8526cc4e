"""Where a well-formed filter cannot do what was meant, given the fields that a collection has."""

import difflib
import re
from collections.abc import Iterator

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.api.values import spelling, terms_of
from lookalike.compute.arrays import Array
from lookalike.fields.conditions import Condition, Has, OneOf, Range, field_conditions
from lookalike.fields.table import Table
from lookalike.schemas import FileInfo, FilterWarning

_OWN_FIELDS = {"id", "label", *(f"file.{name}" for name in FileInfo.model_fields)}
# How alike two names must be: `yaer` and `year` are, `place` and `price` are not.
_NEAR = 0.75
# One seller's "about 20" must not stop everybody from filtering by price. Above this share of
# unreadable values a range is refused, and below it the answer has a warning.
_TOLERATED = 0.05
_WITH_DIGITS = {"code", "number", "date"}
_EXAMPLES = {"number": "12.5", "date": "2019-07-14"}


def check_filter(table: Table, condition: Condition, *, strict: bool) -> list[FilterWarning]:
    """Raises for what is surely a mistake, and if `strict`, also for what may be one."""
    conditions, warnings = list(field_conditions(condition)), list[FilterWarning]()
    for name in dict.fromkeys(each.field for each in conditions):
        warnings += _name_warnings(table, name)
    for each in conditions:
        if isinstance(each, Range):
            warnings += _range_warnings(table, each)
        elif isinstance(each, OneOf):
            warnings += _value_warnings(table, each)
    for warning in warnings:
        if strict and warning.code != "similar_field":
            code = "unknown_field" if warning.code == "unknown_field" else "invalid_filter"
            raise LookalikeError(code, warning.message)
    return list({warning.message: warning for warning in warnings}.values())


def _name_warnings(table: Table, name: str) -> Iterator[FilterWarning]:
    if table.types(name):
        for other in sorted(table.names):
            if other != name and other.casefold() == name.casefold() and table.types(other):
                message = f"Some pictures have {other!r}, which is another field than {name!r}."
                yield FilterWarning(code="similar_field", field=name, message=message)
        return
    message = f"No picture has the field {name!r}."
    if name not in _OWN_FIELDS and (likely := _likely_name(table, name)):
        raise LookalikeError("unknown_field", f"{message} Did you mean {likely!r}?")
    yield FilterWarning(code="unknown_field", field=name, message=message)


def _likely_name(table: Table, name: str) -> str | None:
    names = sorted(table.names)
    for close in difflib.get_close_matches(_core(name), set(map(_core, names)), cutoff=_NEAR):
        for other in names:
            if _core(other) == close and table.types(other):
                return other
    return None


def _core(name: str) -> str:
    """A name without its letter case, its punctuation and the part of a record that it is in."""
    return re.sub(r"^(file|metadata)\.|[\W_]", "", name.casefold())[:100]


def _range_warnings(table: Table, condition: Range) -> Iterator[FilterWarning]:
    name, wanted = condition.field, "number" if condition.kind == "number" else "date"
    types = table.types(name)
    # Words such as "n/a" stand for no value. What has digits in it was meant as one.
    suspects = (_WITH_DIGITS & set(types) if wanted in types else set(types)) - {wanted}
    if not suspects:
        return
    unread = _of_types(table, name, suspects) & ~_of_types(table, name, {wanted})
    if not (count := int(np.count_nonzero(unread))):
        return
    text = table.text_of(name, int(unread.argmax()))
    example = "an object" if text is None else repr(text[:80])
    message = (
        f"{name!r} is not a {wanted} in {count:,} picture{'s' * (count > 1)}, such as {example}. "
        f"A range of {wanted}s reads values written like {_EXAMPLES[wanted]}."
    )
    if wanted == "number" and "date" in suspects:
        message += f" For dates, give a date such as {_EXAMPLES['date']} as the bound."
    if wanted == "date" and re.fullmatch(r"\d{5}(\.\d+)?", text or ""):
        message += " If that is a spreadsheet's number for a day, format its column as dates."
    if count > _TOLERATED * (count + types.get(wanted, 0)):
        raise LookalikeError("invalid_filter", message)
    yield FilterWarning(code="unread_values", field=name, message=message)


def _value_warnings(table: Table, condition: OneOf) -> Iterator[FilterWarning]:
    """A value that is spelled so that it cannot equal any in a field of numbers or of dates."""
    types = table.types(condition.field)
    if len(types) != 1 or (only := next(iter(types))) not in _EXAMPLES:
        return
    for option in condition.options:
        found = {term.decode() for kind, term in terms_of(option) if kind == "type"}
        if only not in found and found & _WITH_DIGITS:
            message = (
                f"{condition.field!r} holds {only}s, and {spelling(option)[:80]!r} is not one. "
                f"Write it like {_EXAMPLES[only]}."
            )
            yield FilterWarning(code="unread_values", field=condition.field, message=message)
            return


def _of_types(table: Table, name: str, types: set[str]) -> Array:
    terms = {each.encode() for each in types}
    mask = table.marked(name, ["type"], lambda _, column: column.among(terms))
    return mask if name != "id" or "text" not in types else table.passing(Has("id"))
