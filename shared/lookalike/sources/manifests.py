"""Manifests: the labels and metadata of images, as CSV, JSON Lines or XLSX."""

import csv
import io
import json
import math
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any, BinaryIO

from pydantic import JsonValue

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.schemas import Metadata
from lookalike.sources import listings
from lookalike.sources.columns import ColumnSurvey, LineError, Rewriting
from lookalike.sources.joining import as_id
from lookalike.sources.spellings import Conventions, number_readings, plain
from lookalike.sources.workbooks import NumberCell, UnsavedCell, read_sheets

_SEPARATORS = ",;\t|"
# How far down the header may be, below titles and notes.
_HEADER_LINES = 50
_MAX_LINE = 1 << 20
_NOT_TEXT = re.compile(r"[\x00\udc80-\udcff]")
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum)( général)?:?|(gesamt|zwischen)?summe:?|gesamt(ergebnis)?:?"
    r"|(ergebnis|totale|totaal|totalt|summa|suma|somme|razem|итого|合計|合计|总计):?",
    re.IGNORECASE,
)

_Cells = tuple[int, Sequence[str]]
"""A line number, and the cells of the row that starts there."""


@dataclass(frozen=True)
class Row:
    """What a manifest says about one image.

    `id` is the file's name as it is written, which may be a whole path: see `joining.py`.
    `fields` holds `label`, if the manifest has one, and the metadata. None, from JSON's null or an
    empty cell, removes that field.
    """

    line: int
    id: str
    fields: dict[str, JsonValue]


def read_manifest(
    file: BinaryIO,
    name: str,
    *,
    id_column: str = "id",
    locale: str | None = None,
    text_columns: Collection[str] = (),
    explain: Callable[[str], object] = lambda _: None,
    max_bytes: float = math.inf,
) -> Iterator[Row]:
    """The rows of the manifest called `name`, one for each id, in bounded memory.

    All of it is read before the first row is given, so a fault raises `invalid_manifest` first.
    The `text_columns`, named in any letter case, are kept as they were typed.
    `explain` is told of each column that is rewritten, and each row that is left out.
    `max_bytes` is for a workbook once it is unpacked.
    """
    is_workbook = name.lower().endswith((".xlsx", ".xlsm"))
    read = partial(_workbook_rows, max_bytes=max_bytes) if is_workbook else _text_rows
    sheet = _Sheet(id_column, Conventions.of(locale), explain)
    unseen = [each for each in text_columns if not _has_column([id_column], each)]
    # A database with no name is a temporary file.
    with closing(sqlite3.connect("", check_same_thread=False)) as spool:
        spool.execute("CREATE TABLE rows (line INTEGER PRIMARY KEY, id UNIQUE, fields, numbers)")
        try:
            for row in read(file, name, sheet):
                _store_row(spool, row)
                unseen = [each for each in unseen if not _has_column(row.fields, each)]
            if unseen:
                message = f"{name} has no column {unseen[0]!r} to keep as text (--text-column)."
                raise LookalikeError("invalid_manifest", message)
            rewritings = sheet.rewritings(text_columns)
        except LineError as error:
            message = f"{name}, line {error.line}: {error.cause}."
            raise LookalikeError("invalid_manifest", message) from None
        for line, path, text, numbers in spool.execute("SELECT * FROM rows ORDER BY line"):
            fields = json.loads(text)
            for column, rewriting in rewritings.items():
                cell = fields[column]
                fields[column] = cell and rewriting.cell(cell, column in numbers.split("\0"))
                if rewriting.unit:
                    fields.setdefault(_unit_field(column), cell and rewriting.unit)
            yield Row(line, path, listings.from_cells(fields) if sheet.is_listing else fields)


def _store_row(spool: sqlite3.Connection, row: Row) -> None:
    numbers = "\0".join(name for name, value in row.fields.items() if isinstance(value, NumberCell))
    try:
        values = row.line, row.id, json.dumps(row.fields), numbers
        spool.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", values)
    except sqlite3.IntegrityError:
        ((line, text),) = spool.execute("SELECT line, fields FROM rows WHERE id = ?", [row.id])
        if json.dumps(json.loads(text), sort_keys=True) != json.dumps(row.fields, sort_keys=True):
            cause = f"the id {row.id!r} has other values on line {line}. Keep one row"
            raise LineError(row.line, cause) from None


@dataclass
class _Sheet:
    """Turns a table's cells into rows, and meanwhile finds out what its columns hold."""

    id_column: str
    conventions: Conventions
    explain: Callable[[str], object]
    surveys: dict[str, ColumnSurvey] = field(default_factory=dict)
    is_listing: bool = False

    def rows(self, header: _Cells, rows: Iterable[_Cells]) -> Iterator[Row]:
        columns = _field_names(*header, self.id_column)
        names = [_clean(cell) for cell in header[1]]
        others = [column for column in columns if column not in ("", self.id_column)]
        self.is_listing = listings.COLUMNS.issubset(others)
        for note in listings.notes(others):
            self.explain(note)
        for column in others:
            if not (self.is_listing and column in listings.COLUMNS | listings.FILE_COLUMNS):
                self.surveys[column] = ColumnSurvey(column, self.conventions)
        totals = 0
        for line, cells in rows:
            values = [_clean(cell) for cell in cells]
            # Tables that were pasted together repeat their header.
            if not any(values) or values == names:
                continue
            fields = _named(line, columns, values)
            if _is_total(fields.get(self.id_column), values):
                if (totals := totals + 1) == 1:
                    self.explain(f"Line {line} is a row of totals, and is left out.")
                continue
            if any(isinstance(cell, UnsavedCell) for cell in cells):
                cause = "a formula has no saved result. Open the file in a spreadsheet, and save it"
                raise LineError(line, cause)
            if self.is_listing:
                fields = self._listed(line, fields, dict(zip(columns, cells, strict=False)))
            for column, survey in self.surveys.items():
                if isinstance(cell := fields[column], str):
                    survey.add(line, cell, isinstance(cell, NumberCell))
            yield _row(line, fields, self.id_column)

    def _listed(self, line: int, fields: Metadata, cells: dict[str, str]) -> Metadata:
        """The listing's own cells are not cleaned, which could change a text within them."""
        kept = {name: cell for name, cell in fields.items() if name not in listings.FILE_COLUMNS}
        for name in filter(kept.get, (self.id_column, "label", "metadata")):
            text = listings.restored(cells[name])
            kept[name] = _json_object(line, text) if name == "metadata" else text
        return kept

    def rewritings(self, text_columns: Collection[str]) -> dict[str, Rewriting]:
        found = {}
        for name, survey in self.surveys.items():
            if _has_column(text_columns, name):
                continue
            if name != "label" and (each := survey.decide()):
                found[name] = each
                unit = f", with {each.unit} in {_unit_field(name)!r}" if each.unit else ""
                self.explain(f"The column {name!r} {each.summary}{unit}.")
            elif variants := survey.spelling_variants():
                both = " and ".join(map(repr, variants))
                self.explain(f"The column {name!r} has {both}, which are different values.")
        return found


def _unit_field(column: str) -> str:
    return f"{column}_unit"


def _is_total(path: JsonValue, values: Sequence[str]) -> bool:
    """A word such as "Total" in place of a file's name, and nothing else but amounts."""
    if path and not _TOTAL.fullmatch(str(path)):
        return False
    words = [value for value in values if value and not number_readings(plain(value))]
    return len(words) == 1 and bool(_TOTAL.fullmatch(words[0])) and sum(map(bool, values)) > 1


def _workbook_rows(file: BinaryIO, name: str, sheet: _Sheet, max_bytes: float) -> Iterator[Row]:
    first: Sequence[str] = ()
    for each in read_sheets(file, name, max_bytes):
        rows = enumerate(each, 1)
        for line, cells in islice(rows, _HEADER_LINES):
            if _has_column(cells, sheet.id_column):
                yield from sheet.rows((line, cells), rows)
                return
            first = first or [cell for cell in cells if cell]
    raise _no_header(sheet.id_column, ",".join(first))


def _text_rows(file: BinaryIO, name: str, sheet: _Sheet) -> Iterator[Row]:
    id_column = sheet.id_column
    with closing(_lines(file)) as rest:
        head = list(islice(rest, _HEADER_LINES))
        first = next((line.strip() for line in head if line.strip()), "")
        extension = name.lower().rpartition(".")[2]
        if extension in ("json", "jsonl", "ndjson") or (extension != "csv" and first[:1] == "{"):
            lines = enumerate(chain(head, rest), 1)
            yield from (_json_row(n, text, id_column) for n, text in lines if text.strip())
        elif found := _find_header(head, id_column):
            start, separator = found
            rows = _csv_cells(chain(head[start:], rest), separator, start + 1)
            yield from sheet.rows(next(rows), rows)
        else:
            raise _no_header(id_column, first)


def _lines(file: BinaryIO) -> Generator[str, None, None]:
    # Escaping bad bytes, where decoding would stop some lines early, lets a message name the line.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
            if _NOT_TEXT.search(line):
                raise LineError(
                    number,
                    "this is not UTF-8 text: it holds a zero byte or another encoding. "
                    "Save the file as 'CSV UTF-8', or as .xlsx",
                )
            if len(line) == _MAX_LINE:
                raise LineError(number, f"the line is over the limit of {_MAX_LINE:,} characters")
            yield line
    finally:
        if not file.closed:
            text.detach()  # Or the wrapper would close the caller's file.


def _find_header(head: list[str], id_column: str) -> tuple[int, str] | None:
    """The first line, counted from 0, and the separator that give a cell named `id_column`."""
    for start in range(len(head)):
        widths = {}
        for separator in _SEPARATORS:
            try:
                _, cells = next(_csv_cells(head[start:], separator, start + 1))
            except LineError:
                continue
            if _has_column(cells, id_column):
                widths[separator] = len(cells)
        if widths:
            return start, max(widths, key=widths.__getitem__)
    return None


def _csv_cells(lines: Iterable[str], separator: str, first_line: int) -> Iterator[_Cells]:
    # Without `strict`, a quote that is never closed would swallow the rows below it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        cause = f"a quoted cell is not closed, or text follows its closing quote ({error})"
        raise LineError(line, cause) from None


def _has_column(names: Iterable[str], column: str) -> bool:
    return _key(column) in map(_key, names)


def _no_header(id_column: str, first: str) -> LineError:
    if not first:
        return LineError(1, "the manifest is empty")
    return LineError(
        1,
        f"no column is named {id_column!r} (the manifest starts with {first[:200]!r}). "
        "Rename the column of file names, or choose it as the id column (--id-column)",
    )


def _named(line: int, columns: Sequence[str], values: Sequence[str]) -> dict[str, JsonValue]:
    fields: dict[str, JsonValue] = {}
    for number, (column, value) in enumerate(zip_longest(columns, values), 1):
        if column:
            fields[column] = value or None
        # pandas and R number their rows in a first column with no name.
        elif value and not (number == 1 and value.isdigit()):
            raise LineError(
                line,
                f"{value[:80]!r} is in column {number}, which has no name in the header. "
                "Name the column, or put quotes around a cell that holds the separator",
            )
    return fields


def _json_row(line: int, text: str, id_column: str) -> Row:
    record, metadata = listings.split_record(_json_object(line, text))
    # Names are kept as they are. `ID` and `Label` stand in only for a missing `id` and `label`.
    for ours in (id_column, "label"):
        if ours not in record and (others := [name for name in record if _key(name) == _key(ours)]):
            record[ours] = record.pop(others[0])
    row = _row(line, record, id_column)
    return Row(line, row.id, metadata | row.fields)


def _json_object(line: int, text: str) -> Metadata:
    try:
        unique, integer = partial(_unique, line), partial(_integer, line)
        record = json.loads(text, object_pairs_hook=unique, parse_int=integer)
        # Python reads NaN, 1e999 and lone surrogates, none of which can be sent back as JSON.
        json.dumps(record, allow_nan=False, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        cause = f"not JSON ({error.msg}, column {error.colno}). Write one whole object a line"
        raise LineError(line, cause) from None
    except UnicodeError:
        raise LineError(line, "a \\u escape is half of a surrogate pair") from None
    except RecursionError:
        raise LineError(line, "the values are nested too deeply") from None
    except ValueError:
        raise LineError(line, "NaN and infinity are not JSON. Write null, or text") from None
    if not isinstance(record, dict):
        raise LineError(line, "not a JSON object. Write one object a line, with no list around")
    return record


def _unique(line: int, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = {}
    for key, value in pairs:
        if key in record:
            raise LineError(line, f"the field {key!r} appears twice")
        record[key] = value
    return record


def _integer(line: int, digits: str) -> int:
    if len(digits) > 20 or not -(2**63) <= int(digits) < 2**63:
        raise LineError(line, f"the number {digits[:40]} does not fit in 64 bits. Write it as text")
    return int(digits)


def _field_names(line: int, names: Sequence[str], id_column: str) -> list[str]:
    """The names as they are stored: the id's and the label's in any letter case become ours."""
    ours = {"label": "label", _key(id_column): id_column}
    seen = set()
    for name in filter(_key, names):
        if _key(name) in seen:
            raise LineError(line, f"the name {_clean(name)!r} appears twice. Rename one")
        seen.add(_key(name))
    return [ours.get(_key(name), _clean(name)) for name in names]


def _row(line: int, fields: dict[str, JsonValue], id_column: str) -> Row:
    path = _as_text(line, id_column, fields.pop(id_column, None))
    if not path:
        raise LineError(line, f"the row has no {id_column!r}. Name its file, or delete the row")
    try:
        normal_id(as_id(path))
    except LookalikeError as error:
        raise LineError(line, error.message.removesuffix(".")) from None
    if "label" in fields:
        fields["label"] = _clean(_as_text(line, "label", fields["label"])) or None
    return Row(line, unicodedata.normalize("NFC", path.removeprefix("./")), fields)


def _as_text(line: int, name: str, value: JsonValue) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise LineError(line, f"{name!r} must be text, not {json.dumps(value)[:80]}")
    return "" if value is None else str(value)


def _clean(text: str) -> str:
    if isinstance(text, NumberCell):
        return text
    # Files that were joined end to end have byte-order marks in the middle.
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff"))


def _key(name: str) -> str:
    return _clean(name).casefold()
