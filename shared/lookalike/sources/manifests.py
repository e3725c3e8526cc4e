"""Manifests: the labels and metadata of images, as CSV, JSON Lines or XLSX."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, BinaryIO

from pydantic import JsonValue

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.sources.workbooks import read_sheets

_SEPARATORS = ",;\t|"
# How far down the header may be, below titles and notes.
_HEADER_LINES = 50
_MAX_LINE = 1 << 20
_NOT_TEXT = re.compile(r"[\x00\udc80-\udcff]")

_Cells = tuple[int, Sequence[str]]
"""A line number, and the cells of the row that starts there."""


@dataclass(frozen=True)
class Row:
    """What a manifest says about one image.

    `fields` holds `label`, if the manifest has one, and the metadata. None, from JSON's null or an
    empty cell, removes that field.
    """

    line: int
    id: str
    fields: dict[str, JsonValue]


class _LineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def read_manifest(file: BinaryIO, name: str, *, id_column: str = "id") -> Iterator[Row]:
    """The rows of the manifest called `name`, one for each id.

    Raises `invalid_manifest` on reaching a fault, so read to the end before acting on any row.
    """
    read = _workbook_rows if name.lower().endswith((".xlsx", ".xlsm")) else _text_rows
    seen: dict[str, tuple[int, int]] = {}
    try:
        for row in read(file, name, id_column):
            digest = hash(json.dumps(row.fields, sort_keys=True))
            if row.id not in seen:
                seen[row.id] = row.line, digest
                yield row
            elif seen[row.id][1] != digest:
                earlier = seen[row.id][0]
                raise _LineError(
                    row.line, f"the id {row.id!r} has other values on line {earlier}. Keep one row"
                )
    except _LineError as error:
        message = f"{name}, line {error.line}: {error.cause}."
        raise LookalikeError("invalid_manifest", message) from None


def _workbook_rows(file: BinaryIO, name: str, id_column: str) -> Iterator[Row]:
    first: Sequence[str] = ()
    for sheet in read_sheets(file, name):
        rows = enumerate(sheet, 1)
        for line, cells in islice(rows, _HEADER_LINES):
            if _is_header(cells, id_column):
                yield from _table_rows((line, cells), rows, id_column)
                return
            first = first or [cell for cell in cells if cell]
    raise _no_header(id_column, ",".join(first))


def _text_rows(file: BinaryIO, name: str, id_column: str) -> Iterator[Row]:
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
            yield from _table_rows(next(rows), rows, id_column)
        else:
            raise _no_header(id_column, first)


def _lines(file: BinaryIO) -> Generator[str, None, None]:
    # Escaping bad bytes, where decoding would stop some lines early, lets a message name the line.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
            if _NOT_TEXT.search(line):
                raise _LineError(
                    number,
                    "this is not UTF-8 text: it holds a zero byte or another encoding. "
                    "Save the file as 'CSV UTF-8', or as .xlsx",
                )
            if len(line) == _MAX_LINE:
                raise _LineError(number, f"the line is over the limit of {_MAX_LINE:,} characters")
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
            except _LineError:
                continue
            if _is_header(cells, id_column):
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
        raise _LineError(line, cause) from None


def _is_header(cells: Sequence[str], id_column: str) -> bool:
    return _key(id_column) in map(_key, cells)


def _no_header(id_column: str, first: str) -> _LineError:
    if not first:
        return _LineError(1, "the manifest is empty")
    return _LineError(
        1,
        f"no column is named {id_column!r} (the manifest starts with {first[:200]!r}). "
        "Rename the column of file names, or name it with --id-column",
    )


def _table_rows(header: _Cells, rows: Iterable[_Cells], id_column: str) -> Iterator[Row]:
    columns = _field_names(*header, id_column)
    names = [_clean(cell) for cell in header[1]]
    for line, cells in rows:
        values = [_clean(cell) for cell in cells]
        # Tables that were pasted together repeat their header.
        if not any(values) or values == names:
            continue
        fields: dict[str, JsonValue] = {}
        for number, (column, value) in enumerate(zip_longest(columns, values), 1):
            if column:
                fields[column] = value or None
            # pandas and R number their rows in a first column with no name.
            elif value and not (number == 1 and value.isdigit()):
                raise _LineError(
                    line,
                    f"{value[:80]!r} is in column {number}, which has no name in the header. "
                    "Name the column, or put quotes around a cell that holds the separator",
                )
        yield _row(line, fields, id_column)


def _json_row(line: int, text: str, id_column: str) -> Row:
    try:
        record = json.loads(text, object_pairs_hook=_unique, parse_int=_integer)
        # Python reads NaN, 1e999 and lone surrogates, none of which can be sent back as JSON.
        json.dumps(record, allow_nan=False, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        cause = f"not JSON ({error.msg}, column {error.colno}). Write one whole object a line"
        raise _LineError(line, cause) from None
    except UnicodeError:
        raise _LineError(line, "a \\u escape is half of a surrogate pair") from None
    except RecursionError:
        raise _LineError(line, "the values are nested too deeply") from None
    except _JsonError as error:
        raise _LineError(line, str(error)) from None
    except ValueError:
        raise _LineError(line, "NaN and infinity are not JSON. Write null, or text") from None
    if not isinstance(record, dict):
        raise _LineError(line, "not a JSON object. Write one object a line, with no list around")
    names = _field_names(line, list(record), id_column)
    if "" in names:
        raise _LineError(line, "a field has no name")
    return _row(line, dict(zip(names, record.values(), strict=True)), id_column)


class _JsonError(Exception):
    """Valid JSON that cannot be stored as it is meant."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = {}
    for key, value in pairs:
        if key in record:
            raise _JsonError(f"the field {key!r} appears twice")
        record[key] = value
    return record


def _integer(digits: str) -> int:
    if len(digits) > 20 or not -(2**63) <= int(digits) < 2**63:
        raise _JsonError(f"the number {digits[:40]} does not fit in 64 bits. Write it as text")
    return int(digits)


def _field_names(line: int, names: Sequence[str], id_column: str) -> list[str]:
    """The names as they are stored: the id's and the label's in any letter case become ours."""
    ours = {"label": "label", _key(id_column): id_column}
    seen = set()
    for name in filter(_key, names):
        if _key(name) in seen:
            raise _LineError(line, f"the name {_clean(name)!r} appears twice. Rename one")
        seen.add(_key(name))
    return [ours.get(_key(name), _clean(name)) for name in names]


def _row(line: int, fields: dict[str, JsonValue], id_column: str) -> Row:
    path = _as_text(line, id_column, fields.pop(id_column, None))
    if not path:
        raise _LineError(line, f"the row has no {id_column!r}")
    try:
        image_id = normal_id(path.removeprefix("./"))
    except LookalikeError as error:
        raise _LineError(line, error.message.removesuffix(".")) from None
    if "label" in fields:
        fields["label"] = _clean(_as_text(line, "label", fields["label"])) or None
    return Row(line, image_id, fields)


def _as_text(line: int, name: str, value: JsonValue) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise _LineError(line, f"{name!r} must be text, not {json.dumps(value)[:80]}")
    return "" if value is None else str(value)


def _clean(text: str) -> str:
    # Files that were joined end to end have byte-order marks in the middle.
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff"))


def _key(name: str) -> str:
    return _clean(name).casefold()
