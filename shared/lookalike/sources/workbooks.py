"""XLSX workbooks, as the text that their cells would have in a CSV file."""

import re
import shutil
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO
from xml.etree.ElementTree import iterparse

from lookalike.api.errors import LookalikeError

# Formats such as 00000, 0.00 and 0%. Others add signs that would hide the number from a filter.
_PLAIN_FORMAT = re.compile(r"(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%?)")
# Codes are given formats of zeros and text, such as "INV-"0000.
_CODE_TOKEN = r'"[^"]*"|\\.|[-0]'
# A spreadsheet stores `1950-06` as that month's first day, in a format with no day or hour.
_MONTH_FORMAT = re.compile(r"(\[.*?\])?(?=.*y)(?=.*m)[^dh]*", re.IGNORECASE)
_YEAR_FORMAT = re.compile(r"(\[.*?\])?(?=.*y)[^dhm]*", re.IGNORECASE)
_TIME_FORMAT = re.compile(r"h+:mm(:ss)?")
# The dates and times of East Asia and Thailand, which openpyxl would give as numbers.
_LOCAL_FORMATS = dict.fromkeys((*range(27, 37), *range(50, 59), *range(71, 82)), "yyyy-m-d")
_LOCAL_FORMATS |= dict.fromkeys((32, 33, 75, 76), "h:mm:ss")
# Strict Open XML differs by its namespaces, which a part declares at its start.
_STRICT = re.compile(rb'="http://purl\.oclc\.org/ooxml/(\w+)/')
_USUAL = rb'="http://schemas.openxmlformats.org/\1/2006/'
_START_BYTES = 1 << 20


class NumberCell(str):
    """A cell that is stored as a number, so its point is a decimal point in any locale."""


class UnsavedCell(str):
    """A formula whose result is not in the file, which a program wrote without calculating."""


def read_sheets(file: BinaryIO, name: str, max_bytes: float) -> Iterator[Iterator[list[str]]]:
    """The rows of each visible sheet, starting with the sheet that was open when it was saved."""
    import openpyxl  # It takes longer to import than most commands take to run.

    openpyxl.styles.numbers.BUILTIN_FORMATS.update(_LOCAL_FORMATS)
    with _reporting_damage(name), zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > max_bytes:
        message = f"{name} unpacks to {size:,} bytes; the limit is {max_bytes:,}. Save it as CSV."
        raise LookalikeError("too_large", message)
    with ExitStack() as stack:
        with _reporting_damage(name), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions that it would not save.
            usual = stack.enter_context(_converted_if_strict(file))
            workbook = openpyxl.load_workbook(usual, read_only=True, data_only=True)
        stack.enter_context(closing(workbook))
        for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet is not workbook.active):
            if sheet.sheet_state == "visible":
                yield _rows(sheet, name)


@contextmanager
def _converted_if_strict(file: BinaryIO) -> Iterator[IO[bytes]]:
    """The workbook, or a copy of it in the kind of Open XML that openpyxl reads."""
    with zipfile.ZipFile(file) as archive, TemporaryFile() as copy:
        with archive.open("_rels/.rels") as part:
            is_strict = _STRICT.search(part.read(_START_BYTES))
        with zipfile.ZipFile(copy, "w") as written:
            for name in archive.namelist() if is_strict else ():
                with archive.open(name) as part, written.open(name, "w") as target:
                    target.write(_STRICT.sub(_USUAL, part.read(_START_BYTES)))
                    shutil.copyfileobj(part, target)
        yield copy if is_strict else file


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    with _reporting_damage(name):
        merged, unsaved = _layout(sheet)
        above: dict[int, tuple[int, str]] = {}  # By column: a merged cell's last row, and its text.
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = {
                column: UnsavedCell()
                if (number, column) in unsaved
                else _text(cell.value, cell.number_format)
                for column, cell in enumerate(row, 1)
            }
            starting = {c: (last, cells.get(c, "")) for c, last in merged.get(number, ())}
            if any(cells.values()):
                cells |= {c: text for c, (last, text) in above.items() if number <= last}
            above |= starting
            yield [cells.get(column, "") for column in range(1, max(cells, default=0) + 1)]


def _layout(sheet: Any) -> tuple[dict[int, list[tuple[int, int]]], set[tuple[int, int]]]:
    """By first row, each merged cell's column and last row; and where formulas lack a result.

    openpyxl tells neither unless it holds the whole sheet in memory.
    """
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
    from openpyxl.xml.constants import SHEET_MAIN_NS

    merged, unsaved, ns = defaultdict(list), set(), f"{{{SHEET_MAIN_NS}}}"
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == f"{ns}mergeCell":
                column, first, _, last = range_boundaries(element.attrib["ref"])
                merged[first].append((column, last))
            elif element.tag == f"{ns}row":
                for cell in element:
                    is_formula = cell.find(f"{ns}f") is not None and "r" in cell.attrib
                    # A result that is empty text is saved with its type.
                    if is_formula and cell.get("t") != "str" and not cell.findtext(f"{ns}v"):
                        unsaved.add(coordinate_to_tuple(cell.attrib["r"]))
                element.clear()
    return merged, unsaved


def _text(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return NumberCell(_number(value, number_format))
        case datetime() if _TIME_FORMAT.fullmatch(number_format):
            return value.time().isoformat()
        case date() if _YEAR_FORMAT.fullmatch(number_format):
            return str(value.year)
        case datetime() if value.time() == time() and "h" not in number_format.lower():
            return _text(value.date(), number_format)
        case date() if value.day == 1 and _MONTH_FORMAT.fullmatch(number_format):
            return value.isoformat()[:7]
        case date() | time():
            return value.isoformat()
        case _:
            # A carriage return in a cell is stored as this escape.
            return str(value).replace("_x000D_", "").replace("\r\n", "\n")


def _as_code(value: int, tokens: list[str]) -> str:
    """Each `0` stands for a digit, and the first for all that are left over."""
    places = tokens.count("0")
    digits = f"{value:0{places}}"
    filling = iter([digits[: 1 - places], *digits[1 - places :]])
    return "".join(next(filling) if each == "0" else each.strip('"\\') for each in tokens)


def _number(value: float, number_format: str) -> str:
    # A spreadsheet shows 15 digits, which hides the binary rounding of 0.1 + 0.2.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    plain = _PLAIN_FORMAT.fullmatch(number_format)
    tokens = re.findall(_CODE_TOKEN, number_format)
    is_code = "".join(tokens) == number_format and tokens.count("0") > 1
    if is_code and isinstance(value, int) and value >= 0:
        return _as_code(value, tokens)
    if not plain:
        return f"{number:f}"
    decimals = len(plain["decimals"] or "")
    width = (number < 0) + len(plain["whole"]) + (decimals and decimals + 1)
    with localcontext(rounding=ROUND_HALF_UP):
        shown = number * 100 if plain["percent"] else number
        return f"{shown:0{width}.{decimals}f}{plain['percent']}"


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LookalikeError(
            "invalid_manifest",
            f"{name} is damaged, protected by a password, or not an XLSX workbook ({error}).",
        ) from error
