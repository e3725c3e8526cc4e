"""XLSX workbooks, as the text that their cells would have in a CSV file."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any, BinaryIO

from lookalike.api.errors import LookalikeError

# Formats such as 00000, 0.00 and 0%. Others add signs that would hide the number from a filter.
_PLAIN_FORMAT = re.compile(r"(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%?)")


class NumberCell(str):
    """A cell that is stored as a number, so its point is a decimal point in any locale."""


def read_sheets(file: BinaryIO, name: str, max_bytes: float) -> Iterator[Iterator[list[str]]]:
    """The rows of each visible sheet, starting with the sheet that was open when it was saved."""
    import openpyxl  # It takes longer to import than most commands take to run.

    with _reporting_damage(name), zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > max_bytes:
        message = f"{name} unpacks to {size:,} bytes; the limit is {max_bytes:,}. Save it as CSV."
        raise LookalikeError("too_large", message)
    with _reporting_damage(name), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions that it would not save.
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    with closing(workbook):
        for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet is not workbook.active):
            if sheet.sheet_state == "visible":
                yield _rows(sheet, name)


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    with _reporting_damage(name):
        for row in sheet.iter_rows():
            yield [_text(cell.value, cell.number_format) for cell in row]


def _text(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return NumberCell(_number(value, number_format))
        case datetime() if value.time() == time() and "h" not in number_format.lower():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case _:
            # A carriage return in a cell is stored as this escape.
            return str(value).replace("_x000D_", "").replace("\r\n", "\n")


def _number(value: float, number_format: str) -> str:
    # A spreadsheet shows 15 digits, which hides the binary rounding of 0.1 + 0.2.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    plain = _PLAIN_FORMAT.fullmatch(number_format)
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
