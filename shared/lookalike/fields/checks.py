"""Errors and warnings for a filter that is well formed, but does not fit a collection's fields."""

import difflib
import re
from collections.abc import Iterator

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.api.values import spelling, terms_of, text_term, year_or_month
from lookalike.compute.arrays import Array
from lookalike.fields.conditions import ALWAYS, Condition, OneOf, Range, field_conditions
from lookalike.fields.table import Table
from lookalike.schemas import FileInfo, FilterWarning

_OWN_FIELDS = {"id", "label", "label_source", *(f"file.{name}" for name in FileInfo.model_fields)}
# How alike two names must be: `yaer` and `year` are, `place` and `price` are not.
_MIN_SIMILARITY = 0.75
# One seller's "about 20" must not stop everybody from filtering by price. Above this share of
# unreadable values a range is refused, and below it the answer has a warning.
_MAX_UNREAD_SHARE = 0.05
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
            warnings += [*_value_warnings(table, each), *_code_warnings(table, each)]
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
    bare_names = set(map(_bare_name, names))
    for close in difflib.get_close_matches(_bare_name(name), bare_names, cutoff=_MIN_SIMILARITY):
        for other in names:
            if _bare_name(other) == close and table.types(other):
                return other
    return None


def _bare_name(name: str) -> str:
    """A name in lower case, without punctuation or a leading `file.` or `metadata.`."""
    return re.sub(r"^(file|metadata)\.|[\W_]", "", name.casefold())[:100]


def _range_warnings(table: Table, condition: Range) -> Iterator[FilterWarning]:
    name, days = condition.field, condition.days
    readings = ["number"] * (condition.kind == "number") + ["date"] * bool(days)
    unread = {each: _unread(table, name, each, with_spans=bool(days)) for each in readings}
    # A year is both a number and a date, so it is taken for the one that fits the field better.
    wanted = min(readings, key=lambda each: np.count_nonzero(unread[each]))
    if count := np.count_nonzero(unread[wanted]):
        message = _unread_message(table, name, wanted, unread[wanted])
        if count > _MAX_UNREAD_SHARE * np.count_nonzero(table.of_types(name, _WITH_DIGITS)):
            raise LookalikeError("invalid_filter", message)
        yield _warning(name, message)
    if days and (condition.kind != "number" or "code" in table.types(name)):
        touching = table.spans_passing(name, lambda start, end: (start < days[1]) & (days[0] < end))
        if (partly := touching & ~table.passing(condition)).any():
            some = _count_and_example(table, name, partly)
            yield _warning(name, f"{name!r} is only partly within the range, so not in it, {some}.")


def _unread(table: Table, name: str, wanted: str, *, with_spans: bool) -> Array:
    """The files whose value cannot be read as a number, or as a date."""
    types, read = set(table.types(name)), table.of_types(name, {wanted})
    # In a field of nothing but numbers, none is a year.
    if (
        with_spans
        and (table.of_types(name, _WITH_DIGITS) & ~table.of_types(name, {"number"})).any()
    ):
        read |= table.spans_within(name, [ALWAYS])
    # Words such as "n/a" stand for no value. What has digits in it was meant as one.
    return table.of_types(name, _WITH_DIGITS if read.any() else types) & ~read


def _unread_message(table: Table, name: str, wanted: str, unread: Array) -> str:
    message = (
        f"{name!r} is not a {wanted} {_count_and_example(table, name, unread)}. "
        f"A range of {wanted}s reads values written like {_EXAMPLES[wanted]}."
    )
    if wanted == "number" and "date" in table.types(name):
        message += f" For dates, give a date such as {_EXAMPLES['date']} as the bound."
    text = table.text_of(name, int(unread.argmax()))
    if wanted == "date" and re.fullmatch(r"\d{5}(\.\d+)?", text or ""):
        message += " If that is a spreadsheet's number for a day, format its column as dates."
    return message


def _value_warnings(table: Table, condition: OneOf) -> Iterator[FilterWarning]:
    """A value that is spelled so that it cannot equal any in a field of numbers or of dates."""
    name, types = condition.field, table.types(condition.field)
    if len(types) != 1 or (only := next(iter(types))) not in _EXAMPLES:
        return
    for option in condition.options:
        found = {term.decode() for kind, term in terms_of(option) if kind == "type"}
        if year_or_month(option):
            found.add("date")
        if only not in found and found & _WITH_DIGITS:
            message = f"{name!r} holds {only}s, and {spelling(option)[:80]!r} is not one."
            yield _warning(name, f"{message} Write it like {_EXAMPLES[only]}.")
            return


def _code_warnings(table: Table, condition: OneOf) -> Iterator[FilterWarning]:
    """1974 also matches 1974-12, as a month. If the field has 1974-13 too, both may be codes."""
    name, spans = condition.field, list(filter(year_or_month, condition.options))
    if (
        spans
        and "code" in table.types(name)
        and _unread(table, name, "date", with_spans=True).any()
    ):
        terms = {text_term(spelling(each)) for each in condition.options}
        spelled = table.marked(name, ["text"], lambda _, column: column.among(terms))
        if (others := table.passing(OneOf(name, spans)) & ~spelled).any():
            some = _count_and_example(table, name, others)
            yield _warning(name, f"{name!r} holds codes, but fits only as a date {some}.")


def _count_and_example(table: Table, name: str, mask: Array) -> str:
    count, text = np.count_nonzero(mask), table.text_of(name, int(mask.argmax()))
    example = "an object" if text is None else repr(text[:80])
    return f"in {count:,} picture{'s' * int(count > 1)}, such as {example}"


def _warning(name: str, message: str) -> FilterWarning:
    return FilterWarning(code="unread_values", field=name, message=message)
